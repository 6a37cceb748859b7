"""Places where the wall bulges in every direction, as a fold does not."""

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.curvature import bending
from sidelight.colon.grid import Floats, Integers, in_parallel
from sidelight.colon.wall import LUMEN, Scale
from sidelight.compiled import kernel

SHELL = (0.25 * LUMEN, 0.72 * LUMEN)
MIN_BULGE = 0.018
SEEDS_PER_RUN = 6
MAX_SEEDS = 4000  # A scale; an ordinary colon gives about a quarter of this at the finest.


def find_seeds(scale: Scale) -> Floats:
    """Local peaks of the least curvature, the strongest first."""
    grid, runs = scale.grid, scale.runs
    to_bulge = (scale.sigma_mm / grid.spacing_mm[0]) ** 2 / LUMEN
    columns = np.zeros((len(runs), SEEDS_PER_RUN), np.int64)
    strengths = np.zeros(columns.shape)
    in_parallel(_peaks, len(runs), runs, grid.values, MIN_BULGE / to_bulge, columns, strengths)
    run, slot = np.nonzero(strengths)
    strongest = np.argsort(-strengths[run, slot], kind="stable")[:MAX_SEEDS]
    index = np.column_stack([runs[run, :2], columns[run, slot]])[strongest]
    return index * grid.spacing_mm + grid.origin_mm


@kernel
def _peaks(
    first: int,
    end: int,
    runs: Integers,
    values: NDArray[np.int16],
    least: float,
    columns: Integers,
    strengths: Floats,
) -> None:
    for run in range(first, end):
        z, y, slot = runs[run, 0], runs[run, 1], 0
        for x in range(runs[run, 2], runs[run, 3]):
            if not SHELL[0] < values[z, y, x] < SHELL[1]:
                continue
            strength = bending(values, z, y, x)[0]
            peak = strength > least
            for near in range(27):
                if not peak:
                    break
                k, j, i = z + near // 9 - 1, y + near // 3 % 3 - 1, x + near % 3 - 1
                if near != 13 and SHELL[0] < values[k, j, i] < SHELL[1]:
                    peak = bending(values, k, j, i)[0] <= strength
            if peak and slot < SEEDS_PER_RUN:
                columns[run, slot], strengths[run, slot] = x, strength
                slot += 1
