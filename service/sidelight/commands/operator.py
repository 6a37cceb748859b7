"""What the commands that administer a site share."""

import getpass
from contextlib import closing
from pathlib import Path

import click

from sidelight.errors import UnusableInputError
from sidelight.settings import Settings, load_settings
from sidelight.storage.database import SQLITE_FILE, Database, open_database


def site_settings(config: Path | None) -> Settings:
    """`--config` may stand before or after the subcommand."""
    parent = click.get_current_context().parent
    return load_settings(config or (parent.params.get("config") if parent else None))


def site_database(settings: Settings, *, create: bool = False) -> Database:
    """Open until the command ends. A command run in the wrong folder must not look like success."""
    if not (create or settings.database_url or (settings.data_dir / SQLITE_FILE).exists()):
        raise UnusableInputError(
            "no_site",
            f"{settings.data_dir} holds no Sidelight data. "
            "Give the service's settings with --config, or set SIDELIGHT_DATA_DIR.",
        )
    return click.get_current_context().with_resource(closing(open_database(settings)))


def operator() -> str:
    """Who runs the command, for the audit trail."""
    try:
        return f"shell:{getpass.getuser()}"
    except (KeyError, OSError):  # A container's user may have no name.
        return "shell"
