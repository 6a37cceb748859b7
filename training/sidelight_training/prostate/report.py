"""A survival model's part of the validation report."""

from typing import Any

import numpy as np

from sidelight.inference.card import Card
from sidelight.inference.card import Figures as CardFigures
from sidelight.prostate.facts import MODEL_NAME, calibration_caution
from sidelight_training.prostate.comparators import NOMOGRAM
from sidelight_training.prostate.figures import SCALARS, Figures
from sidelight_training.protocol.charts import Line, line_chart
from sidelight_training.protocol.report import Section, with_interval

HEADINGS = ("IPCW AUROC", "Harrell's C", "Brier score", "Observed / expected", "Calibration slope")
THIS_MODEL = "This model"
ABOUT_THE_RIVALS = (
    "CAPRA and D'Amico are ranked by their points, and their risks are those that the points had "
    f"among the training men. Unknown cores add no point to CAPRA. The {NOMOGRAM} is the one "
    "without cores, from an unverified copy of its 2022 coefficients, with PSA capped at 75. It "
    "was fitted at Memorial Sloan Kettering, so it may have seen men from there."
)


def sections(card: Card) -> list[Section]:
    summary = card.extras["survival"]
    stages = {
        "Sealed test": card.test,
        "Left-out patients": card.lopo,
        "Nested estimate": card.nested,
    }
    results = [_results(title, figures) for title, figures in stages.items() if figures]
    return [*results, _method(card, summary)]


def _results(title: str, stored: CardFigures) -> Section:
    figures = stored.model_dump()
    rivals = figures["comparators"]
    models = {THIS_MODEL: figures, **rivals}
    paragraphs = [
        f"{figures['patients']} patients, of whom {figures['events']} had the event by the horizon "
        f"and {figures['censored_before_horizon']} were censored before it. The Kaplan-Meier risk "
        f"is {with_interval(figures, 'observed_risk', percent=True)}, and the model expected "
        f"{figures['expected_risk']:.0%}. Brackets hold 95% bootstrap intervals."
    ]
    if "folds" in figures:
        paragraphs.append(
            f"Validation: {figures['folds']}. Pooling left-out patients is biased low; averaged "
            f"over repeated stratified folds, AUROC is {figures['auroc_by_repeated_folds']:.3f}."
        )
    paragraphs += filter(None, [calibration_caution(stored)])
    paragraphs += [_lead(name, rival) for name, rival in rivals.items()]
    table = [
        [name, *(with_interval(each, key) for key in SCALARS)] for name, each in models.items()
    ]
    charts = [_calibration(models), _decision_curve(figures, models)]
    return Section(title, paragraphs, [["", *HEADINGS], *table], charts)


def _lead(name: str, rival: Figures) -> str:
    lead, ends = rival["our_lead_in_auroc"], rival["our_lead_in_auroc_interval"]
    if lead is None or ends is None:
        return f"Against {name}, the AUROC could not be compared."
    low, high = ends
    finding = "no difference is shown" if low <= 0 <= high else "the interval leaves out 0"
    return f"AUROC against {name}: {lead:+.3f} ({low:+.3f} to {high:+.3f}): {finding}."


def _line(name: str, x: Any, figures: Figures, key: str, dots: bool = False) -> Line:
    """Only this model's line has its band: four would hide each other. The card has them all."""
    low, high = np.array(figures[f"{key}_interval"], dtype=float).T
    band = (low, high) if name == THIS_MODEL else None
    return Line(name, x, np.array(figures[key], dtype=float), band, dots)


def _calibration(models: dict[str, Figures]) -> Any:
    lines = [
        _line(name, each["calibration_expected"], each, "calibration_observed", dots=True)
        for name, each in models.items()
    ]
    axes = ("Predicted risk, in groups", "Observed risk (Kaplan-Meier)")
    ends = (0, min(1, 0.2 + max(np.max(line.x) for line in lines)))
    return line_chart("Calibration", *axes, lines, ends, ends, diagonal=True)


def _decision_curve(figures: Figures, models: dict[str, Figures]) -> Any:
    thresholds = figures["decision_thresholds"]
    lines = [_line(name, thresholds, each, "net_benefit") for name, each in models.items()]
    lines.append(_line("Act on everyone", thresholds, figures, "net_benefit_of_all"))
    lines.append(Line("Act on nobody", thresholds, np.zeros(len(thresholds))))
    top = max(1.3 * figures["observed_risk"], 0.1)
    axes = ("Risk at which one would act", "Net benefit")
    return line_chart("Decision curve", *axes, lines, y_range=(-top / 5, top))


def _method(card: Card, summary: dict[str, Any]) -> Section:
    route = (
        f"A Cox model with a ridge penalty of {summary['penalty']:g}."
        if summary["route"] == "cox"
        else f"A classifier ({card.classifier}) of the patients whose state at the horizon is "
        "known, calibrated on all the patients by a Cox model of its held-out scores."
    )
    unit = "months" if card.name == MODEL_NAME else "in the table's unit of time"
    paragraphs = [
        f"{route} The horizon is {summary['horizon']:g} {unit}.",
        f"Features: {', '.join(card.features)}, out of {', '.join(summary['pool'])}. Each is held "
        "within its training range, less the most extreme 1% (at most five patients) at each end. "
        "The nested estimate repeats the choice of penalty and features in ten outer folds.",
        *([ABOUT_THE_RIVALS] if summary["risk_by_points"] else []),
        *summary["caveats"],
    ]
    order, losses = summary["order"], summary["losses"]
    tried = [[f"Penalty {each:g}, all features", loss] for each, loss in summary["loss_by_penalty"]]
    for count, loss in enumerate(losses, start=len(order) - len(losses) + 1):
        tried.append([", ".join(order[:count]), loss])
    table = [["Tried", "Left-out IPCW log loss"], *([name, f"{loss:.4f}"] for name, loss in tried)]
    return Section("Method and limits", paragraphs, table if tried else [])
