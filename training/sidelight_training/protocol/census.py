"""Who and what is counted: from an inventory of all volumes and lesions, or else from the rows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.tables import find_column, read_table, require_column, to_numbers
from sidelight_training.protocol.columns import read_ids

ID_COLUMNS = ["patient", "volume", "lesion"]


@dataclass(frozen=True)
class Inventory:
    """`ids` has ID_COLUMNS and `diameter_mm`, with '' for the lesion of a volume without any."""

    ids: pd.DataFrame
    match_rules: list[str]


@dataclass(frozen=True)
class Census:
    """The fields of a Dataset that have these names."""

    patients: np.ndarray
    volumes: np.ndarray
    lesions: np.ndarray
    patient_ids: np.ndarray
    volume_counts: np.ndarray
    lesion_patients: np.ndarray
    lesion_diameters_mm: np.ndarray


def read_inventory(path: Path) -> Inventory:
    frame = read_table(path, expected=ID_COLUMNS)
    try:
        ids = pd.DataFrame(
            {
                name: read_ids(frame[require_column(frame, name)], required=name != "lesion")
                for name in ID_COLUMNS
            }
        )
        size = find_column(frame, "diameter_mm")
        ids["diameter_mm"] = to_numbers(frame[size]).to_numpy() if size else np.nan
    except UnusableInputError as error:
        raise UnusableInputError(error.code, f"In {path.name}: {error.message}") from error
    rule = find_column(frame, "match_rule")
    return Inventory(ids, sorted(set(frame[rule]) - {""}) if rule else [])


def take_census(rows: pd.DataFrame, inventory: Inventory | None) -> Census:
    """`rows` has ID_COLUMNS and is indexed by line. Its lesion is '' on negatives only."""
    listed = rows.assign(diameter_mm=np.nan) if inventory is None else inventory.ids
    patients = pd.Index(listed["patient"].unique()).sort_values()
    volumes = pd.MultiIndex.from_frame(listed[["patient", "volume"]]).unique().sort_values()
    lesions = listed[listed["lesion"] != ""].groupby(["patient", "lesion"])["diameter_mm"].max()

    def locate(known: pd.Index, kind: str, wanted: pd.DataFrame) -> np.ndarray:
        codes = known.get_indexer(pd.MultiIndex.from_frame(wanted[["patient", kind]]))
        for line, row in wanted[codes < 0][:1].iterrows():
            raise UnusableInputError(
                "not_in_inventory",
                f"Line {line}: the inventory has no {kind} '{row[kind]}' "
                f"of patient '{row['patient']}'. It must list every volume and lesion.",
            )
        return codes

    positive = (rows["lesion"] != "").to_numpy()
    volume_codes, lesion_codes = locate(volumes, "volume", rows), np.full(len(rows), -1)
    lesion_codes[positive] = locate(lesions.index, "lesion", rows[positive])
    return Census(
        patients=patients.get_indexer(rows["patient"]),
        volumes=volume_codes,
        lesions=lesion_codes,
        patient_ids=patients.to_numpy(dtype=object),
        volume_counts=np.bincount(patients.get_indexer(volumes.get_level_values(0))),
        lesion_patients=patients.get_indexer(lesions.index.get_level_values(0)),
        lesion_diameters_mm=lesions.to_numpy(dtype=float),
    )
