"""Samples for the methods that are too slow on every row."""

import numpy as np


def sample_both_sides(chosen: np.ndarray, count: int) -> np.ndarray:
    """The positions of up to `count` rows. The smaller side gets up to half of them."""
    random = np.random.default_rng(0)
    sides = (random.permutation(np.flatnonzero(side)) for side in (chosen, ~chosen))
    fewer, more = sorted(sides, key=len)
    fewer = fewer[: count // 2]
    return np.sort(np.concatenate([fewer, more[: count - len(fewer)]]))
