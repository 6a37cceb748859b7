"""What lies in the lumen besides gas: tagged fluid and stool, and untagged pools."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.gas import GAS_HU
from sidelight.colon.grid import Floats, Integers
from sidelight.colon.overview import AIR_HU, Overview
from sidelight.colon.regions import all_steps, face_steps, regions
from sidelight.compiled import kernel
from sidelight.imaging.volume import Position

TAGGED_HU = 190
MIN_SURFACE_MM2 = 24
DIRECT_RISE = 0.72
# A pool spreads only through voxels about as dense as itself, which stops it at the bowel wall.
POOL_SHARE = (0.6, 1.8)
SURFACE_MM2_PER_MM_OF_REACH = 3
UNTAGGED_HU = (-55, TAGGED_HU)
LEVEL_TOLERANCE_MM = 0.1
MIN_UNTAGGED_MM2 = 60

_DOWN_ZYX = {
    Position.SUPINE: (0, 1, 0),
    Position.PRONE: (0, -1, 0),
    Position.LEFT_DECUBITUS: (0, 0, 1),
    Position.RIGHT_DECUBITUS: (0, 0, -1),
}


@dataclass(frozen=True, eq=False)
class Tagging:
    """`pool_hu` is flat over the overview: the density of the pool that a voxel is in, or 0."""

    down_zyx: Integers
    voxels: Integers
    pool_hu: NDArray[np.int16]


def find_tagging(overview: Overview, gas: Integers, position: Position) -> Tagging:
    """Tagged material that touches the gas, with the layer of mixed voxels between the two."""
    grid, hu = overview.grid, overview.hu
    down_zyx = _gravity(overview, gas, position)
    down = int(down_zyx @ grid.steps)
    shore = _shore(overview, gas, down)
    axis = int(np.flatnonzero(down_zyx)[0])
    face_mm2 = grid.spacing_mm.prod() / grid.spacing_mm[axis]
    pool_hu = np.zeros(hu.size, np.int16)
    queue = np.empty(hu.size, np.int32)
    for surface in regions(shore, hu.size, all_steps(grid), MIN_SURFACE_MM2 / face_mm2):
        column_hu = hu[surface[:, None] + down * np.arange(4)]
        density = float(np.quantile(column_hu.max(1), 0.7))
        seeds = surface + down * (column_hu >= POOL_SHARE[0] * density).argmax(1)
        heights = np.unravel_index(surface, grid.values.shape)[axis] * down_zyx[axis]
        reach = len(surface) * face_mm2 / SURFACE_MM2_PER_MM_OF_REACH / grid.spacing_mm.mean()
        limits = (down, grid.values.shape[axis], int(heights.min()), int(reach))
        _spread(hu, pool_hu, seeds, face_steps(grid), density, limits, queue)
        for layer in (surface, surface + down):
            pool_hu[layer[pool_hu[layer] == 0]] = density
    pool_hu[~overview.enclosed.ravel()] = 0
    return Tagging(down_zyx, np.flatnonzero(pool_hu > 0), pool_hu)


def untagged_pools(overview: Overview, lumen: Integers, down_zyx: Integers) -> list[Floats]:
    """The surface points of each pool that hides the wall: a level floor with water below it."""
    grid, hu = overview.grid, overview.hu
    down = int(down_zyx @ grid.steps)
    floor = _floor(overview, lumen[hu[lumen] < GAS_HU], down)
    below = hu[floor[:, None] + down * np.arange(4)]
    floor = floor[(below[:, 2:].mean(1) > UNTAGGED_HU[0]) & (below.max(1) < UNTAGGED_HU[1])]
    across = down_zyx == 0
    reach = np.clip(np.rint(4 / grid.spacing_mm), 1, 4).astype(np.int64)
    sideways = (grid.steps * reach)[across]
    around = floor[:, None] + np.concatenate([[0], sideways, -sideways])
    # The voxels that straddle the floor give its height to a fraction of a voxel. Clipping keeps
    # streaks in the gas and the fluid out of it.
    column = hu[around[..., None] + down * np.arange(-2, 2)]
    gas_mm = np.clip((-150 - column) / 700, 0, 1).sum(-1) * grid.spacing_mm[~across]
    level = floor[np.ptp(gas_mm, axis=1) < 2 * LEVEL_TOLERANCE_MM]
    min_voxels = MIN_UNTAGGED_MM2 / grid.spacing_mm[across].prod()
    return [grid.points_mm(pool) for pool in regions(level, hu.size, all_steps(grid), min_voxels)]


def _gravity(overview: Overview, gas: Integers, position: Position) -> Integers:
    """Fluid levels show which way is down; the header decides only where there are none."""
    sample = gas[::7]
    shores = {
        side: len(_shore(overview, sample, int(down @ overview.grid.steps)))
        for side, down in _DOWN_ZYX.items()
    }
    stated = position if position in shores else Position.SUPINE
    shores[stated] = 2 * shores[stated] + 40
    return np.array(_DOWN_ZYX[max(shores, key=lambda side: shores[side])])


def _floor(overview: Overview, gas: Integers, down: int) -> Integers:
    below = gas + down
    return below[overview.hu[below] >= GAS_HU]


def _shore(overview: Overview, gas: Integers, down: int) -> Integers:
    """The first voxel under the gas, where tagged material follows with no wall between."""
    floor = _floor(overview, gas, down)
    floor = floor[overview.hu[floor + down * np.arange(3)[:, None]].max(0) > TAGGED_HU]
    column = overview.hu[floor + down * np.arange(-1, 4)[:, None]]
    # At a fluid level nearly the whole rise takes two voxels; a wall in between stretches it.
    rise = (column[2:4] - column[:2]).max(0)
    return floor[rise > DIRECT_RISE * (column.max(0) - AIR_HU)]


@kernel
def _spread(
    hu: NDArray[np.int16],
    pool_hu: NDArray[np.int16],
    seeds: Integers,
    steps: Integers,
    density: float,
    limits: tuple[int, int, int, int],
    queue: Integers,
) -> None:
    """Fill from the seeds, no higher than the surface and no further than `reach` voxels."""
    down, size, surface, reach = limits
    low, high = max(POOL_SHARE[0] * density, 0.8 * TAGGED_HU), POOL_SHARE[1] * density
    head = tail = 0
    for seed in seeds:
        if pool_hu[seed] == 0 and hu[seed] >= low:
            pool_hu[seed] = density
            queue[tail] = seed
            tail += 1
    for _ in range(reach):
        for n in range(head, tail):
            head += 1
            for step in steps:
                near = queue[n] + step
                if pool_hu[near] or not low <= hu[near] <= high:
                    continue
                if step == -down and near // abs(down) % size * np.sign(down) < surface:
                    continue
                pool_hu[near] = density
                queue[tail] = near
                tail += 1
