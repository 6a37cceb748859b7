"""The colon's surroundings at 1 mm, electronically cleansed: 0 is tissue and 1000 is lumen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.grid import Floats, Grid, Integers, Mask, in_parallel, trilinear
from sidelight.colon.regions import dilated
from sidelight.colon.segmentation import Colon
from sidelight.compiled import kernel

LUMEN = 1000
SURFACE = LUMEN / 2
BAND_MM = 6  # Beyond this distance from the lumen, everything is taken as tissue.
BORDER_MM = 20
TISSUE_HU = 40
# Contrast brightens the tissue beside it and is uneven itself, so the ramp leaves room at both ends.
FLUID_RAMP = (0.14, 0.80)
MIXED_LAYER_MM = 2.0

_LIGHT = np.array([1, 2, 1], np.float32) / 4
_STRONG = np.array([1, 4, 6, 4, 1], np.float32) / 16
_RUN_MARGIN = len(_STRONG) // 2


@dataclass(frozen=True, eq=False)
class Scale:
    """The cleansed colon blurred by `sigma_mm`. `runs` lists (z, y, first x, end x) near the wall."""

    grid: Grid
    sigma_mm: float
    runs: Integers


@dataclass(frozen=True, eq=False)
class Wall:
    """`sharp` is for outlines and `scales` for finding bumps. The rest is on the overview's grid."""

    sharp: Grid
    scales: tuple[Scale, ...]
    beside_lumen: Mask
    pool_hu: NDArray[np.int16]


def cleanse_wall(colon: Colon) -> Wall:
    coarse = colon.overview.grid
    lumen = np.zeros(coarse.values.shape, np.bool_)
    lumen.ravel()[colon.lumen] = True
    beside_lumen = dilated(lumen, np.ones(3, np.int64))
    band = dilated(lumen, np.rint(BAND_MM / coarse.spacing_mm).astype(np.int64))

    spans = [np.flatnonzero(lumen.any(others))[[0, -1]] for others in ((1, 2), (0, 2), (0, 1))]
    low_mm, high_mm = np.transpose(spans) * coarse.spacing_mm + coarse.origin_mm
    origin_mm = np.floor((low_mm - BORDER_MM) / 4) * 4
    shape = np.ceil(high_mm + BORDER_MM - origin_mm).astype(np.int64)
    lookup = tuple(
        np.clip(np.rint((np.arange(size) + start) / step), 0, limit - 1).astype(np.int64)
        for size, start, step, limit in zip(
            shape, origin_mm - coarse.origin_mm, coarse.spacing_mm, lumen.shape, strict=True
        )
    )
    runs = _runs_of(band[lookup[0]][:, lookup[1]], lookup[2])

    pool_hu = _pools_with_rim(colon)
    cleansed, sharp = np.zeros(shape, np.int16), np.zeros(shape, np.int16)
    source = (colon.volume.hu, 1 / np.array(colon.volume.spacing_zyx_mm), origin_mm)
    in_parallel(
        _cleanse, len(runs), runs, *source, pool_hu, lookup, colon.tagging.down_zyx, cleansed
    )
    in_parallel(_blur, len(runs), runs, cleansed, _LIGHT, sharp)
    in_parallel(_blur, len(runs), runs, sharp, _STRONG, cleansed)
    scales = [Scale(Grid(cleansed, origin_mm, np.ones(3)), 1.25, runs)]
    scales.append(_halved(scales[0]))
    scales.append(_halved(scales[1]))
    return Wall(Grid(sharp, origin_mm, np.ones(3)), tuple(scales), beside_lumen, pool_hu)


def _pools_with_rim(colon: Colon) -> NDArray[np.int16]:
    """Each pool's density, carried two voxels outwards to take in the mixed voxels around it."""
    grid, inner = colon.overview.grid, colon.tagging.pool_hu
    pool_hu = np.zeros_like(inner)
    voxels = colon.lumen[inner[colon.lumen] > 0]
    pool_hu[voxels] = inner[voxels]
    for step in np.tile(grid.steps, 2):
        grown = [voxels]
        for near in (voxels - step, voxels + step):
            fresh = pool_hu[near] == 0
            pool_hu[near[fresh]] = pool_hu[voxels[fresh]]
            grown.append(near[fresh])
        voxels = np.concatenate(grown)
    return pool_hu.reshape(grid.values.shape)


