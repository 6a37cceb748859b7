"""`sidelight-train colon`."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

import click

from sidelight.errors import UnusableInputError
from sidelight.inference.model import load_model
from sidelight.notes import RESEARCH_NOTICE
from sidelight_training.colon import evaluation, evaluation_tables
from sidelight_training.colon.building import affordable_workers
from sidelight_training.colon.real_colons import REAL_SCANS
from sidelight_training.colon.rebuild import RECIPE, make_table, shipped_jobs
from sidelight_training.protocol import terminal
from sidelight_training.protocol.fit import fit
from sidelight_training.protocol.folds import sharing_cores
from sidelight_training.protocol.run_file import LEDGER_FILE
from sidelight_training.protocol.sealing import Sources, seal_table
from sidelight_training.protocol.test import restore_test

FOLDER = click.Path(file_okay=False, path_type=Path)
REAL_COLONS = click.argument("ct", type=click.Path(exists=True, file_okay=False, path_type=Path))
TABLE = click.option(
    "--table",
    type=click.Path(dir_okay=False, path_type=Path),
    default=Path("build/colon.csv"),
    show_default=True,
    help="The candidate table. Finished scans beside it are reused.",
)


@click.group(epilog=RESEARCH_NOTICE)
def command() -> None:
    """Rebuild and evaluate the shipped colon model.

    CT is a folder that holds acrin-0518/ and walter-reed-pair/, the two public colons.
    """


@command.command()
@REAL_COLONS
@TABLE
@click.option("--out", required=True, type=FOLDER, help="The bundle's folder, with its ledger.")
@click.option("--workers", type=click.IntRange(1), default=affordable_workers)
def rebuild(ct: Path, table: Path, out: Path, workers: int) -> None:
    """Simulate, implant, measure and fit. The sealed patients are not scored."""
    out.mkdir(parents=True, exist_ok=True)
    with terminal.progress_bars() as progress:
        make_table(shipped_jobs(ct), table, workers, progress)
        card = fit(Sources(table, ledger=out / LEDGER_FILE), RECIPE, out, progress=progress).card
    with suppress(UnusableInputError):  # Only the very same model has a result to take back.
        card = restore_test(out)
    terminal.print_card(card, out)


@command.command()
@REAL_COLONS
@TABLE
@click.option("--bundle", required=True, type=FOLDER, help="The folder that `rebuild` wrote.")
@click.option("--rounds", type=click.IntRange(1), default=6, help="Of implants, a real patient.")
@click.option("--simulated", type=click.IntRange(1), default=60, help="Fresh simulated patients.")
def evaluate(ct: Path, table: Path, bundle: Path, rounds: int, simulated: int) -> None:
    """Read fresh implants with models that saw nothing of their patient, and fresh phantoms."""
    frozen = load_model(bundle)
    sealed = seal_table(Sources(table, ledger=bundle / LEDGER_FILE), RECIPE)
    seeds = evaluation.fresh_seeds(frozen, sealed.provenance["sha256"]["table"])
    real = {scan.patient: evaluation.Tally(implanted=True) for scan in REAL_SCANS}
    phantoms, pairs_right = evaluation.Tally(implanted=False), []
    with terminal.progress_bars() as progress:
        for done, (patient, tally) in enumerate(real.items()):
            progress("Real colons", done, len(real))
            with sharing_cores():
                model = evaluation.model_without(patient, sealed.training, RECIPE)
            scans = [scan for scan in REAL_SCANS if scan.patient == patient]
            for scan in scans:
                own_seeds = list(islice(seeds, -(-rounds // len(scans))))
                evaluation.read_real_scan(tally, ct, scan, model, own_seeds)
        for done, seed in enumerate(islice(seeds, simulated)):
            progress("Simulated patients", done, simulated)
            pairs_right += evaluation.read_simulated_patient(phantoms, seed, frozen)
    named = {f"Implants in {patient}": tally for patient, tally in real.items()}
    terminal.print_table(evaluation_tables.by_kind_of_polyp(named | {"Simulated": phantoms}))
    terminal.print_table(evaluation_tables.by_condition(named))
    terminal.print_table(evaluation_tables.unconfirmed_marks(named))
    terminal.print_table(evaluation_tables.pairing(phantoms, pairs_right))
    click.echo(RESEARCH_NOTICE)
