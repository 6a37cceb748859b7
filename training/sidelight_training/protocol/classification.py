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
from sidelight_training.protocol.figures import measure
from sidelight_training.protocol.folds import (
    describe_folds,
    in_threads,
    leave_patients_out,
    patient_folds,
)
from sidelight_training.protocol.held_out import (
    fit_rows,
    held_out_scores,
    held_out_thresholds,
    mean_auroc_by_fold,
    score_split,
    stratified_auroc,
    without_rows,
)
from sidelight_training.protocol.method import Development, HeldOut, Progress
from sidelight_training.protocol.recipe import Criteria, Criterion, OperatingPoint, Recipe
from sidelight_training.protocol.thresholds import choose_threshold, describe_rule, settle_rule
from sidelight_training.protocol.wrapper import select_features

__all__ = ["assess", "develop", "sections"]

OUTER_FOLDS = 10
INNER_FOLDS = 3


def develop(training: Dataset, recipe: Recipe, progress: Progress) -> Development:
    rule = settle_rule(recipe.operating_point, training)
    progress("Selecting features", 0, 1)
    path = select_features(training, recipe)
    progress("Selecting features", 1, 1)
    chosen = training.with_features([training.features[index] for index in path.chosen])

    lopo_scores, lopo = validate(chosen, recipe, progress)
    nested_scores, times_chosen = nested_estimate(training, recipe, progress)
    nested = measure(training, nested_scores.scores, nested_scores.thresholds, recipe.seed)
    nested["folds"] = describe_folds(training.patients, nested_scores.fold)
    nested["auroc_by_fold"] = mean_auroc_by_fold(training, nested_scores.scores, nested_scores.fold)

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
                "pool": len(training.features),
                "order": [training.features[index] for index in path.order],
                "errors": np.round(path.errors, 5).tolist(),
                "error_spreads": np.round(path.standard_errors, 5).tolist(),
                "outer_folds": len(np.unique(nested_scores.fold)),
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
    figures = measure(data, scores, thresholds, recipe.seed)
    figures["folds"] = describe_folds(data.patients, fold)
    if not data.detection or _label_belongs_to_patient(data):
        figures["stratified_auroc"] = stratified_auroc(design, data, recipe.seed)
    return HeldOut(scores, thresholds, fold), figures


def nested_estimate(
    data: Dataset, recipe: Recipe, progress: Progress
) -> tuple[HeldOut, Counter[str]]:
    """Repeat selection, threshold and fit without each outer fold. Also counts the choices."""
    rule = settle_rule(recipe.operating_point, data)
    fold = patient_folds(data.patients, data.labels, OUTER_FOLDS, recipe.seed)
    scores, thresholds = np.empty(len(fold)), np.empty(len(fold))

    def develop_without(number: int) -> list[str]:
        held = fold == number
        rest = without_rows(data, held)
        features = [data.features[index] for index in select_features(rest, recipe).chosen]
        rest = rest.with_features(features)
        inner = patient_folds(rest.patients, rest.labels, INNER_FOLDS, recipe.seed)
        thresholds[held] = choose_threshold(rest, held_out_scores(recipe.design, rest, inner), rule)
        scores[held] = score_split(recipe.design, data.with_features(features), (~held, held))
        return features

    choices = in_threads(develop_without, np.unique(fold), partial(progress, "Nested estimate"))
    return HeldOut(scores, thresholds, fold), Counter(name for each in choices for name in each)


def default_criteria(rule: OperatingPoint) -> Criteria:
    figures = [Criterion(figure="auroc", at_least=0.7, margin=0.1)]
    if rule.false_marks is not None:
        figures.append(Criterion(figure="sensitivity", at_least=0.8, margin=0.15))
        most = round(1.5 * rule.false_marks, 3)
        figures.append(Criterion(figure="false_marks_per_volume", at_most=most))
    return Criteria(figures=figures)


def _label_belongs_to_patient(data: Dataset) -> bool:
    return not (data.patients_with(data.labels) & data.patients_with(~data.labels)).any()
