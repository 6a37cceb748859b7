"""Judging the Cox model and the published route's classifiers on the same folds."""

from dataclasses import dataclass

import numpy as np

from sidelight_training.prostate.figures import Forecast, scalars
from sidelight_training.prostate.search import nested_risks, training_sample
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.folds import repeated_folds, splits
from sidelight_training.protocol.recipe import Recipe


@dataclass(frozen=True)
class Standing:
    """Means over the folds. Whatever a recipe searches for is searched for inside each."""

    auroc: float
    auroc_spread: float
    concordance: float
    brier: float
    expected_risk: float
    observed_risk: float


def compare(training: Dataset, recipe: Recipe, repeats: int) -> Standing:
    """Recipes with one seed get the same folds."""
    sample = training_sample(training, recipe)
    outcomes, weights = sample.outcomes, sample.outcomes.censoring_weights()
    figures, expected = [], []
    for fold in repeated_folds(training.patients, outcomes.cases, recipe.seed, repeats):
        for train, held in splits(fold):
            risks = nested_risks(sample, recipe, train, held)
            figures.append(scalars(outcomes.take(held), Forecast(risks), weights[held]))
            expected.append(risks.mean())
    auroc, concordance, brier = (
        [each[name] for each in figures] for name in ("auroc", "concordance", "brier")
    )
    return Standing(
        float(np.nanmean(auroc)),
        float(np.nanstd(auroc, ddof=1)),
        float(np.nanmean(concordance)),
        float(np.mean(brier)),
        float(np.mean(expected)),
        outcomes.observed_risk(),
    )
