"""The rectal tube, as a sign that a scan was meant as a colonography."""

import numpy as np

from sidelight.colon.grid import unit
from sidelight.colon.overview import MARGIN_VOXELS, Overview
from sidelight.colon.regions import all_steps, regions

BORE_HU = -300
FLESH_HU = -150
RING_MM = 7
MIN_LENGTH_MM = 16
EXIT_MM = 40
MAX_BORE_SPREAD_MM, MAX_BEND = 1.2, 0.12


def has_rectal_tube(overview: Overview) -> bool:
    """A thin, straight channel of air that leaves the body low and near the midline."""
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
        points_mm = points_mm[points_mm[:, 0] < points_mm[:, 0].min() + 2 * MIN_LENGTH_MM]
        if len(points_mm) < 4:
            continue
        spread_mm = np.sqrt(np.maximum(np.linalg.eigvalsh(np.cov(points_mm.T)), 0))
        straight = spread_mm[1] < MAX_BORE_SPREAD_MM + MAX_BEND * spread_mm[2]
        low_mm, high_mm = points_mm[[points_mm[:, 0].argmin(), points_mm[:, 0].argmax()]]
        onwards_mm = low_mm + unit(low_mm - high_mm) * np.arange(5, EXIT_MM, 3)[:, None]
        leaves_body = (~overview.enclosed.ravel()[grid.nearest(onwards_mm)]).any()
        if straight and leaves_body and high_mm[0] - low_mm[0] >= MIN_LENGTH_MM:
            return True
    return False
