"""Grows the same polyps, on the same piece of wall, in each position of a simulated patient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sidelight.phantom.canvas import Canvas
from sidelight.phantom.course import NODE_MM, Course
from sidelight.phantom.distractors import TUBE_LAST_STATION, valve_station
from sidelight.phantom.growth import (
    FOLD_PROBE_MM,
    MARGIN_MM,
    Box,
    Growth,
    box_around,
    corner_of,
    find_foot,
    grow,
)
from sidelight.phantom.haustra import COLLAPSED_MM, Haustra
from sidelight.phantom.polyps import KnownPolyp
from sidelight.phantom.shapes import Form

SITES_TRIED = 25
APART_MM = 25.0  # Along the colon, between the reaches of two polyps or a polyp and the valve.
ON_FOLD_SHARE = 0.3
TAGGED_FROM_HU = 150
HIDDEN_SHARE = 0.6  # Of the head, under untagged fluid.


@dataclass(frozen=True, eq=False)
class Stage:
    """One position while it is drawn."""

    canvas: Canvas
    course: Course


@dataclass(frozen=True, eq=False)
class _Plan:
    polyp: KnownPolyp
    box: Box = ()
    growth: Growth | None = None


def grow_lesions(
    stages: Sequence[Stage],
    haustra: Haustra,
    forms: Sequence[Form],
    rng: np.random.Generator,
    plain: bool = False,
) -> list[list[KnownPolyp]]:
    """Each position's polyps. Every polyp shows in at least one; a form with no site is dropped.

    Plain polyps stand between folds and in gas in every position.
    """
    polyps: list[list[KnownPolyp]] = [[] for _ in stages]
    taken = [(valve_station(stages[0].course), 0.0), (TUBE_LAST_STATION, -APART_MM)]
    for form in forms:
        on_fold = not plain and form.diameter_mm < 20 and rng.random() < ON_FOLD_SHARE
        stations = haustra.fold_station if on_fold else haustra.sac_station
        free = (stations > TUBE_LAST_STATION) & ((haustra.fold_height > 0) | (not on_fold))
        for station, reach_mm in taken:
            free &= np.abs(stations - station) * NODE_MM > reach_mm + form.reach_mm + APART_MM
        for site in rng.permutation(np.flatnonzero(free))[: SITES_TRIED * (4 if plain else 1)]:
            angle, turn = float(haustra.angle[site] + rng.normal(0, 0.4)), rng.uniform(0, 2 * np.pi)
            plans = []
            for stage in stages:
                plan = _plan(stage, form, float(stations[site]), angle, turn)
                if plan is None or (plain and (plan.polyp.under_fluid or plan.polyp.on_fold)):
                    break
                plans.append(plan)
            if len(plans) < len(stages) or all(plan.polyp.hidden for plan in plans):
                continue
            for stage, plan, known in zip(stages, plans, polyps, strict=True):
                if plan.growth is not None:
                    hu = stage.canvas.volume.hu[plan.box]
                    hu[:] = np.rint(
                        plan.growth.paint(hu.astype(np.float32), form, plan.polyp.coated)
                    )
                known.append(replace(plan.polyp, lesion=len(known) + 1))
            taken.append((float(stations[site]), form.reach_mm))
            break
    return polyps


def _plan(stage: Stage, form: Form, station: float, angle: float, turn: float) -> _Plan | None:
    canvas, course, volume = stage.canvas, stage.course, stage.canvas.volume
    x, y, z = course.point(station).tolist()
    polyp = KnownPolyp(
        lesion=0,
        center_lps_mm=(x, y, z),
        diameter_mm=form.diameter_mm,
        shape=form.shape,
        height_mm=form.height_mm,
        under_fluid=False,
        on_fold=False,
        hidden=True,
        distance_from_anus_mm=course.distance_from_anus_mm(station),
        segment=course.segment(station),
    )
    if course.radius_mm(station) < COLLAPSED_MM:
        return _Plan(polyp)
    point = canvas.wall_point(course.point(station), course.outward(station, angle))
    if point is None or form.height_mm > 1.3 * course.radius_mm(station):
        return None
    near_zyx = volume.to_index_zyx(point)
    box = box_around(volume, near_zyx, max(form.reach_mm + 1, FOLD_PROBE_MM) + MARGIN_MM)
    wall = canvas.wall(box)
    foot = find_foot(wall, near_zyx - corner_of(box))
    growth = grow(form, wall, foot, turn, 0.3 * canvas.spacing_mm) if foot else None
    if foot is None or growth is None or not growth.sound:
        return None
    around_hu = volume.hu[box][growth.head]
    under_fluid = bool((around_hu > -300).mean() > 0.5)
    x, y, z = volume.to_lps_mm(growth.center_zyx + corner_of(box)).tolist()
    polyp = replace(
        polyp,
        center_lps_mm=(x, y, z),
        diameter_mm=growth.diameter_mm,
        height_mm=growth.height_mm,
        under_fluid=under_fluid,
        on_fold=foot.on_fold,
        coated=bool(form.coat_hu) and not under_fluid,
        hidden=bool(
            ((around_hu > -300).mean() > HIDDEN_SHARE) and around_hu.max() < TAGGED_FROM_HU
        ),
    )
    return _Plan(polyp, box, growth)
