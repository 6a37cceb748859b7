"""Turns a noise-free patient into the images that a scanner would give."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from sidelight.imaging.volume import Point, Volume
from sidelight.phantom.growth import Vector
from sidelight.phantom.raster import expose_slice
from sidelight.phantom.shapes import Field

# Slice thickness and step in mm, and the share of scans that have them.
SLICES = {
    (0.6, 0.6): 0.04,
    (1.0, 0.8): 0.18,
    (1.0, 1.0): 0.22,
    (1.25, 0.8): 0.08,
    (1.25, 1.0): 0.20,
    (1.25, 1.25): 0.16,
    (2.0, 2.0): 0.04,
    (2.5, 1.25): 0.03,
    (2.5, 2.5): 0.02,
    (3.0, 3.0): 0.015,
    (5.0, 5.0): 0.015,
}
COARSEST_DRAWING_MM = 1.5
NOISE_TILE = (24, 160, 160)
HIGHEST_HU = 3071


@dataclass(frozen=True)
class Scanner:
    pixel_mm: float = 1.25
    thickness_mm: float = 1.5
    step_mm: float = 1.5
    blur_pixels: float = 0.5
    sharpening: float = 0.0  # Edge overshoot of a sharp kernel.
    noise_hu: float = 12.0
    streakiness: float = 0.0  # How much of the noise runs from side to side.

    @property
    def drawn_per_slice(self) -> int:
        return int(np.ceil(self.step_mm / COARSEST_DRAWING_MM))

    @property
    def drawing_zyx_mm(self) -> Vector:
        return np.array([self.step_mm / self.drawn_per_slice, self.pixel_mm, self.pixel_mm])


def draw_scanner(rng: np.random.Generator) -> Scanner:
    thickness_mm, step_mm = list(SLICES)[rng.choice(len(SLICES), p=list(SLICES.values()))]
    sharp, low_dose = rng.random() < 0.2, rng.random() < 0.25
    noise_hu = rng.uniform(40, 70) if low_dose else rng.uniform(14, 38)
    return Scanner(
        pixel_mm=round(rng.uniform(0.62, 0.95), 3),
        thickness_mm=thickness_mm,
        step_mm=step_mm,
        blur_pixels=rng.uniform(0.5, 0.62) if sharp else rng.uniform(0.58, 0.9),
        sharpening=rng.uniform(0.1, 0.3) if sharp else 0.0,
        noise_hu=noise_hu * (1.3 if sharp else 1) / thickness_mm**0.5,
        streakiness=rng.uniform(0, 1),
    )


def scan(drawn: Volume, scanner: Scanner, rng: np.random.Generator) -> Volume:
    _, rows, columns = drawn.hu.shape
    centers = range(0, len(drawn.hu), scanner.drawn_per_slice)
    hu = np.empty((len(centers), rows, columns), np.int16)
    profile, taps = _slice_profile(scanner), _kernel_taps(scanner)
    reach = len(profile) // 2
    y, x = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]
    gain = (scanner.noise_hu * np.maximum(1.15 - 0.4 * (x * x + y * y), 0.5)).astype(np.float32)
    tile = _noise_tile(scanner, rng)
    noise = tile
    for index, center in enumerate(centers):
        if index % len(tile) == 0:
            shifted = np.roll(tile, rng.integers(NOISE_TILE[1], size=2), axis=(1, 2))
            pelvis = 1.15 - 0.3 * index / len(hu)
            noise = np.tile(shifted * np.float32(pelvis), (1, 1, columns // NOISE_TILE[2] + 1))
        start, stop = max(center - reach, 0), min(center + reach + 1, len(drawn.hu))
        weights = profile[start - center + reach : stop - center + reach]
        stack = drawn.hu[start:stop]
        expose_slice(
            stack, weights / weights.sum(), taps, noise[index % len(tile)], gain, hu[index]
        )
    return replace(
        drawn,
        hu=hu,
        spacing_zyx_mm=(scanner.step_mm, scanner.pixel_mm, scanner.pixel_mm),
        scanned=np.ones(len(hu), bool),
        slice_thickness_mm=scanner.thickness_mm,
    )


def add_metal_streaks(
    volume: Volume, center_lps_mm: Point, radius_mm: float, rng: np.random.Generator
) -> None:
    """Bright and dark rays from a ball of metal, in the slices that cross it."""
    center_z, center_y, center_x = volume.to_index_zyx(center_lps_mm)
    y, x = np.indices(volume.hu.shape[1:]) * volume.spacing_zyx_mm[1]
    y, x = y - center_y * volume.spacing_zyx_mm[1], x - center_x * volume.spacing_zyx_mm[2]
    angles = np.linspace(-np.pi, np.pi, 240)
    by_angle = rng.normal(size=240) + 1.5 * np.cos(2 * angles + np.pi)
    fading = rng.uniform(150, 350) * radius_mm / np.maximum(np.hypot(x, y), radius_mm) ** 0.95
    rays = np.interp(np.arctan2(y, x), angles, by_angle) * fading
    for z, image in enumerate(volume.hu):
        chord = 1 - ((z - center_z) * volume.spacing_zyx_mm[0] / radius_mm) ** 2
        if chord > 0:
            image[:] = np.clip(image + np.sqrt(chord) * rays, -1024, HIGHEST_HU)


def _slice_profile(scanner: Scanner) -> NDArray[np.float32]:
    step_mm = scanner.drawing_zyx_mm[0]
    # Drawing has already averaged over one step.
    sigma = np.sqrt(max((0.5 * scanner.thickness_mm / step_mm) ** 2 - 1 / 12, 0.1))
    offsets = np.arange(-np.ceil(1.5 * sigma), np.ceil(1.5 * sigma) + 1)
    return np.exp(-0.5 * (offsets / sigma) ** 2).astype(np.float32)


def _kernel_taps(scanner: Scanner) -> NDArray[np.float32]:
    narrow, wide = (
        np.exp(-0.5 * (np.arange(-2, 3) / sigma) ** 2) for sigma in (scanner.blur_pixels, 1.6)
    )
    taps = (1 + scanner.sharpening) * narrow / narrow.sum() - scanner.sharpening * wide / wide.sum()
    return taps[2:].astype(np.float32)


def _noise_tile(scanner: Scanner, rng: np.random.Generator) -> Field:
    """Periodic noise of unit strength with the ramp spectrum of filtered back projection."""
    depth, rows, columns = NOISE_TILE
    fz, fy, fx = np.meshgrid(
        fft.fftfreq(depth), fft.fftfreq(rows), fft.rfftfreq(columns), indexing="ij", sparse=True
    )
    squared = fx * fx + fy * fy + 1e-9
    amplitude = squared**0.25 * np.exp(-2 * (np.pi * scanner.blur_pixels) ** 2 * squared)
    amplitude *= 1 + 1.5 * scanner.streakiness * (fy * fy / squared) ** 3
    overlap = 0.4 * scanner.thickness_mm / scanner.step_mm
    amplitude = amplitude * np.exp(-2 * (np.pi * overlap * fz) ** 2)
    white = fft.rfftn(rng.standard_normal(NOISE_TILE, np.float32))
    tile = fft.irfftn(white * amplitude.astype(np.float32), NOISE_TILE)
    return tile / tile.std()
