"""What a recurrence model's card holds beyond any other's, under `extras["recurrence"]`."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError

from sidelight.errors import UnusableInputError
from sidelight.inference.card import Card, Figures
from sidelight.prostate.catalogue import SOURCES, entries_behind
from sidelight.prostate.record import Records

MODEL_NAME = "prostate"
EXTRAS_KEY = "recurrence"
HORIZON_YEARS = 5
# The graph's outputs beside `probability`: the ends of its 95% interval.
LOW, HIGH = "probability_low", "probability_high"

PSA_BANDS = ("under 10", "10 to 20", "over 20")


class Facts(BaseModel):
    format_version: Literal[1] = 1
    population: str  # Where the training men were treated.
    definition: str  # What counted as recurrence.
    men: int
    recurrences: int
    # Without the few most extreme men, and also of features that were not selected. The graph
    # scores a value beyond these ends as the nearer end.
    training_range: dict[str, tuple[float, float]]
    # The cumulative hazard at these years, as a share of that at five.
    curve_years: list[float]
    curve_hazard_share: list[float]
    # How many training men each of `likeness`'s descriptions fits. Nothing of their outcomes.
    men_alike: dict[str, int]


def facts_of(card: Card) -> Facts:
    try:
        return Facts.model_validate(card.extras.get(EXTRAS_KEY))
    except ValidationError as error:
        raise UnusableInputError(
            "not_a_recurrence_model",
            f"Model {card.name} {card.version} is not calibrated to a five-year risk. "
            "Train recurrence models with `sidelight-train prostate fit`.",
        ) from error


def calibration_caution(figures: Figures | None) -> str:
    """A sentence, where the calibration slope's interval leaves out 1."""
    low, high = getattr(figures, "calibration_slope_interval", None) or (1, 1)
    if low > 1:
        return "In those men its low risks ran too high, and its high risks too low."
    if high < 1:
        return "In those men its low risks ran too low, and its high risks too high."
    return ""


def likeness(men: Records, features: list[str]) -> list[str]:
    """Each man's grade group, PSA band and T category, as far as the model uses them."""
    parts = []
    if entries_behind(features) >= set(SOURCES["grade_group"]):
        parts.append([f"grade group {group:.0f}" for group in men.grade_group])
    if "psa" in features:
        bands = np.sum([men.psa >= 10, men.psa > 20], axis=0)
        parts.append([f"PSA {PSA_BANDS[band]}" for band in bands])
    if "clinical_stage" in features:
        parts.append([f"stage T{code // 10 + 1:.0f}" for code in men.clinical_stage])
    return [", ".join(part[row] for part in parts) for row in range(len(men))]
