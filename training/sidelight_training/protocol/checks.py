"""What stops a run before anything is fitted."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import gammaln

from sidelight.errors import UnusableInputError
from sidelight.tables import find_column
from sidelight_training.classifiers.preprocessing import Preprocessor
from sidelight_training.protocol.cohort import Cohort
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.identity import FEW_VALUES, comparable, find_copied_patient

# The nested folds and the folds within them must each leave patients of both classes to fit on.
FEWEST_TRAINING_PATIENTS = 4
FEWEST_PATIENTS = 6
# A copy of the label with a few slips is still the label.
LABEL_AGREEMENT = 0.98
CHANCE_OF_A_FALSE_STOP = 0.01


def require_both_classes(data: Dataset, fewest: int, where: str) -> None:
    if (count := len(data.patient_ids)) < fewest:
        raise UnusableInputError(
            "too_few_patients", f"Too few patients: {where} has {count}, and needs {fewest}."
        )
    for kind, rows in (("positive", data.labels), ("negative", ~data.labels)):
        count = int(data.patients_with(rows).sum())
        if count == 0:
            raise UnusableInputError(
                "one_class", f"The label has only one class: {where} has no {kind} row."
            )
        if count < fewest:
            raise UnusableInputError(
                "too_few_patients",
                f"Too few patients have a {kind} row: {where} has {count}, and needs {fewest}.",
            )


def require_variation(training: Dataset) -> None:
    if np.isinf(Preprocessor.fit(training.values).scale).all():
        raise UnusableInputError(
            "no_features",
            f"Every feature is constant or empty in the training rows, such as "
            f"'{training.features[0]}', so there is nothing to learn from.",
        )


def refuse_follow_up(data: Dataset) -> None:
    """For work with plain classifiers, which would take a censored patient for a negative."""
    if data.times is not None:
        raise UnusableInputError(
            "bad_recipe", "This recipe has follow-up times, and only `fit` allows for censoring."
        )


def refuse_copied_patients(cohorts: Sequence[Cohort]) -> None:
    ids = np.concatenate([cohort.data.patient_ids for cohort in cohorts])
    distinct, counts = np.unique(ids, return_counts=True)
    for patient in distinct[counts > 1]:
        raise UnusableInputError(
            "patient_on_both_sides",
            f"Patient '{patient}' is in both the training table and the test table. Remove them "
            "from one, or, if two people share the id, give each cohort's ids a prefix.",
        )
    by_title = [{t.casefold(): v for t, v in each.measurements.items()} for each in cohorts]
    common = set.intersection(*map(set, by_title))
    table = comparable({t: np.concatenate([each[t] for each in by_title]) for t in common})
    row_ids = np.concatenate([each.data.patient_ids[each.data.patients] for each in cohorts])
    if pair := find_copied_patient(table, np.searchsorted(distinct, row_ids)):
        first, second = distinct[list(pair)]
        raise UnusableInputError(
            "copied_patient",
            f"Patients '{first}' and '{second}' have the same rows: one is a duplicate of the "
            "other, and could land on both sides. Remove the copy, or give both one id.",
        )


def refuse_label_copies(training: Dataset, trusted: Collection[str]) -> None:
    allowed = {find_column(training.features, name) for name in trusted}
    for name, values in zip(training.features, training.values.T, strict=True):
        if name not in allowed and _gives_label(values, training.labels, len(training.features)):
            raise UnusableInputError(
                "label_leak",
                f"Column '{name}' alone reproduces the label, so it was probably filled in from "
                f"the outcome: a leak. Leave it out with --exclude, or, if it is truly known "
                "beforehand, keep it with --trust.",
            )


def _gives_label(values: np.ndarray, labels: np.ndarray, columns_tried: int) -> bool:
    """By a cut-off, by its few codes, or by where it is empty."""
    distinct, codes = np.unique(values, return_inverse=True)
    known = ~np.isnan(values)
    if _agreement(known.astype(int), labels) >= LABEL_AGREEMENT:
        return True
    if len(distinct) <= min(FEW_VALUES, labels.sum(), (~labels).sum()):
        return _agreement(codes, labels) >= (LABEL_AGREEMENT if len(distinct) <= 3 else 1)
    positives, negatives = values[known & labels], values[known & ~labels]
    counts = np.array([len(positives), len(negatives)])
    log_orders = gammaln(counts.sum() + 1) - gammaln(counts + 1).sum()
    if 2 * columns_tried * np.exp(-log_orders) > CHANCE_OF_A_FALSE_STOP:
        return False
    return bool(positives.min() > negatives.max() or positives.max() < negatives.min())


def _agreement(codes: np.ndarray, labels: np.ndarray) -> float:
    """The balanced accuracy of giving each code the class that it is most typical of."""
    counts = np.array([np.bincount(codes, side) for side in (labels, ~labels)])
    typical = (counts / counts.sum(axis=1, keepdims=True)).argmax(axis=0)
    return float(np.mean([counts[c, typical == c].sum() / counts[c].sum() for c in (0, 1)]))
