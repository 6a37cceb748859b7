"""Reading one table, and its inventory, by a recipe."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sidelight.colon.catalogue import FEATURES as COLON_FEATURES
from sidelight.disk import file_sha256
from sidelight.errors import UnusableInputError
from sidelight.inference.feature import Feature
from sidelight.tables import find_column, read_table, require_column, to_numbers
from sidelight_training.protocol.census import read_inventory, take_census
from sidelight_training.protocol.columns import (
    FOLLOW_UP,
    Columns,
    read_columns,
    read_flags,
    read_ids,
    read_labels,
    refuse_where,
)
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.identity import (
    Fingerprint,
    comparable,
    row_hashes,
    take_fingerprint,
)
from sidelight_training.protocol.ledger import short_hash
from sidelight_training.protocol.recipe import Recipe

ROLES = ("patient", "label", "lesion", "volume", "time", "weight", "training_only")
LARGEST_VALUE = 1e30
ROWS_ARE_PATIENTS = "Each row counts as a patient. If patients have several rows, use --patient."


@dataclass(frozen=True)
class Cohort:
    """`measurements` are the numeric columns that a copy of a patient would repeat."""

    data: Dataset
    fingerprint: Fingerprint
    measurements: dict[str, np.ndarray]
    meanings: Mapping[str, Feature]
    files: dict[str, str]
    match_rules: list[str]
    notes: list[str]


def inventory_beside(table: Path) -> Path | None:
    beside = table.with_suffix(".inventory.csv")
    return beside if beside.is_file() else None


def read_cohort(table: Path, inventory_file: Path | None, recipe: Recipe) -> Cohort:
    inventory = read_inventory(inventory_file) if inventory_file else None
    frame, roles = _read_roles(table, recipe, listed=inventory is not None)
    cells = {role: frame[title] for role, title in roles.items()}

    none = np.zeros(len(frame), dtype=bool)
    labels = read_labels(cells["label"], recipe.positive) if "label" in cells else none
    patient_ids = read_ids(cells["patient"]) if "patient" in cells else np.arange(len(frame))
    ids = [roles[role] for role in ("patient", "volume", "lesion") if role in roles]
    trusted = [require_column(frame, name) for name in recipe.trusted]
    columns = read_columns(frame.drop(columns=ids), patient_ids, recipe.codes, trusted)
    excluded = {require_column(frame, name) for name in recipe.exclude}
    ours = 2 * len(COLON_FEATURES.keys() & set(frame)) > len(COLON_FEATURES)
    meanings = COLON_FEATURES if ours else {}
    pool = _choose_pool(frame, columns, recipe, roles, excluded, meanings)

    numbers = comparable(columns.identifying or columns.numbers)
    hashes = row_hashes(numbers)
    if "patient" not in cells:
        patient_ids = hashes
    census = take_census(_row_ids(cells, patient_ids, labels, frame.index), inventory)
    patient_count = len(census.patient_ids)
    several_rows = "patient" in cells and len(frame) > patient_count
    flagged = read_flags(cells["training_only"]) if "training_only" in cells else none
    data = Dataset(
        features=pool,
        detection=several_rows or bool({"lesion", "volume"} & roles.keys()),
        listed=inventory is not None,
        text=frame,
        text_rows=np.arange(len(frame)),
        keys=np.array([short_hash(text) for text in patient_ids + hashes], dtype=object),
        values=np.column_stack([columns.numbers[title] for title in pool]),
        labels=labels,
        weights=_read_amounts(cells.get("weight"), zero_allowed=False),
        times=_read_amounts(cells.get("time"), zero_allowed=True),
        training_only=np.bincount(census.patients[flagged], minlength=patient_count) > 0,
        **vars(census),
    )
    unmeasured = excluded | {roles.get(role) for role in ("label", "weight", "training_only")}
    asked = excluded | set(roles.values())
    unasked = {title: why for title, why in columns.left_out.items() if title not in asked}
    files = {"table": table, "inventory": inventory_file}
    return Cohort(
        data=data,
        fingerprint=take_fingerprint(numbers, labels, data.patients, census.patient_ids),
        measurements={
            title: values
            for title, values in (columns.identifying | columns.numbers).items()
            if title not in unmeasured
        },
        meanings=meanings,
        files={kind: file_sha256(path) for kind, path in files.items() if path},
        match_rules=inventory.match_rules if inventory else [],
        notes=_notes({} if recipe.features or meanings else unasked, roles, data),
    )


def _read_roles(table: Path, recipe: Recipe, listed: bool) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table, and the title of the column that plays each role."""
    named = {role: name for role in ROLES if (name := getattr(recipe, role))}
    frame = read_table(table, expected=list(named.values()))
    if frame.empty:
        raise UnusableInputError("table_empty", f"{table.name} has no rows below its header.")
    if listed:  # The inventory's own column names serve the table too.
        named = {"lesion": "lesion", "volume": "volume"} | named
    if marker := find_column(frame, "training_only"):
        named.setdefault("training_only", marker)
    roles = {role: require_column(frame, name) for role, name in named.items()}
    if roles.get("label", "") in (roles.get("patient"), roles.get("time")):
        raise UnusableInputError("bad_recipe", f"'{roles['label']}' cannot play two parts.")
    return frame, roles


