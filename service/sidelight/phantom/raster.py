"""Compiled loops that draw on a grid. Lengths are in mm from the first voxel, in z, y, x order.

The lumen is kept as a signed distance from its wall, positive inside, and stored as
`(distance + FAR_MM) * PER_MM`, so that an array of zeros has no lumen.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sidelight.compiled import kernel

Grid = NDArray[np.int16]
Rows = NDArray[np.float64]

FAR_MM = 5.0
PER_MM = 256.0
GAS_HU = -990.0
WALL_HU = 15.0
SLEEVE_MM = 3.0  # No bone or other gas comes nearer to the lumen than this.


@kernel
def span(center_mm: float, reach_mm: float, step_mm: float, size: int) -> tuple[int, int]:
    start = min(max(math.ceil((center_mm - reach_mm) / step_mm), 0), size)
    return start, max(min(math.floor((center_mm + reach_mm) / step_mm) + 1, size), start)


@kernel
def paint_ellipsoids(hu: Grid, spacing: Rows, rows: Rows, low_y: float, high_y: float) -> None:
    """Rows of centre, radii and HU, drawn in order and only between two values of y."""
    dz, dy, dx = spacing[0], spacing[1], spacing[2]
    edge = (dz + dy + dx) / 3
    for row in rows:
        cz, cy, cx, rz, ry, rx, value = row[0], row[1], row[2], row[3], row[4], row[5], row[6]
        z0, z1 = span(cz, rz + edge, dz, hu.shape[0])
        y0, y1 = span(cy, ry + edge, dy, hu.shape[1])
        rim = 0.6 * edge / min(rz, ry, rx)
        for z in range(z0, z1):
            for y in range(y0, y1):
                a, b = (z * dz - cz) / rz, (y * dy - cy) / ry
                outer = (1 + rim) ** 2 - a * a - b * b
                if outer <= 0 or not low_y <= y * dy <= high_y:
                    continue
                inner = max(max(1 - rim, 0.0) ** 2 - a * a - b * b, 0.0)
                x0, x3 = span(cx, rx * math.sqrt(outer), dx, hu.shape[2])
                x1, x2 = span(cx, rx * math.sqrt(inner) - 1e-6, dx, hu.shape[2])
                line, core = hu[z, y], hu[z, y, x1:x2]
                for x in range(len(core)):
                    core[x] = np.int16(value)
                for step in range(x3 - x0 - (x2 - x1)):
                    x = x0 + step if x0 + step < x1 else x0 + step + x2 - x1
                    c = (x * dx - cx) / rx
                    level = math.sqrt(a * a + b * b + c * c)
                    slope = math.sqrt((a / rz) ** 2 + (b / ry) ** 2 + (c / rx) ** 2) + 1e-9
                    cover = min(max(0.5 + (1 - level) * (level + 1e-6) / slope / edge, 0.0), 1.0)
                    line[x] += np.int16(cover * (value - line[x]))


@kernel
def mould_balls(lumen: Grid, spacing: Rows, rows: Rows, sign: float) -> None:
    """Rows of centre, radius and fillet. They open the lumen (sign 1) or stand in it (sign -1)."""
    dz, dy, dx = spacing[0], spacing[1], spacing[2]
    far, scale, side = np.float32(FAR_MM), np.float32(PER_MM), np.float32(sign)
    for row in rows:
        cz, cy, cx, reach = row[0], row[1], row[2], row[3] + FAR_MM
        radius, fillet, step = np.float32(row[3]), np.float32(row[4]), np.float32(dx)
        rounding, zero = np.float32(0.25 / row[4]), np.float32(0)
        z0, z1 = span(cz, reach, dz, lumen.shape[0])
        y0, y1 = span(cy, reach, dy, lumen.shape[1])
        for z in range(z0, z1):
            for y in range(y0, y1):
                aside = np.float32((z * dz - cz) ** 2 + (y * dy - cy) ** 2)
                if aside >= reach * reach:
                    continue
                x0, x1 = span(cx, math.sqrt(reach * reach - aside), dx, lumen.shape[2])
                line, first = lumen[z, y, x0:x1], np.float32(x0 * dx - cx)
                for x in range(len(line)):
                    along = first + np.float32(np.int32(x)) * step
                    old = side * (np.float32(line[x]) / scale - far)
                    new = radius - np.sqrt(aside + along * along)
                    near = max(fillet - abs(old - new), zero)
                    joined = side * (max(old, new) + near * near * rounding)
                    line[x] = np.int16(max(joined + far, zero) * scale)


@kernel
def mould_folds(lumen: Grid, spacing: Rows, rows: Rows) -> None:
    """Crescents: a bowed disc, less a round opening that lies off its centre.

    A row has the centre, the unit normal, the unit vector to the crest, and then the disc's
    radius, the opening's radius and offset, half the thickness, the fillet and the bow per mm.
    """
    dz, dy, dx = spacing[0], spacing[1], spacing[2]
    for row in rows:
        disc, opening, offset = row[9], row[10], row[11]
        half, fillet, bow = row[12], row[13], row[14]
        slab = half + fillet + 1.5 + abs(bow) * disc * disc
        reach = disc + half + fillet + 1.5
        z0, z1 = span(row[0], reach, dz, lumen.shape[0])
        y0, y1 = span(row[1], reach, dy, lumen.shape[1])
        normal_x = row[5] if abs(row[5]) > 1e-4 else 1e-4
        for z in range(z0, z1):
            for y in range(y0, y1):
                a, b = z * dz - row[0], y * dy - row[1]
                if a * a + b * b >= reach * reach:
                    continue
                across = a * row[3] + b * row[4]
                x0, x1 = span(row[2], math.sqrt(reach * reach - a * a - b * b), dx, lumen.shape[2])
                x2, x3 = span(row[2] - across / normal_x, slab / abs(normal_x), dx, lumen.shape[2])
                for x in range(max(x0, x2), min(x1, x3)):
                    c = x * dx - row[2]
                    t, u = across + c * row[5], a * row[6] + b * row[7] + c * row[8]
                    v2 = max(a * a + b * b + c * c - t * t - u * u, 0.0)
                    beyond = max(opening - math.sqrt((u + offset) ** 2 + v2), 0.0)
                    if beyond > half + FAR_MM:
                        continue
                    beyond = max(beyond, math.sqrt(u * u + v2) - disc)
                    new = math.sqrt((t - bow * v2) ** 2 + beyond * beyond) - half
                    old = lumen[z, y, x] / PER_MM - FAR_MM
                    near = max(fillet - abs(old - new), 0.0)
                    joined = min(old, new) - near * near / (4 * fillet)
                    lumen[z, y, x] = np.int16(max(joined + FAR_MM, 0.0) * PER_MM)


@kernel
def inflate(hu: Grid, lumen: Grid, edge_mm: float, wall_mm: float) -> None:
    """Draw the lumen as gas, inside a thin wall."""
    flat_hu, flat_lumen = hu.reshape(-1), lumen.reshape(-1)
    sleeve, open_ = (FAR_MM - SLEEVE_MM) * PER_MM, (FAR_MM + edge_mm) * PER_MM
    for index in range(len(flat_hu)):
        if flat_lumen[index] > open_:
            flat_hu[index] = np.int16(GAS_HU)
        elif flat_lumen[index] > sleeve:
            depth = flat_lumen[index] / PER_MM - FAR_MM
            value = min(max(flat_hu[index], -110.0), 60.0)
            value += min(max(0.5 + (depth + wall_mm) / edge_mm, 0.0), 1.0) * (WALL_HU - value)
            value += min(max(0.5 + depth / edge_mm, 0.0), 1.0) * (GAS_HU - value)
            flat_hu[index] = np.int16(value)


@kernel
def pour(hu: Grid, lumen: Grid, spacing: Rows, rows: Rows, down: float) -> None:
    """Rows of centre, radius, y of the surface and HU: fill the lumen in each ball from below."""
    dz, dy, dx = spacing[0], spacing[1], spacing[2]
    edge = (dz + dy + dx) / 3
    for row in rows:
        z0, z1 = span(row[0], row[3], dz, hu.shape[0])
        y0, y1 = span(row[1], row[3], dy, hu.shape[1])
        for z in range(z0, z1):
            for y in range(y0, y1):
                left = row[3] ** 2 - (z * dz - row[0]) ** 2 - (y * dy - row[1]) ** 2
                below = down * (y * dy - row[4])
                if left <= 0 or below < -3:
                    continue
                x0, x1 = span(row[2], math.sqrt(left), dx, hu.shape[2])
                for x in range(x0, x1):
                    depth = lumen[z, y, x] / PER_MM - FAR_MM
                    if depth > -edge / 2:
                        meniscus = 2.2 * max(1 - max(depth, 0.0) / 4, 0.0) ** 3
                        wet = min(max(0.5 + (below + meniscus) / dy, 0.0), 1.0)
                        content = GAS_HU + wet * (row[5] - GAS_HU)
                        if wet > 0:
                            share = min(0.5 + depth / edge, 1.0)
                            hu[z, y, x] = np.int16(WALL_HU + share * (content - WALL_HU))


@kernel
def expose_slice(
    stack: Grid,
    weights: NDArray[np.float32],
    taps: NDArray[np.float32],
    noise: NDArray[np.float32],
    gain: NDArray[np.float32],
    out: Grid,
) -> None:
    """One image: a weighted sum of slices, a symmetric filter of five taps, and noise."""
    rows, columns = out.shape
    mixed, line = np.zeros((rows, columns), np.float32), np.empty(columns + 4, np.float32)
    for z in range(len(weights)):
        weight, flat, source = weights[z], mixed.reshape(-1), stack[z].reshape(-1)
        for index in range(len(flat)):
            flat[index] += weight * np.float32(source[index])
    t0, t1, t2 = taps[0], taps[1], taps[2]
    for y in range(rows):
        a, b, c = mixed[max(y - 2, 0)], mixed[max(y - 1, 0)], mixed[y]
        d, e = mixed[min(y + 1, rows - 1)], mixed[min(y + 2, rows - 1)]
        for x in range(columns):
            line[x + 2] = t0 * c[x] + t1 * (b[x] + d[x]) + t2 * (a[x] + e[x])
        line[0] = line[1] = line[2]
        line[columns + 2] = line[columns + 3] = line[columns + 1]
        grain, strength, target = noise[y % len(noise)], gain[y], out[y]
        for x in range(columns):
            value = t0 * line[x + 2] + t1 * (line[x + 1] + line[x + 3])
            value += t2 * (line[x] + line[x + 4])
            # Fewer photons are stopped along the rays that cross gas.
            density = min(np.float32(1) + value * np.float32(0.0004), np.float32(1.15))
            value += grain[x] * strength[x] * density
            target[x] = np.int16(max(value, np.float32(-1024)))
