"""Nearly exact held-out scores of logistic regression, from one fit to all rows.

Each fold takes one Newton step from that fit, with its patients subtracted from the gradient and
the curvature. These scores only guide selection: every reported figure comes from true refits.
"""

import numpy as np
from scipy.special import expit

from sidelight_training.classifiers.preprocessing import Preprocessor

MOST_NEWTON_STEPS = 50
LOSS_TOLERANCE = 1e-5


class LogisticLopo:
    """With scikit-learn's default penalty. The rows must come sorted by fold."""

    def __init__(
        self, values: np.ndarray, labels: np.ndarray, weights: np.ndarray, fold: np.ndarray
    ) -> None:
        self._pool = np.ascontiguousarray(Preprocessor.fit(values).transform(values).T)
        self._labels, self._weights = labels, weights
        starts = np.unique(fold, return_index=True)[1]
        self._folds = [slice(a, b) for a, b in zip(starts, [*starts[1:], len(fold)], strict=True)]
        self._terms = np.ones((1, len(labels)))
        self._coefficients = self._fit(self._terms, np.zeros(1))

    def promise(self) -> np.ndarray:
        """Rao's score statistic of each feature: about twice the log-likelihood it would add."""
        error, curvature = self._errors(self._coefficients @ self._terms)
        weighted = self._terms * curvature
        cross = weighted @ self._pool.T
        hessian = weighted @ self._terms.T + _penalty(len(weighted))
        explained = (cross * np.linalg.solve(hessian, cross)).sum(axis=0)
        return (self._pool @ error) ** 2 / (self._pool**2 @ curvature + 1 - explained)

    def scores_with(self, feature: int) -> np.ndarray:
        terms, coefficients = self._extended(feature)
        error, curvature = self._errors(coefficients @ terms)
        weighted = terms * curvature
        hessians = np.array([weighted[:, held] @ terms[:, held].T for held in self._folds])
        gradients = np.array([terms[:, held] @ error[held] for held in self._folds])
        rest = hessians.sum(axis=0) - hessians + _penalty(len(terms))
        by_fold = coefficients + np.linalg.solve(rest, gradients[..., None])[..., 0]
        pairs = zip(by_fold, self._folds, strict=True)
        return np.concatenate([each @ terms[:, held] for each, held in pairs])

    def add(self, feature: int) -> None:
        self._terms, self._coefficients = self._extended(feature)

    def _extended(self, feature: int) -> tuple[np.ndarray, np.ndarray]:
        terms = np.vstack([self._terms, self._pool[feature]])
        return terms, self._fit(terms, np.append(self._coefficients, 0))

    def _fit(self, terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        penalty = _penalty(len(terms))

        def loss(trial: np.ndarray) -> float:
            against = np.where(self._labels, -1, 1) * (trial @ terms)
            each = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
            return float(self._weights @ each + trial @ penalty @ trial / 2)

        current = loss(coefficients)
        for _ in range(MOST_NEWTON_STEPS):
            error, curvature = self._errors(coefficients @ terms)
            gradient = terms @ error + penalty @ coefficients
            step = np.linalg.solve((terms * curvature) @ terms.T + penalty, gradient)
            if gradient @ step < LOSS_TOLERANCE * current:
                return coefficients - step
            while (lower := loss(coefficients - step)) > current:
                step /= 2
            coefficients, current = coefficients - step, lower
        return coefficients

    def _errors(self, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of each row's loss."""
        probability = expit(log_odds)
        curvature = self._weights * probability * (1 - probability)
        return self._weights * (probability - self._labels), curvature


def _penalty(terms: int) -> np.ndarray:
    """The intercept is free, but for a trace that keeps the curvature invertible."""
    return np.diag([1e-9] + [1.0] * (terms - 1))
