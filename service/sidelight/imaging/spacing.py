"""A regular grid through slices at their true positions, with what is missing between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

STEP_TOLERANCE = 0.01
ROUNDING_MM = 0.1  # Some scanners write positions with one decimal.
LONE_SLICE_STEPS = 2.5


@dataclass(frozen=True, eq=False)
class Grid:
    """`slots` gives each slice's plane where every slice lies on one, and is None otherwise."""

    depths_mm: NDArray[np.float64]
    step_mm: float
    slots: NDArray[np.int64] | None


@dataclass(frozen=True)
class Hole:
    """What lies between two slices, by their depths. A gap is too wide to bridge."""

    from_mm: float
    to_mm: float
    is_gap: bool


def lay_grid(depths_mm: NDArray[np.float64], step_mm: float) -> Grid:
    length_mm = depths_mm[-1] - depths_mm[0]
    steps = np.maximum(np.rint(np.diff(depths_mm) / step_mm), 1).astype(np.int64)
    slots = np.concatenate([[0], steps.cumsum()])
    planes, fitted_mm = np.linspace(depths_mm[0], depths_mm[-1], slots[-1] + 1, retstep=True)
    tolerance_mm = max(STEP_TOLERANCE * step_mm, min(ROUNDING_MM, step_mm / 5))
    if np.abs(planes[slots] - depths_mm).max() <= tolerance_mm:
        return Grid(planes, round(float(fitted_mm), 6), slots)
    planes = depths_mm[0] + step_mm * np.arange(round(length_mm / step_mm) + 1)
    return Grid(planes, step_mm, None)


def find_holes(
    grid: Grid, depths_mm: NDArray[np.float64], thickness_mm: Sequence[float]
) -> list[Hole]:
    """Where steps are longer than usual. Slices thick enough to touch leave no gap."""
    step_mm = grid.step_mm
    holes = []
    for index in np.flatnonzero(np.diff(depths_mm) > 1.5 * step_mm).tolist():
        before, after = depths_mm[index : index + 2]
        covered_mm = (thickness_mm[index] + thickness_mm[index + 1]) / 2 + ROUNDING_MM
        is_gap = after - before > max(LONE_SLICE_STEPS * step_mm, covered_mm)
        holes.append(Hole(float(before), float(after), bool(is_gap)))
    if depths_mm[0] - grid.depths_mm[0] > step_mm / 2:
        holes.insert(0, Hole(float(grid.depths_mm[0] - step_mm), float(depths_mm[0]), True))
    if grid.depths_mm[-1] - depths_mm[-1] > 0.75 * step_mm:
        holes.append(Hole(float(depths_mm[-1]), float(grid.depths_mm[-1] + step_mm), True))
    return holes


def fill_planes(
    hu: NDArray[np.int16],
    grid: Grid,
    wanted: Sequence[int],
    slices: Sequence[NDArray[np.int16]],
    depths_mm: NDArray[np.float64],
    holes: Sequence[Hole],
) -> NDArray[np.bool_]:
    """Interpolate the wanted planes of `hu` between slices. Returns which planes were scanned."""
    scanned = np.ones(len(hu), np.bool_)
    gap_starts = {hole.from_mm for hole in holes if hole.is_gap}
    for plane in wanted:
        depth_mm = grid.depths_mm[plane]
        above = int(np.clip(np.searchsorted(depths_mm, depth_mm), 1, len(depths_mm) - 1))
        before, after = depths_mm[above - 1 : above + 1]
        weight = np.float32((depth_mm - before) / (after - before))
        if before in gap_starts or not 0 <= weight <= 1:
            nearest = above if weight > 0.5 else above - 1
            hu[plane] = slices[nearest]
            scanned[plane] = abs(depth_mm - depths_mm[nearest]) <= 0.51 * grid.step_mm
        else:
            hu[plane] = np.rint((1 - weight) * slices[above - 1] + weight * slices[above])
    return scanned
