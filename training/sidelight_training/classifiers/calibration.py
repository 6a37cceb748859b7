"""Platt's sigmoid, held to a rising slope so that calibrating can never flip scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

LEAST_SLOPE = 1e-3  # log-odds for each standard deviation of the scores


def fit_sigmoid(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The slope and intercept that turn scores into log-odds."""
    # One wild score on the wrong side would flatten the curve for every row. The limits are each
    # class's own, since a rare class lies wholly in the other's tail.
    limits = [np.quantile(scores[labels == c], [0.01, 0.99], method="nearest") for c in (0, 1)]
    scores = np.clip(scores, np.min(limits), np.max(limits))
    center, spread = scores.mean(), scores.std() if np.ptp(scores) > 1e-9 else 1.0
    terms = np.column_stack([(scores - center) / spread, np.ones(len(scores))])
    # Platt's softened targets keep the slope finite when the classes are separable.
    positives, negatives = labels.sum(), len(labels) - labels.sum()
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    shares = weights / weights.sum()

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = terms @ line
        value = shares @ (np.logaddexp(0, log_odds) - targets * log_odds)
        return value, (shares * (expit(log_odds) - targets)) @ terms

    bounds = [(LEAST_SLOPE, None), (None, None)]
    slope, intercept = minimize(loss, [1.0, 0.0], jac=True, bounds=bounds, tol=1e-10).x
    return float(slope / spread), float(intercept - slope * center / spread)
