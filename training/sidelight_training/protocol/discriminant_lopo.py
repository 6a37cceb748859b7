"""Held-out scores of a discriminant for every next feature, without refitting.

A fold's sums are the sums over all rows less those of the patients it leaves out. Each fold's
scatter matrix is factored one chosen feature at a time, so a step of forward selection costs one
pass over the table. The scores equal those of refitting imputer, scaler and discriminant.

Arrays are [feature, row] or [feature, fold].
"""

from collections.abc import Sequence

import numpy as np

from sidelight_training.classifiers.fisher import RIDGE

# A fold's variance below this share of the whole table's is rounding: the feature is constant.
CONSTANT_SHARE = 1e-12
# A covariance of the few positives alone needs more help than the pooled one.
QUADRATIC_RIDGE = 0.02


class FoldSums:
    """Sums over the rows that each fold fits on, with gaps filled by that fold's own medians.

    The rows must come sorted by fold.
    """

    def __init__(self, values: np.ndarray, fold: np.ndarray) -> None:
        _, self._starts, self._sizes = np.unique(fold, return_index=True, return_counts=True)
        missing = np.isnan(values.T)
        known = np.where(missing, 0, values.T)
        centers = known.sum(axis=1) / np.maximum((~missing).sum(axis=1), 1)
        self._known = np.ascontiguousarray(np.where(missing, 0, known - centers[:, None]))
        self._gappy = np.flatnonzero(missing.any(axis=1))
        self._missing = missing[self._gappy].astype(float)
        self._fill = np.zeros((len(known), len(self._starts)))
        for feature in self._gappy:
            present = ~missing[feature]
            order = np.argsort(self._known[feature, present])
            ordered, folds = self._known[feature, present][order], fold[present][order]
            for place, number in enumerate(fold[self._starts]):
                if len(rest := ordered[folds != number]):
                    middle = len(rest) // 2
                    self._fill[feature, place] = (rest[middle] + rest[~middle]) / 2

    def of(self, by_row: np.ndarray) -> np.ndarray:
        held = np.add.reduceat(by_row, self._starts, axis=-1)
        return held.sum(axis=-1, keepdims=True) - held

    def of_values(self, weights: np.ndarray, power: int = 1) -> np.ndarray:
        sums = self.of((self._known if power == 1 else self._known**power) * weights)
        sums[self._gappy] += self._fill[self._gappy] ** power * self.of(self._missing * weights)
        return sums

    def of_products(self, weights: np.ndarray, feature: int) -> np.ndarray:
        sums = self.of_values(weights * self._known[feature])
        for missing in self._missing[self._gappy == feature]:
            sums += self._fill[feature] * self.of_values(weights * missing)
        return sums

    def variances(self, weights: np.ndarray) -> np.ndarray:
        """Infinite where a feature is constant in a fold, which gives it no weight there."""
        total = self.of(weights)
        variances = self.of_values(weights, 2) / total - (self.of_values(weights) / total) ** 2
        floor = CONSTANT_SHARE * (self._known**2).mean(axis=1, keepdims=True)
        return np.where(variances > floor, variances, np.inf)

    def deviations(self, centers: np.ndarray) -> np.ndarray:
        """Each row as the fold that leaves it out sees it, less that fold's centre."""
        deviations = self._known - self.by_row(centers)
        deviations[self._gappy] += self._missing * self.by_row(self._fill[self._gappy])
        return deviations

    def by_row(self, by_fold: np.ndarray) -> np.ndarray:
        return np.repeat(by_fold, self._sizes, axis=-1)


class _Scatter:
    """The pooled covariance of some classes, less what the chosen features explain of it."""

    def __init__(self, sums: FoldSums, classes: Sequence[np.ndarray], ridge: np.ndarray) -> None:
        self._sums, self._weights = sums, np.sum(classes, axis=0)
        self._totals = [sums.of(weights) for weights in classes]
        self.means = [sums.of_values(weights) / sums.of(weights) for weights in classes]
        within = self._about_means(sums.of_values(self._weights, 2), slice(None))
        self.variance = np.maximum(within, 0) + ridge
        self.residual = sums.deviations(np.mean(self.means, axis=0))
        self._factors: list[np.ndarray] = []

    def explain_by(self, feature: int) -> np.ndarray:
        """One step of Cholesky's method. Gives the slope of each feature on this one."""
        covariance = self._about_means(self._sums.of_products(self._weights, feature), feature)
        for factor in self._factors:
            covariance -= factor * factor[feature]
        covariance[feature] = 0
        self._factors.append(covariance / np.sqrt(self.variance[feature]))
        slope = covariance / self.variance[feature]
        self.variance -= slope * covariance
        self.residual -= self._sums.by_row(slope) * self.residual[feature]
        return slope

    def _about_means(self, products: np.ndarray, other: int | slice) -> np.ndarray:
        for total, mean in zip(self._totals, self.means, strict=True):
            products = products - total * mean * mean[other]
        return products / sum(self._totals)


class FisherLopo:
    """`scores` are the held-out log-odds of Fisher's discriminant on the features added so far."""

    def __init__(self, sums: FoldSums, labels: np.ndarray, weights: np.ndarray) -> None:
        classes = [weights * ~labels, weights * labels]
        self._sums, self._scatter = sums, _Scatter(sums, classes, RIDGE * sums.variances(weights))
        self._separation = self._scatter.means[1] - self._scatter.means[0]
        self.scores = _prior_log_odds(sums, classes)

    def scores_with(self, feature: int) -> np.ndarray:
        weight = self._separation[feature] / self._scatter.variance[feature]
        return self.scores + self._scatter.residual[feature] * self._sums.by_row(weight)

    def add(self, feature: int) -> None:
        self.scores = self.scores_with(feature)
        self._separation -= self._scatter.explain_by(feature) * self._separation[feature]


class QuadraticLopo:
    """The same with a covariance for each class, which sees a class that lies inside the other."""

    def __init__(self, sums: FoldSums, labels: np.ndarray, weights: np.ndarray) -> None:
        classes = [weights * ~labels, weights * labels]
        ridge = QUADRATIC_RIDGE * sums.variances(weights)
        self._sums, self._scatters = sums, [_Scatter(sums, [each], ridge) for each in classes]
        self.scores = _prior_log_odds(sums, classes)

    def scores_with(self, feature: int) -> np.ndarray:
        negative, positive = (self._surprise(scatter, feature) for scatter in self._scatters)
        return self.scores + negative - positive

    def add(self, feature: int) -> None:
        self.scores = self.scores_with(feature)
        for scatter in self._scatters:
            scatter.explain_by(feature)

    def _surprise(self, scatter: _Scatter, feature: int) -> np.ndarray:
        variance, by_row = scatter.variance[feature], self._sums.by_row
        log_variance = np.log(np.where(np.isinf(variance), 1, variance))
        return (scatter.residual[feature] ** 2 / by_row(variance) + by_row(log_variance)) / 2


def _prior_log_odds(sums: FoldSums, classes: Sequence[np.ndarray]) -> np.ndarray:
    return sums.by_row(np.log(sums.of(classes[1]) / sums.of(classes[0])))
