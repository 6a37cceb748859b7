"""Nearest neighbours whose answer does not depend on the order of the training rows."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_scalar

from sidelight_training.classifiers.base import LogOddsClassifier

# Squared distances this close, as a share of the rows' mean squared length, count as equal.
TIE_TOLERANCE = 1e-9
# A unanimous vote counts as this far from certain, which keeps log-odds finite.
VOTE_DOUBT = 0.005
# scikit-learn keeps to its tree up to 15 features, where comparing all rows is far quicker.
MOST_TREE_FEATURES = 6


def vote_log_odds(share: np.ndarray) -> np.ndarray:
    return logit(VOTE_DOUBT + (1 - 2 * VOTE_DOUBT) * share)


class NeighborVote(LogOddsClassifier):
    """The vote of the nearest `n_neighbors` rows, and of every row as near as the last of them.

    Grades and stages make ties common. scikit-learn and ONNX Runtime break them differently,
    so a classifier that broke them could not be frozen.
    """

    def __init__(self, n_neighbors: int = 15) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        self.rows_, self.votes_, _ = self._training_rows(X, y, None)
        self.n_neighbors_ = min(self.n_neighbors, len(self.rows_))
        self.tolerance_ = TIE_TOLERANCE * (float((self.rows_**2).sum(axis=1).mean()) or 1.0)
        search = "kd_tree" if self.n_features_in_ <= MOST_TREE_FEATURES else "brute"
        self.index_ = NearestNeighbors(algorithm=search).fit(self.rows_)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        rows, k = self._new_rows(X), self.n_neighbors_
        distances, nearest = self.index_.kneighbors(rows, min(k + 1, len(self.rows_)))
        share = self.votes_[nearest[:, :k]].mean(axis=1)
        reach = distances[:, k - 1] ** 2 + self.tolerance_
        tied = distances[:, -1] ** 2 <= reach
        if tied.any():
            share[tied] = self._share_within(rows[tied], reach[tied])
        return vote_log_odds(share)

    def _share_within(self, rows: np.ndarray, squared_reach: np.ndarray) -> np.ndarray:
        def share(squared: np.ndarray, start: int) -> np.ndarray:
            near = squared <= squared_reach[start : start + len(squared), None]
            return near[:, self.votes_ == 1].sum(axis=1) / near.sum(axis=1)

        chunks = pairwise_distances_chunked(
            rows, self.rows_, reduce_func=share, working_memory=16, squared=True
        )
        return np.concatenate(list(chunks))
