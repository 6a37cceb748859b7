"""The colon's surroundings at 1 mm, electronically cleansed: 0 is tissue and 1000 is lumen."""

import mmap
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.fluid import TAGGED_HU
from sidelight.colon.grid import Floats, Grid, Integers, Mask, in_parallel, trilinear
from sidelight.colon.regions import dilated, face_steps
from sidelight.colon.segmentation import Colon
from sidelight.compiled import kernel

LUMEN = 1000
SURFACE = LUMEN / 2
BAND_MM = 4  # Beyond this distance from the lumen, everything is taken as tissue.
BORDER_MM = 20
TISSUE_HU = 40
# Contrast brightens the tissue beside it and is uneven itself, so the ramp spares both ends.
FLUID_RAMP = (0.14, 0.80)
MIXED_LAYER_MM, MIXED_HU_PER_MM = 2.0, 120

_LIGHT = np.array([0, 1, 2, 1, 0], np.float32) / 4
_STRONG = np.array([1, 4, 6, 4, 1], np.float32) / 16
_RUN_MARGIN = len(_STRONG) // 2


@dataclass(frozen=True, eq=False)
class Scale:
    """The cleansed colon blurred by `sigma_mm`. `runs` lists its (z, y, first x, end x)."""

    grid: Grid
    sigma_mm: float
    runs: Integers


@dataclass(frozen=True, eq=False)
class Wall:
    """`sharp` is for outlines, `scales` for finding bumps; `beside_lumen` is on the overview."""

    sharp: Grid
    scales: tuple[Scale, ...]
    beside_lumen: Mask


def cleanse_wall(colon: Colon) -> Wall:
    coarse = colon.overview.grid
    lumen: Mask = np.zeros(coarse.values.shape, np.bool_)
    lumen.ravel()[colon.lumen] = True
    beside_lumen = dilated(lumen, np.ones(3, np.int64))
    band = dilated(beside_lumen, np.rint(BAND_MM / coarse.spacing_mm).astype(np.int64) - 1)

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
    runs = _runs_of(band, lookup)

    pool_hu = _pools_with_rim(colon)
    cleansed, sharp = _sparse_zeros(shape), _sparse_zeros(shape)
    source = (colon.volume.hu, 1 / np.array(colon.volume.spacing_zyx_mm), origin_mm)
    in_parallel(
        _cleanse, len(runs), runs, *source, pool_hu, lookup, colon.tagging.down_zyx, cleansed
    )
    in_parallel(_blur, len(runs), runs, cleansed, _LIGHT, sharp)
    in_parallel(_blur, len(runs), runs, sharp, _STRONG, cleansed)
    scales = [Scale(Grid(cleansed, origin_mm, np.ones(3)), 1.25, runs)]
    scales.append(_halved(scales[0]))
    scales.append(_halved(scales[1]))
    return Wall(Grid(sharp, origin_mm, np.ones(3)), tuple(scales), beside_lumen)


def _sparse_zeros(shape: Integers) -> NDArray[np.int16]:
    """Only pages near the colon take memory. NumPy would ask for huge ones, and fill them all."""
    pages = mmap.mmap(-1, 2 * int(shape.prod()), access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, np.int16).reshape(shape)


def _pools_with_rim(colon: Colon) -> NDArray[np.int16]:
    """Each pool's density, carried two voxels outwards to take in the mixed voxels around it."""
    grid, inner = colon.overview.grid, colon.tagging.pool_hu
    pool_hu = np.zeros_like(inner)
    voxels = colon.lumen[inner[colon.lumen] > 0]
    # Streaks and shallows make a pool uneven, so each voxel takes the density around it.
    around = voxels[:, None] + np.concatenate([[0], face_steps(grid), 2 * face_steps(grid)])
    local_hu = np.sort(colon.overview.hu[around], axis=1)[:, -2]
    pool_hu[voxels] = np.clip(
        local_hu, np.maximum(0.7 * inner[voxels], TAGGED_HU), 1.3 * inner[voxels]
    )
    for step in np.tile(grid.steps, 2):
        grown = [voxels]
        for near in (voxels - step, voxels + step):
            fresh = pool_hu[near] == 0
            pool_hu[near[fresh]] = pool_hu[voxels[fresh]]
            grown.append(near[fresh])
        voxels = np.concatenate(grown)
    return pool_hu.reshape(grid.values.shape)


