"""The path of a simulated colon. The anus is at z = 0 and the body's axis at x = y = 0.

A *station* numbers the path's nodes from the anus, and may be fractional. It names the same piece
of bowel in both positions, however the colon has moved.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.interpolate import CubicSpline

from sidelight.colon.findings import Segment
from sidelight.phantom.growth import Vector

NODE_MM = 8.0
LOOP_GAP_MM = 6.0  # Between the nominal walls of loops that lie side by side.
BODY_WALL_MM = 20.0
SPINE_Y_MM, SPINE_RADIUS_MM, SPINE_FROM_Z_MM = 48.0, 19.0, 160.0

# Waypoints: x, y, z and the lumen's radius, in mm.
RECTUM = [(0, 45, 0, 4), (0, 38, 32, 19), (0, 48, 64, 26), (0, 48, 98, 21)]
SIGMOIDS = [
    [(-5, 22, 122, 16), (5, -20, 112, 14), (35, -45, 105, 14), (65, -25, 118, 14)],
    [
        *[(-12, 18, 120, 17), (-25, -25, 122, 15), (-28, -55, 160, 15), (-5, -62, 205, 15)],
        *[(30, -58, 190, 14), (28, -45, 140, 14), (45, -25, 105, 14), (75, -10, 118, 14)],
    ],
    [
        *[(15, 20, 120, 17), (10, -15, 92, 15), (-28, -30, 95, 15), (-35, -45, 138, 15)],
        *[(0, -30, 165, 14), (25, -55, 135, 14), (58, -45, 108, 14), (75, -15, 122, 14)],
    ],
]
DESCENDING = [(98, 2, 155, 15), (112, 20, 200, 17), (118, 30, 255, 18), (114, 35, 312, 20)]
TRANSVERSE = [
    *[(98, 20, 362, 22), (82, -28, 352, 23), (66, -58, 305, 23), (20, -70, 278, 23)],
    *[(-28, -68, 288, 24), (-62, -48, 318, 25)],
]
ASCENDING = [(-90, -8, 328, 27), (-104, 18, 288, 28), (-102, 10, 240, 30)]
CECUM = [(-94, -4, 198, 31), (-84, -18, 168, 27)]


@dataclass(frozen=True)
class Build:
    """Half the width and depth of the trunk inside its fat, the fat, and a scale along z."""

    half_width_mm: float = 160.0
    half_depth_mm: float = 112.0
    fat_mm: float = 6.0
    tallness: float = 0.9

    @property
    def scale_xyz(self) -> Vector:
        return np.array([self.half_width_mm / 165, self.half_depth_mm / 115, self.tallness])


@dataclass(frozen=True, eq=False)
class Course:
    nodes_lps_mm: Vector
    radii_mm: Vector
    segment_starts: dict[Segment, float]

    @property
    def last_station(self) -> int:
        return len(self.radii_mm) - 1

    def point(self, station: ArrayLike) -> Vector:
        return self._spline(station)

    def tangent(self, station: ArrayLike) -> Vector:
        return unit(self._spline(station, 1))

    def radius_mm(self, station: ArrayLike) -> Vector:
        return np.interp(np.asarray(station), np.arange(len(self.radii_mm)), self.radii_mm)

    def outward(self, station: ArrayLike, angle: ArrayLike) -> Vector:
        """The direction at an angle around the path."""
        tangent = self.tangent(station)
        second = unit(np.cross(tangent, self._across[np.rint(station).astype(int)]))
        angle = np.asarray(angle)[..., None]
        return np.cos(angle) * np.cross(second, tangent) + np.sin(angle) * second

    def distance_from_anus_mm(self, station: float) -> float:
        steps_mm = np.linalg.norm(np.diff(self.nodes_lps_mm, axis=0), axis=1)
        return float(np.interp(station, np.arange(len(self.radii_mm)), [0, *steps_mm.cumsum()]))

    def segment(self, station: float) -> Segment:
        return [segment for segment, start in self.segment_starts.items() if start <= station][-1]

    @cached_property
    def _spline(self) -> CubicSpline:
        return CubicSpline(np.arange(len(self.radii_mm)), self.nodes_lps_mm)

    @cached_property
    def _across(self) -> Vector:
        """A direction across the path that is carried along it without twisting."""
        directions = [np.array([1.0, 0, 0])]
        for tangent in self.tangent(np.arange(len(self.radii_mm))):
            directions.append(unit(directions[-1] - tangent * (directions[-1] @ tangent)))
        return np.array(directions[1:])


def unit(vectors: Vector) -> Vector:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], nodes: float) -> Vector:
    """Noise of about unit strength that changes over so many nodes along the first axis."""
    noise = ndimage.gaussian_filter1d(rng.normal(size=shape), nodes, axis=0, mode="wrap")
    return noise * np.sqrt(2 * np.sqrt(np.pi) * nodes)


def draw_course(rng: np.random.Generator, build: Build, wander: float) -> Course:
    """`wander` is 1 for the whole range of anatomy and 0 for the textbook's."""
    sigmoid = SIGMOIDS[rng.choice(3, p=[0.2, 0.4, 0.4]) if wander >= 1 else 0]
    parts = dict(
        zip(Segment, [RECTUM, sigmoid, DESCENDING, TRANSVERSE, ASCENDING, CECUM], strict=True)
    )
    waypoints = np.concatenate(list(parts.values()), dtype=np.float64)
    firsts = dict(zip(parts, np.cumsum([0, *map(len, parts.values())]), strict=False))
    mobility_mm = np.where(np.arange(len(waypoints)) < len(RECTUM), 2.5, 8.0) * wander
    waypoints[1:, :3] += (rng.normal(size=(len(waypoints), 3)) * mobility_mm[:, None])[1:]
    sag = slice(firsts[Segment.TRANSVERSE] + 2, firsts[Segment.TRANSVERSE] + 5)
    waypoints[sag, 2] -= rng.uniform(-20, 70) * wander * np.array([0.5, 1, 0.7])
    waypoints[-2:, 2] += rng.uniform(-30, 15) * wander * np.array([0.6, 1])
    waypoints[:, :3] *= build.scale_xyz

    chords_mm = np.append(0, np.linalg.norm(np.diff(waypoints[:, :3], axis=0), axis=1).cumsum())
    along_mm = np.linspace(0, chords_mm[-1], round(chords_mm[-1] / NODE_MM))
    nodes = CubicSpline(chords_mm, waypoints[:, :3], bc_type="natural")(along_mm)
    starts = {
        segment: float((chords_mm[first - 1] + chords_mm[first]) / 2 / along_mm[1])
        if first
        else 0.0
        for segment, first in firsts.items()
    }
    return Course(nodes, np.interp(along_mm, chords_mm, waypoints[:, 3]), starts)


