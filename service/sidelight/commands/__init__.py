"""The subcommands of `sidelight`, one a module."""
