"""What a colon holds besides polyps: valve, diverticula, fluid, stool and the rectal tube."""

from collections.abc import Iterator

import numpy as np
from scipy import signal

from sidelight.colon.findings import Segment
from sidelight.phantom.canvas import Canvas
from sidelight.phantom.course import Course, unit
from sidelight.phantom.growth import Vector
from sidelight.phantom.haustra import BOWEL_HU, Haustra, sacs
from sidelight.phantom.patient import Patient
from sidelight.phantom.raster import GAS_HU

VALVE_HALF_LENGTH = 2.6  # In radii of its lips.
TUBE_LAST_STATION = 9.0


def valve_station(course: Course) -> float:
    return course.segment_starts[Segment.CECUM]


def mould_valve(
    canvas: Canvas, course: Course, patient: Patient, rng: np.random.Generator
) -> Vector:
    """Two lips around a slit in the medial wall, and the ileum. Returns points along the lips."""
    at = valve_station(course)
    center, tangent = course.point(at), course.tangent(at)
    medial = np.array([1, rng.uniform(-0.2, 0.6), 0])
    medial = unit(medial - tangent * (medial @ tangent))
    mouth = canvas.wall_point(center + 0.5 * tangent, medial)
    if mouth is None:
        return np.empty((0, 3))
    reach_mm = np.maximum(np.linalg.norm(mouth - center), 0.85 * course.radius_mm(at))
    mouth = center + medial * reach_mm
    lip_mm = patient.valve_lip_mm
    turn = np.linspace(0, 2 * np.pi, 28, endpoint=False)[:, None]
    across = np.cross(tangent, medial) * VALVE_HALF_LENGTH * np.cos(turn)
    lips = mouth + lip_mm * (across + 0.95 * tangent * np.sin(turn) - rng.uniform(0.2, 1) * medial)

    run_mm = np.arange(0, 75, 3.0)[:, None]
    ileum = mouth + medial * run_mm + np.array([0, -0.003, -0.006]) * run_mm**2
    radius_mm = np.minimum(1.5 + 0.4 * run_mm[:, 0], 8 + np.arange(len(ileum)) % 3 * 0.6)
    meets_colon = (canvas.depth_mm(ileum) > -4) & (run_mm[:, 0] > 12)
    others = course.nodes_lps_mm[: int(course.segment_starts[Segment.ASCENDING])]
    gaps_mm = np.linalg.norm(ileum[:, None] - others, axis=2) - course.radii_mm[: len(others)]
    free = ~np.maximum.accumulate(meets_colon | (gaps_mm.min(axis=1) < 15))
    canvas.balls(ileum[free], 7.0, BOWEL_HU)
    canvas.bulge(lips, lip_mm, 0.6)
    if patient.ileal_reflux:
        canvas.hollow(ileum[free], radius_mm[free], 0.5)
        canvas.hollow(mouth - medial * np.arange(0, 2.2 * lip_mm)[:, None], 1.4, 0.3)
    return lips


def mould_bumps(
    canvas: Canvas, course: Course, haustra: Haustra, count: int, rng: np.random.Generator
) -> None:
    """Tiny tags, knots on folds, and broad dents from organs outside."""
    for fold in rng.integers(len(haustra.angle), size=count):
        kind, size = rng.random(), rng.random()
        at = haustra.fold_station[fold] if kind < 0.45 else haustra.sac_station[fold]
        outward = course.outward(at, haustra.angle[fold] + rng.normal(0, 0.4))
        if (point := canvas.wall_point(course.point(at), outward)) is None:
            continue
        if kind < 0.85:
            canvas.bulge(point + 0.6 * outward, 1.0 + 1.1 * size, 1.0)
        elif course.radius_mm(at) > 16:
            canvas.bulge(point + outward * (11 + 6 * size), 14 + 8 * size, 2.5)


def mould_diverticula(
    canvas: Canvas, course: Course, count: int, rng: np.random.Generator
) -> list[tuple[Vector, float]]:
    """Pouches outside the left colon. Returns the centres and radii of those packed with stool."""
    first, last = (course.segment_starts[part] for part in (Segment.SIGMOID, Segment.TRANSVERSE))
    packed = []
    for at, angle, radius_mm, chance in rng.uniform(
        (first, 0, 2, 0), (last, 7, 4.5, 1), (count, 4)
    ):
        outward = course.outward(at, angle)
        point = canvas.wall_point(course.point(at), outward)
        if point is None or canvas.depth_mm(point + outward * (2 * radius_mm + 3)) > -3:
            continue
        if chance < 0.3:
            packed.append((point + outward * radius_mm * 0.6, radius_mm))
        else:
            canvas.hollow(point + outward * (radius_mm + 1), radius_mm, 0.5)
            canvas.hollow(point + outward * np.array([[-0.5], [1.0]]), 0.5 * radius_mm, 1.0)
    return packed


