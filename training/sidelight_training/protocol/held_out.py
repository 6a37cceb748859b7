"""Scores and thresholds from models that saw nothing of the patient in question."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from sidelight_training.classifiers.design import Design
from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.classifiers.pipeline import ClassifierPipeline
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.folds import in_threads, repeated_folds, splits
from sidelight_training.protocol.metrics import auroc
from sidelight_training.protocol.recipe import OperatingPoint
from sidelight_training.protocol.thresholds import choose_threshold

THRESHOLD_GROUPS = 5


def fit_rows(design: Design, data: Dataset, rows: np.ndarray | slice) -> ClassifierPipeline:
    weights = None if data.weights is None else data.weights[rows]
    return ClassifierPipeline(design).fit(
        data.values[rows], data.labels[rows], weights, groups=data.patients[rows]
    )


def score_split(design: Design, data: Dataset, split: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    fitted, held = split
    return fit_rows(design, data, fitted).predict_proba(data.values[held])[:, 1]


def held_out_scores(
    design: Design,
    data: Dataset,
    fold: np.ndarray,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> np.ndarray:
    scores = np.empty(len(fold))

    def score(number: int) -> None:
        held = fold == number
        scores[held] = score_split(design, data, (~held, held))

    in_threads(score, np.unique(fold), progress)
    return scores


def held_out_thresholds(
    design: Design, data: Dataset, fold: np.ndarray, rule: OperatingPoint, seed: int
) -> np.ndarray:
    """Each row's threshold, from held-out scores of other patients by models without its fold.

    The folds are gathered into five groups. A model without two groups scores each for the other's
    threshold, so ten fits serve any number of folds.
    """
    group = patient_folds(fold, data.labels, THRESHOLD_GROUPS, seed)
    scores_without = {number: np.empty(len(fold)) for number in np.unique(group)}

    def score(pair: tuple[int, int]) -> None:
        held = np.isin(group, pair)
        scores = score_split(design, data, (~held, held))
        for number in pair:
            scores_without[number][held] = scores

    in_threads(score, combinations(scores_without, 2))
    thresholds = np.empty(len(fold))
    for number, scores in scores_without.items():
        others = without_rows(data, group == number)
        thresholds[group == number] = choose_threshold(others, scores[group != number], rule)
    return thresholds


def without_rows(data: Dataset, rows: np.ndarray) -> Dataset:
    """Without the patients who own these rows, nor their volumes and lesions."""
    return data.of_patients(~data.patients_with(rows))


def mean_auroc_by_fold(data: Dataset, scores: np.ndarray, fold: np.ndarray) -> float | None:
    """Unlike a pooled AUROC, this never compares the scores of two different models."""
    rows = data.judged[data.patients]
    labels, scores = data.labels[rows], scores[rows]
    each = [auroc(labels[held], scores[held]) for _, held in splits(fold[rows])]
    return None if np.isnan(each).all() else float(np.nanmean(each))


def stratified_auroc(design: Design, data: Dataset, seed: int) -> float | None:
    repeats = [
        mean_auroc_by_fold(data, held_out_scores(design, data, fold), fold)
        for fold in repeated_folds(data.patients, data.labels, seed)
    ]
    known = [each for each in repeats if each is not None]
    return float(np.mean(known)) if known else None
