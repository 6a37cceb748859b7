"""Reads a site's list of polyps, and TCIA's spreadsheets, which give slices but no centres."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.imaging.volume import Point, Position, as_point
from sidelight.tables import find_column, read_table, require_column, to_numbers
from sidelight_training.protocol.columns import read_flags, read_ids, refuse_where

PATIENT = ("patient", "patient_id", "TCIA Number", "TCIA Patient ID")
AXES = [(f"{axis}_lps_mm", f"{axis}_mm", axis) for axis in "xyz"]
TCIA_SLICES = {Position.SUPINE: "Slice# polyp Supine", Position.PRONE: "Slice# polyp Prone"}
DIAMETER_RANGE_MM = (1, 200)
_HEADERS = (*PATIENT, *(name for names in AXES for name in names), *TCIA_SLICES.values())


@dataclass(frozen=True)
class ListedPolyp:
    """One polyp in one scan. Text that the list does not give is empty."""

    source: str  # The file and line, for messages.
    patient: str
    lesion: str = ""
    series_uid: str = ""
    position: str = ""
    center_lps_mm: Point | None = None
    diameter_mm: float = np.nan
    hidden: bool = False
    slice: str = ""
    remarks: str = ""

    @property
    def settled(self) -> bool:
        """Somebody has either found it in this scan or said that it can't be seen there."""
        return self.hidden or self.center_lps_mm is not None


def read_polyp_list(path: Path) -> list[ListedPolyp]:
    table = read_table(path, expected=_HEADERS)
    try:
        if any(find_column(table, title) for title in TCIA_SLICES.values()):
            return _read_tcia(table, path.name)
        return _read_centres(table, path.name)
    except UnusableInputError as error:
        raise UnusableInputError(error.code, f"In {path.name}: {error.message}") from error


def read_patient_list(path: Path) -> set[str]:
    table = read_table(path, expected=PATIENT)
    return set(read_ids(table[require_column(table, *PATIENT)]))


def read_centres_lps_mm(table: pd.DataFrame) -> list[Point | None]:
    columns = [table[require_column(table, *names)] for names in AXES]
    centres = np.column_stack([to_numbers(column) for column in columns])
    given = np.isfinite(centres)
    for column, present in zip(columns, given.T, strict=True):
        refuse_where(given.any(axis=1) & ~present, column, "give all three coordinates, or none.")
    return [as_point(row) if np.isfinite(row[0]) else None for row in centres]


def read_diameters_mm(table: pd.DataFrame) -> np.ndarray:
    if not (title := find_column(table, "diameter_mm", "size_mm", "diameter", "size")):
        return np.full(len(table), np.nan)
    diameters_mm, (least, most) = to_numbers(table[title]).to_numpy(), DIAMETER_RANGE_MM
    problem = f"{{value!r}} is no diameter of {least} to {most} mm."
    refuse_where((diameters_mm < least) | (diameters_mm > most), table[title], problem)
    return diameters_mm


def _read_centres(table: pd.DataFrame, name: str) -> list[ListedPolyp]:
    def cells(*titles: str) -> pd.Series:
        title = find_column(table, *titles)
        return table[title] if title else pd.Series("", table.index, name=titles[0])

    slices = cells("slice", "slice_number", "instance_number")
    only_slices = slices.any() and not any(find_column(table, *names) for names in AXES)
    positions = cells("position").str.casefold().str.replace(r"[\s-]+", "_", regex=True)
    known = ["", *Position]
    refuse_where(
        ~positions.isin(known).to_numpy(),
        cells("position"),
        f"{{value!r}} is none of {', '.join(known[1:])}.",
    )
    columns = {
        "source": [f"{name}, line {line}" for line in table.index],
        "patient": read_ids(cells(*PATIENT), required=bool(find_column(table, *PATIENT))),
        "lesion": read_ids(cells("lesion", "lesion_id", "polyp"), required=False),
        "series_uid": cells("series_uid", "SeriesInstanceUID"),
        "position": positions,
        "center_lps_mm": [None] * len(table) if only_slices else read_centres_lps_mm(table),
        "diameter_mm": read_diameters_mm(table).tolist(),
        "hidden": read_flags(cells("hidden")).tolist(),
        "slice": slices,
        "remarks": cells("remarks"),
    }
    rows = zip(*columns.values(), strict=True)
    return [ListedPolyp(**dict(zip(columns, row, strict=True))) for row in rows]


def _read_tcia(table: pd.DataFrame, name: str) -> list[ListedPolyp]:
    """A row stands for all of a patient's polyps. Its cells are passed on for a reader to judge."""
    patient = require_column(table, *PATIENT)
    slices = {position: require_column(table, title) for position, title in TCIA_SLICES.items()}
    rest = table.drop(columns=[patient, *slices.values()])
    return [
        ListedPolyp(
            f"{name}, line {line}",
            patient_id,
            position=position.value,
            slice=table.at[line, title],
            remarks="; ".join(f"{key}: {cell}" for key, cell in rest.loc[line].items() if cell),
        )
        for line, patient_id in zip(table.index, read_ids(table[patient]), strict=True)
        for position, title in slices.items()
    ]
