"""The candidate's setting: the wall and folds around it, fluid, and its place in the colon."""

import numpy as np

from sidelight.colon.centreline import STEP_MM
from sidelight.colon.features.density import SOFT_TISSUE_HU
from sidelight.colon.features.sampling import SPHERE
from sidelight.colon.grid import Floats, Grid, unit
from sidelight.colon.outline import Outlines, opposite_sum
from sidelight.colon.segmentation import Colon
from sidelight.colon.wall import LUMEN, Wall

CONTRAST_HU, GAS_HU = 180, -600
FURTHEST_MM = 200  # Beyond this from an end of the colon, neither tube nor valve is near.
_PAIRS = (SPHERE[:, :, None] * SPHERE[:, None]).reshape(-1, 9)


def setting_features(colon: Colon, hu: Grid, wall: Wall, bumps: Outlines) -> dict[str, Floats]:
    centre_mm, radius_mm = bumps.centre_mm[:, None], bumps.diameter_mm[:, None, None] / 2
    near = wall.sharp.at(centre_mm + SPHERE * (radius_mm + 1.5)) / LUMEN
    far = wall.sharp.at(centre_mm + SPHERE * (1.5 * radius_mm + 4)) / LUMEN
    ring = wall.sharp.at(centre_mm + bumps.spokes * (radius_mm + 1.5)) / LUMEN
    # Tissue on a shell forms one patch around a polyp's base, and a band or two patches on a fold.
    tissue = np.clip(1.15 - 1.3 * near, 0, 1) + 1e-3
    tissue /= tissue.sum(1, keepdims=True)
    footprint = np.linalg.eigvalsh((tissue @ _PAIRS).reshape(-1, 3, 3))

    flanks_mm = bumps.points_mm(bumps.even_rim * 0.6)
    outside = hu.at(flanks_mm + 2 * unit(flanks_mm - centre_mm + bumps.axis[:, None]))
    in_contrast, in_gas = (outside > CONTRAST_HU).mean(1), (outside < GAS_HU).mean(1)
    behind_mm = bumps.top_mm[:, None] - bumps.axis[:, None] * np.arange(2, 9)[:, None]
    behind_mm -= bumps.axis[:, None] * bumps.height_mm[:, None, None] / 2
    ahead_mm = bumps.top_mm[:, None] + bumps.axis[:, None] * np.arange(1, 16)[:, None]

    course = colon.course
    stations = course.stations(bumps.centre_mm)
    from_start_mm = stations * STEP_MM
    to_end_mm = len(course.line_mm) * STEP_MM - from_start_mm
    around = hu.at(centre_mm + SPHERE * (radius_mm + 2.5))
    soft_around = (around > SOFT_TISSUE_HU[0]) & (around < SOFT_TISSUE_HU[1])
    return {
        "soft_tissue_around": 100 * soft_around.mean(1),
        "exposure": 100 * near.mean(1),
        "exposure_far": 100 * far.mean(1),
        "clear_around": 100 * ring.mean(1),
        "least_clear": 50 * opposite_sum(ring).min(1),
        "single_attachment": np.linalg.norm(tissue @ SPHERE, axis=1),
        "attachment_flatness": footprint[:, 0] / np.maximum(footprint[:, 1], 1e-3),
        "lumen_behind": 100 * wall.sharp.at(behind_mm).max(1) / LUMEN,
        "clearance": np.cumprod(wall.sharp.at(ahead_mm) > LUMEN / 2, axis=1).sum(1).astype(float),
        "under_fluid": 100 * in_contrast,
        "at_fluid_level": 200 * np.minimum(in_contrast, in_gas),
        "clean_surface": 100 * (in_contrast + in_gas),
        "lying_on_floor": -bumps.axis @ colon.tagging.down_zyx,
        "lumen_radius": course.radius_mm[stations],
        "from_rectal_end": np.minimum(from_start_mm, FURTHEST_MM),
        "from_cecal_end": np.minimum(to_end_mm, FURTHEST_MM),
    }
