"""The `--config` option of every command that works on the service's data."""

from pathlib import Path

import click

config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="SIDELIGHT_CONFIG",
    show_envvar=True,
    help="A TOML settings file. Environment variables override it.",
)
