"""A classifier's part of the validation report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from sidelight.inference.card import Card
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.protocol.charts import Line, line_chart
from sidelight_training.protocol.report import Section, evaluations, with_interval

# The heading of each figure, and whether it is a percentage.
FIGURES = {
    "auroc": ("AUROC", False),
    "stratified_auroc": ("AUROC, repeated stratified folds", False),
    "auroc_by_fold": ("AUROC, averaged by fold", False),
    "sensitivity": ("Sensitivity", True),
    "sensitivity_6mm": ("Sensitivity, 6 mm or more", True),
    "sensitivity_10mm": ("Sensitivity, 10 mm or more", True),
    "false_marks_per_volume": ("False marks a volume", False),
    "specificity": ("Specificity", True),
    "brier": ("Brier score", False),
    "observed_to_expected": ("Observed over expected", False),
}
AXES = {
    "froc": ("FROC", "False marks a volume", "Share of lesions found"),
    "roc": ("ROC", "False positive rate", "True positive rate"),
    "calibration": ("Calibration", "Predicted probability", "Observed share"),
}
ERRORS = {"auroc": "1 - AUROC", "froc": "Mean log(1 + false marks a volume)"}


def sections(card: Card) -> list[Section]:
    figures = evaluations(card)
    charts = [chart for kind in AXES if (chart := _curves(kind, figures))]
    apart = training_only_figures(figures)
    return [
        Section("Figures", [_intervals_note(card), *caveats(figures)], figure_table(figures)),
        *([Section("Training-only patients", table=figure_table(apart))] if apart else []),
        Section(
            "Curves",
            ["The band is the 95% interval of the last line in each legend."],
            charts=charts + _selection_chart(card),
        ),
        _model(card),
    ]


def figure_table(figures: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    rows = [
        [title, *(with_interval(f, name, percent) if name in f else "" for f in figures.values())]
        for name, (title, percent) in FIGURES.items()
        if any(name in each for each in figures.values())
    ]
    return [["Figure", *figures], *rows]


def training_only_figures(figures: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {
        f"{title}, training-only": each["training_only"]
        for title, each in figures.items()
        if "training_only" in each
    }


def caveats(figures: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """What a reader must know to take the figures rightly."""
    first = next(iter(figures.values()))
    notes = []
    if "grouped" in first.get("folds", ""):
        notes.append(f"Validation used {first['folds']}, not leave-one-patient-out.")
    if apart := first.get("training_only"):
        notes.append(
            f"Validation figures are of the {first['patients']:,} training patients who could have "
            f"been sealed. The {apart['patients']:,} training-only ones are measured apart. "
            "Fitting, selection and the threshold use them all."
        )
    if any(each.get("counted_over") == "among candidates" for each in figures.values()):
        notes.append(
            "Sensitivity is per lesion, among candidates: without an inventory, lesions and "
            "volumes that gave no candidate are not counted."
        )
    elif "counted_over" in first:
        notes.append(
            "Sensitivity is per lesion, found in any view. Lesions that gave no candidate count "
            "as missed, and volumes without a candidate count too."
        )
    if "stratified_auroc" in first:
        notes.append(
            "With one label a patient, an AUROC pooled over left-out patients is biased low. The "
            "repeated stratified folds, averaged by fold, are free of that bias."
        )
    return notes


def _intervals_note(card: Card) -> str:
    selection = (
        "The first column uses features that were chosen on all training patients, so it flatters. "
        "The nested estimate repeats the whole selection without the patients that it scores."
        if card.extras["selection"]["wrapper"]
        else "The features were given, not selected. If they were picked by looking at the "
        "training patients, the nested estimate flatters too."
    )
    return (
        f"Brackets hold 95% intervals from resampling patients. {selection} Each fold has its own "
        f"threshold; the test uses the frozen one, {card.threshold:.3g}."
    )


def _curves(kind: str, figures: Mapping[str, Mapping[str, Any]]) -> Markup | None:
    curves = {name: f["curves"][kind] for name, f in figures.items() if kind in f["curves"]}
    if not curves:
        return None
    last = list(curves)[-1]
    lines = [
        Line(
            name,
            c["x"],
            c["y"],
            (c["low"], c["high"]) if name == last else None,
            kind == "calibration",
        )
        for name, c in curves.items()
    ]
    x_range = None if kind == "froc" else (0, 1)
    return line_chart(*AXES[kind], lines, x_range, (0, 1), diagonal=kind != "froc")


def _selection_chart(card: Card) -> list[Markup]:
    selection = card.extras["selection"]
    errors, spreads = np.array(selection["errors"]), np.array(selection["error_spreads"])
    if len(errors) < 2:
        return []
    kept = len(card.features)
    band = (np.maximum(errors - spreads, 0), errors + spreads)
    lines = [
        Line("± 1 standard error", np.arange(1, len(errors) + 1), errors, band, dots=True),
        Line(f"Kept: {kept}", [kept], [errors[kept - 1]], dots=True),
    ]
    return [line_chart("Feature selection", "Features", ERRORS[selection["criterion"]], lines)]


def _model(card: Card) -> Section:
    selection, design = card.extras["selection"], card.extras["design"]
    settings = ", ".join(f"{name} {value}" for name, value in design["parameters"].items())
    paragraphs = [
        f"{CLASSIFIERS[card.classifier].title}{f' ({settings})' if settings else ''}. "
        f"Scaling: {design['scaling']}{', then unit-length rows' * design['unit_rows']}. "
        f"Balancing: {design['balancing']}. It marks at {card.extras['operating_point']}.",
    ]
    if wrapper := selection["wrapper"]:
        judge = CLASSIFIERS[wrapper].title if wrapper in CLASSIFIERS else "Quadratic discriminant"
        paragraphs.append(
            f"Forward selection kept {len(card.features)} of {selection['pool']} features, in the "
            f"order below. Each addition was judged by: {judge}."
        )
    if card.extras["holds_training_rows"]:
        paragraphs.append("The graph contains training rows: keep it as private as the table.")
    rows = [
        ["Feature", "Training range", "Middle 80% of positives", "Of negatives", "Nested folds"]
    ]
    for name in card.features:
        detail = card.detail(name)
        spans = ((detail.low, detail.high), detail.positive_range, detail.negative_range)
        rows.append(
            [
                detail.label + (f" ({detail.unit})" if detail.unit else ""),
                *(_span(span) for span in spans),
                f"kept in {selection['times_chosen'].get(name, 0)} of {selection['outer_folds']}",
            ]
        )
    return Section("Model", paragraphs, rows if wrapper else [row[:-1] for row in rows])


def _span(ends: tuple[float | None, float | None] | None) -> str:
    return "" if ends is None or None in ends else "{:.3g} to {:.3g}".format(*ends)
