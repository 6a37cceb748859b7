"""Jobs for `build_table` from the verdicts that the review page exports."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.studies.verdict_export import COLUMNS, FORMAT_VERSION, LABELS
from sidelight.tables import read_table, require_column, to_numbers
from sidelight_training.colon.archive import StoredSeries
from sidelight_training.colon.building import digest
from sidelight_training.colon.labelling import KnownScan, Lesion, Region
from sidelight_training.colon.polyp_list import read_centres_lps_mm, read_diameters_mm
from sidelight_training.colon.site_jobs import Plan
from sidelight_training.protocol.columns import read_flags, read_ids, refuse_where
from sidelight_training.protocol.method import Progress

NOTHING_FOUND = "none"


@dataclass(frozen=True)
class JudgedScan:
    patient: str
    lesions: list[Lesion]
    unsure: list[Region]
    refuted: list[Region]
    complete: bool
    training_only: bool


def read_verdicts(path: Path) -> dict[str, JudgedScan]:
    """By the fingerprint of each scan's pixels."""
    try:
        rows = _read_rows(read_table(path, expected=COLUMNS))
    except UnusableInputError as error:
        raise UnusableInputError(error.code, f"In {path.name}: {error.message}") from error
    barred = set(rows.patient[rows.training_only])
    judged = {}
    for fingerprint, scan in rows.groupby("series"):
        places: dict[str, list[Lesion]] = {verdict: [] for verdict in LABELS.values()}
        for row in scan[scan.verdict != NOTHING_FOUND].itertuples():
            name = f"{row.study}-{row.lesion}"
            places[row.verdict].append(Lesion(name, row.center, row.diameter_mm))
        patient = scan.patient.iloc[0]
        judged[fingerprint] = JudgedScan(
            patient,
            places["polyp"],
            [place.region for place in places["unsure"]],
            [place.region for place in places["not_polyp"]],
            complete=bool(scan.complete.all()),
            training_only=patient in barred,
        )
    return judged


def plan_from_verdicts(
    patients: Mapping[str, Sequence[Path]], judged: Mapping[str, JudgedScan], progress: Progress
) -> Plan:
    """Only its pixels tell which verdicts a series has, so every series becomes a job."""
    plan, labels = Plan(), digest(repr(judged))
    for done, paths in enumerate(patients.values(), start=1):
        for scan in plan.scans_of("", paths):
            for series in scan:
                plan.add("", series, labels, partial(judged_scan, series, judged))
        progress("Choosing series", done, len(patients))
    return plan


def judged_scan(series: StoredSeries, judged: Mapping[str, JudgedScan]) -> Iterator[KnownScan]:
    volume = series.load()
    if scan := judged.get(volume.fingerprint):
        yield KnownScan(
            scan.patient,
            volume.fingerprint,
            volume,
            scan.lesions,
            left_out=scan.unsure,
            refuted=scan.refuted,
            complete=scan.complete,
            training_only=scan.training_only,
        )


def _read_rows(table: pd.DataFrame) -> pd.DataFrame:
    def cells(name: str) -> pd.Series:
        return table[require_column(table, name)]

    refuse_where(
        to_numbers(cells("format_version")).to_numpy() != FORMAT_VERSION,
        cells("format_version"),
        f"this release reads format {FORMAT_VERSION}, not {{value!r}}.",
    )
    rows = pd.DataFrame(
        {
            "patient": read_ids(cells("patient")),
            "study": read_ids(cells("study")),
            "series": read_ids(cells("series")),
            "lesion": read_ids(cells("lesion"), required=False),
            "verdict": read_ids(cells("verdict")),
            "center": read_centres_lps_mm(table),
            "diameter_mm": read_diameters_mm(table),
            "complete": read_flags(cells("complete")),
            "training_only": read_flags(cells("training_only")),
        }
    )
    rows["training_only"] |= read_ids(cells("source"), required=False) == "reader"
    known = [*LABELS.values(), NOTHING_FOUND]
    problem = f"{{value!r}} is none of {', '.join(known)}."
    refuse_where(~rows.verdict.isin(known).to_numpy(), cells("verdict"), problem)
    unplaced = (rows.verdict != NOTHING_FOUND) & (rows.center.isna() | (rows.lesion == ""))
    refuse_where(unplaced.to_numpy(), cells("verdict"), "the verdict lacks its centre or lesion.")
    return rows
