"""Held-out scores of Fisher's discriminant for every next feature, without refitting.

A fold's sums are the sums over all rows less those of the patients it leaves out. Each fold's
scatter matrix is factored one chosen feature at a time, so a step of forward selection costs one
pass over the table. The scores equal those of refitting imputer, scaler and discriminant.
"""

import numpy as np

# A fold's variance below this share of the whole table's is rounding: the feature is constant.
CONSTANT_SHARE = 1e-12


class FisherLopo:
    """Arrays are [feature, row] or [feature, fold]. Rows must come sorted by fold."""

    def __init__(
        self,
        values: np.ndarray,
        labels: np.ndarray,
        fold: np.ndarray,
        weights: np.ndarray | None,
        ridge: float,
    ) -> None:
        _, self._starts, self._sizes = np.unique(fold, return_index=True, return_counts=True)
        self._weights = np.ones(len(labels)) if weights is None else weights
        self._impute(values)

        by_class = [self._weights * ~labels, self._weights * labels]
        self._class_weights = [self._kept(each) for each in by_class]
        self._means = [self._sums(each) / self._kept(each) for each in by_class]
        within = np.maximum(self._within(self._squares(self._weights), slice(None)), 0)

        # What is left of each feature once the chosen ones have explained what they can.
        self._separation = self._means[1] - self._means[0]
        prevalence = self._class_weights[1] / sum(self._class_weights)
        total = within + prevalence * (1 - prevalence) * self._separation**2
        varies = total > CONSTANT_SHARE * (self._known**2).mean(axis=1, keepdims=True)
        self._variance = np.where(varies, within + ridge * total, np.inf)
        self._residual = self._known - self._by_row((self._means[0] + self._means[1]) / 2)
        self._residual[self._gappy] += self._missing * self._by_row(self._fill[self._gappy])
        self._factors: list[np.ndarray] = []
        self.scores = self._by_row(np.log(self._class_weights[1] / self._class_weights[0]))

    def scores_with(self, feature: int) -> np.ndarray:
        """The held-out log-odds of each row, were this feature added."""
        weight = self._separation[feature] / self._variance[feature]
        return self.scores + self._residual[feature] * self._by_row(weight)

    def add(self, feature: int) -> None:
        self.scores = self.scores_with(feature)
        products = self._sums(self._weights * self._known[feature])
        for missing in self._missing[self._gappy == feature]:
            products += self._fill[feature] * self._sums(self._weights * missing)
        covariance = self._within(products, feature)
        for factor in self._factors:
            covariance -= factor * factor[feature]
        covariance[feature] = 0
        self._factors.append(covariance / np.sqrt(self._variance[feature]))
        slope = covariance / self._variance[feature]
        self._variance -= slope * covariance
        self._separation -= slope * self._separation[feature]
        for residual, each in zip(self._residual, slope, strict=True):
            residual -= self._by_row(each) * self._residual[feature]

    def _impute(self, values: np.ndarray) -> None:
        """Split the values into the known part and the gaps, which each fold fills by itself."""
        missing = np.isnan(values.T)
        known = np.where(missing, 0, values.T)
        centers = known.sum(axis=1) / np.maximum((~missing).sum(axis=1), 1)
        self._known = np.ascontiguousarray(np.where(missing, 0, known - centers[:, None]))
        self._gappy = np.flatnonzero(missing.any(axis=1))
        self._missing = missing[self._gappy].astype(float)
        self._fill = np.zeros((len(known), len(self._starts)))
        folds = self._by_row(np.arange(len(self._starts)))
        for feature in self._gappy:
            present = ~missing[feature]
            order = np.argsort(self._known[feature, present])
            ordered, ordered_folds = self._known[feature, present][order], folds[present][order]
            for fold in range(len(self._starts)):
                if len(rest := ordered[ordered_folds != fold]):
                    self._fill[feature, fold] = (rest[len(rest) // 2] + rest[~(len(rest) // 2)]) / 2

    def _within(self, products: np.ndarray, other: int | slice) -> np.ndarray:
        """Pooled within-class covariances, from sums of products with the feature `other`."""
        for weight, mean in zip(self._class_weights, self._means, strict=True):
            products = products - weight * mean * mean[other]
        return products / sum(self._class_weights)

    def _sums(self, weights: np.ndarray) -> np.ndarray:
        sums = self._kept(self._known * weights)
        sums[self._gappy] += self._fill[self._gappy] * self._kept(self._missing * weights)
        return sums

    def _squares(self, weights: np.ndarray) -> np.ndarray:
        sums = self._kept(self._known**2 * weights)
        sums[self._gappy] += self._fill[self._gappy] ** 2 * self._kept(self._missing * weights)
        return sums

    def _kept(self, by_row: np.ndarray) -> np.ndarray:
        """Sum, for each fold, over the rows that it fits on."""
        held = np.add.reduceat(by_row, self._starts, axis=-1)
        return held.sum(axis=-1, keepdims=True) - held

    def _by_row(self, by_fold: np.ndarray) -> np.ndarray:
        return np.repeat(by_fold, self._sizes, axis=-1)
