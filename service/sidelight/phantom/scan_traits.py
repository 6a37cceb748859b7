"""The blur and the noise of a real scan, taken from the scan itself."""

import math

import numpy as np
from scipy import fft, special

from sidelight.imaging.volume import Volume
from sidelight.phantom.growth import Vector, box_around
from sidelight.phantom.shapes import Field

BLOCK = 9  # Voxels along each side of a block of tissue: 3 cells of 3.
DONOR_REACH_ZYX_MM = np.array([20.0, 50.0, 50.0])
DONORS = 10
LONGEST_LAG = 4
TISSUE_HU = (-160, 130)


def measure_blur_zyx_mm(volume: Volume, wall_zyx: Vector) -> Vector:
    """The Gaussian sigma along each axis that gives the steepest edges between gas and wall."""
    spacing_mm = np.asarray(volume.spacing_zyx_mm)
    points = wall_zyx[:: max(1, len(wall_zyx) // 30_000)].astype(int)
    points = points[((points >= 6) & (points < np.array(volume.hu.shape) - 6)).all(axis=1)]
    blur_mm = 0.7 * spacing_mm
    for axis in range(3):
        lines = points[:, None] + np.arange(-6, 7)[:, None] * np.eye(3, dtype=int)[axis]
        profiles = volume.hu[tuple(lines.T)].T.astype(np.float32)
        low, high = profiles.min(axis=1), profiles.max(axis=1)
        edges = (low < -950) & (high > -80) & (high < 120)
        if edges.sum() >= 50:
            steps = np.abs(np.diff(profiles[edges])).max(axis=1) / 1000
            steepest = min(float(np.percentile(steps, 95)), 0.9)
            blur_mm[axis] = spacing_mm[axis] / (2 * np.sqrt(2) * special.erfinv(steepest))
    return blur_mm


def borrow_noise(
    volume: Volume, near_zyx: Vector, shape: tuple[int, ...], rng: np.random.Generator
) -> Field | None:
    """Noise like that of the nearest blocks of even tissue, or None if there are none.

    Real noise changes its strength and the direction of its streaks across a slice, and
    borrowing it keeps both without a model of the scanner.
    """
    box = box_around(volume, near_zyx, DONOR_REACH_ZYX_MM)
    counts = np.array(volume.hu[box].shape) // BLOCK
    nz, ny, nx = counts
    region = volume.hu[box][: nz * BLOCK, : ny * BLOCK, : nx * BLOCK]
    blocks = region.reshape(nz, BLOCK, ny, BLOCK, nx, BLOCK).transpose(0, 2, 4, 1, 3, 5)
    blocks = blocks.reshape(-1, BLOCK, BLOCK, BLOCK)
    corners = np.indices(counts).reshape(3, -1).T * BLOCK + [axis.start for axis in box]
    means = blocks.mean(axis=(1, 2, 3))
    usable = (means > TISSUE_HU[0]) & (means < TISSUE_HU[1])
    usable &= volume.scanned[corners[:, :1] + np.arange(BLOCK)].all(axis=1)
    if not usable.any():
        return None
    residuals = (blocks[usable] - means[usable, None, None, None]).astype(np.float32)
    cells = residuals.reshape(-1, 3, 3, 3, 3, 3, 3).mean(axis=(2, 4, 6))
    unevenness = cells.std(axis=(1, 2, 3)) / (residuals.std(axis=(1, 2, 3)) + 1e-3)
    even = np.argsort(unevenness, kind="stable")[: max(DONORS, len(residuals) // 5)]
    offsets_mm = (corners[usable][even] + BLOCK / 2 - near_zyx) * volume.spacing_zyx_mm
    donors = residuals[even[np.argsort(np.linalg.norm(offsets_mm, axis=1))[:DONORS]]]
    return _noise_like(donors, shape, rng)


def _noise_like(blocks: Field, shape: tuple[int, ...], rng: np.random.Generator) -> Field:
    """Seamless noise with the blocks' covariance. Tiling the blocks would leave telltale seams."""
    padded, lags = (2 * BLOCK,) * 3, np.arange(-LONGEST_LAG, LONGEST_LAG + 1)
    power = (np.abs(fft.rfftn(blocks, padded)) ** 2).mean(axis=0)
    near = np.ix_(lags, lags, lags)
    pairs = math.prod(BLOCK - np.abs(lag) for lag in near)
    size = [fft.next_fast_len(max(length, len(lags)), real=True) for length in shape]
    covariance = np.zeros(size, np.float32)
    covariance[near] = fft.irfftn(power, padded)[near] / pairs
    amplitude = np.sqrt(np.maximum(fft.rfftn(covariance).real, 0))
    noise = fft.irfftn(fft.rfftn(rng.standard_normal(size, np.float32)) * amplitude, size)
    return (noise * (blocks.std() / max(noise.std(), 1e-6)))[tuple(map(slice, shape))]
