"""Shapley values of one row against one reference row, for any function of rows."""

from collections.abc import Callable
from functools import cache
from math import comb

import numpy as np
from numpy.typing import NDArray

MAX_EXACT_FEATURES = 15
PERMUTATIONS = 256
SEED = 0

Floats = NDArray[np.float64]
Coalitions = NDArray[np.bool_]


def shapley_values(
    score: Callable[[NDArray[np.floating]], Floats],
    row: NDArray[np.floating],
    reference: NDArray[np.floating],
) -> Floats:
    """Share `score(row) - score(reference)` among the features, with one call of `score`."""
    # A feature at its reference value gets exactly 0, and leaving it out halves the work.
    players = np.flatnonzero(row != reference)

    def worth(coalitions: Coalitions) -> Floats:
        present = coalitions
        if players.size < row.size:
            present = np.zeros((len(coalitions), row.size), dtype=bool)
            present[:, players] = coalitions
        return score(np.where(present, row, reference))

    values = np.zeros(row.size)
    if players.size > MAX_EXACT_FEATURES:
        values[players] = _sampled(worth, players.size)
    elif players.size:
        coalitions, weights = _all_coalitions(players.size)
        # einsum, not BLAS, whose threads would spin beside the analysis.
        values[players] = np.einsum("ps,s->p", weights, worth(coalitions))
    return values


@cache
def _all_coalitions(count: int) -> tuple[Coalitions, Floats]:
    """Every subset, and the weight of its worth in each player's value."""
    coalitions = (np.arange(1 << count)[:, None] >> np.arange(count)) & 1 == 1
    sizes = coalitions.sum(axis=1)
    joining = np.array([1 / (count * comb(count - 1, size)) for size in range(count)] + [0.0])
    weights = np.where(coalitions.T, joining[sizes - 1], -joining[sizes])
    return coalitions, np.ascontiguousarray(weights)


def _sampled(worth: Callable[[Coalitions], Floats], count: int) -> Floats:
    """Each order is walked both ways, which is exact for interactions of two features."""
    in_order = np.tile(np.arange(count), (PERMUTATIONS // 2, 1))
    turns = np.random.default_rng(SEED).permuted(in_order, axis=1)
    turns = np.concatenate([turns, count - 1 - turns])
    coalitions = turns[:, None, :] < np.arange(count + 1)[:, None]
    gains = np.diff(worth(coalitions.reshape(-1, count)).reshape(PERMUTATIONS, -1), axis=1)
    return np.take_along_axis(gains, turns, axis=1).mean(axis=0)
