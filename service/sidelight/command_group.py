"""A Click group that imports a subcommand only to run it, so that `--help` answers at once."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import click

from sidelight.errors import SidelightError


class LazyGroup(click.Group):
    """Runs `<package>.<name>.command`, and turns expected failures into exit status 1."""

    def __init__(self, *, package: str, summaries: Mapping[str, str], **options: Any) -> None:
        super().__init__(**options)
        self._package = package
        self._summaries = summaries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._summaries:
            return None
        command: click.Command = import_module(f"{self._package}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SidelightError as error:
            raise click.ClickException(error.message) from error
        except BrokenPipeError:
            raise  # Click ends quietly when a reader such as `head` has had enough.
        except OSError as error:
            raise click.ClickException(str(error)) from error
