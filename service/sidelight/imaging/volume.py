"""A CT series on a regular grid whose axes are the patient's own."""

import hashlib
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Point = tuple[float, float, float]
AIR_HU = -1024


def as_point(values: ArrayLike) -> Point:
    x, y, z = np.asarray(values, np.float64).tolist()
    return x, y, z


class Position(StrEnum):
    SUPINE = "supine"
    PRONE = "prone"
    LEFT_DECUBITUS = "left_decubitus"
    RIGHT_DECUBITUS = "right_decubitus"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        return self.replace("_", " ")


@dataclass(frozen=True, eq=False)
class Volume:
    """HU with x to the patient's left, y to the back and z to the head, however it was scanned.

    `hu` is C-contiguous and no lower than -1024; padding outside the field of view is -1024.
    Slices in a gap of the scan have `scanned` false and repeat the nearest scanned slice.
    """

    hu: NDArray[np.int16]
    origin_lps_mm: Point
    spacing_zyx_mm: Point
    scanned: NDArray[np.bool_]
    slice_thickness_mm: float
    position: Position = Position.UNKNOWN

    def to_lps_mm(self, index_zyx: ArrayLike) -> NDArray[np.float64]:
        """Patient coordinates of one index or of rows of indices, which may be fractional."""
        offset_zyx_mm = np.asarray(index_zyx, np.float64) * self.spacing_zyx_mm
        return offset_zyx_mm[..., ::-1] + self.origin_lps_mm

    def to_index_zyx(self, lps_mm: ArrayLike) -> NDArray[np.float64]:
        offset_lps_mm = np.asarray(lps_mm, np.float64) - self.origin_lps_mm
        return offset_lps_mm[..., ::-1] / self.spacing_zyx_mm

    @property
    def fingerprint(self) -> str:
        """Names the scan by its pixels, so that it survives de-identification."""
        digest = hashlib.sha256(repr(self.hu.shape).encode())
        for plane in self.hu[::32]:
            digest.update(plane.tobytes())
        return digest.hexdigest()[:24]

    def crop(self, center_lps_mm: ArrayLike, reach_zyx_mm: ArrayLike) -> Self:
        """A copy of all that lies within reach of a point, along each axis."""
        center_zyx = np.rint(self.to_index_zyx(center_lps_mm))
        center_zyx = center_zyx.clip(0, np.array(self.hu.shape) - 1).astype(int)
        reach_zyx = np.ceil(np.divide(reach_zyx_mm, self.spacing_zyx_mm)).astype(int)
        first_zyx = np.maximum(center_zyx - reach_zyx, 0)
        box = tuple(map(slice, first_zyx, center_zyx + reach_zyx + 1))
        return replace(
            self,
            hu=self.hu[box].copy(),
            origin_lps_mm=as_point(self.to_lps_mm(first_zyx)),
            scanned=self.scanned[box[0]].copy(),
        )
