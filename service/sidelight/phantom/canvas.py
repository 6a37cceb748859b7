"""A noise-free patient being drawn, in patient coordinates."""

import numpy as np
from numpy.typing import ArrayLike

from sidelight.imaging.volume import Position, Volume
from sidelight.phantom import raster
from sidelight.phantom.growth import Box, Vector, Wall
from sidelight.phantom.raster import FAR_MM, PER_MM

AIR_HU = -1000
ENDLESS_MM = 1e5  # The radius along z that makes an ellipsoid a column.


class Canvas:
    def __init__(
        self, low_lps_mm: Vector, high_lps_mm: Vector, spacing_zyx_mm: Vector, position: Position
    ) -> None:
        shape = np.ceil((high_lps_mm - low_lps_mm)[::-1] / spacing_zyx_mm).astype(int)
        shape += shape % 2
        (x, y, z), (dz, dy, dx) = low_lps_mm.tolist(), spacing_zyx_mm.tolist()
        hu, scanned = np.empty(shape, np.int16), np.ones(shape[0], bool)
        self.volume = Volume(hu, (x, y, z), (dz, dy, dx), scanned, dz, position)
        self.lumen = np.zeros(shape, np.int16)
        self.spacing_mm = spacing_zyx_mm
        self.down = -1.0 if position is Position.PRONE else 1.0  # Gravity's sign along y.

    def begin(self, columns: list[tuple[float, float, float, float, float]]) -> None:
        """Fill every slice with the same ellipses: x, y, radius in x, radius in y, and HU."""
        first = self.volume.hu[:1]
        first[:] = AIR_HU
        z = self.volume.origin_lps_mm[2]
        for x, y, radius_x, radius_y, hu in columns:
            row = self._rows((x, y, z), ENDLESS_MM, radius_y, radius_x, hu)
            raster.paint_ellipsoids(first, self.spacing_mm, row, -np.inf, np.inf)
        self.volume.hu[1:] = first.copy()

    def ellipsoid(
        self, center_lps_mm: ArrayLike, radii_xyz_mm: ArrayLike, hu: float, above_y: float = np.nan
    ) -> None:
        """With `above_y`, only the part that gravity leaves above that level."""
        row = self._rows(center_lps_mm, *np.asarray(radii_xyz_mm)[::-1], hu)
        level = above_y - self.volume.origin_lps_mm[1]
        low, high = (-np.inf, level) if self.down > 0 else (level, np.inf)
        if np.isnan(level):
            low, high = -np.inf, np.inf
        raster.paint_ellipsoids(self.volume.hu, self.spacing_mm, row, low, high)

    def balls(self, centers_lps_mm: ArrayLike, radius_mm: ArrayLike, hu: ArrayLike) -> None:
        rows = self._rows(centers_lps_mm, radius_mm, radius_mm, radius_mm, hu)
        raster.paint_ellipsoids(self.volume.hu, self.spacing_mm, rows, -np.inf, np.inf)

    def hollow(self, centers_lps_mm: ArrayLike, radius_mm: ArrayLike, fillet_mm: float) -> None:
        rows = self._rows(centers_lps_mm, radius_mm, fillet_mm)
        raster.mould_balls(self.lumen, self.spacing_mm, rows, 1.0)

    def bulge(self, centers_lps_mm: ArrayLike, radius_mm: ArrayLike, fillet_mm: float) -> None:
        rows = self._rows(centers_lps_mm, radius_mm, fillet_mm)
        raster.mould_balls(self.lumen, self.spacing_mm, rows, -1.0)

    def folds(self, centers: Vector, normals: Vector, crests: Vector, *sizes_mm: Vector) -> None:
        """See `raster.mould_folds` for the sizes."""
        rows = self._rows(centers, *normals.T[::-1], *crests.T[::-1], *sizes_mm)
        raster.mould_folds(self.lumen, self.spacing_mm, rows)

    def inflate(self, wall_mm: float) -> None:
        raster.inflate(self.volume.hu, self.lumen, float(self.spacing_mm.mean()), wall_mm)

    def pour(self, centers_lps_mm: Vector, radius_mm: Vector, surface_y: float, hu: float) -> None:
        rows = self._rows(centers_lps_mm, radius_mm, surface_y - self.volume.origin_lps_mm[1], hu)
        raster.pour(self.volume.hu, self.lumen, self.spacing_mm, rows, self.down)

    def depth_mm(self, lps_mm: Vector) -> Vector:
        """The distance into the lumen at the nearest voxels."""
        index = np.rint(self.volume.to_index_zyx(lps_mm)).astype(int)
        index = np.clip(index, 0, np.array(self.lumen.shape) - 1)
        return self.lumen[tuple(index.T)] / PER_MM - FAR_MM

    def wall_point(self, inside_lps_mm: Vector, direction: Vector) -> Vector | None:
        """Where a ray from the lumen meets the wall. None if it does not start in the lumen."""
        ray = inside_lps_mm + np.arange(0, 70, 0.4)[:, None] * direction
        closed = self.depth_mm(ray) <= 0
        return None if closed[0] or not closed.any() else ray[closed.argmax()]

    def wall(self, box: Box) -> Wall:
        depth_mm = self.lumen[box] / PER_MM - FAR_MM
        openness = np.clip(0.5 + depth_mm / self.spacing_mm.mean(), 0, 1)
        return Wall(openness.astype(np.float32), self.spacing_mm)

    def _rows(self, centers_lps_mm: ArrayLike, *columns: ArrayLike) -> Vector:
        offsets_mm = np.reshape(centers_lps_mm, (-1, 3)) - self.volume.origin_lps_mm
        filled = [np.broadcast_to(column, len(offsets_mm)) for column in columns]
        return np.ascontiguousarray(np.column_stack([offsets_mm[:, ::-1], *filled]), np.float64)
