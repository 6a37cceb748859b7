"""Generalised learning vector quantisation, with a fixed (GLVQ) or a learned (GMLVQ) metric.

Both descend the mean of (d+ - d-) / (d+ + d-), where d+ and d- are a row's squared distances to
the nearest prototype of its own class and of another. The descent takes normalised batch steps,
and shortens them whenever the average of the last few positions beats the newest.
"""

from collections.abc import Iterator
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.cluster import KMeans
from sklearn.utils import check_scalar

from sidelight_training.classifiers.base import Classifier

WAYPOINTS = 3
PROTOTYPE_STEP = 0.1  # of the rows' spread
METRIC_STEP = 0.1  # of Omega's norm, which is 1
STEP_GAIN = 1.1
STEP_LOSS = 2 / 3


class Position(NamedTuple):
    """d(x, w) = |Omega (x - w)|^2, and Omega' Omega has trace 1."""

    prototypes: np.ndarray
    omega: np.ndarray

    def squared_distances(self, rows: np.ndarray) -> np.ndarray:
        """[prototypes, rows]"""
        points, centers = self.omega @ rows.T, self.prototypes @ self.omega.T
        squared = np.einsum("kn,kn->n", points, points) - 2 * centers @ points
        return np.maximum(squared + (centers**2).sum(axis=1, keepdims=True), 0)


class Cost:
    """The cost of a position on the training rows, and its gradient.

    `own` is [prototypes, rows], and says whether the prototype is of the row's class.
    """

    def __init__(self, rows: np.ndarray, own: np.ndarray, weights: np.ndarray) -> None:
        self.rows = np.asfortranarray(rows)
        self.shares = weights / weights.sum()
        self._unless_own, self._if_own = np.where(own, 0, np.inf), np.where(own, np.inf, 0)

    def __call__(self, position: Position) -> tuple[float, Position]:
        distances = position.squared_distances(self.rows)
        right, wrong = distances + self._unless_own, distances + self._if_own
        to_right, to_wrong = right.min(axis=0), wrong.min(axis=0)
        total = np.maximum(to_right + to_wrong, 1e-100)

        pull = (right == to_right) * to_wrong - (wrong == to_wrong) * to_right
        pull *= 2 * self.shares / total**2  # d cost / d distance
        prototypes, omega = position
        pulled = pull @ self.rows
        offsets = pulled - pull.sum(axis=1, keepdims=True) * prototypes
        scatter = (self.rows.T * pull.sum(axis=0)) @ self.rows
        scatter -= pulled.T @ prototypes + prototypes.T @ offsets
        gradient = Position(-2 * offsets @ omega.T @ omega, 2 * omega @ scatter)
        return float(self.shares @ ((to_right - to_wrong) / total)), gradient


class GLVQ(Classifier):
    """Prototypes under the Euclidean metric (Sato and Yamada 1995).

    With two classes the score is the difference between the distances to each class.
    """

    _metric_step = 0.0

    def __init__(
        self, prototypes_per_class: int = 1, iterations: int = 50, random_state: int | None = 0
    ) -> None:
        self.prototypes_per_class = prototypes_per_class
        self.iterations = iterations
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        check_scalar(
            self.prototypes_per_class, "prototypes_per_class", Integral, min_val=1, max_val=100
        )
        check_scalar(self.iterations, "iterations", Integral, min_val=1)
        rows, classes, weights = self._training_rows(X, y, sample_weight)
        starts = [
            self._first_prototypes(rows[classes == c], weights[classes == c])
            for c in range(len(self.classes_))
        ]
        self.prototype_classes_ = np.repeat(np.arange(len(starts)), [len(s) for s in starts])
        cost = Cost(rows, self.prototype_classes_[:, None] == classes, weights)
        spread = np.sqrt(cost.shares @ ((rows - cost.shares @ rows) ** 2).sum(axis=1))
        start = Position(np.vstack(starts), _unit(np.eye(rows.shape[1])))
        self.path_, self.costs_ = self._descend(cost, start, PROTOTYPE_STEP * spread)
        self.prototypes_, self.omega_ = self.path_[-1]
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        rows = self._new_rows(X)
        return self._scores(self.path_[-1], rows)

    def staged_decision_function(self, X: ArrayLike) -> Iterator[np.ndarray]:
        """The scores at the start and after each iteration, for learning curves."""
        rows = self._new_rows(X)
        return (self._scores(position, rows) for position in self.path_)

    def _scores(self, position: Position, rows: np.ndarray) -> np.ndarray:
        distances = position.squared_distances(rows)
        by_class = [
            distances[self.prototype_classes_ == c].min(axis=0) for c in range(len(self.classes_))
        ]
        return by_class[0] - by_class[1] if len(by_class) == 2 else -np.column_stack(by_class)

    def _first_prototypes(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.prototypes_per_class == 1:
            return np.average(rows, axis=0, weights=weights)[None]
        count = min(self.prototypes_per_class, len(np.unique(rows, axis=0)))
        clusters = KMeans(count, n_init=1, max_iter=10, random_state=self.random_state)
        return clusters.fit(rows, sample_weight=weights).cluster_centers_

    def _descend(
        self, cost: Cost, start: Position, prototype_step: float
    ) -> tuple[list[Position], np.ndarray]:
        value, gradient = cost(start)
        path, values, pace = [start], [value], 1.0
        for _ in range(self.iterations):
            position = Position(
                path[-1].prototypes - pace * prototype_step * _unit(gradient.prototypes),
                _unit(path[-1].omega - pace * self._metric_step * _unit(gradient.omega)),
            )
            value, gradient = cost(position)
            if value >= min(values[-WAYPOINTS:]) - 1e-12:
                prototypes, omegas = zip(*path[-WAYPOINTS:], position, strict=True)
                average = Position(np.mean(prototypes, axis=0), _unit(np.mean(omegas, axis=0)))
                average_value, average_gradient = cost(average)
                if average_value < value:
                    position, value, gradient = average, average_value, average_gradient
                pace *= STEP_LOSS
            else:
                pace = min(pace * STEP_GAIN, 1.0)
            path.append(position)
            values.append(value)
        return path, np.array(values)


class GMLVQ(TransformerMixin, GLVQ):
    """Prototypes and a full relevance matrix (Schneider, Biehl and Hammer 2009)."""

    _metric_step = METRIC_STEP

    @property
    def relevance_matrix_(self) -> np.ndarray:
        """Its diagonal, which sums to 1, says how much each feature counts."""
        return self.omega_.T @ self.omega_

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Coordinates in which the learned metric is the Euclidean one."""
        return self._new_rows(X) @ self.omega_.T


def _unit(array: np.ndarray) -> np.ndarray:
    return array / (np.linalg.norm(array) or 1.0)
