"""`sidelight-train test`."""

from pathlib import Path

import click

from sidelight_training.protocol.terminal import FILE, print_card
from sidelight_training.protocol.test import open_test, restore_test


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--reason", help="Why the test set must be opened again. The ledger records it.")
@click.option("--recorded", is_flag=True, help="Score nothing: reuse this same model's result.")
@click.option("--table", type=FILE, help="The table, if it has moved since the fit.")
@click.option("--test-table", type=FILE, help="The external cohort, if it has moved.")
def command(
    folder: Path, reason: str | None, recorded: bool, table: Path | None, test_table: Path | None
) -> None:
    """Open the sealed test set for the model in FOLDER, once, and add the verdict to its card."""
    if recorded:
        card = restore_test(folder)
    else:
        card = open_test(folder, reason, table=table, test_table=test_table)
    print_card(card, folder)
