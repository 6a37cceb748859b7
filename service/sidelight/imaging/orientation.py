"""From the scanner's axes to the patient's: exactly where flips and a transpose will do."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sidelight.errors import UnusableInputError
from sidelight.imaging.spacing import Grid
from sidelight.imaging.stack import Stack
from sidelight.imaging.volume import AIR_HU, Position, Volume, as_point

MAX_VOXELS = 1_500_000_000
UPRIGHT_MM = 0.2  # No voxel is moved further than this for want of resampling.
OFF_LINE_PIXELS = 1.0


def check_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_VOXELS:
        raise UnusableInputError(
            "too_large", f"The scan is past the limit of {MAX_VOXELS:,} voxels."
        )


@dataclass(frozen=True, eq=False)
class Lattice:
    """Where the stored pixels lie. `steps_lps_mm` has a row each for plane, row and column."""

    shape: tuple[int, int, int]
    corner_lps_mm: NDArray[np.float64]
    steps_lps_mm: NDArray[np.float64]
    grid: Grid

    @classmethod
    def of(cls, stack: Stack, grid: Grid) -> "Lattice":
        corners = stack.corners_lps_mm
        travel = (corners[-1] - corners[0]) / stack.length_mm
        on_line = corners[0] + np.outer(stack.depths_mm - stack.depths_mm[0], travel)
        if np.abs(corners - on_line).max() > OFF_LINE_PIXELS * max(stack.pixel_xy_mm):
            raise UnusableInputError(
                "irregular_geometry", "The images do not lie along one line: their centre moves."
            )
        across_mm, down_mm = stack.pixel_xy_mm
        steps = [travel * grid.step_mm, stack.axes[1] * down_mm, stack.axes[0] * across_mm]
        return cls((len(grid.depths_mm), *stack.frames[0].shape), corners[0], np.array(steps), grid)

    @cached_property
    def _lps_axes(self) -> list[int]:
        """The patient's axis that each of ours is nearest to."""
        transposed = abs(self.steps_lps_mm[1, 0]) > abs(self.steps_lps_mm[1, 1])
        return [2, 0, 1] if transposed else [2, 1, 0]

    @cached_property
    def is_upright(self) -> bool:
        aside = self.steps_lps_mm.copy()
        aside[range(3), self._lps_axes] = 0
        return bool((np.array(self.shape) @ np.abs(aside)).max() <= UPRIGHT_MM)

    def z_range_mm(self, *depths_mm: float) -> tuple[float, float]:
        """The heights of the images' centres at two depths of the grid."""
        planes = (np.array(depths_mm) - self.grid.depths_mm[0]) / self.grid.step_mm
        centre_z_mm = (np.array(self.shape[1:]) - 1) / 2 @ self.steps_lps_mm[1:, 2]
        low, high = self.corner_lps_mm[2] + centre_z_mm + planes * self.steps_lps_mm[0, 2]
        return round(float(low), 2), round(float(high), 2)

    def allocate(self) -> NDArray[np.int16]:
        """Planes in the scanner's order. If upright, they are a view of the finished volume."""
        if not self.is_upright:
            return np.empty(self.shape, np.int16)
        order = [2 - axis for axis in self._lps_axes]
        hu = np.empty([self.shape[axis] for axis in order], np.int16)
        return np.flip(hu.transpose(order), self._flipped)

    @property
    def _flipped(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.steps_lps_mm[range(3), self._lps_axes] < 0).tolist())

    def to_volume(
        self,
        planes: NDArray[np.int16],
        scanned: NDArray[np.bool_],
        thickness_mm: float,
        position: Position,
    ) -> Volume:
        order = [2 - axis for axis in self._lps_axes]
        ends = np.array(list(itertools.product(*[(0, size - 1) for size in self.shape])))
        corners = self.corner_lps_mm + ends @ self.steps_lps_mm
        origin = corners.min(axis=0)
        spacing_zyx = np.linalg.norm(self.steps_lps_mm, axis=1)[order]
        if self.is_upright:
            hu = np.flip(planes, self._flipped).transpose(order)
        else:
            spacing_zyx[0] = self.steps_lps_mm[0, 2]
            extent_zyx = (corners.max(axis=0) - origin)[::-1]
            shape = np.rint(extent_zyx / spacing_zyx).astype(int) + 1
            check_size(shape.tolist())
            hu = self._resample(planes, origin, spacing_zyx, shape)
            first_z_mm, _ = self.z_range_mm(*self.grid.depths_mm[:2])
            nearest = np.rint(np.arange(shape[0]) + (origin[2] - first_z_mm) / spacing_zyx[0])
            scanned = scanned[nearest.clip(0, len(scanned) - 1).astype(int)]
        return Volume(
            hu=hu,
            origin_lps_mm=as_point(origin.round(6)),
            spacing_zyx_mm=as_point(spacing_zyx.round(6)),
            scanned=scanned,
            slice_thickness_mm=thickness_mm,
            position=position,
        )

    def _resample(
        self,
        planes: NDArray[np.int16],
        origin_lps_mm: NDArray[np.float64],
        spacing_zyx_mm: NDArray[np.float64],
        shape_zyx: NDArray[np.int64],
    ) -> NDArray[np.int16]:
        import SimpleITK as sitk  # Slow to import, and few scans need it.

        # The image keeps ITK's default geometry, so the transform maps millimetres to indices.
        to_index = np.linalg.inv(self.steps_lps_mm[::-1].T)
        transform = sitk.AffineTransform(
            to_index.ravel().tolist(), (-to_index @ self.corner_lps_mm).tolist()
        )
        resampled = sitk.Resample(
            sitk.GetImageFromArray(planes),
            size=shape_zyx[::-1].tolist(),
            transform=transform,
            interpolator=sitk.sitkLinear,
            outputOrigin=origin_lps_mm.tolist(),
            outputSpacing=spacing_zyx_mm[::-1].tolist(),
            outputDirection=np.eye(3).ravel().tolist(),
            defaultPixelValue=AIR_HU,
            # Air beyond a tilted end would join the colon to the outside.
            useNearestNeighborExtrapolator=True,
        )
        return sitk.GetArrayFromImage(resampled)