def pose(
    course: Course,
    build: Build,
    radii_mm: Vector,
    sway_mm: float,
    down: float,
    rng: np.random.Generator,
) -> Course:
    """The colon in one position: its free parts swayed and sunk, and no loop inside another."""
    stations = np.arange(len(radii_mm))
    free = [course.segment(at) in (Segment.SIGMOID, Segment.TRANSVERSE) for at in stations.tolist()]
    freedom = ndimage.gaussian_filter1d(np.where(free, 1.0, 0.4), 4) * np.minimum(stations / 14, 1)
    shift_mm = smooth_noise(rng, (len(stations), 3), 7) + np.array([0, 0.7 * down, 0])
    nodes = course.nodes_lps_mm + sway_mm * freedom[:, None] * shift_mm

    room_mm = np.maximum(radii_mm, 6) * 1.08
    wanted_mm = room_mm[:, None] + room_mm + LOOP_GAP_MM
    wanted_mm[np.abs(stations[:, None] - stations) * NODE_MM < 1.6 * wanted_mm] = 0
    limits_mm = np.array([build.half_width_mm, build.half_depth_mm]) - BODY_WALL_MM
    spine = np.array([0, SPINE_Y_MM]) * build.scale_xyz[:2]
    for _ in range(60):
        squares = (nodes * nodes).sum(axis=1)
        apart_mm = np.sqrt(np.maximum(squares[:, None] + squares - 2 * nodes @ nodes.T, 1e-3))
        overlap_mm = np.maximum(wanted_mm - apart_mm, 0)
        force = overlap_mm / apart_mm / np.maximum((overlap_mm > 0).sum(axis=1), 1)[:, None]
        push = force.sum(axis=1)[:, None] * nodes - force @ nodes
        outside = np.linalg.norm(nodes[:, :2] / (limits_mm - room_mm[:, None]), axis=1)
        push[:, :2] -= 0.5 * np.maximum(1 - 1 / outside, 0)[:, None] * nodes[:, :2]
        from_spine = nodes[:, :2] - spine
        press_mm = SPINE_RADIUS_MM + 5 + room_mm - np.linalg.norm(from_spine, axis=1)
        press_mm *= nodes[:, 2] > SPINE_FROM_Z_MM * build.tallness
        push[:, :2] += 0.5 * np.maximum(press_mm, 0)[:, None] * unit(from_spine)
        push = ndimage.gaussian_filter1d(push, 2.5, axis=0)
        nodes += 0.7 * push * np.minimum(stations / 12, 1)[:, None] ** 2
    return Course(nodes, radii_mm, course.segment_starts)
