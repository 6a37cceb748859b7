"""`sidelight backup`."""

from pathlib import Path

import click

from sidelight.commands.config import config_option
from sidelight.commands.operator import operator, site_database
from sidelight.settings import load_settings
from sidelight.storage import audit
from sidelight.storage.backup import back_up


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@config_option
def command(folder: Path, config: Path | None) -> None:
    """Copy the database, images, reports and models into FOLDER, which must be new or empty.

    The service may keep running. The backup holds patient data and is not encrypted.
    """
    settings = load_settings(config)
    database = site_database(settings)
    folder = folder.absolute()
    manifest = back_up(settings, database, folder)
    with database.session() as session:
        audit.record(session, "site.backup", operator(), detail=str(folder))
    click.echo(f"Backed up the database and {len(manifest.sha256) - 1} files to {folder}.")
