"""`sidelight-train candidates`."""

import shlex
from collections import Counter
from itertools import count
from pathlib import Path

import click
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.notes import RESEARCH_NOTICE, counted
from sidelight_training.colon.archive import find_patients
from sidelight_training.colon.building import (
    Built,
    affordable_workers,
    as_csv,
    build_table,
    save_csv,
)
from sidelight_training.colon.polyp_list import ListedPolyp, read_patient_list, read_polyp_list
from sidelight_training.colon.site_jobs import Plan, plan_from_lists
from sidelight_training.colon.verdict_jobs import plan_from_verdicts, read_verdicts
from sidelight_training.protocol.terminal import FILE, progress_bars

REASONS_SHOWN = 8
UNMATCHED = "The folders have no series with the pixels that were judged."


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--polyps", type=FILE, multiple=True, help="Polyp centres, or TCIA's spreadsheets.")
@click.option("--no-polyps", type=FILE, multiple=True, help="Patients known to have none.")
@click.option("--rest-negative", is_flag=True, help="Patients in no list have no polyps.")
@click.option("--verdicts", type=FILE, help="The review page's export, in place of the lists.")
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The CSV table."
)
@click.option("--workers", type=click.IntRange(1), help="[default: as cores and memory allow]")
@click.option("--thumbnails/--no-thumbnails", default=True, help="Pictures for the workbench.")
def command(
    folders: tuple[Path, ...],
    polyps: tuple[Path, ...],
    no_polyps: tuple[Path, ...],
    rest_negative: bool,
    verdicts: Path | None,
    out: Path,
    workers: int | None,
    thumbnails: bool,
) -> None:
    """Turn the DICOM studies under FOLDERS and their known polyps into a table for `fit`.

    Run it again to resume. The exit status is 1 if a scan with labels could not be used.
    """
    if bool(verdicts) == bool(polyps or no_polyps or rest_negative):
        raise click.UsageError("Give either --polyps (with --no-polyps) or --verdicts.")
    if out.suffix.lower() != ".csv":
        raise click.UsageError("--out must end in .csv.")
    written = [out, out.with_suffix(".inventory.csv"), out.with_suffix(".left-out.csv")]
    lists = [*polyps, *no_polyps, *([verdicts] if verdicts else [])]
    if any(path.exists() and path.samefile(given) for path in written for given in lists):
        raise click.UsageError("--out would overwrite one of the lists.")
    judged = read_verdicts(verdicts) if verdicts else {}
    listed = [polyp for path in polyps for polyp in _some_polyps(path)]
    negatives = {patient for path in no_polyps for patient in read_patient_list(path)}

    with progress_bars() as progress:
        patients = find_patients(folders, out.with_suffix(".thumbnails"), progress)
        if verdicts:
            plan = plan_from_verdicts(patients, judged, progress)
        else:
            plan = plan_from_lists(patients, listed, negatives, rest_negative, progress)
        built = build_table(
            plan.jobs,
            out,
            workers=workers or affordable_workers(),
            thumbnails=thumbnails,
            progress=progress,
        )
    for name, reason in built.refused.items():
        plan.leave_out(*plan.subjects[name], reason)
    for fingerprint in sorted(judged.keys() - set(built.inventory.volume)):
        plan.leave_out(judged[fingerprint].patient, "", UNMATCHED)

    _report_left_out(plan, out)
    if built.inventory.empty:
        raise UnusableInputError("nothing_labelled", "No scan could be used: no table was written.")
    _report_table(built, out)
    if built.refused or plan.faulty:
        raise SystemExit(1)


def _some_polyps(path: Path) -> list[ListedPolyp]:
    """With --rest-negative, a list that lost its rows would make every patient a negative."""
    if not (polyps := read_polyp_list(path)):
        raise UnusableInputError("bad_polyp_list", f"{path.name} has a header, but no polyps.")
    return polyps


def _report_left_out(plan: Plan, out: Path) -> None:
    """Patient IDs go to the files only."""
    left_out = out.with_suffix(".left-out.csv")
    save_csv(pd.DataFrame(plan.left_out, columns=["patient", "series_uid", "reason"]), left_out)
    if plan.left_out:
        click.echo(f"Left out, and not counted as negative ({left_out}):")
    for reason, times in Counter(row["reason"] for row in plan.left_out).most_common(REASONS_SHOWN):
        click.echo(f"{times:>6}  {reason}")
    if plan.to_locate:
        # A reader may be filling in an earlier list, so none is ever replaced.
        text = as_csv(pd.DataFrame(plan.to_locate))
        paths = (out.with_suffix(f".to-locate{f'-{n}' * (n > 1)}.csv") for n in count(1))
        path = next(path for path in paths if not path.exists() or path.read_bytes() == text)
        path.write_bytes(text)
        click.echo(f"For a reader to locate, and then to pass as --polyps: {path}")


def _report_table(built: Built, out: Path) -> None:
    inventory, candidates = built.inventory, built.candidates
    lesions, found = (
        len(frame[frame.lesion != ""].drop_duplicates(["patient", "lesion"]))
        for frame in (inventory, candidates)
    )
    scans = len(inventory.drop_duplicates(["patient", "volume"]))
    click.echo(
        f"{out}: {counted(len(candidates), 'candidate')} from {counted(scans, 'scan')} of "
        f"{counted(inventory.patient.nunique(), 'patient')} ({built.reused} series reused).\n"
        f"{counted(lesions, 'lesion')}; {lesions - found} with no candidate will count as missed."
    )
    if found < lesions / 2:
        click.echo("Most lesions have no candidate. Check that the centres are LPS, not RAS.")
    columns = "--patient patient --label label --lesion lesion --volume volume"
    click.echo(f"Next: sidelight-train fit {shlex.quote(str(out))} {columns} --out model")
    click.echo(RESEARCH_NOTICE)
