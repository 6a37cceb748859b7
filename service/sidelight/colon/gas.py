"""Pockets of bowel gas: not lung, not the couch and not air caught against the skin."""

import numpy as np

from sidelight.colon.grid import Integers
from sidelight.colon.overview import Overview
from sidelight.colon.regions import face_steps, regions

GAS_HU = -720
MIN_POCKET_ML = 0.5
# Lung holds tissue and so is denser than the gas in a bowel; so is the foam of unprepared stool.
LUNG_HU = -925
LUNG_VESSELS_PER_ML, MIN_VESSELS = 0.6, 10
MIN_COVER_MM = 6
SAMPLES = 24


def bowel_gas(overview: Overview) -> list[Integers]:
    grid = overview.grid
    gas = np.flatnonzero(overview.enclosed & (grid.values < GAS_HU))
    pockets = regions(gas, grid.values.size, face_steps(grid), MIN_POCKET_ML / grid.voxel_ml)
    return [p for p in pockets if not _is_lung(overview, p) and _is_inside_body(overview, p)]


def _is_lung(overview: Overview, pocket: Integers) -> bool:
    grid, hu = overview.grid, overview.hu
    sample = pocket[:: len(pocket) // 20000 + 1]
    inner = sample[(hu[sample[:, None] + face_steps(grid)] < GAS_HU).all(1)]
    if len(inner) == 0:
        return False
    # A vessel in cross-section is a speck of tissue with gas all around it in the slice.
    specks = sample[hu[sample + 1] >= GAS_HU] + 1
    ring = np.array([(0, y, x) for y in (-2, 0, 2) for x in (-2, 0, 2) if y or x]) @ grid.steps
    vessels = (hu[specks[:, None] + ring] < GAS_HU).all(1).sum()
    vessels_per_ml = vessels / (len(sample) * grid.voxel_ml)
    vascular = vessels >= MIN_VESSELS and vessels_per_ml > LUNG_VESSELS_PER_ML
    return bool(vascular or np.quantile(hu[inner], 0.2) > LUNG_HU)


def _is_inside_body(overview: Overview, pocket: Integers) -> bool:
    """Most of the pocket has flesh to its front, back, left and right."""
    grid = overview.grid
    z, y, x = np.unravel_index(pocket[:: len(pocket) // SAMPLES + 1], grid.values.shape)
    covered = np.ones(len(z), np.bool_)
    for lines, at, step_mm in (
        (grid.values[z, :, x], y, grid.spacing_mm[1]),
        (grid.values[z, y, :], x, grid.spacing_mm[2]),
    ):
        flesh_mm = np.cumsum(np.abs(lines) < 200, axis=1) * step_mm
        before_mm = flesh_mm[np.arange(len(z)), at]
        covered &= np.minimum(before_mm, flesh_mm[:, -1] - before_mm) > MIN_COVER_MM
    return bool(covered.mean() > 0.5)
