"""Grows a form on a wall, blurs it as a scanner would, and measures what stands in the lumen."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sidelight.imaging.volume import Volume
from sidelight.phantom.polyps import Shape
from sidelight.phantom.shapes import Field, Form

Vector = NDArray[np.float64]
Box = tuple[slice, ...]

BURIED_MM = 2.2  # How deep the lumen blurs into the wall, which a polyp above it must undo.
WALL_HU = (-80, 80)
LEAST_MASS_MM = 30.0
MARGIN_MM = 3.0
COAT_MM = 0.6
FOLD_PROBE_MM = 5.0
FOLD_OPEN_SHARE = 0.6  # A flat wall leaves half of a ball around the foot open.


@dataclass(frozen=True, eq=False)
class Wall:
    """A box of a volume, with the share of each voxel that is lumen."""

    openness: Field
    spacing_zyx_mm: Vector

    def depth_mm(self) -> Field:
        """The signed distance from the wall, positive in the lumen."""
        lumen = self.openness > 0.5
        half_voxel_mm = self.spacing_zyx_mm.mean() / 2
        inside = ndimage.distance_transform_edt(lumen, self.spacing_zyx_mm) - half_voxel_mm
        depth = np.where(lumen, inside, (self.openness - 0.5) * 2 * half_voxel_mm)
        return ndimage.gaussian_filter(depth.astype(np.float32), 0.6 / self.spacing_zyx_mm)

    def offsets_mm(self, index_zyx: Vector, subdivisions: Vector | int = 1) -> list[Field]:
        """Each axis's distances from an index, shaped to broadcast over the subdivided box."""
        steps = np.broadcast_to(subdivisions, 3)
        axes = [
            ((np.arange((size - 1) * step + 1) / step - index) * spacing).astype(np.float32)
            for size, step, index, spacing in zip(
                self.openness.shape, steps, index_zyx, self.spacing_zyx_mm, strict=True
            )
        ]
        return list(np.meshgrid(*axes, indexing="ij", sparse=True))


@dataclass(frozen=True, eq=False)
class Foot:
    """A point of the wall, and the way into the lumen."""

    index_zyx: Vector
    normal_zyx: Vector
    on_fold: bool


@dataclass(frozen=True, eq=False)
class Growth:
    """The share of each voxel that the polyp and its coat fill, and the measures of its head."""

    cover: Field
    shelter: Field  # The cover, and the wall beneath it.
    coat: Field
    head: NDArray[np.bool_]
    center_zyx: Vector
    diameter_mm: float
    height_mm: float
    sound: bool  # It stands on the wall and clear of the others, at about the size asked for.

    def paint(self, hu: Field, form: Form, coated: bool) -> Field:
        sheltered = np.clip((self.shelter - self.cover) / np.maximum(1 - self.cover, 1e-3), 0, 1)
        painted = hu + sheltered * (np.clip(hu, *WALL_HU) - hu)
        painted += self.cover * (form.tissue_hu - painted)
        return painted + self.coat * (form.coat_hu - form.tissue_hu) if coated else painted


def box_around(volume: Volume, index_zyx: Vector, reach_mm: float | Vector) -> Box:
    reach = np.ceil(reach_mm / np.asarray(volume.spacing_zyx_mm)).astype(int)
    center = np.rint(index_zyx).astype(int)
    starts, stops = np.maximum(center - reach, 0), np.minimum(center + reach + 1, volume.hu.shape)
    return tuple(slice(start, stop) for start, stop in zip(starts, stops, strict=True))


def corner_of(box: Box) -> Vector:
    return np.array([axis.start for axis in box], np.float64)


def find_foot(wall: Wall, near_zyx: Vector) -> Foot | None:
    """The nearest point of the wall, or None where no side is clearly the lumen's."""
    z, y, x = wall.offsets_mm(near_zyx)
    squared_mm = z * z + y * y + x * x
    weighted = np.exp(-squared_mm / (2 * 2.2**2)) * (wall.openness - 0.5)
    pull = np.array([(weighted * axis).sum() for axis in (z, y, x)], np.float64)
    if np.linalg.norm(pull) < 0.3 * np.abs(weighted).sum():
        return None
    normal = pull / np.linalg.norm(pull)
    along_mm = np.arange(3, -3.01, -0.1)
    ray = near_zyx + along_mm[:, None] * normal / wall.spacing_zyx_mm
    closed = ndimage.map_coordinates(wall.openness, ray.T, order=1) < 0.5
    if closed[0] or not closed.any():
        return None
    z, y, x = wall.offsets_mm(ray[closed.argmax()])
    open_share = wall.openness[z * z + y * y + x * x < FOLD_PROBE_MM**2].mean()
    return Foot(ray[closed.argmax()], normal, bool(open_share > FOLD_OPEN_SHARE))


