"""95% intervals from resampling whole patients, whose rows are not independent."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000

Statistic = Callable[[np.ndarray], ArrayLike]


def intervals_by_count(
    statistic: Statistic, patient_count: int, seed: int, resamples: int = RESAMPLES
) -> np.ndarray:
    """[figure, (low, high)] for a statistic of how often each patient was drawn.

    A resample in which a figure is undefined (NaN) does not count for that figure.
    """
    random = np.random.default_rng(seed)
    draws = (random.integers(patient_count, size=patient_count) for _ in range(resamples))
    with np.errstate(divide="ignore", invalid="ignore"):
        samples = np.array(
            [np.ravel(statistic(np.bincount(draw, minlength=patient_count))) for draw in draws]
        )
    defined = ~np.isnan(samples).all(axis=0)
    intervals = np.full((samples.shape[1], 2), np.nan)
    intervals[defined] = np.nanpercentile(samples[:, defined], [2.5, 97.5], axis=0).T
    return intervals


def patient_intervals(
    statistic: Statistic, patients: np.ndarray, seed: int, resamples: int = RESAMPLES
) -> np.ndarray:
    """The same, for a statistic of the indices of the rows drawn."""
    distinct, codes = np.unique(patients, return_inverse=True)
    rows = np.arange(len(codes))
    return intervals_by_count(
        lambda counts: statistic(np.repeat(rows, counts[codes])), len(distinct), seed, resamples
    )
