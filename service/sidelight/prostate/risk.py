"""Five-year risks, with what the reader must know about how each was reached."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sidelight.inference.model import PROBABILITY, Model
from sidelight.notes import Note
from sidelight.prostate.catalogue import FEATURES
from sidelight.prostate.facts import HIGH, LOW, facts_of
from sidelight.prostate.record import Records
from sidelight.prostate.stage import Stage

# The risk never falls as these rise.
RISING = ("psa", "grade_group", "clinical_stage", "percent_positive", "cores_positive")
DECIMALS = 4


@dataclass(frozen=True)
class Risks:
    """`notes` pairs each note with the mask of the men to whom it applies."""

    risk: np.ndarray
    low: np.ndarray
    high: np.ndarray
    notes: list[tuple[Note, np.ndarray]]


def estimate_risks(men: Records, model: Model) -> Risks:
    model.card.require_meanings(FEATURES)
    notes = [*_beyond_the_data(men, model), *_bare_stages(men), *_gaps(men, model)]
    outputs = model.outputs(men.features(model.card.features))
    risk, low, high = (outputs[name].round(DECIMALS) for name in (PROBABILITY, LOW, HIGH))
    return Risks(risk, low, high, [(note, mask) for note, mask in notes if mask.any()])


def spell(feature: str, value: float) -> str:
    """A feature's value as people write it, without its unit."""
    if feature == "clinical_stage":
        return str(Stage.decode(value))
    return f"{round(value, 2 if feature == 'psa' else 1) or value:g}"


def spell_with_unit(feature: str, value: float) -> str:
    return f"{spell(feature, value)} {FEATURES[feature].unit}".strip().replace(" %", "%")


def _bare_stages(men: Records) -> Iterator[tuple[Note, np.ndarray]]:
    for stage in (Stage(1), Stage(2), Stage(3)):
        message = f"Stage {stage} has no letter, and was scored as {stage.scored}."
        yield Note("stage_without_letter", message), men.clinical_stage == stage.encode()


def _gaps(men: Records, model: Model) -> Iterator[tuple[Note, np.ndarray]]:
    for feature, typical in zip(model.card.features, model.card.reference_row, strict=True):
        message = (
            f"{FEATURES[feature].label} is not known, so the model assumed a typical "
            f"{spell_with_unit(feature, typical)}."
        )
        yield Note("value_assumed", message), np.isnan(men.feature(feature))


def _beyond_the_data(men: Records, model: Model) -> Iterator[tuple[Note, np.ndarray]]:
    for feature, (low, high) in facts_of(model.card).training_range.items():
        values = men.feature(feature)
        span = f"{spell(feature, low)} to {spell_with_unit(feature, high)}"
        for side, end, true_risk, mask in (
            ("below", low, "lower", values < low),
            ("above", high, "higher", values > high),
        ):
            message = (
                f"{FEATURES[feature].label} is outside what the training data supports, {side} "
                f"the range of {span}."
            )
            if feature in model.card.features:
                message += f" It was scored as {spell(feature, end)}"
                message += f", so the true risk may be {true_risk}." if feature in RISING else "."
            yield Note("outside_training_data", message), mask
