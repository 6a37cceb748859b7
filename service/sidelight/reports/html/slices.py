"""Slices of a volume as radiologists expect to see them, whichever way the patient lay."""

import base64
import io
import zlib
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sidelight.imaging.volume import Point, Volume

HATCH_PX = 8


@dataclass(frozen=True)
class Window:
    label: str
    width_hu: int
    level_hu: int


WINDOWS = {
    "polyp": Window("Polyp", 2000, 0),
    "soft": Window("Soft tissue", 400, 40),
    "lung": Window("Lung", 1500, -600),
}


@dataclass(frozen=True)
class Plane:
    """Which LPS axis (0, 1 or 2) runs across, down and through the picture, and its edge labels."""

    across: int
    down: int
    down_sign: int
    through: int
    left: str
    right: str
    top: str
    bottom: str

    def project_mm(self, lps_mm: Point) -> tuple[float, float]:
        return lps_mm[self.across], self.down_sign * lps_mm[self.down]

    def index_at(self, volume: Volume, lps_mm: Point) -> int:
        axis = 2 - self.through
        return int(
            np.clip(np.rint(volume.to_index_zyx(lps_mm)[axis]), 0, volume.hu.shape[axis] - 1)
        )

    def extent_mm(self, volume: Volume) -> tuple[float, float, float, float]:
        """Left, top, width and height of the picture, in the coordinates of `project_mm`."""
        first, last = volume.to_lps_mm([[-0.5] * 3, np.array(volume.hu.shape) - 0.5])
        (left, top), (right, bottom) = self.project_mm(first), self.project_mm(last)
        return left, min(top, bottom), right - left, abs(bottom - top)


PLANES = {
    "axial": Plane(0, 1, 1, 2, left="R", right="L", top="A", bottom="P"),
    "coronal": Plane(0, 2, -1, 1, left="R", right="L", top="H", bottom="F"),
    "sagittal": Plane(1, 2, -1, 0, left="A", right="P", top="H", bottom="F"),
}


def slice_picture(volume: Volume, plane: Plane, index: int, window: Window) -> Image.Image:
    """One pixel a voxel. Gaps in the scan are hatched: what the volume holds there is filler."""
    cut = tuple(index if axis == 2 - plane.through else slice(None) for axis in range(3))
    hu = np.asarray(volume.hu[cut], np.float32)
    grey = ((hu - window.level_hu) * (255 / window.width_hu) + 128).clip(0, 255).astype(np.uint8)
    if not volume.scanned.all():
        gap = ~np.broadcast_to(volume.scanned[:, None, None], volume.hu.shape)[cut]
        rows, columns = np.nonzero(gap)
        grey[gap] = np.where((rows + columns) % HATCH_PX < 2, 110, 30)
    return Image.fromarray(grey[:: plane.down_sign])


def png(picture: Image.Image) -> bytes:
    """Lossless, and quick: on noisy CT, run-length coding packs as well as a full search."""
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def data_uri(picture: Image.Image) -> str:
    return "data:image/png;base64," + base64.b64encode(png(picture)).decode()
