"""How well scores rank positives above negatives. Scores are never flipped."""

import numpy as np


def auroc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Ties count half. NaN unless both classes are present."""
    labels = np.asarray(labels, dtype=bool)
    if labels.all() or not labels.any():
        return float("nan")
    return 1 - RankingError(labels, weights)(np.asarray(scores))


def share_above(
    others: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """For each score, the weighted share of `others` that lie above it. Ties count half."""
    if weights is None:
        ordered, below = np.sort(others), None
    else:
        order = np.argsort(others)
        ordered, below = others[order], np.concatenate([[0], np.cumsum(weights[order])])
    left, right = ordered.searchsorted(scores, "left"), ordered.searchsorted(scores, "right")
    if below is None:
        return 1 - (left + right) / (2 * len(others))
    return 1 - (below[left] + below[right]) / (2 * below[-1])


class RankingError:
    """The mean cost of a positive, by the share of negatives that outscore it.

    The cost is that share itself, which makes the error 1 - AUROC. Given the number of negatives
    in a volume, it is log(1 + false marks a volume): the area over the FROC on a log axis, which
    still tells detectors apart when their AUROCs are all near 1.
    """

    def __init__(
        self,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        negatives_per_volume: float | None = None,
    ) -> None:
        self._positives, self._negatives = np.flatnonzero(labels), np.flatnonzero(~labels)
        self._per_volume = negatives_per_volume
        self._negative_weights = None if weights is None else weights[self._negatives]
        weights = np.ones(len(labels)) if weights is None else weights
        self._shares = weights / np.where(labels, weights[labels].sum(), weights[~labels].sum())
        self._positive_shares = self._shares[self._positives]

    def __call__(self, scores: np.ndarray) -> float:
        return float(self._cost(self._outscored(scores)) @ self._positive_shares)

    def standard_error(self, scores: np.ndarray, patients: np.ndarray) -> float:
        """DeLong's estimate, with each patient's rows taken together."""
        outscored = self._outscored(scores)
        cost = self._cost(outscored)
        slope = self._positive_shares.copy()
        if self._per_volume is not None:
            slope *= self._per_volume / (1 + self._per_volume * outscored)
        beaten = 1 - share_above(scores[self._positives], scores[self._negatives], slope)
        influence = np.empty(len(scores))
        influence[self._positives] = cost - cost @ self._positive_shares
        influence[self._negatives] = beaten * slope.sum() - slope @ outscored
        return float(np.linalg.norm(np.bincount(patients, influence * self._shares)))

    def _outscored(self, scores: np.ndarray) -> np.ndarray:
        return share_above(scores[self._negatives], scores[self._positives], self._negative_weights)

    def _cost(self, outscored: np.ndarray) -> np.ndarray:
        return outscored if self._per_volume is None else np.log1p(self._per_volume * outscored)