def grow(form: Form, wall: Wall, foot: Foot, turn: float, blur_zyx_mm: Vector) -> Growth | None:
    """None if nothing of the form would stand in the lumen."""
    wanted_step_mm = np.clip(form.reach_mm / 14, 0.4, 1.0)
    steps = np.maximum(np.rint(wall.spacing_zyx_mm / wanted_step_mm), 1).astype(int)
    step_mm = wall.spacing_zyx_mm / steps
    z, y, x = wall.offsets_mm(foot.index_zyx, steps)
    u, v, w = (z * a + y * b + x * c for a, b, c in _frame(foot.normal_zyx, turn).tolist())
    lumen = _subdivide(wall.openness, steps) > 0.5
    depth_mm = _subdivide(wall.depth_mm(), steps)

    head_mm = _as_distance_mm(form.head_level(u, v, w, depth_mm), step_mm)
    body_mm = head_mm
    if form.stalk_radius_mm:
        body_mm = np.minimum(head_mm, form.stalk_distance_mm(u, v, w))
    # Only the piece on this side of the wall grows, not what would poke through into the next loop.
    edge_mm = float(step_mm.mean())
    pieces, count = ndimage.label(lumen & (body_mm < edge_mm))
    if not count:
        return None
    standing = pieces == np.bincount(pieces[w > 0], minlength=2)[1:].argmax() + 1
    head = standing & (head_mm < 0)
    if head.sum() < 8:
        return None
    root = ~lumen & _within(standing, form.root_mm, step_mm)
    buried = ~lumen & _within(standing, BURIED_MM, step_mm)
    inside = np.clip(0.5 - body_mm / edge_mm, 0, 1)
    filled = inside * (standing | root)
    coat = np.clip(0.5 + (body_mm + COAT_MM) / edge_mm, 0, 1) * filled * standing

    points_mm = np.argwhere(head) * step_mm
    diameter_mm = _largest_diameter_mm(np.argwhere(head & (head_mm > -2 * edge_mm)) * step_mm)
    diameter_mm += edge_mm / 3  # Grid points fall short of the true surface by about this.
    above_foot = (head_mm < 0) & (w > 0.35 * form.height_mm)
    clear = (above_foot & standing).sum() >= 0.85 * above_foot.sum()
    height_mm = float(depth_mm[head].max())
    least_height_mm = 1.4 if form.shape is Shape.FLAT else min(0.28 * diameter_mm, 8.0)
    sound = (
        clear
        and bool((root & (body_mm < 0)).any())
        and 0.88 < diameter_mm / form.diameter_mm < 1.18
        and height_mm >= least_height_mm
        and (form.shape is not Shape.MASS or diameter_mm >= LEAST_MASS_MM)
    )
    sigma = np.sqrt(np.maximum((blur_zyx_mm / step_mm) ** 2 - 1 / 12, 0))
    coarse = tuple(slice(None, None, step) for step in steps)
    return Growth(
        cover=ndimage.gaussian_filter(filled, sigma, truncate=3)[coarse],
        shelter=ndimage.gaussian_filter(inside * (standing | buried), sigma, truncate=3)[coarse],
        coat=(ndimage.gaussian_filter(coat, sigma, truncate=3) if form.coat_hu else coat)[coarse],
        head=head[coarse],
        center_zyx=points_mm.mean(axis=0) / wall.spacing_zyx_mm,
        diameter_mm=diameter_mm,
        height_mm=height_mm,
        sound=sound,
    )


def _frame(normal_zyx: Vector, turn: float) -> Vector:
    first = np.cross(normal_zyx, np.eye(3)[np.abs(normal_zyx).argmin()])
    first /= np.linalg.norm(first)
    first = first * np.cos(turn) + np.cross(normal_zyx, first) * np.sin(turn)
    return np.array([first, np.cross(normal_zyx, first), normal_zyx])


def _subdivide(field: Field, steps: NDArray[np.int_]) -> Field:
    """Linear interpolation that keeps the original samples."""
    for axis, step in enumerate(steps):
        if step > 1:
            size = field.shape[axis]
            places = np.arange((size - 1) * step + 1) / step
            weights = np.maximum(1 - np.abs(places[:, None] - np.arange(size)), 0)
            field = np.moveaxis(np.tensordot(weights.astype(np.float32), field, (1, axis)), 0, axis)
    return np.ascontiguousarray(field)


def _as_distance_mm(level: Field, step_mm: Vector) -> Field:
    slope = np.sqrt(sum(part * part for part in np.gradient(level, *step_mm.tolist())))
    return (level / np.maximum(slope, 1e-3)).astype(np.float32)


def _within(mask: NDArray[np.bool_], distance_mm: float, step_mm: Vector) -> NDArray[np.bool_]:
    reach = np.maximum(np.rint(0.8 * distance_mm / step_mm), 1).astype(int)
    return ndimage.maximum_filter(mask, 2 * reach + 1)


def _largest_diameter_mm(points_mm: Vector) -> float:
    along = _directions() @ points_mm.T.astype(np.float32)
    extremes = points_mm[along.argmax(axis=1)] - points_mm[along.argmin(axis=1)]
    return float(np.linalg.norm(extremes, axis=1).max())


@cache
def _directions() -> Field:
    directions = np.random.default_rng(0).normal(size=(150, 3)).astype(np.float32)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)
