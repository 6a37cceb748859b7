"""Step A: set the test patients aside before anything is fitted or shown."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sidelight.errors import UnusableInputError
from sidelight.inference.feature import Feature
from sidelight.tables import find_column, require_column
from sidelight_training.protocol.checks import (
    FEWEST_PATIENTS,
    FEWEST_TRAINING_PATIENTS,
    refuse_copied_patients,
    require_both_classes,
)
from sidelight_training.protocol.cohort import Cohort, inventory_beside, read_cohort
from sidelight_training.protocol.columns import refuse_where, uncoded
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.ledger import Ledger
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.sides import assign_sides, find_ledger


@dataclass(frozen=True)
class Sources:
    """The files of a run. Without `ledger`, the user's own is found by the table's content."""

    table: Path
    inventory: Path | None = None
    test_table: Path | None = None
    test_inventory: Path | None = None
    ledger: Path | None = None

    @classmethod
    def of(cls, table: "Path | str | Sources") -> "Sources":
        """With absolute paths, and with the inventories that lie beside the tables."""
        given = table if isinstance(table, Sources) else cls(Path(table))
        found = replace(
            given,
            inventory=given.inventory or inventory_beside(given.table),
            test_inventory=given.test_inventory
            or (inventory_beside(given.test_table) if given.test_table else None),
        )
        return cls(**{name: path.resolve() for name, path in vars(found).items() if path})


@dataclass(frozen=True)
class Sealed:
    """All that may be looked at: nothing here holds a sealed patient's rows."""

    training: Dataset
    ledger: Ledger
    meanings: Mapping[str, Feature]
    provenance: dict[str, Any]
    notes: list[str]


def seal_table(table: Path | Sources, recipe: Recipe) -> Sealed:
    return split_table(Sources.of(table), recipe)[0]


def split_table(
    sources: Sources, recipe: Recipe, ledger: Ledger | None = None
) -> tuple[Sealed, Dataset]:
    """Also gives the sealed patients, for `open_test` alone."""
    own = read_cohort(sources.table, sources.inventory, recipe)
    external = _read_external(sources, recipe, own)
    cohorts = [own, external] if external else [own]
    if recipe.label:
        fewest = FEWEST_TRAINING_PATIENTS if external else FEWEST_PATIENTS
        require_both_classes(own.data, fewest, sources.table.name)
    refuse_copied_patients(cohorts)

    ledger = ledger or find_ledger(cohorts, sources.ledger)
    sides = assign_sides(ledger, recipe, own, external)
    sealed = sides.sealed
    training = _without_exclusions(own.data.of_patients(~sealed), recipe).detached()
    test = external.data if external else own.data.of_patients(sealed & ~own.data.training_only)

    notes = own.notes + _check_codes(training, test, recipe)
    if withheld := int((sealed if external else sealed & own.data.training_only).sum()):
        notes.append(f"{withheld} patients, sealed in an earlier run, are used on neither side.")
    if sides.absent:
        notes.append(
            f"{sides.absent} sealed patients are missing from this table. A test set that has "
            "lost its hard cases flatters a model."
        )
    if sides.seed != recipe.seed:
        notes.append(f"The test set stays as first sealed, with seed {sides.seed}.")
    files = own.files | {f"test_{k}": v for k, v in (external.files if external else {}).items()}
    rules = [*recipe.inclusion_rules, *(rule for each in cohorts for rule in each.match_rules)]
    provenance = {
        "sha256": files,
        "split": "external cohort" if external else "random, by patient",
        "seed": sides.seed,
        "training": training.counts(),
        "sealed": test.counts(),
        "training_only_patients": int(own.data.training_only.sum()),
        "inclusion_rules": list(dict.fromkeys(rules)),
        "exclusions": [{"rows": len(e.rows), "reason": e.reason} for e in recipe.exclusions],
    }
    return Sealed(training, ledger, own.meanings, provenance, notes), test


def _read_external(sources: Sources, recipe: Recipe, own: Cohort) -> Cohort | None:
    if sources.test_table is None:
        return None
    pool = own.data.features
    same_pool = recipe.changed(
        features=pool,
        exclude=[],
        trusted=pool,
        codes={name: codes for name, codes in recipe.codes.items() if find_column(pool, name)},
        weight=None,
        training_only=None,
    )
    try:
        external = read_cohort(sources.test_table, sources.test_inventory, same_pool)
    except UnusableInputError as error:
        raise UnusableInputError(error.code, f"In the test table: {error.message}") from error
    data = replace(external.data, features=pool, detection=own.data.detection)
    return replace(external, data=data)


def _without_exclusions(training: Dataset, recipe: Recipe) -> Dataset:
    keys = {key for exclusion in recipe.exclusions for key in exclusion.rows}
    if lost := keys - set(training.keys):
        raise UnusableInputError(
            "exclusion_not_found",
            f"{len(lost)} rows that the recipe excludes are not among the training rows. Their "
            "values have changed, or they are sealed, and no row ever leaves the test set.",
        )
    return training.take(np.array([key not in keys for key in training.keys], dtype=bool))


def _check_codes(training: Dataset, test: Dataset, recipe: Recipe) -> list[str]:
    """Nobody may look at a sealed row to give it a code, so there a text without one is missing."""
    notes = []
    for name, codes in recipe.codes.items():
        if title := find_column(training.features, name):
            cells = training.frame[title]
            refuse_where(uncoded(cells, codes), cells, "the recipe has no code for {value!r}.")
            if count := uncoded(test.frame[require_column(test.text, name)], codes).sum():
                notes.append(f"{count} sealed rows have no code for {title}: it counts as missing.")
    return notes
