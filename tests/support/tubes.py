"""A straight stretch of colon drawn from formulas, independently of the phantom package."""

import numpy as np
from scipy import ndimage

from sidelight.imaging.volume import Position, Volume

RADIUS_MM = 23
SIZE_MM = (90, 84, 84)
MIDDLE_MM = 42


def wall_point_lps(angle_degrees, z_mm=45.0):
    """0 degrees is the floor of a supine patient's colon, 180 its ceiling."""
    angle = np.radians(angle_degrees)
    return np.array(
        [MIDDLE_MM + RADIUS_MM * np.sin(angle), MIDDLE_MM + RADIUS_MM * np.cos(angle), z_mm]
    )


def tube(balls=(), *, fluid_hu=None, depth_mm=14, folds_z_mm=(), voxel_mm=0.8, noise_hu=15):
    """`balls` holds (centre in LPS, diameter, HU)."""
    z, y, x = np.ix_(*(np.arange(0, size, voxel_mm) for size in SIZE_MM))
    from_axis = np.hypot(y - MIDDLE_MM, x - MIDDLE_MM) + 0 * z
    lumen = from_axis < RADIUS_MM
    for fold_z in folds_z_mm:
        lumen &= (np.abs(z - fold_z) > 1.5) | (from_axis < RADIUS_MM - 7)
    hu = np.where(from_axis < RADIUS_MM + 1.5, 30.0, -90.0)
    hu[lumen] = -1000
    if fluid_hu is not None:
        hu[lumen & (y > MIDDLE_MM + RADIUS_MM - depth_mm)] = fluid_hu
    for (left, back, up), diameter_mm, ball_hu in balls:
        ball = (x - left) ** 2 + (y - back) ** 2 + (z - up) ** 2 < (diameter_mm / 2) ** 2
        hu[ball & lumen] = ball_hu
    hu = ndimage.gaussian_filter(hu, 0.55 / voxel_mm)
    hu += np.random.default_rng(0).normal(0, noise_hu, hu.shape)
    return Volume(
        np.maximum(hu, -1024).astype(np.int16),
        (0.0, 0.0, 0.0),
        (voxel_mm,) * 3,
        np.ones(len(hu), bool),
        voxel_mm,
        Position.SUPINE,
    )
