"""Simulates a whole CT colonography with known polyps. The same seed gives the same voxels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sidelight.imaging.volume import Position, Volume
from sidelight.phantom import distractors
from sidelight.phantom.body import (
    HIP_RADIUS_MM,
    draw_abdomen,
    hip_lps_mm,
    trunk_bounds_mm,
)
from sidelight.phantom.canvas import Canvas
from sidelight.phantom.course import Course, draw_course, pose
from sidelight.phantom.haustra import Haustra, draw_haustra, mould_colon
from sidelight.phantom.lesions import Stage, grow_lesions
from sidelight.phantom.patient import Patient, draw_patient, draw_radii_mm
from sidelight.phantom.polyps import KnownPolyp, Shape
from sidelight.phantom.scanner import add_metal_streaks, scan
from sidelight.phantom.shapes import Form, draw_diameter_mm, draw_form, draw_shape

BOTH_POSITIONS = (Position.SUPINE, Position.PRONE)
HEALTHY_SHARE = 0.12
MOST_POLYPS = 7
QUICK_POLYPS = ((Shape.SESSILE, 14.0), (Shape.PEDUNCULATED, 11.5), (Shape.SESSILE, 9.5))
STOOL_CLEARANCE_MM = 8.0


@dataclass(frozen=True, eq=False)
class PhantomView:
    volume: Volume
    polyps: tuple[KnownPolyp, ...]
    centreline_lps_mm: np.ndarray  # From the anus to the cecum.


@dataclass(frozen=True, eq=False)
class PhantomStudy:
    seed: int
    patient: Patient
    views: tuple[PhantomView, ...]


def simulate_study(
    seed: int,
    *,
    patient: Patient | None = None,
    polyp_count: int | None = None,
    positions: Sequence[Position] = BOTH_POSITIONS,
) -> PhantomStudy:
    """A patient drawn from the whole range of anatomy, preparation and scanners."""
    patient_rng, polyp_rng, rng = np.random.default_rng(seed).spawn(3)
    patient = patient or draw_patient(patient_rng)
    if polyp_count is None:
        healthy = polyp_rng.random() < HEALTHY_SHARE
        polyp_count = 0 if healthy else int(polyp_rng.integers(2, MOST_POLYPS + 1))
    shapes = [draw_shape(polyp_rng) for _ in range(polyp_count)]
    forms = [draw_form(polyp_rng, shape, draw_diameter_mm(polyp_rng, shape)) for shape in shapes]
    if not patient.tagged:
        forms = [replace(form, coat_hu=0.0) for form in forms]
    return PhantomStudy(seed, patient, _views(patient, forms, positions, rng, plain=False))


def quick_study(
    seed: int = 0, *, polyp_count: int = 3, positions: Sequence[Position] = BOTH_POSITIONS
) -> PhantomStudy:
    """A small, clean patient at coarse voxels, with plain polyps of 8 mm and more."""
    polyp_rng, rng = np.random.default_rng(seed).spawn(2)
    forms = [
        _plain_form(polyp_rng, *QUICK_POLYPS[n % len(QUICK_POLYPS)]) for n in range(polyp_count)
    ]
    return PhantomStudy(seed, Patient(), _views(Patient(), forms, positions, rng, plain=True))


def _plain_form(rng: np.random.Generator, shape: Shape, diameter_mm: float) -> Form:
    while True:
        form = draw_form(rng, shape, diameter_mm)
        if not form.draped and form.height_mm > 0.6 * diameter_mm:
            return replace(form, coat_hu=0.0, tissue_hu=45.0)


def _views(
    patient: Patient,
    forms: Sequence[Form],
    positions: Sequence[Position],
    rng: np.random.Generator,
    plain: bool,
) -> tuple[PhantomView, ...]:
    course = draw_course(rng, patient.build, patient.wander)
    haustra = draw_haustra(rng, course)
    anatomy_seed = int(rng.integers(2**32))
    stages = [
        _stage(patient, course, haustra, position, anatomy_seed, rng) for position in positions
    ]
    polyps = grow_lesions(stages, haustra, forms, rng, plain)
    return tuple(_finish(patient, stages.pop(0), known, rng) for known in polyps)


def _stage(
    patient: Patient,
    course: Course,
    haustra: Haustra,
    position: Position,
    anatomy_seed: int,
    rng: np.random.Generator,
) -> Stage:
    """Everything but polyps and stool. What `anatomy_seed` draws is the same in each position."""
    down = -1.0 if position is Position.PRONE else 1.0
    radii_mm = draw_radii_mm(rng, patient, course)
    course = pose(course, patient.build, radii_mm, patient.sway_mm, down, rng)
    top_z = max((course.nodes_lps_mm[:, 2] + radii_mm).max(), 385 * patient.build.tallness)
    bounds = trunk_bounds_mm(patient.build, -rng.uniform(8, 18), top_z + rng.uniform(10, 28))
    canvas = Canvas(*bounds, patient.scanner.drawing_zyx_mm, position)
    draw_abdomen(canvas, patient, rng)
    mould_colon(canvas, course, haustra)
    valve_rng, bump_rng, pouch_rng, wall_rng = np.random.default_rng(anatomy_seed).spawn(4)
    lips = distractors.mould_valve(canvas, course, patient, valve_rng)
    distractors.mould_bumps(canvas, course, haustra, patient.bump_count, bump_rng)
    packed = distractors.mould_diverticula(canvas, course, patient.diverticulum_count, pouch_rng)
    canvas.inflate(wall_mm=wall_rng.uniform(0.9, 1.8))
    distractors.pour_fluid(canvas, course, haustra, patient, rng)
    canvas.balls(lips, patient.valve_lip_mm - 1.5, patient.valve_hu)
    for center, radius_mm in packed:
        canvas.balls(center, radius_mm, pouch_rng.uniform(150, 700))
    if patient.rectal_tube:
        distractors.insert_tube(canvas, course, patient, rng)
    return Stage(canvas, course)


def _finish(
    patient: Patient, stage: Stage, polyps: list[KnownPolyp], rng: np.random.Generator
) -> PhantomView:
    keep_clear = [(*p.center_lps_mm, p.diameter_mm / 2 + STOOL_CLEARANCE_MM) for p in polyps]
    distractors.drop_stool(
        stage.canvas, stage.course, patient, np.reshape(keep_clear, (-1, 4)), rng
    )
    volume = scan(stage.canvas.volume, patient.scanner, rng)
    if patient.hip_prosthesis:
        add_metal_streaks(volume, hip_lps_mm(patient.build), HIP_RADIUS_MM, rng)
    # The patient lies elsewhere on the table each time, so raw coordinates do not pair the views.
    shift_mm = rng.uniform((-12, -25, -420), (12, 25, -380))
    x, y, z = np.round(volume.origin_lps_mm + shift_mm, 2).tolist()
    shift_mm = np.array([x, y, z]) - volume.origin_lps_mm
    moved = [replace(p, center_lps_mm=tuple((p.center_lps_mm + shift_mm).tolist())) for p in polyps]
    return PhantomView(
        replace(volume, origin_lps_mm=(x, y, z)), tuple(moved), stage.course.nodes_lps_mm + shift_mm
    )
