"""The four experiments of Dundar et al., and folds that leak, on the training patients alone.

Where an experiment needs test patients, some training patients stand in for them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sidelight_training.classifiers.design import Design
from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.classifiers.preprocessing import Preprocessor
from sidelight_training.protocol.checks import (
    FEWEST_TRAINING_PATIENTS,
    refuse_follow_up,
    require_both_classes,
)
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.figures import point_figures
from sidelight_training.protocol.folds import GROUPED_FOLDS, leave_patients_out, sharing_cores
from sidelight_training.protocol.held_out import fit_rows, held_out_scores, held_out_thresholds
from sidelight_training.protocol.method import Progress, no_progress
from sidelight_training.protocol.metrics import auroc
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.thresholds import choose_threshold, lesion_scores, settle_rule
from sidelight_training.protocol.wrapper import select_features, selected_names

FISHER = Design(classifier="fisher")
NARROW_KERNEL = Design(classifier="kernel-fisher", parameters={"gamma": 10.0}, calibration="none")
# Subsampled, since forty forests on every negative of a site's table take many minutes.
MEMORISING = Design(
    classifier="forest", balancing="subsample", subsample_ratio=10, calibration="none"
)
# As published: 41 of 105 patients were the test set, and 40 of 64 were hand-picked.
TEST_SHARE, PICKED_SHARE = 41 / 105, 40 / 64
SELECTION_RUNS = 20
PRODUCTS_A_FEATURE = 3

ALL_FEATURES = "1. All features"
SELECTED = "1. Selected features"
KERNEL = "2. Narrow kernel"
PICKED = "3. Test patients picked by result"
MANY_RUNS = "4. Many runs, larger pool"
PUBLISHED = {
    (ALL_FEATURES, "LOPO"): "88% at 5.4",
    (ALL_FEATURES, "test"): "87% at 5.9",
    (SELECTED, "LOPO"): "98% at 4.1",
    (SELECTED, "test"): "94% at 3.9",
    (KERNEL, "resubstitution"): "100% at 0.7",
    (KERNEL, "LOPO"): "20% at 0.8",
    (KERNEL, "test"): "26% at 0.9",
    (PICKED, "LOPO"): "60% at 4.1",
    (PICKED, "test"): "100% at 0.7",
    (MANY_RUNS, "LOPO"): "100% at 5.0",
    (MANY_RUNS, "test"): "84% at 6.6",
}

Figures = dict[str, Any]


@dataclass(frozen=True)
class Pitfalls:
    """`experiments` has the keys of PUBLISHED. `folds` holds AUROCs by unit and by classifier."""

    experiments: dict[tuple[str, str], Figures]
    folds: dict[str, dict[str, float]]


def run_pitfalls(
    training: Dataset, recipe: Recipe, repeats: int = 5, progress: Progress = no_progress
) -> Pitfalls:
    """Figures are means over `repeats` random splits; the third experiment has only its own."""
    refuse_follow_up(training)
    require_both_classes(training, 2 * FEWEST_TRAINING_PATIENTS, "the training side")
    recipe = recipe.changed(
        design=FISHER,
        selection={"enabled": True, "wrapper": "fisher"},
        operating_point=settle_rule(recipe.operating_point, training),
    )
    random = np.random.default_rng(recipe.seed)
    results: dict[tuple[str, str], list[Figures]] = {key: [] for key in PUBLISHED}
    with sharing_cores():
        for repeat in range(repeats):
            progress("Experiments", repeat, repeats + 1)
            for experiment, estimates in _on_a_random_split(training, recipe, random):
                for estimate, figures in estimates.items():
                    results[experiment, estimate].append(figures)
        progress("Experiments", repeats, repeats + 1)
        for estimate, figures in _with_picked_patients(training, recipe).items():
            results[PICKED, estimate].append(figures)
        folds = compare_folds(training, recipe.seed)
    means = {key: pd.DataFrame(each).mean().to_dict() for key, each in results.items()}
    return Pitfalls(means, folds)


def compare_folds(data: Dataset, seed: int) -> dict[str, dict[str, float]]:
    """Ten folds of each unit, on all features. A unit that the table does not have is left out."""
    rows = np.arange(len(data.labels))
    units = {
        "candidate": rows,
        "lesion": np.where(data.labels, -1 - data.lesions, rows),
        "volume": data.volumes,
        "patient": data.patients,
    }
    counts = {unit: len(np.unique(groups)) for unit, groups in units.items()}
    for unit, same_as in (("lesion", "candidate"), ("volume", "patient"), ("candidate", "patient")):
        if counts[unit] == counts[same_as]:
            del units[unit]
    folds = {
        u: patient_folds(groups, data.labels, GROUPED_FOLDS, seed) for u, groups in units.items()
    }
    return {
        unit: {
            design.classifier: auroc(data.labels, held_out_scores(design, data, fold))
            for design in (FISHER, MEMORISING)
        }
        for unit, fold in folds.items()
    }


def _on_a_random_split(
    data: Dataset, recipe: Recipe, random: np.random.Generator
) -> Iterator[tuple[str, dict[str, Figures]]]:
    test = _first_patients(data, random.random(len(data.patient_ids)), TEST_SHARE)
    development = data.of_patients(~test)
    yield ALL_FEATURES, _evaluate(data, test, recipe)
    selected = data.with_features(selected_names(development, recipe))
    yield SELECTED, _evaluate(selected, test, recipe)

    yield KERNEL, _with_narrow_kernel(development, data.of_patients(test), recipe)

    larger = _with_products(data, development, random)
    luckiest = _luckiest_selection(larger.of_patients(~test), recipe, random)
    yield MANY_RUNS, _evaluate(larger.with_features(luckiest), test, recipe)


def _with_narrow_kernel(development: Dataset, test: Dataset, recipe: Recipe) -> dict[str, Figures]:
    """All at the discriminant's own boundary, which its training rows make look perfect."""
    fold = leave_patients_out(development.patients, development.labels, recipe.folds, recipe.seed)
    scored = {
        "resubstitution": (development, _scores(NARROW_KERNEL, development, development)),
        "LOPO": (development, held_out_scores(NARROW_KERNEL, development, fold)),
        "test": (test, _scores(NARROW_KERNEL, development, test)),
    }
    return {name: point_figures(data, scores, 0.5) for name, (data, scores) in scored.items()}


