"""Fisher's discriminant, linear and with a Gaussian kernel."""

from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import check_scalar

from sidelight_training.classifiers.base import LogOddsClassifier, varying_columns

RIDGE = 1e-6


class FisherDiscriminant(LogOddsClassifier):
    """Fisher's linear discriminant, as the log-odds of two Gaussians with one covariance.

    `ridge` is a share of each column's total variance, so scaling a column changes no score.
    """

    def __init__(self, ridge: float = RIDGE) -> None:
        self.ridge = ridge

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, classes, weights = self._training_rows(X, y, sample_weight)
        varies = varying_columns(rows)
        spread = np.sqrt(_variances(rows[:, varies], weights))
        direction, self.intercept_ = _discriminant(
            rows[:, varies] / spread, classes, weights, self.ridge
        )
        self.coef_ = np.zeros(rows.shape[1])
        self.coef_[varies] = direction / spread
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        return self._new_rows(X) @ self.coef_ + self.intercept_


class KernelFisherDiscriminant(LogOddsClassifier):
    """Fisher's discriminant over Gaussians centred on training rows (Mika et al. 1999).

    `gamma` is relative to the rows' total variance: 1 is a usual kernel and 100 a narrow one.
    Past `max_centers` distinct rows the centres are a sample, which favours the smaller class.
    """

    def __init__(
        self,
        gamma: float = 1.0,
        ridge: float = 1e-3,
        max_centers: int = 500,
        random_state: int | None = 0,
    ) -> None:
        self.gamma = gamma
        self.ridge = ridge
        self.max_centers = max_centers
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        rows, classes, weights = self._training_rows(X, y, sample_weight)
        check_scalar(self.gamma, "gamma", Real, min_val=0)
        check_scalar(self.max_centers, "max_centers", Integral, min_val=2)
        self.gamma_ = self.gamma / (_variances(rows, weights).sum() or 1.0)
        self.centers_ = self._choose_centers(rows, classes)
        self.dual_coef_, self.intercept_ = _discriminant(
            rbf_kernel(rows, self.centers_, gamma=self.gamma_), classes, weights, self.ridge
        )
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        similarity = rbf_kernel(self._new_rows(X), self.centers_, gamma=self.gamma_)
        return similarity @ self.dual_coef_ + self.intercept_

    def _choose_centers(self, rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
        random = np.random.default_rng(self.random_state)
        distinct = (random.permutation(np.unique(rows[classes == c], axis=0)) for c in (0, 1))
        fewer, more = sorted(distinct, key=len)
        fewer = fewer[: self.max_centers // 2]
        return np.vstack([fewer, more[: self.max_centers - len(fewer)]])


def _variances(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centered = rows - np.average(rows, axis=0, weights=weights)
    return weights @ centered**2 / weights.sum()


def _discriminant(
    rows: np.ndarray, classes: np.ndarray, weights: np.ndarray, ridge: float
) -> tuple[np.ndarray, float]:
    """The direction and intercept of the log-odds."""
    check_scalar(ridge, "ridge", Real, min_val=0)
    membership = np.stack([weights * (classes == c) for c in (0, 1)])
    totals = membership.sum(axis=1)
    means = membership @ rows / totals[:, None]
    deviations = (rows - means[classes]) * np.sqrt(weights / totals.sum())[:, None]
    covariance = deviations.T @ deviations + ridge * np.eye(rows.shape[1])
    direction = np.linalg.solve(covariance, means[1] - means[0])
    return direction, float(np.log(totals[1] / totals[0]) - direction @ means.mean(axis=0))
