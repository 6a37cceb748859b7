"""A fold runs on through a candidate along some line; a polyp ends in every direction."""

import numpy as np

from sidelight.colon.features.sampling import BALL, SPHERE
from sidelight.colon.grid import Floats, Grid
from sidelight.colon.outline import RIBS, Outlines
from sidelight.colon.wall import LUMEN, Wall

BEYOND_MM = (0.5, 2.0, 3.5)
FAT_HU, THIN_TISSUE_HU = -130, -400
PROBE_MM = 5.0
_LINES = SPHERE[: len(SPHERE) // 2]
_BOTH_WAYS = np.concatenate([_LINES, -_LINES])
# Neighbouring lines are averaged, or noise would choose among them.
_NEIGHBOURS = np.exp(14 * (_LINES @ _LINES.T) ** 2)
_NEIGHBOURS /= _NEIGHBOURS.sum(0)


def prominence_features(hu: Grid, wall: Wall, bumps: Outlines) -> dict[str, Floats]:
    radius_mm = bumps.diameter_mm[:, None, None] / 2
    heart_mm = _beneath_top(bumps, np.maximum(0.6 * bumps.height_mm, 2))
    core_hu = hu.at(heart_mm + BALL * np.maximum(bumps.ellipse[1] / 4, 1.3)[:, None, None])
    shells_hu = np.stack([hu.at(heart_mm + _BOTH_WAYS * (radius_mm + mm)) for mm in BEYOND_MM])

    def core_and_ends(floor_hu: float) -> tuple[Floats, Floats]:
        ramp = (floor_hu, 40, 170, 330), (0, 100, 100, 0)
        ends = np.interp(shells_hu, *ramp).mean(0).reshape(len(bumps), 2, len(_LINES))
        return np.interp(core_hu, *ramp).mean(1), ends

    flesh, flesh_ends = core_and_ends(FAT_HU)
    bulk, bulk_ends = core_and_ends(THIN_TISSUE_HU)
    blurred, middle_mm = wall.scales[0].grid, _beneath_top(bumps, np.array([0.45 * PROBE_MM]))
    lumen = blurred.at(middle_mm + _BOTH_WAYS * PROBE_MM) - blurred.at(middle_mm)
    shoulder_mm = _beneath_top(bumps, 0.3 * bumps.height_mm) + bumps.spokes * (radius_mm + 3)
    open_ends = wall.sharp.at(shoulder_mm).reshape(len(bumps), 2, RIBS // 2)
    return {
        "flesh_ball": flesh - (flesh_ends.mean(1) @ _NEIGHBOURS).max(1),
        "fleshier_than_fold": flesh - (flesh_ends.min(1) @ _NEIGHBOURS).max(1),
        "fuller_than_fold": bulk - (bulk_ends.mean(1) @ _NEIGHBOURS).max(1),
        "protrusion": 100 * lumen.reshape(len(bumps), 2, len(_LINES)).mean(1).min(1) / LUMEN,
        "not_a_ridge": 100 * open_ends.max(1).min(1) / LUMEN,
    }


def _beneath_top(bumps: Outlines, depth_mm: Floats) -> Floats:
    return (bumps.top_mm - bumps.axis * depth_mm[:, None])[:, None]
