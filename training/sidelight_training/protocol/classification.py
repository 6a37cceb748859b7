"""Steps B and C for a classifier: select, validate by LOPO, repeat it all in folds, and fit."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from sidelight.inference.model import Model
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.classifiers.export import to_onnx
from sidelight_training.protocol.classifier_report import sections
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.figures import measure, measure_held_out
from sidelight_training.protocol.folds import describe_folds, leave_patients_out
from sidelight_training.protocol.held_out import (
    fit_rows,
    held_out_scores,
    held_out_thresholds,
    stratified_auroc,
)
from sidelight_training.protocol.method import Development, HeldOut, Progress
from sidelight_training.protocol.nested import nested_estimate, select_in_folds
from sidelight_training.protocol.recipe import Criteria, Criterion, OperatingPoint, Recipe
from sidelight_training.protocol.thresholds import choose_threshold, describe_rule, settle_rule
from sidelight_training.protocol.wrapper import select_features

__all__ = ["assess", "develop", "sections"]


def develop(training: Dataset, recipe: Recipe, progress: Progress) -> Development:
    rule = settle_rule(recipe.operating_point, training)
    progress("Selecting features", 0, 1)
    path, wrapper = select_features(training, recipe)
    progress("Selecting features", 1, 1)
    chosen = training.with_features([training.features[index] for index in path.chosen])

    lopo_scores, lopo = validate(chosen, recipe, progress)
    outer = select_in_folds(training, recipe, partial(progress, "Selecting in each outer fold"))
    nested_scores, nested = nested_estimate(
        training, recipe, outer, partial(progress, "Fitting in each outer fold")
    )
    times_chosen = Counter(name for names in outer.features for name in names)

    fitted = fit_rows(recipe.design, chosen, slice(None))
    return Development(
        features=chosen.features,
        onnx=to_onnx(fitted, chosen.values),
        classifier=recipe.design.classifier,
        threshold=choose_threshold(chosen, lopo_scores.scores, rule),
        lopo=lopo,
        nested=nested,
        criteria=recipe.criteria or default_criteria(rule),
        extras={
            "design": recipe.design.model_dump() | {"parameters": fitted.parameters_},
            "holds_training_rows": CLASSIFIERS[recipe.design.classifier].holds_rows,
            "operating_point": describe_rule(rule),
            "selection": recipe.selection.model_dump()
            | {
                "wrapper": wrapper,
                "pool": len(training.features),
                "order": [training.features[index] for index in path.order],
                "errors": np.round(path.errors, 5).tolist(),
                "error_spreads": np.round(path.standard_errors, 5).tolist(),
                "outer_folds": len(outer.features),
                "times_chosen": dict(times_chosen.most_common()),
            },
        },
        lopo_scores=lopo_scores,
        nested_scores=nested_scores,
    )


def assess(model: Model, test: Dataset, recipe: Recipe) -> dict[str, Any]:
    scores = model.predict(test.columns(model.card.features))
    return measure(test, scores, model.card.threshold, recipe.seed)


def validate(data: Dataset, recipe: Recipe, progress: Progress) -> tuple[HeldOut, dict[str, Any]]:
    """LOPO with the features that `data` has."""
    design, rule = recipe.design, settle_rule(recipe.operating_point, data)
    fold = leave_patients_out(data.patients, data.labels, recipe.folds, recipe.seed)
    scores = held_out_scores(design, data, fold, partial(progress, "Leaving patients out"))
    thresholds = held_out_thresholds(design, data, fold, rule, recipe.seed)
    figures = measure_held_out(data, scores, thresholds, recipe.seed)
    figures["folds"] = describe_folds(data.patients, fold)
    if not data.detection or _label_belongs_to_patient(data):
        figures["stratified_auroc"] = stratified_auroc(design, data, recipe.seed)
    return HeldOut(scores, thresholds, fold), figures


def default_criteria(rule: OperatingPoint) -> Criteria:
    """AUROC ignores the threshold, so each rule adds a figure for either kind of mistake."""
    figures = [Criterion(figure="auroc", at_least=0.7, margin=0.1)]
    if rule.false_marks is not None:
        figures.append(Criterion(figure="sensitivity", at_least=0.8, margin=0.15))
        most = round(1.5 * rule.false_marks, 3)
        figures.append(Criterion(figure="false_marks_per_volume", at_most=most))
    elif rule.sensitivity is not None:
        least = round(max(rule.sensitivity - 0.15, 0), 3)
        figures.append(Criterion(figure="sensitivity", at_least=least, margin=0.15))
        figures.append(Criterion(figure="specificity", margin=0.2))
    else:
        figures += [Criterion(figure=name, at_least=0.5) for name in ("sensitivity", "specificity")]
    return Criteria(figures=figures)


def _label_belongs_to_patient(data: Dataset) -> bool:
    return not (data.patients_with(data.labels) & data.patients_with(~data.labels)).any()
