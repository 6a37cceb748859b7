"""Step C: which features to keep, judged by a classifier's error on left-out patients."""

from collections.abc import Callable

import numpy as np

from sidelight_training.classifiers.design import Design
from sidelight_training.classifiers.fisher import RIDGE
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.fisher_lopo import FisherLopo
from sidelight_training.protocol.folds import in_threads, leave_patients_out, patient_folds, splits
from sidelight_training.protocol.held_out import fit_rows
from sidelight_training.protocol.metrics import RankingError
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.selection import (
    BestAddition,
    SelectionPath,
    Step,
    forward_selection,
)

# A classifier without a shortcut tries every feature on a few folds, and the best few on all.
HEAT_FOLDS = 3
FINALISTS = 3


def select_features(data: Dataset, recipe: Recipe) -> SelectionPath:
    count = len(data.features)
    if not recipe.selection.enabled:
        return SelectionPath(list(range(count)), [], [], count)
    fold = leave_patients_out(data.patients, data.labels, recipe.folds, recipe.seed)
    additions = _by_fisher if recipe.selection.wrapper == "fisher" else _by_refitting
    return forward_selection(additions(data, fold, recipe), count, recipe.selection)


def _by_fisher(data: Dataset, fold: np.ndarray, recipe: Recipe) -> BestAddition:
    order = np.argsort(fold, kind="stable")
    data = data.take(order)
    lopo = FisherLopo(data.values, data.labels, fold[order], data.weights, RIDGE)
    error = _ranking_error(data, recipe)

    def best_addition(chosen: list[int]) -> Step:
        best = min(_remaining(data, chosen), key=lambda new: error(lopo.scores_with(new)))
        lopo.add(best)
        return Step(best, error(lopo.scores), error.standard_error(lopo.scores, data.patients))

    return best_addition


def _by_refitting(data: Dataset, fold: np.ndarray, recipe: Recipe) -> BestAddition:
    same = recipe.selection.wrapper == recipe.design.classifier
    design = recipe.design if same else Design(classifier=recipe.selection.wrapper)
    design = design.model_copy(update={"grid_search": False, "calibration": "none"})
    heat = patient_folds(data.patients, data.labels, HEAT_FOLDS, recipe.seed)
    error = _ranking_error(data, recipe)

    def scorer(chosen: list[int], folds: np.ndarray) -> Callable[[int], np.ndarray]:
        def scores_with(new: int) -> np.ndarray:
            narrow = data.with_features([data.features[index] for index in [*chosen, new]])
            scores = np.empty(len(folds))
            for fitted, held in splits(folds):
                model = fit_rows(design, narrow, fitted)
                scores[held] = model.decision_function(narrow.values[held])
            return scores

        return scores_with

    def best_addition(chosen: list[int]) -> Step:
        tried = _remaining(data, chosen)
        if len(tried) > FINALISTS:
            errors = [error(scores) for scores in in_threads(scorer(chosen, heat), tried)]
            tried = [tried[place] for place in np.argsort(errors, kind="stable")[:FINALISTS]]
        finals = dict(zip(tried, in_threads(scorer(chosen, fold), tried), strict=True))
        best = min(finals, key=lambda new: error(finals[new]))
        return Step(best, error(finals[best]), error.standard_error(finals[best], data.patients))

    return best_addition


def _remaining(data: Dataset, chosen: list[int]) -> list[int]:
    return [index for index in range(len(data.features)) if index not in chosen]


def _ranking_error(data: Dataset, recipe: Recipe) -> RankingError:
    by_volume = recipe.selection.criterion == "froc"
    return RankingError(data.labels, data.weights, data.negatives_per_volume if by_volume else None)
