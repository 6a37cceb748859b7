"""Stage 1: find the colon's lumen, or say why there is none to read."""

from dataclasses import dataclass

import numpy as np

from sidelight.colon.anatomy import Course, trace_course
from sidelight.colon.centreline import SMALL_BOWEL_RADIUS_MM, Piece, trace_piece, without_ileum
from sidelight.colon.findings import Distension
from sidelight.colon.fluid import Tagging, find_tagging
from sidelight.colon.gas import bowel_gas
from sidelight.colon.grid import Integers
from sidelight.colon.overview import SKIN_HU, Overview
from sidelight.colon.regions import depth_mm, face_steps, regions
from sidelight.colon.route import choose_route
from sidelight.imaging.volume import Volume

MIN_PIECE_ML, MIN_PIECE_RADIUS_MM = 2, 4.5
MAX_PIECES = 30
SOME_GAS_ML = 20
# A distended colon has this much gas in pieces of some size; a short scan, its share of that.
DISTENDED_ML, DISTENDED_MM, WHOLE_SCAN_MM = 300, 400, 330
SIZEABLE_PIECE_ML = 30
SHORTEST_SCAN_MM = 30
TRUNK_CM2 = 320


@dataclass(frozen=True, eq=False)
class Colon:
    """`lumen` holds flat indices into the overview, of gas and tagged fluid alike."""

    volume: Volume
    overview: Overview
    lumen: Integers
    tagging: Tagging
    course: Course


def segment_colon(volume: Volume, overview: Overview) -> Colon | Distension:
    grid = overview.grid
    pockets = bowel_gas(overview)
    if sum(map(len, pockets)) * grid.voxel_ml < SOME_GAS_ML:
        return _without_gas(overview)
    gas = np.concatenate(pockets)
    tagging = find_tagging(overview, gas, volume.position)
    bowel = np.concatenate([gas[tagging.pool_hu[gas] == 0], tagging.voxels])
    parts = regions(bowel, grid.values.size, face_steps(grid), MIN_PIECE_ML / grid.voxel_ml)
    depth = depth_mm(grid, bowel)
    parts = [part for part in parts if depth[part].max() > MIN_PIECE_RADIUS_MM]
    if not parts:
        return _without_gas(overview)

    scratch = np.full(grid.values.size, -1, np.int32)
    pieces = [trace_piece(grid, part, depth, scratch) for part in parts[:MAX_PIECES]]
    route, others = choose_route(volume, pieces, overview.body_centre_yx_mm[1])
    if not _is_distended(overview, route + others, tagging):
        return _without_gas(overview)
    course = trace_course(route, overview.body_centre_yx_mm)
    if course.ends_in_cecum:
        while len(route) > 1 and route[-1].radius_mm.max() < SMALL_BOWEL_RADIUS_MM:
            if not trace_course(route[:-1], overview.body_centre_yx_mm).ends_in_cecum:
                break
            route.pop()
        route[-1] = without_ileum(route[-1], depth)
        course = trace_course(route, overview.body_centre_yx_mm)
        others = [piece for piece in others if _may_fill_a_link(piece, course)]
    lumen = np.concatenate([_without_leaks(piece, tagging) for piece in route + others])
    return Colon(volume, overview, lumen, tagging, course)


def _without_leaks(piece: Piece, tagging: Tagging) -> Integers:
    """Contrast seems to pass through a thin wall into the tagged small bowel lying against it."""
    with_gas = np.unique(piece.leak[tagging.pool_hu[piece.voxels] == 0])
    return piece.voxels[(piece.leak < 0) | np.isin(piece.leak, with_gas)]


def _without_gas(overview: Overview) -> Distension:
    """An abdomen is a trunk with no lung in it; a scan that shows none has no colon to distend."""
    grid = overview.grid
    body_cm2 = overview.enclosed.sum((1, 2)) * grid.spacing_mm[1:].prod() / 100
    air_cm2 = (
        (overview.enclosed & (grid.values < SKIN_HU)).sum((1, 2)) * grid.spacing_mm[1:].prod() / 100
    )
    abdomen_mm = ((body_cm2 > TRUNK_CM2) & (air_cm2 < 0.1 * body_cm2)).sum() * grid.spacing_mm[0]
    shows_abdomen = abdomen_mm > 0.55 * overview.scanned_mm
    return Distension.TOO_LITTLE_GAS if shows_abdomen else Distension.NO_COLON


def _is_distended(overview: Overview, pieces: list[Piece], tagging: Tagging) -> bool:
    gas_ml = np.array([(tagging.pool_hu[piece.voxels] == 0).sum() for piece in pieces], float)
    gas_ml *= overview.grid.voxel_ml
    sizeable = gas_ml > SIZEABLE_PIECE_ML
    length_mm = np.array([piece.length_mm for piece in pieces])[sizeable].sum()
    share = min(overview.scanned_mm / WHOLE_SCAN_MM, 1)
    enough = gas_ml[sizeable].sum() > share * DISTENDED_ML and length_mm > share**2 * DISTENDED_MM
    return bool(enough and overview.scanned_mm > SHORTEST_SCAN_MM)


def _may_fill_a_link(piece: Piece, course: Course) -> bool:
    """With both ends of the colon found, any more of it must lie where the route is broken."""
    joints_mm = np.concatenate([course.line_mm[course.radius_mm == 0], course.line_mm[-1:]])
    return bool(np.linalg.norm(piece.line_mm[:, None] - joints_mm, axis=-1).min() < 50)
