"""The rectal tube, as a sign that a scan was meant as a colonography."""

import numpy as np

from sidelight.colon.overview import MARGIN_VOXELS, Overview
from sidelight.colon.regions import all_steps, regions

BORE_HU = -300
FLESH_HU = -150
RING_MM = 7
MIN_LENGTH_MM = 16
MAX_BEND_MM = 1.8


def has_rectal_tube(overview: Overview) -> bool:
    """A thin, straight channel of air through the flesh, low and near the midline."""
    grid, hu = overview.grid, overview.hu
    lower = slice(len(grid.values) // 3)
    air = np.flatnonzero(overview.enclosed[lower] & (grid.values[lower] < BORE_HU))
    _, back_mm, left_mm = (grid.points_mm(air) - (0, *overview.body_centre_yx_mm)).T
    air = air[(np.abs(left_mm) < 30) & (back_mm > -10)]
    angles = np.arange(8) * np.pi / 4
    ring = np.stack([0 * angles, np.cos(angles), np.sin(angles)], -1) * RING_MM / grid.spacing_mm
    ring_steps = np.clip(np.rint(ring), -MARGIN_VOXELS, MARGIN_VOXELS).astype(int) @ grid.steps
    bore = air[(hu[air[:, None] + ring_steps] > FLESH_HU).sum(1) >= 7]
    for channel in regions(bore, hu.size, all_steps(grid), 4):
        points_mm = grid.points_mm(channel)
        spread_mm = np.sqrt(np.maximum(np.linalg.eigvalsh(np.cov(points_mm.T)), 0))
        if np.ptp(points_mm[:, 0]) >= MIN_LENGTH_MM and spread_mm[1] < MAX_BEND_MM:
            return True
    return False
