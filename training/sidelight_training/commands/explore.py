"""`sidelight-train explore`"""

import signal
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click

from sidelight.notes import RESEARCH_NOTICE
from sidelight_training.protocol.cohort import ROWS_ARE_PATIENTS
from sidelight_training.protocol.terminal import (
    TABLE_OPTIONS,
    print_sealing,
    read_options,
    with_options,
)
from sidelight_training.workbench.server import serving
from sidelight_training.workbench.table import Table
from sidelight_training.workbench.work import DEFAULT_PARENT, Work


@click.command()
@with_options(TABLE_OPTIONS)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: a free one]")
@click.option(
    "--work",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"Where work is saved and reopened. [default: under ./{DEFAULT_PARENT}]",
)
def command(port: int, folder: Path | None, **options: Any) -> None:
    """Open the visual workbench on TABLE's training patients.

    A test set is sealed first, unless the table has one. Columns titled patient, label and
    lesion need not be named.
    """
    table = Table.open(*read_options(options, required=()))
    roles = ", ".join(f"{role} is '{title}'" for role, title in table.roles.items())
    notes = [f"The {roles}."] if roles else []
    if "patient" not in table.roles:
        notes.append(ROWS_ARE_PATIENTS)
    if not table.labelled:
        notes.append("Classifiers need --label.")
    print_sealing(table.sealed.provenance, notes)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(Work(table, folder)) as work, serving(work, port) as address:
        click.echo(f"Work:     {work.folder}" + (" (reopened)" if work.reopened else ""))
        with suppress(KeyboardInterrupt):
            click.echo(f"{RESEARCH_NOTICE}\n\nOpen {address}\nCtrl+C stops the workbench.")
            threading.Event().wait()
