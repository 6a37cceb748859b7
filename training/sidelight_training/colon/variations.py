"""The same real scan as another patient or scanner might have given it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from sidelight.imaging.volume import Point, Volume

NOISE_GRAIN_PIXELS = 0.6
NOISE_SLICES = 37


def with_noise(volume: Volume, noise_hu: float, rng: np.random.Generator) -> Volume:
    """Add noise with the grain of a reconstruction, as a lower dose would."""
    white = rng.standard_normal((NOISE_SLICES, *volume.hu.shape[1:]), np.float32)
    grain = ndimage.gaussian_filter(white, (0, NOISE_GRAIN_PIXELS, NOISE_GRAIN_PIXELS))
    noise = np.rint(grain * (noise_hu / grain.std())).astype(np.int16)
    hu = volume.hu.copy()
    for z, image in enumerate(hu):
        np.maximum(image + noise[z % NOISE_SLICES], -1024, out=image)
    return replace(volume, hu=hu)


def with_soft_kernel(volume: Volume, blur_mm: float) -> Volume:
    sigma = blur_mm / np.array(volume.spacing_zyx_mm)
    return replace(volume, hu=ndimage.gaussian_filter(volume.hu, sigma, truncate=2))


def with_thick_slices(volume: Volume, thickness_mm: float) -> Volume:
    """Average neighbouring slices into abutting ones of about this thickness."""
    step_mm, *pixel_mm = volume.spacing_zyx_mm
    count = max(round(thickness_mm / step_mm), 1)
    whole = len(volume.hu) // count * count
    slabs = volume.hu[:whole].reshape(-1, count, *volume.hu.shape[1:])
    x, y, z = volume.origin_lps_mm
    return replace(
        volume,
        hu=(slabs.sum(1, dtype=np.int32) // count).astype(np.int16),
        origin_lps_mm=(x, y, z + (count - 1) * step_mm / 2),
        spacing_zyx_mm=(count * step_mm, pixel_mm[0], pixel_mm[1]),
        scanned=np.logical_and.reduce(volume.scanned[:whole].reshape(-1, count), axis=1),
        slice_thickness_mm=max(count * step_mm, volume.slice_thickness_mm),
    )


def stretched(volume: Volume, factors_zyx: Point) -> Volume:
    """Other proportions, which give real folds and bends other sizes and shapes."""
    z, y, x = np.multiply(volume.spacing_zyx_mm, factors_zyx).tolist()
    return replace(volume, spacing_zyx_mm=(z, y, x))
