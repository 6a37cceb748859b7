"""Which patients train and which are sealed. A side, once in the ledger, is for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sidelight.errors import UnusableInputError
from sidelight_training.protocol.checks import FEWEST_TRAINING_PATIENTS, require_both_classes
from sidelight_training.protocol.cohort import Cohort
from sidelight_training.protocol.identity import Fingerprint
from sidelight_training.protocol.ledger import (
    Entry,
    Ledger,
    ledger_folder,
    legible_seals,
    short_hash,
)
from sidelight_training.protocol.recipe import Recipe

TRAINING, TEST, NEW = "training", "test", "new"


def find_ledger(cohorts: Sequence[Cohort], named: Path | None) -> Ledger:
    """The named ledger, those in the user's folder that know these tables, or a new one."""
    if named is not None:
        return Ledger([named.resolve()], named=True)
    paths = []
    for path in sorted(ledger_folder().glob("*.jsonl")):
        record = _Record.of(legible_seals(path))
        if any(record.knows(each.fingerprint) for each in cohorts):
            paths.append(path)
    name = short_hash("".join(sorted(cohorts[0].fingerprint.contents)))
    return Ledger(paths or [ledger_folder() / f"{name}.jsonl"])


@dataclass(frozen=True)
class Sides:
    """`sealed` is a mask of the table's patients; `absent` counts sealed ones that it has lost."""

    sealed: np.ndarray
    seed: int
    absent: int


def assign_sides(ledger: Ledger, recipe: Recipe, own: Cohort, external: Cohort | None) -> Sides:
    """Known patients keep their side. New ones are given one, which is recorded."""
    with ledger.locked():
        seals = ledger.entries("sealed")
        record = _Record.of(seals)
        seed = seals[0]["seed"] if seals else recipe.seed
        sides = record.sides_of(own)
        if external is None:
            _draw_test_patients(sides, own, seed, recipe.test_share)
            if not seals:
                _require_usable_draw(sides == TEST, own, recipe)
        sides[sides == NEW] = TRAINING
        placed = [(own, sides)]
        if external is not None:
            _require_unseen(external, record.sides_of(external))
            placed.append((external, np.full(len(external.data.patient_ids), TEST)))

        # A named external cohort needs no list of patients, so its ledger can be published.
        news = record.news(placed, ledger.named) if not (ledger.named and external) else {}
        tables = [cohort.files["table"] for cohort, _ in placed]
        drawn = int((sides == TEST).sum())
        if any(news.values()) or not record.tables.issuperset(tables):
            samples = [cohort.fingerprint.cell_sample for cohort, _ in placed]
            cells = {} if ledger.named else {"cells": samples}
            ledger.append("sealed", seed=seed, tables=tables, drawn=drawn, **news, **cells)
    most_drawn = max([drawn, *(seal.get("drawn", 0) for seal in seals)])
    return Sides(sides == TEST, seed, 0 if external else most_drawn - drawn)


@dataclass(frozen=True)
class _Record:
    """All that a ledger's seals say. Patients are hashes of their ids and of their numbers."""

    tables: set[str]
    columns: set[str]
    by_id: dict[str, str]
    by_content: dict[str, str]
    cell_samples: list[list[str]]

    @classmethod
    def of(cls, seals: Sequence[Entry]) -> "_Record":
        def gather(field: str) -> set[str]:
            return {item for seal in seals for item in seal.get(field, [])}

        def sides(kind: str) -> dict[str, str]:
            # Where joined ledgers disagree the patient has been seen, so training wins.
            return {key: side for side in (TEST, TRAINING) for key in gather(f"{side}_{kind}")}

        samples = [sample for seal in seals for sample in seal.get("cells", [])]
        return cls(gather("tables"), gather("columns"), sides("ids"), sides("contents"), samples)

    def knows(self, table: Fingerprint) -> bool:
        return table.matches(set(self.by_content), self.columns) or any(
            map(table.holds_cells, self.cell_samples)
        )

    def sides_of(self, cohort: Cohort) -> np.ndarray:
        sides = [self.by_id.get(short_hash(each), NEW) for each in cohort.data.patient_ids]
        for patient in np.flatnonzero(cohort.fingerprint.distinctive):
            content = cohort.fingerprint.contents[patient]
            sides[patient] = self.by_content.get(content, sides[patient])
        return np.array(sides, dtype=object)

    def news(
        self, placed: Sequence[tuple[Cohort, np.ndarray]], ids_only: bool
    ) -> dict[str, list[str]]:
        news: dict[str, set[str]] = {}
        for cohort, sides in placed:
            keys = {"ids": ([short_hash(each) for each in cohort.data.patient_ids], self.by_id)}
            if not ids_only:
                keys["contents"] = (cohort.fingerprint.contents, self.by_content)
                news.setdefault("columns", set()).update(cohort.fingerprint.columns - self.columns)
            for kind, (hashes, known) in keys.items():
                for key, side in zip(hashes, sides, strict=True):
                    if key and key not in known:
                        news.setdefault(f"{side}_{kind}", set()).add(key)
        return {field: sorted(items) for field, items in news.items()}


def _draw_test_patients(sides: np.ndarray, cohort: Cohort, seed: int, share: float) -> None:
    """Seal new patients, with and without a positive, until each kind has its share sealed.

    The order comes from the seed and the ids alone, so sorting the table changes nothing.
    """
    data = cohort.data
    lottery = np.argsort([short_hash(f"{seed}:{patient}") for patient in data.patient_ids])
    positive = np.bincount(data.lesion_patients, minlength=len(sides)) > 0
    for stratum in (positive, ~positive):
        eligible = stratum & ~data.training_only
        wanted = round(share * eligible.sum()) - (eligible & (sides == TEST)).sum()
        waiting = lottery[(eligible & (sides == NEW))[lottery]]
        sides[waiting[: max(wanted, 0)]] = TEST


def _require_usable_draw(sealed: np.ndarray, cohort: Cohort, recipe: Recipe) -> None:
    """Sides are for good, so a mistyped share must be caught before it is recorded."""
    data, share = cohort.data, f"--test-share {recipe.test_share:.2g}"
    needed = data.lesion_patients if recipe.label else np.arange(len(sealed))
    if not sealed[needed].any() and not data.training_only[needed].all():
        raise UnusableInputError(
            "no_test_set",
            f"{share} would seal no {'positive ' if recipe.label else ''}patient. Raise it.",
        )
    if recipe.label:
        training = data.of_patients(~sealed)
        require_both_classes(training, FEWEST_TRAINING_PATIENTS, f"with {share}, the training side")


def _require_unseen(external: Cohort, sides: np.ndarray) -> None:
    for patient in external.data.patient_ids[sides == TRAINING]:
        raise UnusableInputError(
            "patient_on_both_sides",
            f"Patient '{patient}' of the test table was a training patient in an earlier run, "
            "and cannot change sides.",
        )
    for patient in external.data.patient_ids[external.data.training_only]:
        raise UnusableInputError(
            "patient_on_both_sides", f"Patient '{patient}' of the test table is training-only."
        )