def _notes(left_out: Mapping[str, str], roles: Mapping[str, str], data: Dataset) -> list[str]:
    """What was decided without being asked."""
    listed = ", ".join(f"{title} ({reason})" for title, reason in left_out.items())
    notes = [f"Not used as features: {listed}."] if listed else []
    if "patient" not in roles:
        notes.append(ROWS_ARE_PATIENTS)
    if FOLLOW_UP in left_out.values() and "time" not in roles:
        notes.append("If some patients are censored, name their follow-up with `fit --time`.")
    if data.detection and "lesion" not in roles:
        notes.append("No lesion column was named, so each positive row counts as a lesion.")
    if data.detection and "volume" not in roles:
        notes.append("No volume column was named, so each patient counts as one volume.")
    return notes


def _choose_pool(
    frame: pd.DataFrame,
    columns: Columns,
    recipe: Recipe,
    roles: Mapping[str, str],
    excluded: set[str],
    meanings: Mapping[str, Feature],
) -> list[str]:
    barred = columns.left_out | {
        title: f"the {role.replace('_', '-')} column" for role, title in roles.items()
    }
    if recipe.features:
        wanted = list(dict.fromkeys(require_column(frame, name) for name in recipe.features))
    else:
        wanted = [t for t in frame if t not in barred and (t in meanings or not meanings)]
    pool = [title for title in wanted if title not in excluded]
    for title in pool:
        if title in barred:
            raise UnusableInputError(
                "not_a_feature", f"Column '{title}' cannot be a feature: it is {barred[title]}."
            )
        if title in columns.errors:
            raise columns.errors[title]
        too_large = np.abs(columns.numbers[title]) > LARGEST_VALUE
        refuse_where(too_large, frame[title], "{value!r} is too large.")
    if not pool:
        reasons = "".join(f" '{title}' is {why}." for title, why in list(barred.items())[:12])
        raise UnusableInputError("no_features", f"No numeric column is left as a feature.{reasons}")
    return pool


def _row_ids(
    cells: Mapping[str, pd.Series], patient_ids: np.ndarray, labels: np.ndarray, lines: pd.Index
) -> pd.DataFrame:
    """A positive row that names no lesion is a lesion of its own."""
    lesions = np.array([f"(none named on line {line})" for line in lines], dtype=object)
    if "lesion" in cells:
        named = read_ids(cells["lesion"], required=False)
        lesions = np.where(named == "", lesions, named)
    volumes = read_ids(cells["volume"]) if "volume" in cells else ""
    ids = {"patient": patient_ids, "volume": volumes, "lesion": np.where(labels, lesions, "")}
    return pd.DataFrame(ids, index=lines)


def _read_amounts(cells: pd.Series | None, zero_allowed: bool) -> np.ndarray | None:
    if cells is None:
        return None
    values = to_numbers(cells).to_numpy()
    allowed, wording = (values >= 0, "0 or more") if zero_allowed else (values > 0, "above 0")
    refuse_where(~allowed, cells, "{value!r} must be a number, " + wording + ".")
    return values
