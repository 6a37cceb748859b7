"""How the cleansed wall bends, at one scale."""

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.grid import Floats, Integers
from sidelight.colon.wall import Scale
from sidelight.compiled import kernel


def curvatures(scale: Scale, points_mm: Floats) -> tuple[Floats, Floats, Floats]:
    """The least and greatest curvature per mm, positive on a bump, and the gradient per mm."""
    grid = scale.grid
    index = np.rint((points_mm - grid.origin_mm) / grid.spacing_mm).astype(np.int64)
    index = np.ascontiguousarray(np.clip(index, 1, np.array(grid.values.shape) - 2).reshape(-1, 3))
    out = np.empty((len(index), 5))
    _bending_at(grid.values, index, out)
    out = out.reshape(*points_mm.shape[:-1], 5) / grid.spacing_mm[0]
    slope = np.linalg.norm(out[..., 2:], axis=-1) * grid.spacing_mm[0] + 20
    return out[..., 0] / slope, out[..., 1] / slope, out[..., 2:]


@kernel
def bending(
    v: NDArray[np.int16], z: int, y: int, x: int
) -> tuple[float, float, float, float, float]:
    """The least and greatest second difference along the level surface, and the gradient."""
    twice = 2.0 * v[z, y, x]
    gz, zz = (v[z + 1, y, x] - v[z - 1, y, x]) / 2, v[z + 1, y, x] + v[z - 1, y, x] - twice
    gy, yy = (v[z, y + 1, x] - v[z, y - 1, x]) / 2, v[z, y + 1, x] + v[z, y - 1, x] - twice
    gx, xx = (v[z, y, x + 1] - v[z, y, x - 1]) / 2, v[z, y, x + 1] + v[z, y, x - 1] - twice
    zy = (v[z + 1, y + 1, x] - v[z + 1, y - 1, x] - v[z - 1, y + 1, x] + v[z - 1, y - 1, x]) / 4
    zx = (v[z + 1, y, x + 1] - v[z + 1, y, x - 1] - v[z - 1, y, x + 1] + v[z - 1, y, x - 1]) / 4
    yx = (v[z, y + 1, x + 1] - v[z, y + 1, x - 1] - v[z, y - 1, x + 1] + v[z, y - 1, x - 1]) / 4
    inverse = 1 / (gz * gz + gy * gy + gx * gx + 1e-6)
    hz, hy, hx = (
        zz * gz + zy * gy + zx * gx,
        zy * gz + yy * gy + yx * gx,
        zx * gz + yx * gy + xx * gx,
    )
    normal = (hz * gz + hy * gy + hx * gx) * inverse
    # The trace and the squared norm of the Hessian, each less its part along the gradient.
    mean = (zz + yy + xx - normal) / 2
    squares = zz * zz + yy * yy + xx * xx + 2 * (zy * zy + zx * zx + yx * yx)
    squares += normal * normal - 2 * (hz * hz + hy * hy + hx * hx) * inverse
    spread = np.sqrt(max(squares / 2 - mean * mean, 0.0))
    return mean - spread, mean + spread, gz, gy, gx


@kernel
def _bending_at(values: NDArray[np.int16], index: Integers, out: Floats) -> None:
    for n in range(len(index)):
        found = bending(values, index[n, 0], index[n, 1], index[n, 2])
        for column in range(5):
            out[n, column] = found[column]
