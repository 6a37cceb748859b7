"""Whether recent inputs still look like the training data, of which a card keeps the quantiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, sqrt
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from sidelight.inference.card import TYPICAL_LEVELS, Card

MIN_CASES = 20
FALSE_ALARM_RATE = 0.05  # Over all of a model's features.
# The training data is a sample too, and a smaller gap would matter to nobody.
TOLERATED_GAP = 0.1
ROUNDING_SHARE = 1e-3  # Of the typical range: reports round their values.

State = Literal["steady", "drifted", "too_few", "no_reference"]


@dataclass(frozen=True)
class Spread:
    """The 10th, 50th and 90th percentiles."""

    low: float
    median: float
    high: float


@dataclass(frozen=True)
class FeatureDrift:
    """`gap` is the largest difference in cumulative shares. Above `limit`, the feature drifted."""

    feature: str
    label: str
    unit: str
    state: State
    training: Spread | None = None
    recent: Spread | None = None
    gap: float | None = None
    limit: float | None = None


def measure_drift(
    card: Card, rows: NDArray[np.float64], cases: NDArray[np.int64], *, marks_only: bool
) -> list[FeatureDrift]:
    """`cases` numbers each row's patient or study, whose rows are not independent.

    Shown marks are the highest-scoring candidates and no sample of them all. With `marks_only`
    they are set against the training candidates that reached the threshold too.
    """
    drifts = []
    for name, values in zip(card.features, rows.T, strict=True):
        detail = card.detail(name)
        quantiles = detail.marked_quantiles if marks_only else detail.quantiles
        known = np.isfinite(values)
        training, recent = _spread(quantiles), _spread(values[known])
        state: State = "too_few" if training else "no_reference"
        gap = limit = None
        rows_per_case = np.unique(cases[known], return_counts=True)[1]
        if training and len(rows_per_case) >= MIN_CASES:
            slack = ROUNDING_SHARE * (training.high - training.low)
            gap = _largest_gap(values[known], quantiles, slack)
            limit = TOLERATED_GAP + _chance_gap(rows_per_case, len(card.features))
            state = "drifted" if gap > limit else "steady"
        drifts.append(
            FeatureDrift(name, detail.label, detail.unit, state, training, recent, gap, limit)
        )
    return drifts


def _spread(values: Sequence[float] | NDArray[np.float64]) -> Spread | None:
    if not len(values):
        return None
    low, high = TYPICAL_LEVELS
    return Spread(*np.quantile(values, [low, 0.5, high], method="nearest").tolist())


def _largest_gap(values: NDArray[np.float64], quantiles: list[float], slack: float) -> float:
    """Kolmogorov and Smirnov's distance at the quantiles, where ties count in the data's favour."""
    levels, ordered = np.linspace(0, 1, len(quantiles)), np.sort(values)
    below = np.searchsorted(ordered, np.subtract(quantiles, slack), "left") / len(values)
    up_to = np.searchsorted(ordered, np.add(quantiles, slack), "right") / len(values)
    return float(max((below - levels).max(), (levels - up_to).max(), 0))


def _chance_gap(rows_per_case: NDArray[np.int64], feature_count: int) -> float:
    """The Dvoretzky-Kiefer-Wolfowitz bound, as if each case's rows were all alike."""
    effective_count = rows_per_case.sum() ** 2 / (rows_per_case**2).sum()
    return sqrt(log(2 * feature_count / FALSE_ALARM_RATE) / (2 * effective_count))
