"""Scans that must get no marks, for testing what Sidelight declines."""

import numpy as np

from sidelight.imaging.volume import Position, Volume
from sidelight.phantom import body
from sidelight.phantom.canvas import Canvas
from sidelight.phantom.course import Build, draw_course
from sidelight.phantom.patient import Patient
from sidelight.phantom.raster import GAS_HU
from sidelight.phantom.scanner import Scanner, scan
from sidelight.phantom.study import simulate_study

SCANNER = Scanner(pixel_mm=1.25, thickness_mm=2.5, step_mm=2.5)
EMPTY_RECTUM_NODES = 9


def chest(seed: int = 0) -> Volume:
    """Lungs, airways and heart, down to the stomach's bubble and a gassy splenic flexure."""
    rng, build = np.random.default_rng(seed), Build()
    canvas = _canvas(*body.trunk_bounds_mm(build, 310, 640))
    body.draw_trunk(canvas, build, 330, 640)
    for side in (-1, 1):
        center, radii = np.array([side * 70.0, 8, 480]), np.array([62.0, 76, 135])
        canvas.ellipsoid(center, radii, body.LUNG_HU)
        body.draw_vessels(canvas, center, radii, 2000, rng)
    canvas.ellipsoid((15, -28, 440), (56, 46, 52), 45)
    canvas.ellipsoid((-62, 0, 340), (78, 84, 62), body.ORGAN_HU)
    canvas.ellipsoid((68, 2, 335), (72, 80, 58), body.FAT_HU)
    canvas.balls(np.linspace((0, 0, 645), (0, 5, 530), 40), 9.0, GAS_HU)
    for side in (-1, 1):
        canvas.balls(np.linspace((0, 5, 530), (side * 45, 10, 495), 25), 6.0, GAS_HU)
    body.draw_stomach(canvas, np.array([45.0, -25, 355]), rng.uniform(0.3, 0.7), rng)
    canvas.balls(np.linspace((105, 15, 310), (95, 20, 345), 4), 14.0, GAS_HU)
    return scan(canvas.volume, SCANNER, rng)


def head(seed: int = 0) -> Volume:
    canvas = _canvas(np.array([-100.0, -120, 0]), np.array([100.0, 120, 200]))
    canvas.begin([])
    canvas.ellipsoid((0, 15, 0), (55, 58, 90), body.MUSCLE_HU)
    for inset_mm, hu in ((0, 20.0), (5, 1100.0), (11, 32.0)):
        canvas.ellipsoid((0, 0, 100), np.array([78, 98, 90]) - inset_mm, hu)
    sinuses = [(-22, -55, 62), (22, -55, 62), (0, -25, 70), (0, -75, 112)]
    canvas.balls(sinuses, [14, 14, 10, 8], GAS_HU)
    canvas.balls(np.linspace((0, -10, -5), (0, -25, 48), 20), 9.0, GAS_HU)
    return scan(canvas.volume, SCANNER, np.random.default_rng(seed))


def unprepared_abdomen(seed: int = 0) -> Volume:
    """A routine scan: no tube, and a colon full of mottled stool with a few pockets of gas."""
    rng, patient = np.random.default_rng(seed), Patient(fluid_hu=10.0, small_bowel_gas=0.2)
    canvas = _canvas(*body.trunk_bounds_mm(patient.build, -10, 390))
    body.draw_abdomen(canvas, patient, rng)
    course = draw_course(rng, patient.build, patient.wander)
    nodes, radii_mm = course.nodes_lps_mm, 0.65 * course.radii_mm
    canvas.balls(nodes, radii_mm + 2, 30)
    nodes, radii_mm = nodes[EMPTY_RECTUM_NODES:], radii_mm[EMPTY_RECTUM_NODES:]
    canvas.balls(nodes, radii_mm, -40)
    specks = nodes[:, None] + rng.normal(0, 0.35, (len(nodes), 25, 3)) * radii_mm[:, None, None]
    canvas.balls(specks, rng.uniform(0.8, 2.2, specks.size // 3), -750)
    gassy = rng.random(len(nodes)) < 0.15
    pockets = nodes[gassy] - np.outer(0.25 * radii_mm[gassy], (0, 1, 0))
    canvas.balls(pockets, 0.7 * radii_mm[gassy], GAS_HU)
    return scan(canvas.volume, SCANNER, rng)


def deflated_colonography(seed: int = 0) -> Volume:
    """A rectal tube in a colon that has lost nearly all its gas."""
    patient = Patient(scanner=SCANNER, distension=0.26, unevenness=0.3, fluid_depth_mm=3)
    study = simulate_study(seed, patient=patient, polyp_count=0, positions=[Position.SUPINE])
    return study.views[0].volume


def _canvas(low_lps_mm: np.ndarray, high_lps_mm: np.ndarray) -> Canvas:
    return Canvas(low_lps_mm, high_lps_mm, SCANNER.drawing_zyx_mm, Position.SUPINE)