def _with_picked_patients(data: Dataset, recipe: Recipe) -> dict[str, Figures]:
    """The patients with the fewest mistakes under LOPO become the test set."""
    data = data.with_features(selected_names(data, recipe))
    fold = leave_patients_out(data.patients, data.labels, recipe.folds, recipe.seed)
    scores = held_out_scores(FISHER, data, fold)
    threshold, count = choose_threshold(data, scores, recipe.operating_point), len(data.patient_ids)
    missed = np.bincount(data.lesion_patients, lesion_scores(data, scores) < threshold, count)
    false_marks = np.bincount(data.patients, (scores >= threshold) & ~data.labels, count)
    mistakes = missed + false_marks / (false_marks.max() + 1)
    return _evaluate(data, _first_patients(data, mistakes, PICKED_SHARE), recipe)


def _evaluate(data: Dataset, test: np.ndarray, recipe: Recipe) -> dict[str, Figures]:
    development, held = data.of_patients(~test), data.of_patients(test)
    rule, seed = recipe.operating_point, recipe.seed
    fold = leave_patients_out(development.patients, development.labels, recipe.folds, seed)
    scores = held_out_scores(FISHER, development, fold)
    thresholds = held_out_thresholds(FISHER, development, fold, rule, seed)
    frozen = choose_threshold(development, scores, rule)
    return {
        "LOPO": point_figures(development, scores, thresholds),
        "test": point_figures(held, _scores(FISHER, development, held), frozen),
    }


def _scores(design: Design, fitted_on: Dataset, scored: Dataset) -> np.ndarray:
    return fit_rows(design, fitted_on, slice(None)).predict_proba(scored.values)[:, 1]


def _first_patients(data: Dataset, rank: np.ndarray, share: float) -> np.ndarray:
    """A mask of the lowest-ranked share of the patients with a positive row, and of the others."""
    first = np.zeros(len(rank), dtype=bool)
    positive = data.patients_with(data.labels)
    for stratum in map(np.flatnonzero, (positive, ~positive)):
        count = min(round(share * len(stratum)), max(len(stratum) - FEWEST_TRAINING_PATIENTS, 0))
        first[stratum[np.argsort(rank[stratum], kind="stable")[:count]]] = True
    return first


def _with_products(data: Dataset, development: Dataset, random: np.random.Generator) -> Dataset:
    """A larger pool, of the kind that an eager engineer makes: products of pairs of features."""
    scaled = Preprocessor.fit(development.values).transform(data.values)
    count = len(data.features)
    left, right = random.integers(count, size=(2, PRODUCTS_A_FEATURE * count))
    values = np.hstack([scaled, scaled[:, left] * scaled[:, right]])
    return replace(data, features=[str(index) for index in range(values.shape[1])], values=values)


def _luckiest_selection(data: Dataset, recipe: Recipe, random: np.random.Generator) -> list[str]:
    """Select again and again, each time from half of the pool, and keep the best LOPO."""
    greedy = recipe.changed(selection={"standard_errors": 0})
    runs = []
    for _ in range(SELECTION_RUNS):
        pool = random.permutation(data.features)[: len(data.features) // 2].tolist()
        path, _ = select_features(data.with_features(pool), greedy)
        runs.append((min(path.errors), [pool[index] for index in path.chosen]))
    return min(runs)[1]
