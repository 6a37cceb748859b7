"""Cox regression with a ridge penalty, in which chosen coefficients cannot be negative.

lifelines has no such bounds, and is too slow for the thousands of fits of a nested LOPO.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sidelight_training.prostate.survival import Outcomes

MOST_STEPS = 50
SMALLEST_STEP = 1e-6
# Stands for the hazard where no event has been seen, whose logarithm is needed.
LEAST_HAZARD = 1e-6


@dataclass(frozen=True)
class Cox:
    coefficients: np.ndarray
    event_times: np.ndarray
    hazards: np.ndarray  # Breslow's cumulative baseline hazard at each event time.

    def hazard_at(self, times: ArrayLike) -> np.ndarray:
        steps = np.concatenate([[LEAST_HAZARD], self.hazards])
        return steps[self.event_times.searchsorted(times, "right")]


def fit_cox(
    design: np.ndarray, outcomes: Outcomes, penalty: float, rising: np.ndarray | bool = False
) -> Cox:
    """Projected Newton steps on Breslow's partial likelihood, less penalty/2 * |coefficients|^2."""
    order = np.argsort(-outcomes.times, kind="stable")
    rows, times, events = design[order], -outcomes.times[order], outcomes.events[order]
    # Those at risk at an event are all the rows up to this one.
    last_at_risk = times.searchsorted(times[events], "right") - 1
    event_sum = rows[events].sum(axis=0)
    floor = np.where(rising, 0.0, -np.inf)
    ridge = penalty * np.eye(rows.shape[1])

    def evaluate(beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        relative = np.exp((rows @ beta).clip(-50, 50))
        totals = relative.cumsum()[last_at_risk]
        return np.log(totals).sum() - event_sum @ beta + penalty * beta @ beta / 2, relative, totals

    beta = np.zeros(rows.shape[1])
    loss, relative, totals = evaluate(beta)
    for _ in range(MOST_STEPS):
        means = (rows * relative[:, None]).cumsum(axis=0)[last_at_risk] / totals[:, None]
        hazard = np.bincount(last_at_risk, 1 / totals, len(rows))[::-1].cumsum()[::-1]
        gradient = means.sum(axis=0) - event_sum + penalty * beta
        hessian = (rows.T * (relative * hazard)) @ rows - means.T @ means + ridge
        free = np.flatnonzero((beta > floor + SMALLEST_STEP) | (gradient < 0))
        step = np.zeros_like(beta)
        step[free] = np.linalg.solve(hessian[free][:, free], gradient[free])
        while np.abs(step).max() > SMALLEST_STEP:
            moved = np.maximum(beta - step, floor)
            if (trial := evaluate(moved))[0] < loss:
                beta, (loss, relative, totals) = moved, trial
                break
            step /= 2
        else:
            break
    return Cox(beta, -times[events][::-1], (1 / totals)[::-1].cumsum())