def _runs_of(mask: Mask, column_of_x: Integers) -> Integers:
    """Runs along x of a mask whose columns may be coarser than the grid's."""
    inner = (slice(_RUN_MARGIN, -_RUN_MARGIN),) * 2
    edges = np.diff(mask[inner], axis=2, prepend=False, append=False)
    z, y, column = np.unravel_index(np.flatnonzero(edges), edges.shape)
    x = np.clip(np.searchsorted(column_of_x, column), _RUN_MARGIN, len(column_of_x) - _RUN_MARGIN)
    return np.stack([z[::2] + _RUN_MARGIN, y[::2] + _RUN_MARGIN, x[::2], x[1::2]], -1)


def _halved(scale: Scale) -> Scale:
    picked = np.ascontiguousarray(scale.grid.values[::2, ::2, ::2])
    runs = _runs_of(dilated(picked > 0, np.ones(3, np.int64)), np.arange(picked.shape[2]))
    blurred = np.zeros_like(picked)
    in_parallel(_blur, len(runs), runs, picked, _STRONG, blurred)
    spacing_mm = 2 * scale.grid.spacing_mm
    sigma_mm = float(np.hypot(scale.sigma_mm, spacing_mm[0]))
    return Scale(Grid(blurred, scale.grid.origin_mm, spacing_mm), sigma_mm, runs)


@kernel
def _cleanse(
    first: int,
    end: int,
    runs: Integers,
    hu: NDArray[np.int16],
    per_mm: Floats,
    origin_mm: Floats,
    pool_hu: NDArray[np.int16],
    lookup: tuple[Integers, ...],
    down: Integers,
    out: NDArray[np.int16],
) -> None:
    sz, sy, sx = per_mm[0], per_mm[1], per_mm[2]
    for run in range(first, end):
        k, j = runs[run, 0], runs[run, 1]
        pools = pool_hu[lookup[0][k], lookup[1][j]]
        z, y = (k + origin_mm[0]) * sz, (j + origin_mm[1]) * sy
        for i in range(runs[run, 2], runs[run, 3]):
            x = (i + origin_mm[2]) * sx
            here = trilinear(hu, z, y, x)
            lumen = -here / LUMEN
            pool = pools[lookup[2][i]]
            if pool:
                lumen = max(lumen, _fluid_share(here, pool))
            if pool and lumen < 0.9:
                # Between gas and contrast lies a layer as dense as tissue. It has gas on one side
                # and contrast on the other: along gravity on a pool, along the slope on a meniscus.
                dz = trilinear(hu, z + sz, y, x) - trilinear(hu, z - sz, y, x)
                dy = trilinear(hu, z, y + sy, x) - trilinear(hu, z, y - sy, x)
                dx = trilinear(hu, z, y, x + sx) - trilinear(hu, z, y, x - sx)
                for _ in range(2):
                    reach = MIXED_LAYER_MM / np.sqrt(dz * dz + dy * dy + dx * dx + 1e-9)
                    dz, dy, dx = dz * reach * sz, dy * reach * sy, dx * reach * sx
                    gas = -trilinear(hu, z - dz, y - dy, x - dx) / (0.9 * LUMEN)
                    fluid = _fluid_share(trilinear(hu, z + dz, y + dy, x + dx), pool)
                    lumen = max(lumen, min(gas, fluid))
                    dz, dy, dx = float(down[0]), float(down[1]), float(down[2])
            out[k, j, i] = LUMEN * min(max(lumen, 0.0), 1.0)


@kernel
def _fluid_share(hu: float, pool_hu: float) -> float:
    share = (hu - TISSUE_HU) / (pool_hu - TISSUE_HU)
    return (share - FLUID_RAMP[0]) / (FLUID_RAMP[1] - FLUID_RAMP[0])


@kernel
def _blur(
    first: int,
    end: int,
    runs: Integers,
    source: NDArray[np.int16],
    weights: Floats,
    out: NDArray[np.int16],
) -> None:
    reach = len(weights) // 2
    across = np.empty(source.shape[2], np.float32)
    along = np.empty(source.shape[2], np.float32)
    for run in range(first, end):
        z, y, start, stop = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        count = stop - start
        for x in range(count + 2 * reach):
            across[x] = 0
            along[x] = 0.5
        for k in range(len(weights)):
            for j in range(len(weights)):
                weight = weights[k] * weights[j]
                row = source[z + k - reach, y + j - reach, start - reach : stop + reach]
                for x in range(len(row)):
                    across[x] += weight * np.float32(row[x])
        for i in range(len(weights)):
            weight, shifted = weights[i], across[i:]
            for x in range(count):
                along[x] += weight * shifted[x]
        row = out[z, y, start:stop]
        for x in range(count):
            row[x] = along[x]
