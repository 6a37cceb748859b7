"""Random polyp forms, as implicit surfaces in a frame whose third axis points into the lumen."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelight.phantom.polyps import Shape

Field = NDArray[np.float32]

SHAPE_SHARES = {
    Shape.SESSILE: 0.50,
    Shape.PEDUNCULATED: 0.17,
    Shape.FLAT: 0.13,
    Shape.LOBULATED: 0.16,
    Shape.MASS: 0.04,
}
COATED_SHARE = 0.2


@dataclass(frozen=True)
class Lobe:
    center_mm: tuple[float, float, float]
    radii_mm: tuple[float, float, float]


@dataclass(frozen=True, eq=False)
class Form:
    """Lobes with a rippled surface.

    A draped form measures height from the wall itself, so it follows folds and bends, and
    `steepness` takes its profile from a gentle mound (1) through a dome (2) to a plateau (4).
    """

    shape: Shape
    diameter_mm: float
    lobes: tuple[Lobe, ...]
    ripples: NDArray[np.float64]  # Rows of wave vector (per mm), phase and amplitude (mm).
    tissue_hu: float
    root_mm: float  # How far its tissue reaches behind the surface of the wall.
    draped: bool = False
    steepness: float = 2.0
    stalk_radius_mm: float = 0.0
    coat_hu: float = 0.0

    @property
    def height_mm(self) -> float:
        return max(lobe.center_mm[2] + lobe.radii_mm[2] for lobe in self.lobes)

    @property
    def reach_mm(self) -> float:
        """How far from its foot the form can extend."""
        farthest = max(np.linalg.norm(lobe.center_mm) + max(lobe.radii_mm) for lobe in self.lobes)
        return float(farthest + np.abs(self.ripples[:, 4]).sum() / 2)

    def head_level(self, u: Field, v: Field, w: Field, depth_mm: Field) -> Field:
        """Negative inside the head. `depth_mm` is the distance from the wall into the lumen."""
        ripple_mm = np.zeros_like(u)
        for ku, kv, kw, phase, amplitude_mm in self.ripples.tolist():
            ripple_mm += amplitude_mm * np.sin(ku * u + kv * v + kw * w + phase)
        level = np.full_like(u, np.inf)
        for lobe in self.lobes:
            (cu, cv, cw), (ru, rv, rw) = lobe.center_mm, lobe.radii_mm
            squared = ((u - cu) / ru) ** 2 + ((v - cv) / rv) ** 2
            if self.draped:
                squared += ((w - depth_mm) / ru) ** 2
                squared += (np.maximum(depth_mm, 0) / rw) ** self.steepness
            else:
                squared += ((w - cw) / rw) ** 2
            np.minimum(level, np.sqrt(squared) - 1 + ripple_mm / ru, out=level)
        return level

    def stalk_distance_mm(self, u: Field, v: Field, w: Field) -> Field:
        """The distance from a stalk that leaves the wall upright, bends, and flares at its foot."""
        distance_mm = np.full_like(u, np.inf)
        cu, cv, cw = self.lobes[0].center_mm
        for along in np.linspace(0, 1, 12).tolist():
            radius_mm = self.stalk_radius_mm * (1 + 0.4 * (1 - along) ** 3)
            lean, rise = along**1.3, along**0.8
            squared = (u - cu * lean) ** 2 + (v - cv * lean) ** 2 + (w - cw * rise) ** 2
            np.minimum(distance_mm, np.sqrt(squared) - radius_mm, out=distance_mm)
        return distance_mm


def draw_shape(rng: np.random.Generator) -> Shape:
    return list(SHAPE_SHARES)[rng.choice(len(SHAPE_SHARES), p=list(SHAPE_SHARES.values()))]


def draw_diameter_mm(rng: np.random.Generator, shape: Shape) -> float:
    if shape is Shape.MASS:
        return rng.uniform(32, 46)
    if rng.random() < 0.12:
        return rng.uniform(15, 25)
    smallest_mm = 5.0 if shape is Shape.SESSILE else 6.0
    return smallest_mm * (15 / smallest_mm) ** rng.random()


def draw_form(rng: np.random.Generator, shape: Shape, diameter_mm: float) -> Form:
    radius_mm = diameter_mm / 2
    width_mm = radius_mm * rng.uniform(0.65, 1.0)
    draped, steepness, stalk_radius_mm = False, 2.0, 0.0
    if shape is Shape.FLAT:
        draped, steepness = True, rng.uniform(1.5, 4.0)
        height_mm = min(rng.uniform(1.7, 3.2), 0.36 * diameter_mm)
        lobes = [Lobe((0, 0, 0), (radius_mm, width_mm, height_mm))]
    elif shape is Shape.PEDUNCULATED:
        stalk_radius_mm = max(1.1, radius_mm * rng.uniform(0.22, 0.45))
        lobes = [_head_on_stalk(rng, radius_mm, max(width_mm, 0.78 * radius_mm))]
    elif shape is Shape.LOBULATED:
        lobes = _cluster(rng, radius_mm, int(rng.integers(2, 6)))
    elif shape is Shape.MASS and rng.random() < 0.6:
        lobes = _cluster(rng, radius_mm, int(rng.integers(4, 9)))
    elif shape is Shape.MASS or rng.random() < 0.3:
        draped, steepness = True, rng.uniform(1.2, 2.6)
        height_mm = min(diameter_mm * rng.uniform(0.36, 0.6), rng.uniform(10, 17))
        lobes = [Lobe((0, 0, 0), (radius_mm, width_mm, height_mm))]
    else:
        lobes = [_dome(rng, radius_mm, width_mm)]
    roughness = rng.uniform(0.3, 1.0) if shape is not Shape.SESSILE else rng.random() ** 2
    return Form(
        shape,
        diameter_mm,
        tuple(lobes),
        _ripples(rng, radius_mm, roughness),
        tissue_hu=float(np.clip(rng.normal(42, 18), 0, 95)),
        root_mm=rng.uniform(0.4, 2.0),
        draped=draped,
        steepness=steepness,
        stalk_radius_mm=stalk_radius_mm,
        coat_hu=rng.uniform(300, 1100) if rng.random() < COATED_SHARE else 0.0,
    )


def _dome(rng: np.random.Generator, radius_mm: float, width_mm: float) -> Lobe:
    """From a shallow cap to a ball on a narrow base, as wide in the lumen as was asked."""
    lift = rng.uniform(-0.3, 0.7)
    widening = 1 / np.sqrt(1 - min(lift, 0) ** 2).item()
    rise_mm = radius_mm * rng.uniform(0.7, 1.0) / (1 + min(lift, 0)) ** 0.7
    return Lobe((0, 0, lift * rise_mm), (radius_mm * widening, width_mm * widening, rise_mm))


def _head_on_stalk(rng: np.random.Generator, radius_mm: float, width_mm: float) -> Lobe:
    length_mm = radius_mm + rng.uniform(2, 5 + radius_mm)
    tilt, turn = rng.uniform(0, 1.2), rng.uniform(0, 2 * np.pi)
    rise_mm = radius_mm * rng.uniform(0.8, 1.0)
    aside_mm = length_mm * np.sin(tilt)
    above_mm = max(length_mm * np.cos(tilt), rise_mm)
    center = (float(aside_mm * np.cos(turn)), float(aside_mm * np.sin(turn)), float(above_mm))
    return Lobe(center, (radius_mm, width_mm, rise_mm))


def _cluster(rng: np.random.Generator, radius_mm: float, count: int) -> list[Lobe]:
    """A core with lobes around it, two of which span the diameter."""
    core_mm = 0.66 * radius_mm
    lobes = [Lobe((0, 0, core_mm * rng.uniform(0, 0.6)), (core_mm, core_mm, core_mm))]
    for turn in [0, np.pi, *rng.uniform(0, 2 * np.pi, count - 2)]:
        size_mm = radius_mm * rng.uniform(0.4, 0.65)
        aside_mm = radius_mm - size_mm
        above_mm = size_mm * rng.uniform(0.1, 0.9)
        center = (float(aside_mm * np.cos(turn)), float(aside_mm * np.sin(turn)), above_mm)
        lobes.append(Lobe(center, (size_mm, size_mm * rng.uniform(0.85, 1.1), size_mm)))
    return lobes


def _ripples(rng: np.random.Generator, radius_mm: float, roughness: float) -> NDArray[np.float64]:
    count = 5
    directions = rng.normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    waves = directions * rng.uniform(2, 6, (count, 1)) / radius_mm
    amplitudes_mm = roughness * radius_mm * rng.uniform(0.02, 0.06, count)
    return np.column_stack([waves, rng.uniform(0, 2 * np.pi, count), amplitudes_mm])
