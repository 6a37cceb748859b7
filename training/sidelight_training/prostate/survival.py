"""Censored outcomes: a man lost to follow-up is neither free of recurrence nor absent."""

from dataclasses import dataclass

import numpy as np

from sidelight.compiled import kernel


@dataclass(frozen=True)
class Outcomes:
    """For each patient the time of the event, or of the last follow-up without it."""

    times: np.ndarray
    events: np.ndarray
    horizon: float

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(self.times[rows], self.events[rows], self.horizon)

    @property
    def cases(self) -> np.ndarray:
        """The event came by the horizon."""
        return self.events & (self.times <= self.horizon)

    @property
    def known(self) -> np.ndarray:
        """Not censored before the horizon."""
        return self.events | (self.times >= self.horizon)

    def until_horizon(self) -> "Outcomes":
        return Outcomes(np.minimum(self.times, self.horizon), self.cases, self.horizon)

    def observed_risk(self) -> float:
        """Kaplan and Meier's estimate at the horizon."""
        times, count = np.unique(self.times[self.cases], return_counts=True)
        at_risk = len(self) - np.sort(self.times).searchsorted(times)
        return float(1 - np.prod(1 - count / at_risk))

    def censoring_weights(self) -> np.ndarray:
        """One over the chance of still being followed (IPCW); 0 for those censored too early.

        An event comes before a censoring at the same time, which makes the weighted share of cases
        equal to `observed_risk`.
        """
        times, count = np.unique(self.times[~self.known], return_counts=True)
        later = len(self) - np.sort(self.times).searchsorted(times, "right")
        followed = np.concatenate([[1], np.cumprod(later / (later + count))])
        chance = followed[times.searchsorted(self.times)]
        return np.divide(1, chance, out=np.zeros(len(self)), where=self.known)

    def concordance(self, scores: np.ndarray) -> float:
        """Harrell's C: how often the earlier event has the higher score. Ties count half."""
        order = np.lexsort((self.events, -self.times))
        ranks = np.unique(scores, return_inverse=True)[1]
        right, pairs = _count_pairs(self.times[order], self.events[order], ranks[order])
        return right / pairs if pairs else float("nan")


@kernel
def _count_pairs(times: np.ndarray, events: np.ndarray, ranks: np.ndarray) -> tuple[float, int]:
    """From the last time to the first, with those who outlasted each event in a Fenwick tree."""
    tree, equal = np.zeros(len(ranks) + 1, np.int64), np.zeros(len(ranks), np.int64)
    right, pairs, entered = 0.0, 0, 0
    for row in range(len(ranks)):
        if not events[row]:
            continue
        while times[entered] > times[row] or not events[entered]:
            equal[ranks[entered]] += 1
            node = ranks[entered] + 1
            while node < len(tree):
                tree[node] += 1
                node += node & -node
            entered += 1
        pairs += entered
        right += equal[ranks[row]] / 2
        node = ranks[row]
        while node > 0:
            right += tree[node]
            node -= node & -node
    return right, pairs
