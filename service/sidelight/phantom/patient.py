"""What one simulated patient keeps from one position to the other."""

from dataclasses import dataclass, field

import numpy as np

from sidelight.colon.findings import Segment
from sidelight.phantom.course import NODE_MM, Build, Course, smooth_noise
from sidelight.phantom.growth import Vector
from sidelight.phantom.scanner import Scanner, draw_scanner

UNTAGGED_HU = 10.0


@dataclass(frozen=True)
class Patient:
    """The defaults are a small, clean and well distended patient on a coarse scanner."""

    build: Build = field(default_factory=Build)
    scanner: Scanner = field(default_factory=Scanner)
    wander: float = 0.4
    sway_mm: float = 4.0
    distension: float = 1.0
    unevenness: float = 0.03
    collapse_chance: float = 0.0  # Of a shut stretch, in each position.
    fluid_hu: float = 600.0
    fluid_depth_mm: float = 8.0
    stool_count: int = 0
    diverticulum_count: int = 0
    bump_count: int = 0  # Tags of mucosa and knots on folds, all under 5 mm.
    rectal_tube: bool = True
    balloon_hu: float | None = -990.0
    valve_lip_mm: float = 3.0
    valve_hu: float = -60.0
    ileal_reflux: bool = False
    small_bowel_gas: float = 0.1
    stomach_gas: float = 0.3
    hip_prosthesis: bool = False

    @property
    def tagged(self) -> bool:
        return self.fluid_hu > UNTAGGED_HU


def draw_patient(rng: np.random.Generator) -> Patient:
    def sometimes(chance: float, low: int, high: int) -> int:
        return int(rng.integers(low, high)) if rng.random() < chance else 0

    tagged = rng.random() < 0.75
    return Patient(
        build=Build(
            rng.uniform(152, 172),
            rng.uniform(106, 124),
            rng.uniform(4, 18),
            rng.uniform(0.88, 1.05),
        ),
        scanner=draw_scanner(rng),
        wander=1.0,
        sway_mm=rng.uniform(6, 13),
        distension=rng.uniform(0.8, 1.2),
        unevenness=rng.uniform(0.06, 0.18),
        collapse_chance=0.3,
        fluid_hu=rng.uniform(280, 950) if tagged else UNTAGGED_HU,
        fluid_depth_mm=rng.uniform(4, 30) if tagged else rng.uniform(2, 16),
        stool_count=sometimes(0.75, 3, 30),
        diverticulum_count=sometimes(0.4, 3, 25),
        bump_count=sometimes(0.9, 4, 25),
        rectal_tube=rng.random() < 0.92,
        balloon_hu=(None, -990.0, -990.0, 5.0)[rng.integers(4)],
        valve_lip_mm=rng.uniform(2.5, 6),
        valve_hu=rng.uniform(-90, 20),
        ileal_reflux=rng.random() < 0.35,
        small_bowel_gas=rng.random() ** 2,
        stomach_gas=rng.random(),
        hip_prosthesis=rng.random() < 0.1,
    )


def draw_radii_mm(rng: np.random.Generator, patient: Patient, course: Course) -> Vector:
    """How far the gas has opened the colon in one position."""
    stations = np.arange(len(course.radii_mm))
    uneven = np.clip(smooth_noise(rng, stations.shape, 7), -2.5, 1.2)
    radii_mm = course.radii_mm * patient.distension * (1 + patient.unevenness * uneven)
    left, right = (course.segment_starts[part] for part in (Segment.SIGMOID, Segment.ASCENDING))
    for narrowing, lengths_mm in ((rng.uniform(0.3, 0.55), (150, 450)), (1.0, (30, 130))):
        if rng.random() < patient.collapse_chance:
            middle = left + 6 + (right - left - 12) * rng.random() ** 1.6
            beyond = np.abs(stations - middle) - rng.uniform(*lengths_mm) / 2 / NODE_MM
            radii_mm *= 1 - narrowing * np.clip(1 - beyond / 4, 0, 1)
    return radii_mm
