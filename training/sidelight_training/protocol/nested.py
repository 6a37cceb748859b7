"""The nested estimate: selection, threshold and fit, all repeated without each outer fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.figures import measure_held_out
from sidelight_training.protocol.folds import describe_folds, in_threads
from sidelight_training.protocol.held_out import (
    held_out_scores,
    mean_auroc_by_fold,
    score_split,
    without_rows,
)
from sidelight_training.protocol.method import HeldOut
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.thresholds import choose_threshold, settle_rule
from sidelight_training.protocol.wrapper import selected_names

OUTER_FOLDS = 10
INNER_FOLDS = 3


@dataclass(frozen=True)
class OuterFolds:
    """The fold of each row, and the features that were chosen without each fold."""

    fold: np.ndarray
    features: list[list[str]]


def select_in_folds(
    data: Dataset, recipe: Recipe, progress: Callable[[int, int], None]
) -> OuterFolds:
    fold = patient_folds(data.patients, data.labels, OUTER_FOLDS, recipe.seed)

    def select(number: int) -> list[str]:
        return selected_names(without_rows(data, fold == number), recipe)

    return OuterFolds(fold, in_threads(select, range(fold.max() + 1), progress))


def nested_estimate(
    data: Dataset, recipe: Recipe, outer: OuterFolds, progress: Callable[[int, int], None]
) -> tuple[HeldOut, dict[str, Any]]:
    design, rule = recipe.design, settle_rule(recipe.operating_point, data)
    scores, thresholds = np.empty(len(outer.fold)), np.empty(len(outer.fold))

    def score(number: int) -> None:
        held, narrow = outer.fold == number, data.with_features(outer.features[number])
        rest = without_rows(narrow, held)
        inner = patient_folds(rest.patients, rest.labels, INNER_FOLDS, recipe.seed)
        thresholds[held] = choose_threshold(rest, held_out_scores(design, rest, inner), rule)
        scores[held] = score_split(design, narrow, (~held, held))

    in_threads(score, range(len(outer.features)), progress)
    figures = measure_held_out(data, scores, thresholds, recipe.seed)
    figures["folds"] = describe_folds(data.patients, outer.fold)
    figures["auroc_by_fold"] = mean_auroc_by_fold(data, scores, outer.fold)
    return HeldOut(scores, thresholds, outer.fold), figures
