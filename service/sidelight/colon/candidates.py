"""Stage 2: bumps on the wall that are worth measuring."""

import numpy as np

from sidelight.colon.curvature import curvatures
from sidelight.colon.grid import Floats, Grid, Mask, is_scanned, unit
from sidelight.colon.outline import Outlines, opposite_sum, recentred, trace_outlines
from sidelight.colon.seeds import find_seeds
from sidelight.colon.segmentation import Colon
from sidelight.colon.wall import Scale, Wall

STEP_PER_SIGMA = 0.45
MIN_DIAMETER_MM = 4.0
MIN_HEIGHT_MM = 0.35
MIN_TURN_RADIANS = 0.2
SAME_PLACE, SAME_SIZE = 0.3, 1.4
CLEAR_OF_GAP_MM = 3.5


def find_candidates(colon: Colon, wall: Wall) -> Outlines:
    surfaces = (wall.sharp, wall.sharp, wall.scales[1].grid)  # Blur joins the lobes of a mass.
    bumps = Outlines.joined(
        [_bumps(colon, wall, *pair) for pair in zip(wall.scales, surfaces, strict=True)]
    )
    return bumps[_distinct(bumps)]


def least_turn(outlines: Outlines) -> Floats:
    """How far the surface turns across the top, the way it turns least: nothing along a fold."""
    return opposite_sum(outlines.steepest).min(1)


def _bumps(colon: Colon, wall: Wall, scale: Scale, surface: Grid) -> Outlines:
    seeds_mm = find_seeds(scale)
    axis = unit(curvatures(scale, seeds_mm)[2])
    step_mm = np.full(len(axis), STEP_PER_SIGMA * scale.sigma_mm)
    outlines = trace_outlines(surface, seeds_mm, axis, step_mm)
    for leniency in (0.5, 0.75):
        outlines = recentred(surface, outlines[_is_bump(outlines, leniency)])
    in_front_mm = outlines.top_mm + 2 * outlines.axis
    in_colon = wall.beside_lumen.ravel()[colon.overview.grid.nearest(in_front_mm)]
    # Where the slices stop, the cut end of a fold looks like a bump.
    around_mm = outlines.centre_mm[:, None] + np.outer((-1, 0, 1), (CLEAR_OF_GAP_MM, 0, 0))
    return outlines[_is_bump(outlines, 1) & in_colon & is_scanned(colon.volume, around_mm).all(1)]


def _is_bump(outlines: Outlines, leniency: float) -> Mask:
    return (
        (outlines.diameter_mm > leniency * MIN_DIAMETER_MM)
        & (np.median(outlines.drop_mm, axis=1) > leniency * MIN_HEIGHT_MM)
        & (least_turn(outlines) > leniency * MIN_TURN_RADIANS)
    )


def _distinct(bumps: Outlines) -> Mask:
    """Of outlines that agree in place and size, keep the one with the most regular rim."""
    centre_mm, size_mm = bumps.centre_mm, bumps.diameter_mm
    regularity = bumps.has_neck.mean(1) - bumps.rim.std(1) / bumps.rim.mean(1)
    squares = (centre_mm**2).sum(1)
    keep = np.ones(len(bumps), np.bool_)
    for n in np.argsort(-regularity, kind="stable"):
        if keep[n]:
            apart = squares - 2 * (centre_mm @ centre_mm[n]) + squares[n]
            near = np.flatnonzero(apart < (SAME_PLACE * size_mm[n] + 1) ** 2)
            keep[near[np.abs(np.log(size_mm[near] / size_mm[n])) < np.log(SAME_SIZE)]] = False
            keep[n] = True
    return keep
