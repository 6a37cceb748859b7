"""`sidelight restore`."""

from pathlib import Path

import click

from sidelight.commands.config import config_option
from sidelight.commands.operator import operator, site_database
from sidelight.settings import load_settings
from sidelight.storage import audit
from sidelight.storage.backup import restore


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@config_option
def command(folder: Path, config: Path | None) -> None:
    """Bring the backup in FOLDER into an empty data folder and, for PostgreSQL, an empty database.

    Work that was pending at the backup goes on when the service next starts.
    """
    settings = load_settings(config)
    taken = f"{restore(settings, folder.absolute()).created:%Y-%m-%d %H:%M} UTC"
    with site_database(settings).session() as session:
        audit.record(session, "site.restore", operator(), detail=f"the backup of {taken}")
    click.echo(f"Restored the backup of {taken} to {settings.data_dir}.")