def pour_fluid(
    canvas: Canvas, course: Course, haustra: Haustra, patient: Patient, rng: np.random.Generator
) -> None:
    """A level pool in each dip of the colon's floor, never so deep as to spill into the next."""
    centers, radii_mm = sacs(course, haustra)
    floor_mm = (canvas.down * centers[:, 1] + radii_mm + 1).reshape(-1, 3).max(axis=1)
    rim = floor_mm.min() - 50
    floor_mm = np.concatenate([[rim], floor_mm, [rim]])
    dips, found = signal.find_peaks(floor_mm, prominence=1.5)
    levels = np.full(len(floor_mm), np.inf)
    for dip, prominence in sorted(
        zip(dips, found["prominences"], strict=True), key=lambda d: -d[1]
    ):
        depth_mm = min(patient.fluid_depth_mm * rng.uniform(0.4, 1.5), prominence)
        level = floor_mm[dip] - depth_mm
        dry = np.flatnonzero(floor_mm <= level + 1e-6)
        if np.isfinite(levels[dip]) or depth_mm < 1:
            continue
        first, last = dry[dry < dip].max(), dry[dry > dip].min()
        levels[first + 1 : last] = level
        wet = slice(3 * first, 3 * (last - 1))
        hu = patient.fluid_hu * rng.uniform(0.88, 1.12)
        canvas.pour(centers[wet], radii_mm[wet] + 3, canvas.down * level, hu)


def drop_stool(
    canvas: Canvas, course: Course, patient: Patient, keep_clear: Vector, rng: np.random.Generator
) -> None:
    """Ragged lumps, mostly on the floor. `keep_clear` has rows of a centre and a radius."""
    for point, inward in _resting_places(canvas, course, patient.stool_count, rng):
        size_mm = 1.5 + 4.5 * rng.random() ** 2
        if (
            np.linalg.norm(keep_clear[:, :3] - point, axis=1) < keep_clear[:, 3] + 3 * size_mm
        ).any():
            continue
        scatter = rng.normal(0, 0.45 * size_mm, (9, 3))
        lumps = point + 0.3 * size_mm * inward + scatter - 0.5 * np.outer(scatter @ inward, inward)
        radii_mm = size_mm * rng.uniform(0.3, 0.65, len(lumps))
        tagged = patient.tagged and rng.random() < 0.8
        hu = patient.fluid_hu * rng.uniform(0.6, 1.3) if tagged else rng.uniform(-60, 50)
        canvas.balls(lumps, radii_mm, hu + rng.normal(0, 45, len(lumps)))
        if size_mm > 2.2 and (not tagged or rng.random() < 0.3):
            bubbles = lumps[rng.integers(len(lumps), size=int(1.5 * size_mm))]
            bubbles = bubbles + rng.normal(0, 0.15 * size_mm, bubbles.shape)
            canvas.balls(bubbles, rng.uniform(0.6, 1.3, len(bubbles)), -800)


def insert_tube(canvas: Canvas, course: Course, patient: Patient, rng: np.random.Generator) -> None:
    stations = np.arange(0, rng.uniform(5.5, TUBE_LAST_STATION), 0.12)
    lean = course.outward(stations[-1], rng.uniform(0, 2 * np.pi)) * rng.uniform(0.3, 0.9)
    inside = course.point(stations) + np.outer(
        (stations / stations[-1]) ** 3, lean
    ) * course.radius_mm(stations[-1])
    path = np.concatenate([inside[0] - np.outer(np.arange(40, 0, -1.0), (0, -0.3, 1)), inside])
    if patient.balloon_hu is not None:
        radius_mm = min(rng.uniform(11, 16), float(course.radius_mm(4.0)))
        canvas.balls(course.point(4.0), radius_mm, max(patient.balloon_hu, -450))
        canvas.balls(course.point(4.0), radius_mm - 0.9, patient.balloon_hu)
    radius_mm = rng.uniform(3, 5.5)
    canvas.balls(path, radius_mm, rng.uniform(60, 450))
    canvas.balls(path[: -1 - int(rng.integers(8))], radius_mm - 1.7, GAS_HU)


def _resting_places(
    canvas: Canvas, course: Course, count: int, rng: np.random.Generator
) -> Iterator[tuple[Vector, Vector]]:
    for at in rng.uniform(4, course.last_station, count):
        stuck = rng.random() < 0.3
        outward = unit(rng.normal(0, 5 if stuck else 0.3, 3) + np.array([0, canvas.down, 0]))
        if (point := canvas.wall_point(course.point(at), outward)) is not None:
            yield point, -outward
