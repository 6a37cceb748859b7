"""The ways to hold rows out. None lets a patient both train and validate."""

from dataclasses import dataclass, field

import numpy as np

from sidelight.errors import UnusableInputError
from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.folds import describe_folds, leave_patients_out, splits
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.workbench.choices import Validation

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Plan:
    """`pooled`: the figures come from all held-out rows together, not from a mean over splits."""

    title: str
    splits: list[Split]
    pooled: bool = False
    notes: list[str] = field(default_factory=list)


def plan_validation(
    data: Dataset, validation: Validation, recipe: Recipe, groups: dict[str, np.ndarray]
) -> Plan:
    """`groups` are masks over the rows of `data`."""
    if validation.kind == "lopo":
        plan = _as_fit_does(data, recipe)
    elif validation.kind == "groups":
        plan = _between_groups(data, validation, groups)
    elif validation.kind == "splits":
        thirds = (
            patient_folds(data.patients, data.labels, 3, recipe.seed + repeat)
            for repeat in range(validation.repeats)
        )
        note = "The matrix and the map count each held-out row once, by its median score."
        held_out = [next(splits(fold)) for fold in thirds]
        plan = Plan(f"{validation.repeats} splits", held_out, notes=[note])
    else:
        plan = _in_folds(data, validation.folds, recipe.seed)

    for fitted, held in plan.splits:
        _require_both_classes(data.labels[fitted], "to train on")
        if not plan.pooled:
            _require_both_classes(data.labels[held], "to validate on")
    return plan


def _in_folds(data: Dataset, count: int, seed: int) -> Plan:
    held_out = list(splits(patient_folds(data.patients, data.labels, count, seed)))
    pooled = any(np.ptp(data.labels[held].astype(int)) == 0 for _, held in held_out)
    notes = ["Some folds lack a class, so the figures are pooled, which biases AUROC low."]
    return Plan(f"{len(held_out)} folds", held_out, pooled, notes if pooled else [])


def _as_fit_does(data: Dataset, recipe: Recipe) -> Plan:
    fold = leave_patients_out(data.patients, data.labels, recipe.folds, recipe.seed)
    held_out = list(splits(fold))
    notes = ["AUROC is pooled over the left-out patients, as on the card. That biases it low."]
    if len(held_out) == len(np.unique(data.patients)):
        return Plan("LOPO", held_out, True, notes)
    notes.append(f"{describe_folds(data.patients, fold)} stand in for LOPO, as they will in `fit`.")
    return Plan(f"{len(held_out)} folds for LOPO", held_out, True, notes)


def _between_groups(data: Dataset, validation: Validation, groups: dict[str, np.ndarray]) -> Plan:
    train, test = validation.train_group, validation.test_group
    for name in {train or test, test} - groups.keys():
        raise UnusableInputError("no_such_group", f"There is no group '{name}'. Save one first.")
    offered = groups[train] if train else ~groups[test]
    shared = offered & data.patients_with(groups[test])[data.patients]
    notes = [f"Rows that did not train, since their patients are in '{test}': {shared.sum():,}."]
    split = np.flatnonzero(offered & ~shared), np.flatnonzero(groups[test])
    return Plan(f"{train or 'the rest'} → {test}", [split], notes=notes if shared.any() else [])


def _require_both_classes(labels: np.ndarray, purpose: str) -> None:
    for kind, present in (("positive", labels.any()), ("negative", not labels.all())):
        if not present:
            message = f"This validation leaves no {kind} row {purpose}. Patients are kept whole."
            raise UnusableInputError("one_class", message)
