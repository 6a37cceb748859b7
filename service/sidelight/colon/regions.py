"""Connected regions and depths on the overview grid, by flat index.

Masks must be false along their edge, so that no loop needs to test its bounds.
"""

from itertools import product

import numpy as np

from sidelight.colon.grid import Floats, Grid, Integers, Mask
from sidelight.compiled import kernel

_AROUND = np.array([move for move in product((-1, 0, 1), repeat=3) if any(move)])


def face_steps(grid: Grid) -> Integers:
    return np.concatenate([grid.steps, -grid.steps])


def all_steps(grid: Grid) -> Integers:
    """The 26 neighbours; the first 13 come before the voxel in memory."""
    return _AROUND @ grid.steps


def regions(voxels: Integers, size: int, steps: Integers, min_voxels: float = 1) -> list[Integers]:
    """Split voxels of a grid of `size` into connected sets, the largest first."""
    unseen = np.zeros(size, np.bool_)
    unseen[voxels] = True
    ordered, ends = np.empty(len(voxels), np.int64), np.empty(len(voxels), np.int64)
    ends = ends[: _flood(unseen, voxels, steps, ordered, ends)]
    sizes = np.diff(ends, prepend=0)
    by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= min_voxels)]
    return [ordered[ends[n] - sizes[n] : ends[n]] for n in by_size]


def depth_mm(grid: Grid, voxels: Integers) -> Floats:
    """For every voxel of the grid, flat, the chamfer distance to the outside of the given set."""
    depth = np.zeros(grid.values.size, np.float32)
    depth[voxels] = np.inf
    lengths_mm = np.linalg.norm(_AROUND[:13] * grid.spacing_mm, axis=1)
    before, ordered = all_steps(grid)[:13], np.sort(voxels)
    _sweep(depth, ordered, before, lengths_mm)
    _sweep(depth, ordered[::-1].copy(), -before, lengths_mm)
    return depth


def dilated(mask: Mask, voxels_zyx: Integers) -> Mask:
    """Grow a three-dimensional mask by a box. Near an edge it may wrap round to the next row."""
    grown = mask.ravel()
    for step in np.repeat([mask.shape[1] * mask.shape[2], mask.shape[2], 1], voxels_zyx):
        before, grown = grown, grown.copy()
        grown[step:] |= before[:-step]
        grown[:-step] |= before[step:]
    return grown.reshape(mask.shape)


@kernel
def _flood(unseen: Mask, seeds: Integers, steps: Integers, queue: Integers, ends: Integers) -> int:
    head = tail = count = 0
    for seed in seeds:
        if not unseen[seed]:
            continue
        unseen[seed] = False
        queue[tail] = seed
        tail += 1
        while head < tail:
            for step in steps:
                near = queue[head] + step
                if unseen[near]:
                    unseen[near] = False
                    queue[tail] = near
                    tail += 1
            head += 1
        ends[count] = tail
        count += 1
    return count


@kernel
def _sweep(depth: Floats, voxels: Integers, steps: Integers, lengths_mm: Floats) -> None:
    for voxel in voxels:
        least = float(depth[voxel])
        for n in range(len(steps)):
            least = min(least, depth[voxel + steps[n]] + lengths_mm[n])
        depth[voxel] = least
