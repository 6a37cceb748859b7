"""The subcommands of `sidelight-train`, one a module."""
