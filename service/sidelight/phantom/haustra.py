"""The colon's wall: three rows of sacs with crescent folds between them."""

from dataclasses import dataclass

import numpy as np

from sidelight.colon.findings import Segment
from sidelight.phantom.canvas import Canvas
from sidelight.phantom.course import NODE_MM, Course, unit
from sidelight.phantom.growth import Vector

COLLAPSED_MM = 3.0  # A lumen of a smaller radius is shut.
NARROW_MM = 11.0  # Below this radius the wall and the folds thicken.
BOWEL_HU = 30.0


@dataclass(frozen=True, eq=False)
class Haustra:
    """One entry for each sac, and for the fold at its far end. The same in both positions."""

    sac_station: Vector
    fold_station: Vector
    angle: Vector
    length_mm: Vector
    sac_size: Vector  # Shares of the local radius, like the next two.
    sac_offset: Vector
    fold_height: Vector
    fold_taper: Vector  # Near 0 a fold is a ring; at 2 it spans a third of the wall.
    fold_half_mm: Vector
    fold_fillet_mm: Vector
    fold_tilt: Vector
    fold_bow: Vector


def draw_haustra(rng: np.random.Generator, course: Course) -> Haustra:
    pitch, depth = rng.uniform(0.6, 1.0), rng.uniform(0.75, 1.25)
    rectum_end = course.segment_starts[Segment.SIGMOID]
    edges = [2.0]
    while edges[-1] < course.last_station:
        length_mm = np.clip(pitch * course.radius_mm(edges[-1]) * rng.uniform(0.7, 1.3), 9, 30)
        edges.append(edges[-1] + float(length_mm) / NODE_MM)
    starts, stops = np.repeat(edges[:-1], 3), np.repeat(edges[1:], 3)
    count = len(starts)
    twist = np.repeat(rng.normal(0, 0.15, count // 3).cumsum(), 3)
    rectal = stops < rectum_end
    # The rectum is smooth but for a few shelves, and the cecum ends in a blind pouch.
    present = (rng.random(count) < np.where(rectal, 0.25, 0.88)) & (stops > 5)
    present &= stops < course.last_station
    thick = rng.random(count) < 0.08
    stagger = rng.normal(0, 0.12, count) * (stops - starts)
    return Haustra(
        sac_station=np.clip((starts + stops) / 2 + stagger, 0, course.last_station),
        fold_station=np.clip(stops + stagger, 0, course.last_station),
        angle=np.arange(count) % 3 * 2 * np.pi / 3 + twist + rng.normal(0, 0.15, count),
        length_mm=(stops - starts) * NODE_MM,
        sac_size=np.where(rectal, 0.9, rng.uniform(0.74, 0.86, count)),
        sac_offset=np.where(rectal, 0.08, rng.uniform(0.16, 0.3, count)),
        fold_height=present * depth * rng.uniform(0.12, 0.42, count),
        fold_taper=rng.uniform(0.5, 2.0, count),
        fold_half_mm=rng.uniform(0.5, 0.9) * rng.uniform(0.8, 1.4, count) * (1 + thick + rectal),
        fold_fillet_mm=rng.uniform(1.0, 3.5, count),
        fold_tilt=rng.normal(0, 0.16, count),
        fold_bow=rng.normal(0, 0.1, count),
    )


def sacs(course: Course, haustra: Haustra) -> tuple[Vector, Vector]:
    """Their centres and radii."""
    radius_mm = course.radius_mm(haustra.sac_station)
    outward = course.outward(haustra.sac_station, haustra.angle)
    centers = (
        course.point(haustra.sac_station) + outward * (radius_mm * haustra.sac_offset)[:, None]
    )
    return centers, radius_mm * haustra.sac_size


def mould_colon(canvas: Canvas, course: Course, haustra: Haustra) -> None:
    stations = np.arange(0, course.last_station, 0.4)
    radius_mm = course.radius_mm(stations)
    narrow = radius_mm < NARROW_MM
    canvas.balls(course.point(stations[narrow]), 6 + 0.6 * radius_mm[narrow], BOWEL_HU)
    # Small sacs do not reach each other, so a core joins them.
    core = (radius_mm > COLLAPSED_MM) & (radius_mm < 1.4 * NARROW_MM) & (stations > 1.5)
    canvas.hollow(course.point(stations[core]), 0.6 * radius_mm[core], 0.5)
    centers, sac_mm = sacs(course, haustra)
    canvas.hollow(centers[sac_mm > COLLAPSED_MM], sac_mm[sac_mm > COLLAPSED_MM], 1.5)

    at = haustra.fold_station
    radius_mm = course.radius_mm(at)
    crest, tangent = course.outward(at, haustra.angle), course.tangent(at)
    normal = unit(tangent + haustra.fold_tilt[:, None] * np.cross(tangent, crest))
    crease_mm = np.sqrt(np.maximum(sac_mm**2 - haustra.length_mm**2 / 4, (0.5 * sac_mm) ** 2))
    wall_mm = crease_mm + radius_mm * haustra.sac_offset
    half_mm = haustra.fold_half_mm * np.clip(
        (1.5 * NARROW_MM / np.maximum(radius_mm, 1)) ** 1.5, 1, 2.2
    )
    height_mm = haustra.fold_height * radius_mm
    offset_mm = haustra.fold_taper * height_mm
    opening_mm = np.maximum(wall_mm - height_mm + half_mm, 0.4 * radius_mm + half_mm) + offset_mm
    bow = haustra.fold_bow / np.maximum(radius_mm, 1)
    sizes = (1.15 * radius_mm + 2, opening_mm, offset_mm, half_mm, haustra.fold_fillet_mm, bow)
    kept = (height_mm > 0) & (radius_mm > 1.5 * COLLAPSED_MM)
    canvas.folds(course.point(at)[kept], normal[kept], crest[kept], *(size[kept] for size in sizes))
