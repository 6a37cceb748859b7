"""Arrays placed in space, and reading them between voxels.

Inside this package, points are in mm along z, y and x from the volume's first voxel.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidelight.compiled import kernel
from sidelight.imaging.volume import Volume

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

THREADS = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True, eq=False)
class Grid:
    values: NDArray[np.int16]
    origin_mm: Floats
    spacing_mm: Floats

    @classmethod
    def of(cls, volume: Volume) -> "Grid":
        return cls(volume.hu, np.zeros(3), np.array(volume.spacing_zyx_mm, np.float64))

    @property
    def voxel_ml(self) -> float:
        return float(self.spacing_mm.prod()) / 1000

    @property
    def steps(self) -> Integers:
        """How far a flat index moves for one voxel along z, y and x."""
        _, rows, columns = self.values.shape
        return np.array([rows * columns, columns, 1])

    def at(self, points_mm: Floats) -> Floats:
        """Trilinear values at points of any leading shape. The edge continues outwards."""
        index = ((points_mm - self.origin_mm) / self.spacing_mm).reshape(-1, 3)
        values = np.empty(len(index))
        _sample(self.values, np.ascontiguousarray(index), values)
        return values.reshape(points_mm.shape[:-1])

    def nearest(self, points_mm: Floats) -> Integers:
        """The flat index of the voxel that holds each point."""
        index = np.rint((points_mm - self.origin_mm) / self.spacing_mm).astype(np.int64)
        return np.clip(index, 0, np.array(self.values.shape) - 1) @ self.steps

    def points_mm(self, flat_index: Integers) -> Floats:
        index = np.stack(np.unravel_index(flat_index, self.values.shape), -1)
        return index * self.spacing_mm + self.origin_mm


def to_lps_mm(volume: Volume, points_mm: Floats) -> NDArray[np.float64]:
    return np.asarray(points_mm[..., ::-1], np.float64) + volume.origin_lps_mm


def is_scanned(volume: Volume, points_mm: Floats) -> Mask:
    """Whether each point lies in a slice that the scanner really took."""
    slices = np.rint(points_mm[..., 0] / volume.spacing_zyx_mm[0]).astype(np.int64)
    return np.pad(volume.scanned, 1)[np.clip(slices + 1, 0, len(volume.scanned) + 1)]


def unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def spokes_around(axis: Floats, azimuths: Floats) -> Floats:
    """For each unit axis, a direction square to it at each azimuth."""
    first = unit(np.cross(axis, np.eye(3)[np.abs(axis).argmin(1)]))[:, None]
    second = np.cross(axis[:, None], first)
    return np.cos(azimuths)[:, None] * first + np.sin(azimuths)[:, None] * second


def in_parallel(work: Callable[..., None], count: int, *arguments: Any) -> None:
    """Share `work(first, end, *arguments)` over threads. Parts must write to separate places."""
    bounds = np.linspace(0, count, 4 * THREADS + 1).astype(int).tolist()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda part: work(*part, *arguments), pairwise(bounds)))


@kernel
def trilinear(values: NDArray[Any], z: float, y: float, x: float) -> float:
    depth, rows, columns = values.shape
    z = min(max(z, 0.0), depth - 1.001)
    y = min(max(y, 0.0), rows - 1.001)
    x = min(max(x, 0.0), columns - 1.001)
    # Unsigned indices spare numba its test for negative ones.
    k, j, i, one = np.uint64(z), np.uint64(y), np.uint64(x), np.uint64(1)
    w, v, u = z - int(z), y - int(y), x - int(x)
    a = values[k, j, i] * (1 - u) + values[k, j, i + one] * u
    b = values[k, j + one, i] * (1 - u) + values[k, j + one, i + one] * u
    c = values[k + one, j, i] * (1 - u) + values[k + one, j, i + one] * u
    d = values[k + one, j + one, i] * (1 - u) + values[k + one, j + one, i + one] * u
    return (a * (1 - v) + b * v) * (1 - w) + (c * (1 - v) + d * v) * w


@kernel
def _sample(values: NDArray[np.int16], index: Floats, out: Floats) -> None:
    for n in range(len(out)):
        out[n] = trilinear(values, index[n, 0], index[n, 1], index[n, 2])
