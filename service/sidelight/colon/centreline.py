"""The middle line of one connected piece of lumen."""

import heapq
from dataclasses import dataclass, replace

import numpy as np

from sidelight.colon.grid import Floats, Grid, Integers
from sidelight.colon.regions import face_steps
from sidelight.compiled import kernel

STEP_MM = 2.0
# A line ends where the lumen still has this share of the piece's widest radius, or this radius.
END_SHARE, END_RADIUS_MM = 0.45, 7.0
LEAK_RADIUS_MM, LEAKED_VOXELS = 5.0, 20
SMALL_BOWEL_RADIUS_MM = 13.0
SMALL_BOWEL_MIN_MM = 70.0
CECUM_REACH_MM = 55.0


@dataclass(frozen=True, eq=False)
class Piece:
    """`line_mm` has a point each STEP_MM; `along_mm` is where on it each voxel branches off."""

    voxels: Integers
    line_mm: Floats
    radius_mm: Floats
    along_mm: Floats
    aside_mm: Floats
    leak: Integers

    @property
    def length_mm(self) -> float:
        return STEP_MM * (len(self.line_mm) - 1)

    def reversed(self) -> "Piece":
        along_mm = self.length_mm - self.along_mm
        return replace(
            self, line_mm=self.line_mm[::-1], radius_mm=self.radius_mm[::-1], along_mm=along_mm
        )


def trace_piece(grid: Grid, voxels: Integers, depth_mm: Floats, number: Integers) -> Piece:
    """`number` is scratch space over the whole grid, all -1, and is left so."""
    voxels = np.sort(voxels)  # Neighbours in space become neighbours in memory.
    number[voxels] = np.arange(len(voxels))
    steps, lengths_mm = face_steps(grid), np.tile(grid.spacing_mm, 2)
    radius_mm = depth_mm[voxels].astype(np.float64)
    wide = radius_mm >= min(END_SHARE * radius_mm.max(), END_RADIUS_MM)

    # The cheapest paths from the widest point reach both ends, so one search is enough.
    order, parent, far_mm = _cheapest_paths(voxels, number, steps, lengths_mm, radius_mm)
    number[voxels] = -1
    first = _path_from(int(np.argmax(far_mm * wide)), parent)
    fork = _forks(order, parent, first)
    second = _path_from(int(np.argmax(np.where(wide, far_mm - 2 * far_mm[fork], -np.inf))), parent)
    shared = int(np.isin(second, first).sum())
    path = np.concatenate([first[: len(first) - shared + 1], second[::-1][shared:]])

    points_mm = smoothed(grid.points_mm(voxels[path]), 6)
    run_mm = distances_along(points_mm)
    along_mm = np.zeros(len(voxels))
    along_mm[path] = run_mm
    along_mm[first[len(first) - shared :]] = along_mm[first[len(first) - shared]]
    fork = _forks(order, parent, np.concatenate([first, second]))
    leak = _leaks(order, parent, fork, radius_mm / grid.spacing_mm.max())
    stations_mm = np.arange(0, run_mm[-1] + STEP_MM, STEP_MM)
    line_mm = np.stack([np.interp(stations_mm, run_mm, axis) for axis in points_mm.T], -1)
    line_radius_mm = np.interp(stations_mm, run_mm, radius_mm[path])
    return Piece(voxels, line_mm, line_radius_mm, along_mm[fork], far_mm - far_mm[fork], leak)


