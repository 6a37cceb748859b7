"""Narrowings with a thick wall all round. A mass that encircles the colon makes no bump."""

import numpy as np
from scipy import ndimage

from sidelight.colon.centreline import STEP_MM
from sidelight.colon.grid import Floats, Grid, Mask, spokes_around, unit

WIDEST_RADIUS_MM = 12.0
WIDER_BESIDE, BESIDE_MM = 1.35, 50
SOFT_TISSUE_HU, FAT_HU = (-15, 160), -45
GAS_HU, TAGGED_HU = -500, 250
WALL_DEPTHS = np.array([2, 3, 4])  # In steps past the lumen's edge: a wall of 8 mm and more.
SHARE_OF_RING, SHORTEST_MM = 0.8, 12
_REACH_MM = np.arange(0, 30, STEP_MM)
_AZIMUTHS = np.arange(16) * np.pi / 8


def strictures(hu: Grid, line_mm: Floats, radius_mm: Floats) -> Mask:
    """The stations of a centreline that lie in one."""
    widest_mm = ndimage.maximum_filter1d(radius_mm, 2 * int(BESIDE_MM / STEP_MM) + 1)
    found = (radius_mm > 0) & (radius_mm < np.minimum(WIDEST_RADIUS_MM, widest_mm / WIDER_BESIDE))
    if not found.any():
        return found
    spokes = spokes_around(unit(np.gradient(line_mm, axis=0))[found], _AZIMUTHS)
    rays = hu.at(line_mm[found, None, None] + spokes[:, :, None] * _REACH_MM[:, None])
    edge = ((rays > GAS_HU) & (rays < TAGGED_HU)).argmax(-1)[..., None]
    wall = np.take_along_axis(rays, np.minimum(edge + WALL_DEPTHS, len(_REACH_MM) - 1), -1)
    thick = (wall.min(-1) > FAT_HU) & (wall.mean(-1) > SOFT_TISSUE_HU[0])
    found[found] = (thick & (wall.max(-1) < SOFT_TISSUE_HU[1])).mean(1) > SHARE_OF_RING
    return ndimage.binary_opening(found, np.ones(int(SHORTEST_MM / STEP_MM)))
