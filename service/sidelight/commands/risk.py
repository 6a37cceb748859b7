"""`sidelight risk`."""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from sidelight.commands.config import config_option
from sidelight.inference.registry import active_model
from sidelight.notes import RESEARCH_NOTICE
from sidelight.prostate.batch import score_table
from sidelight.prostate.facts import MODEL_NAME
from sidelight.settings import load_settings
from sidelight.tables import write_csv


@click.command(epilog=RESEARCH_NOTICE)
@click.argument("file", type=click.File("rb"))
@config_option
def command(file: BinaryIO, config: Path | None) -> None:
    """Write FILE (CSV, TSV or XLSX; - for standard input) as CSV, with five-year risks added.

    It needs the columns age, psa (ng/mL), gleason_primary, gleason_secondary and clinical_stage,
    and may have prostate_volume (mL), cores_total and cores_positive. Other columns pass through.
    A row that cannot be scored has the reason under `error`, and makes the exit status 1.
    """
    model = active_model(MODEL_NAME, load_settings(config).data_dir)
    scored = score_table(file, model)
    write_csv(scored.table, sys.stdout.buffer)
    if scored.refused:
        rows = len(scored.table)
        click.echo(f"{scored.refused} of {rows} rows were refused: see the error column.", err=True)
        sys.exit(1)
