"""Classifiers side by side, on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sidelight_training.protocol.bootstrap import patient_intervals
from sidelight_training.protocol.checks import refuse_follow_up
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.fit import record_run
from sidelight_training.protocol.folds import describe_folds, leave_patients_out, sharing_cores
from sidelight_training.protocol.held_out import held_out_scores
from sidelight_training.protocol.method import Progress, no_progress
from sidelight_training.protocol.metrics import auroc
from sidelight_training.protocol.nested import OuterFolds, nested_estimate, select_in_folds
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.sealing import Sealed
from sidelight_training.protocol.wrapper import selected_names, wrappers_of


@dataclass(frozen=True)
class Standing:
    """`behind_best` is the interval of the leader's nested AUROC less this one's, pair by pair."""

    classifier: str
    lopo: dict[str, Any]
    nested: dict[str, Any]
    behind_best: tuple[float, float]


def compare(
    sealed: Sealed, recipe: Recipe, classifiers: Sequence[str], progress: Progress = no_progress
) -> list[Standing]:
    """Best first. Each gets the figures that `fit` would give it, and counts as a run."""
    data = sealed.training
    refuse_follow_up(data)
    fold = leave_patients_out(data.patients, data.labels, recipe.folds, recipe.seed)
    recipes = [with_classifier(recipe, name) for name in classifiers]
    selections: dict[tuple[str, ...], tuple[Dataset, OuterFolds]] = {}
    lopo, nested, scores = {}, {}, {}
    judged = data.judged[data.patients]
    labels = data.labels[judged]
    for each in recipes:
        with sharing_cores():
            name, wrappers = each.design.classifier, wrappers_of(each)
            step = partial(progress, name)
            if wrappers not in selections:
                chosen = data.with_features(selected_names(data, each))
                selections[wrappers] = chosen, select_in_folds(data, each, step)
            chosen, outer = selections[wrappers]
            pooled = auroc(labels, held_out_scores(each.design, chosen, fold, step)[judged])
            lopo[name] = {"auroc": pooled, "folds": describe_folds(data.patients, fold)}
            held_out, nested[name] = nested_estimate(data, each, outer, step)
            scores[name] = held_out.scores[judged]
            record_run(sealed, each)

    ranking = sorted(nested, key=lambda name: -nested[name]["auroc"])

    def gaps(rows: np.ndarray) -> np.ndarray:
        aurocs = np.array([auroc(labels[rows], scores[name][rows]) for name in ranking])
        return aurocs[0] - aurocs

    intervals = patient_intervals(gaps, data.patients[judged], recipe.seed)
    return [
        Standing(name, lopo[name], nested[name], (float(low), float(high)))
        for name, (low, high) in zip(ranking, intervals, strict=True)
    ]


def with_classifier(recipe: Recipe, name: str) -> Recipe:
    """A recipe's parameters belong to its own classifier alone."""
    other = recipe.changed(design={"classifier": name, "parameters": {}})
    return recipe if other.design.classifier == recipe.design.classifier else other
