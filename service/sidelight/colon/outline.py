"""A bump's outline: profiles that run over its surface from the top, like ribs of an umbrella.

Along a profile the slope grows while the surface is convex, and falls again at the neck where the
bump meets the wall. That neck is its rim.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.grid import (
    Floats,
    Grid,
    Integers,
    Mask,
    in_parallel,
    spokes_around,
    trilinear,
    unit,
)
from sidelight.colon.wall import SURFACE
from sidelight.compiled import kernel

RIBS = 16
STEPS = 30
STEPS_PAST_RIM = 3
# At a neck the slope falls by this share of its peak. With longer steps it must fall further, so
# that the creases between a large lesion's lobes are passed over.
NECK_SHARE, NECK_RADIANS_PER_MM = 0.35, 0.28
SHOULDER_RADIANS = 0.15  # No neck comes before this slope: a flat lesion's top may be hollow.
BLUR_BY_SLOPE = ((35, 75, 125), (0.7, 0.3, -0.6))  # Degrees, and mm added to the diameter.
AZIMUTHS = np.arange(RIBS) * 2 * np.pi / RIBS


@dataclass(frozen=True, eq=False)
class Outlines:
    """Many bumps at once. Profiles are indexed by bump, rib and step; `rim` counts steps."""

    top_mm: Floats
    axis: Floats
    step_mm: Floats
    spokes: Floats
    out_mm: Floats
    down_mm: Floats
    slope: Floats
    rim: Floats
    steepest: Floats
    has_neck: Mask

    def __len__(self) -> int:
        return len(self.top_mm)

    def __getitem__(self, chosen: Integers | Mask) -> "Outlines":
        return Outlines(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @classmethod
    def joined(cls, parts: list["Outlines"]) -> "Outlines":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def along(self, profile: Floats, steps: Floats) -> Floats:
        """A profile's value at a fractional step of each rib."""
        steps = np.clip(steps, 0, STEPS - 1.001)
        whole = steps.astype(np.int64)
        at = whole + STEPS * np.arange(steps.size).reshape(steps.shape)
        flat = profile.ravel()
        return flat[at] + (steps - whole) * (flat[at + 1] - flat[at])

    def points_mm(self, steps: Floats, depth_mm: float = 0) -> Floats:
        """The point at a step of each rib, or one at some depth in the tissue beneath it."""
        slope = self.along(self.slope, steps)
        out_mm = self.along(self.out_mm, steps) - depth_mm * np.sin(slope)
        down_mm = self.along(self.down_mm, steps) + depth_mm * np.cos(slope)
        offset_mm = out_mm[..., None] * self.spokes - down_mm[..., None] * self.axis[:, None]
        return self.top_mm[:, None] + offset_mm

    @cached_property
    def even_rim(self) -> Floats:
        """The rim, with ribs that ran on along a fold or a stalk cut back."""
        return np.minimum(self.rim, 1.5 * np.median(self.rim, axis=1, keepdims=True))

    @cached_property
    def widest(self) -> Floats:
        """The step at which each rib is furthest out: its rim, unless the head overhangs."""
        overhangs = self.slope > np.pi / 2
        return np.minimum(np.where(overhangs.any(-1), overhangs.argmax(-1), STEPS), self.even_rim)

    @cached_property
    def drop_mm(self) -> Floats:
        return self.along(self.down_mm, self.rim)

    @cached_property
    def widths_mm(self) -> Floats:
        return opposite_sum(self.along(self.out_mm, self.widest))

    @cached_property
    def ellipse(self) -> tuple[Floats, Floats, Floats]:
        """The ellipse that fits the widths: long width, short width and the long one's azimuth."""
        typical_mm = np.median(self.widths_mm, axis=1, keepdims=True)
        widths_mm = np.clip(self.widths_mm, 0.65 * typical_mm, 1.35 * typical_mm)
        swing = 2 * (widths_mm * np.exp(2j * AZIMUTHS[: RIBS // 2])).mean(1)
        mean_mm = widths_mm.mean(1)
        return mean_mm + np.abs(swing), mean_mm - np.abs(swing), np.angle(swing) / 2

    @cached_property
    def diameter_mm(self) -> Floats:
        # Blur draws a round head in, and spreads the foot of a low one out.
        blur_mm = np.interp(np.degrees(self.steepest.mean(1)), *BLUR_BY_SLOPE)
        return np.maximum(self.ellipse[0] - blur_mm, 0.5)

    @cached_property
    def height_mm(self) -> Floats:
        # Low in the range, because on a fold half of the ribs run on down its sides.
        return np.clip(np.sort(self.drop_mm, axis=1)[:, RIBS // 3], 0.2, self.diameter_mm)

    @cached_property
    def centre_mm(self) -> Floats:
        sideways_mm = (self.along(self.out_mm, self.widest)[..., None] * self.spokes).mean(1) * 2
        return self.top_mm + sideways_mm - self.axis * self.height_mm[:, None] / 2

    @property
    def diameter_ends_mm(self) -> Floats:
        azimuth = self.ellipse[2][:, None]
        way = np.cos(azimuth) * self.spokes[:, 0] + np.sin(azimuth) * self.spokes[:, RIBS // 4]
        half_mm = way * self.diameter_mm[:, None] / 2
        return np.stack([self.centre_mm - half_mm, self.centre_mm + half_mm], 1)


def opposite_sum(by_rib: Floats) -> Floats:
    return by_rib[:, : RIBS // 2] + by_rib[:, RIBS // 2 :]


def trace_outlines(surface: Grid, near_top_mm: Floats, axis: Floats, step_mm: Floats) -> Outlines:
    top_mm = _surface_along(surface, near_top_mm, axis, step_mm)
    spokes = spokes_around(axis, AZIMUTHS)
    profiles = np.empty((3, len(axis), RIBS, STEPS), np.float32)
    rims, has_neck = np.empty((2, len(axis), RIBS)), np.empty((len(axis), RIBS), np.bool_)
    start = (
        surface.values,
        top_mm - surface.origin_mm,
        axis,
        spokes,
        step_mm,
        surface.spacing_mm[0],
    )
    in_parallel(_trace, len(axis), *start, profiles, rims, has_neck)
    (out_mm, down_mm, slope), (rim, steepest) = profiles, rims
    return Outlines(top_mm, axis, step_mm, spokes, out_mm, down_mm, slope, rim, steepest, has_neck)


def recentred(surface: Grid, outlines: Outlines) -> Outlines:
    """Trace again from over the middle of the rim, square to its plane."""
    ring_mm = outlines.points_mm(outlines.even_rim)
    ring_mm -= ring_mm.mean(1, keepdims=True)
    area = np.cross(ring_mm, np.roll(ring_mm, -1, axis=1)).sum(1)
    axis = unit(unit(area) + 0.3 * outlines.axis)
    near_top_mm = outlines.centre_mm + axis * outlines.height_mm[:, None] / 2
    return trace_outlines(surface, near_top_mm, axis, outlines.step_mm)


def _surface_along(surface: Grid, points_mm: Floats, axis: Floats, step_mm: Floats) -> Floats:
    """The nearest place on each axis where tissue gives way to lumen."""
    offsets = np.arange(-6, 7)
    line_mm = points_mm[:, None] + offsets[:, None] * (axis * step_mm[:, None])[:, None]
    above = surface.at(line_mm) - SURFACE
    crosses = (above[:, :-1] < 0) & (above[:, 1:] >= 0)
    rows, at = np.arange(len(axis)), np.argmin(np.abs(offsets[:-1] + 0.5) + 99 * ~crosses, axis=1)
    share = above[rows, at] / np.minimum(above[rows, at] - above[rows, at + 1], -1e-6)
    return points_mm + axis * (step_mm * (offsets[at] + np.clip(share, 0, 1)))[:, None]


@kernel
def _trace(
    first: int,
    end: int,
    values: NDArray[np.int16],
    tops: Floats,
    axes: Floats,
    spokes: Floats,
    steps_mm: Floats,
    voxel_mm: float,
    profiles: Floats,
    rims: Floats,
    has_neck: Mask,
) -> None:
    for n in range(first, end):
        step = steps_mm[n] / voxel_mm
        probe = max(0.8 * step, 0.7)
        az, ay, ax = axes[n, 0], axes[n, 1], axes[n, 2]
        for rib in range(RIBS):
            sz, sy, sx = spokes[n, rib, 0], spokes[n, rib, 1], spokes[n, rib, 2]
            out = down = slope = peak = 0.0
            cos, sin, rim, last = 1.0, 0.0, -1.0, STEPS - 1
            for i in range(STEPS):
                if i <= last:
                    if i:
                        out, down = out + step * cos, down + step * sin
                    z = tops[n, 0] / voxel_mm + out * sz - down * az
                    y = tops[n, 1] / voxel_mm + out * sy - down * ay
                    x = tops[n, 2] / voxel_mm + out * sx - down * ax
                    level = trilinear(values, z, y, x) - SURFACE
                    outward = trilinear(values, z + probe * sz, y + probe * sy, x + probe * sx)
                    outward -= trilinear(values, z - probe * sz, y - probe * sy, x - probe * sx)
                    upward = trilinear(values, z + probe * az, y + probe * ay, x + probe * ax)
                    upward -= trilinear(values, z - probe * az, y - probe * ay, x - probe * ax)
                    size = np.sqrt(outward * outward + upward * upward) + 1e-6
                    before = slope
                    slope += np.arctan2(outward * cos - upward * sin, upward * cos + outward * sin)
                    cos, sin = upward / size, outward / size
                    back = min(max(level * 2 * probe / size, -step), step)
                    out, down = out - back * sin, down + back * cos
                    if rim < 0:
                        peak = max(peak, slope)
                    neck = peak - max(NECK_SHARE * peak, NECK_RADIANS_PER_MM * steps_mm[n])
                    if rim < 0 and slope < neck and peak > SHOULDER_RADIANS:
                        rim = i - (neck - slope) / (before - slope)
                        last = min(i + STEPS_PAST_RIM, last)
                    elif rim < 0 and (not -0.6 < slope < 2.8 or size < 60):
                        last = i
                profiles[0, n, rib, i], profiles[1, n, rib, i] = out * voxel_mm, down * voxel_mm
                profiles[2, n, rib, i] = slope
            has_neck[n, rib] = rim >= 0
            rims[0, n, rib], rims[1, n, rib] = rim if rim >= 0 else last, max(peak, 0.0)
