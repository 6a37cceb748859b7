"""A CT series on a regular grid whose axes are the patient's own."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

Point = tuple[float, float, float]


class Position(StrEnum):
    SUPINE = "supine"
    PRONE = "prone"
    LEFT_DECUBITUS = "left_decubitus"
    RIGHT_DECUBITUS = "right_decubitus"
    UNKNOWN = "unknown"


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