def _runs_of(mask: Mask, lookup: tuple[Integers, ...]) -> Integers:
    """The runs along x of a mask. `lookup` gives, on each axis, the mask's index for each voxel."""
    flat = mask.ravel().copy()
    flat.reshape(mask.shape)[..., [0, -1]] = False
    row, column = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]) + 1, mask.shape[2])
    x = np.clip(np.searchsorted(lookup[2], column), _RUN_MARGIN, len(lookup[2]) - _RUN_MARGIN)
    first = np.searchsorted(row[::2], np.arange(mask.shape[0] * mask.shape[1] + 1))
    z, y = (np.arange(_RUN_MARGIN, len(axis) - _RUN_MARGIN) for axis in lookup[:2])
    rows = (lookup[0][z, None] * mask.shape[1] + lookup[1][y]).ravel()
    counts = first[rows + 1] - first[rows]
    owner = np.repeat(np.arange(len(rows)), counts)
    run = first[rows[owner]] + np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
    return np.column_stack([z[owner // len(y)], y[owner % len(y)], x.reshape(-1, 2)[run]])


def _halved(scale: Scale) -> Scale:
    picked = np.ascontiguousarray(scale.grid.values[::2, ::2, ::2])
    runs = _runs_of(dilated(picked > 0, np.ones(3, np.int64)), tuple(map(np.arange, picked.shape)))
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
    row_hu = np.empty(hu.shape[2], np.float32)
    last_x = hu.shape[2] - 1.001
    for run in range(first, end):
        k, j, start, stop = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        pools, row = pool_hu[lookup[0][k], lookup[1][j]], out[k, j]
        z, y = (k + origin_mm[0]) * per_mm[0], (j + origin_mm[1]) * per_mm[1]
        left = int(min(max((start + origin_mm[2]) * per_mm[2], 0.0), last_x))
        right = int(min(max((stop + origin_mm[2]) * per_mm[2], 0.0), last_x)) + 2
        _row_between_slices(hu, z, y, left, right, row_hu)
        for i in range(np.uint64(start), np.uint64(stop)):
            x = min(max((i + origin_mm[2]) * per_mm[2], 0.0), last_x)
            before = row_hu[np.uint64(int(x) - left)]
            here = before + (x - int(x)) * (row_hu[np.uint64(int(x) - left + 1)] - before)
            lumen = here * (-1 / LUMEN)
            pool = float(pools[np.uint64(lookup[2][i])])
            if pool:
                lumen = max(lumen, _fluid_share(here, pool))
                if lumen < 0.9:
                    lumen = max(lumen, _mixed_layer(hu, z, y, x, per_mm, down, pool))
            row[i] = LUMEN * min(max(lumen, 0.0), 1.0)


@kernel
def _row_between_slices(
    hu: NDArray[np.int16], z: float, y: float, left: int, right: int, out: Floats
) -> None:
    z, y = min(max(z, 0.0), hu.shape[0] - 1.001), min(max(y, 0.0), hu.shape[1] - 1.001)
    k, j = int(z), int(y)
    w, v = np.float32(z - k), np.float32(y - j)
    a, b = hu[k, j, left:right], hu[k, j + 1, left:right]
    c, d = hu[k + 1, j, left:right], hu[k + 1, j + 1, left:right]
    for x in range(len(a)):
        lower = np.float32(a[x]) + v * (np.float32(b[x]) - np.float32(a[x]))
        upper = np.float32(c[x]) + v * (np.float32(d[x]) - np.float32(c[x]))
        out[x] = lower + w * (upper - lower)


@kernel
def _mixed_layer(
    hu: NDArray[np.int16],
    z: float,
    y: float,
    x: float,
    per_mm: Floats,
    down: Integers,
    pool_hu: float,
) -> float:
    """How surely a point is in the layer, as dense as tissue, where gas and contrast meet.

    It has gas on one side and contrast on the other: along gravity on a pool, and along the
    gradient on a meniscus or on tagged stool.
    """
    sz, sy, sx = per_mm[0], per_mm[1], per_mm[2]
    k = min(max(int(z + 0.5), 1), hu.shape[0] - 2)
    j = min(max(int(y + 0.5), 1), hu.shape[1] - 2)
    i = min(max(int(x + 0.5), 1), hu.shape[2] - 2)
    dz = (hu[k + 1, j, i] - hu[k - 1, j, i]) * sz / 2
    dy = (hu[k, j + 1, i] - hu[k, j - 1, i]) * sy / 2
    dx = (hu[k, j, i + 1] - hu[k, j, i - 1]) * sx / 2
    share = 0.0
    if dz * dz + dy * dy + dx * dx > MIXED_HU_PER_MM**2:
        for _ in range(2):
            reach = MIXED_LAYER_MM / np.sqrt(dz * dz + dy * dy + dx * dx)
            dz, dy, dx = dz * reach * sz, dy * reach * sy, dx * reach * sx
            gas = trilinear(hu, z - dz, y - dy, x - dx) * (-1 / (0.9 * LUMEN))
            if gas > 0.15:
                fluid = _fluid_share(trilinear(hu, z + dz, y + dy, x + dx), pool_hu)
                share = max(share, min(gas, fluid))
            dz, dy, dx = float(down[0]), float(down[1]), float(down[2])
    return share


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
    """The middle three of five symmetric weights may stand alone, and are then quicker."""
    _, rows, columns = source.shape
    flat, flat_out = source.reshape(-1), out.reshape(-1)
    far, near, middle = weights[0], weights[1], weights[2]
    reach = 2 if far else 1
    across = np.empty(columns, np.float32)
    one, two, step = np.uint64(1), np.uint64(2), np.uint64(columns)
    for run in range(first, end):
        start = (runs[run, 0] * rows + runs[run, 1]) * columns + runs[run, 2]
        count = np.uint64(runs[run, 3] - runs[run, 2])
        for x in range(count + two + two):
            across[x] = 0
        for k in range(-reach, reach + 1):
            at, weight = np.uint64(start - 2 + k * rows * columns), weights[k + 2]
            for x in range(count + two + two):
                inner = np.float32(flat[at + x - step]) + np.float32(flat[at + x + step])
                outer = np.float32(flat[at + x - two * step]) + np.float32(
                    flat[at + x + two * step]
                )
                across[x] += weight * (
                    middle * np.float32(flat[at + x]) + near * inner + far * outer
                )
        for x in range(count):
            inner = across[x + one] + across[x + two + one]
            outer = across[x] + across[x + two + two]
            blurred = middle * across[x + two] + near * inner + far * outer
            flat_out[np.uint64(start) + x] = np.int32(blurred + np.float32(0.5))