def without_ileum(piece: Piece, depth_mm: Floats) -> Piece:
    """Drop the small bowel that an open valve has joined to the far end of the last piece."""
    wide = np.flatnonzero(piece.radius_mm > SMALL_BOWEL_RADIUS_MM)
    if len(wide) == 0:
        return piece
    end = int(wide[-1]) + 1
    if piece.length_mm - end * STEP_MM < SMALL_BOWEL_MIN_MM:
        end = len(piece.line_mm)
    beyond_mm = piece.aside_mm + np.maximum(piece.along_mm - end * STEP_MM, 0)
    stray = (piece.along_mm > end * STEP_MM - 150) & (beyond_mm > CECUM_REACH_MM)
    # A branch as wide as a colon is the cecum itself, where the line has turned into the ileum.
    cecal = stray & (depth_mm[piece.voxels] > SMALL_BOWEL_RADIUS_MM)
    stray &= ~np.isin(piece.along_mm, piece.along_mm[cecal])
    stray &= np.isin(piece.along_mm, piece.along_mm[beyond_mm > 2 * CECUM_REACH_MM]) | (
        piece.along_mm > end * STEP_MM
    )
    line = slice(end)
    return Piece(
        piece.voxels[~stray],
        piece.line_mm[line],
        piece.radius_mm[line],
        piece.along_mm[~stray],
        piece.aside_mm[~stray],
        piece.leak[~stray],
    )


def distances_along(points_mm: Floats) -> Floats:
    return np.concatenate([[0], np.linalg.norm(np.diff(points_mm, axis=0), axis=1).cumsum()])


def smoothed(points: Floats, reach: int) -> Floats:
    padded = np.pad(points, ((reach, reach), (0, 0)), mode="edge")
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0).mean(-1)


def _leaks(order: Integers, parent: Integers, fork: Integers, depth_voxels: Floats) -> Integers:
    """Number the spaces that only a hole in a thin wall joins to the line. The rest is -1."""
    line, thin = np.flatnonzero(fork == np.arange(len(fork))), depth_voxels < 1.1
    holes = np.flatnonzero(thin[parent] & ~thin)
    hole = _forks(order, parent, np.concatenate([line, holes]))
    past_hole = fork[hole] != hole
    return np.where(past_hole & (np.bincount(hole)[hole] > LEAKED_VOXELS), hole, -1)


def _path_from(voxel: int, parent: Integers) -> Integers:
    path = [voxel]
    while parent[path[-1]] != path[-1]:
        path.append(int(parent[path[-1]]))
    return np.array(path)


@kernel
def _forks(order: Integers, parent: Integers, path: Integers) -> Integers:
    """For each voxel, where its cheapest path leaves the given one."""
    fork = np.full(len(order), -1, np.int64)
    for voxel in path:
        fork[voxel] = voxel
    for voxel in order:
        if fork[voxel] < 0:
            fork[voxel] = fork[parent[voxel]]
    return fork


@kernel
def _cheapest_paths(
    voxels: Integers, number: Integers, steps: Integers, lengths_mm: Floats, radius_mm: Floats
) -> tuple[Integers, Integers, Floats]:
    """Dijkstra's search. Narrow places cost so much that a leak between loops is no shortcut."""
    order = np.empty(len(voxels), np.int64)
    parent = np.full(len(voxels), -1, np.int64)
    far_mm = np.zeros(len(voxels))
    start = 0
    for voxel in range(len(voxels)):
        if radius_mm[voxel] > radius_mm[start]:
            start = voxel
    parent[start] = start
    heap = [(0.0, start)]
    # The outermost layer costs more than any way round, and would only slow the heap down.
    outermost, waiting, taken = np.empty(len(voxels), np.int64), 0, 0
    cost, thin_mm = 0.0, 1.05 * min(lengths_mm[0], lengths_mm[1], lengths_mm[2])
    for done in range(len(voxels)):
        if heap:
            cost, voxel = heapq.heappop(heap)
        else:
            voxel, taken = outermost[taken], taken + 1
        order[done] = voxel
        for n in range(len(steps)):
            near = np.int64(number[voxels[voxel] + steps[n]])
            # The cost lies in the voxel entered, so the first way in is the cheapest.
            if near < 0 or parent[near] >= 0:
                continue
            parent[near] = voxel
            far_mm[near] = far_mm[voxel] + lengths_mm[n]
            if radius_mm[near] < thin_mm:
                outermost[waiting], waiting = near, waiting + 1
            else:
                toll = radius_mm[near] ** -2 + (LEAK_RADIUS_MM / radius_mm[near]) ** 8
                heapq.heappush(heap, (cost + toll, int(near)))
    return order, parent, far_mm
