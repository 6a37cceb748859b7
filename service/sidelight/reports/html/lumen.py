"""A mark as an endoscope would see it, with tagged fluid drained away."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from sidelight.colon.grid import trilinear
from sidelight.compiled import kernel
from sidelight.imaging.volume import Point, Position, Volume

SIZE_PX = 320
SMOOTHING_MM = 0.6
TISSUE_HU = 50
TAGGED_HU = 200
FILM_MM = 3.0  # Blur leaves a film like tissue, about this thick, where gas meets tagged fluid.
WALL_CLEARANCE_MM = 1.5
WALL_LEVEL = 0.6  # Of openness. At a half, blur would tear holes in thin folds.
STEP_MM = 0.8
FINE_STEP_MM = 0.35
MUCOSA_RGB = np.array([240, 164, 140], np.float32)

# The array axis along which fluid settles, and in which direction.
DOWNWARD = {
    Position.SUPINE: [(1, 1)],
    Position.PRONE: [(1, -1)],
    Position.LEFT_DECUBITUS: [(2, 1)],
    Position.RIGHT_DECUBITUS: [(2, -1)],
    Position.UNKNOWN: [(1, 1), (1, -1), (2, 1), (2, -1)],
}


def lumen_picture(
    cube: Volume,
    center_lps_mm: Point,
    toward_lumen_lps: Point,
    diameter_mm: float,
    yaw_deg: float = 0,
    pitch_deg: float = 0,
) -> Image.Image:
    """The wall around a mark, which is at the picture's centre. Yaw and pitch walk around it."""
    openness = _openness(cube)
    spacing = np.array(cube.spacing_zyx_mm, np.float64)
    target = cube.to_index_zyx(center_lps_mm) * spacing
    back, right, up = (
        np.ascontiguousarray(axis[::-1])
        for axis in _camera_axes_lps(toward_lumen_lps, yaw_deg, pitch_deg)
    )
    distance_mm = _room_mm(openness, spacing, target, back, max(22.0, 1.8 * diameter_mm))
    half_view = min(max(12.0, 1.1 * diameter_mm) / distance_mm, 1.7)
    light = np.zeros((2, SIZE_PX, SIZE_PX), np.float32)
    eye = target + back * distance_mm
    _cast(openness, spacing, eye, -back, right * half_view, up * half_view, distance_mm, light)
    rgb = light[0, ..., None] * MUCOSA_RGB + light[1, ..., None] * 255
    return Image.fromarray(rgb.clip(0, 255).astype(np.uint8))


def warm_up() -> None:
    """Compile the ray caster, or load it from the cache."""
    cube = Volume(np.zeros((3, 3, 3), np.int16), (0, 0, 0), (1, 1, 1), np.ones(3, bool), 1)
    lumen_picture(cube, (1, 1, 1), (1, 0, 0), 1)


def _openness(cube: Volume) -> NDArray[np.float32]:
    """1 in gas and tagged fluid, 0 in tissue."""
    hu = _smoothed(cube.hu.astype(np.float32), cube.spacing_zyx_mm)
    gas = (hu * np.float32(-0.001)).clip(0, 1)
    dense_hu = hu[hu > TAGGED_HU]
    if not dense_hu.size:
        return gas
    fluid_hu = max(float(np.percentile(dense_hu[::7], 60)), 2 * TAGGED_HU - TISSUE_HU)
    fluid = ((hu - TISSUE_HU) / (fluid_hu - TISSUE_HU)).clip(0, 1)
    openness = np.maximum(gas, fluid)
    for axis, sign in DOWNWARD[cube.position]:
        reach = math.ceil(FILM_MM / cube.spacing_zyx_mm[axis])
        film = np.minimum(_most(gas, axis, -sign, reach), _most(fluid, axis, sign, reach))
        np.maximum(openness, film, out=openness)
    return _smoothed(openness, cube.spacing_zyx_mm)  # The film's rim is ragged.


def _smoothed(values: NDArray[np.float32], spacing_zyx_mm: Point) -> NDArray[np.float32]:
    """Blur in place with three taps an axis, at a fifth of the cost of SciPy's Gaussian."""
    for axis, spacing_mm in enumerate(spacing_zyx_mm):
        along = np.moveaxis(values, axis, 0)
        flow = along[1:] - along[:-1]
        flow *= min((SMOOTHING_MM / spacing_mm) ** 2 / 2, 1 / 3)
        along[:-1] += flow
        along[1:] -= flow
    return values


def _most(values: NDArray[np.float32], axis: int, sign: int, reach: int) -> NDArray[np.float32]:
    """The largest value within `reach` voxels in one direction."""
    most = values.copy()
    source, target = (np.moveaxis(array, axis, 0)[::sign] for array in (values, most))
    for step in range(1, reach + 1):
        np.maximum(target[:-step], source[step:], out=target[:-step])
    return most


def _camera_axes_lps(
    toward_lumen_lps: Point, yaw_deg: float, pitch_deg: float
) -> tuple[NDArray[np.float64], ...]:
    """Back, right and up: right-handed, so that the picture is no mirror image."""
    back = np.array(toward_lumen_lps if any(toward_lumen_lps) else (0, -1, 0), np.float64)
    back /= np.linalg.norm(back)
    right = np.cross((0, 0, 1) if abs(back[2]) < 0.9 else (0, -1, 0), back)
    right /= np.linalg.norm(right)
    up = np.cross(back, right)
    yaw, pitch = math.radians(yaw_deg), math.radians(pitch_deg)
    level = math.cos(yaw) * back + math.sin(yaw) * right
    right = np.cross(up, level)
    back = math.cos(pitch) * level + math.sin(pitch) * up
    return back, right, np.cross(back, right)


def _room_mm(
    openness: NDArray[np.float32],
    spacing: NDArray[np.float64],
    target: NDArray[np.float64],
    back: NDArray[np.float64],
    wanted_mm: float,
) -> float:
    """How far the camera can back away from the mark before it meets the opposite wall."""
    distances_mm = np.arange(0.5, wanted_mm, 0.5)
    path = (target + distances_mm[:, None] * back) / spacing
    is_open = ndimage.map_coordinates(openness, path.T, order=1) > WALL_LEVEL
    first = int(is_open.argmax())
    length = int(np.append(is_open[first:], False).argmin())
    if not length:
        return wanted_mm  # No lumen lies that way: the rays start where they first find some.
    near_mm, far_mm = distances_mm[first], distances_mm[first + length - 1]
    return float(max(far_mm - WALL_CLEARANCE_MM, (near_mm + far_mm) / 2))


@kernel
def _wall_mm(field: NDArray[np.float32], start: Point, per_mm: Point) -> float:
    """How far a ray runs to the first wall after the lumen; negative if it leaves the cube."""
    depth_mm, step_mm, was_open = 0.0, STEP_MM, False
    while True:
        z = start[0] + per_mm[0] * depth_mm
        y = start[1] + per_mm[1] * depth_mm
        x = start[2] + per_mm[2] * depth_mm
        if not (
            0 <= z <= field.shape[0] - 1
            and 0 <= y <= field.shape[1] - 1
            and 0 <= x <= field.shape[2] - 1
        ):
            return -1.0
        if field[int(z + 0.5), int(y + 0.5), int(x + 0.5)] > 0.93:  # Well clear of the wall.
            was_open, step_mm = True, STEP_MM
        else:
            here = trilinear(field, z, y, x)
            if here < WALL_LEVEL and was_open:
                before = trilinear(
                    field, z - per_mm[0] * step_mm, y - per_mm[1] * step_mm, x - per_mm[2] * step_mm
                )
                past = WALL_LEVEL - here
                return depth_mm - step_mm * past / max(before - here, past)
            was_open, step_mm = here >= WALL_LEVEL, FINE_STEP_MM
        depth_mm += step_mm


@kernel
def _cast(
    field: NDArray[np.float32],
    spacing: NDArray[np.float64],
    eye: NDArray[np.float64],
    ahead: NDArray[np.float64],
    right: NDArray[np.float64],
    up: NDArray[np.float64],
    focus_mm: float,
    light: NDArray[np.float32],
) -> None:
    """Fill in the matt and the glossy light from a lamp at the eye. Vectors are zyx, in mm."""
    size = light.shape[1]
    start = (eye[0] / spacing[0], eye[1] / spacing[1], eye[2] / spacing[2])
    for row in range(size):
        for column in range(size):
            u, v = (2 * column + 1) / size - 1, 1 - (2 * row + 1) / size
            dz = ahead[0] + u * right[0] + v * up[0]
            dy = ahead[1] + u * right[1] + v * up[1]
            dx = ahead[2] + u * right[2] + v * up[2]
            length = math.sqrt(dz * dz + dy * dy + dx * dx)
            dz, dy, dx = dz / length, dy / length, dx / length
            per_mm = (dz / spacing[0], dy / spacing[1], dx / spacing[2])
            depth_mm = _wall_mm(field, start, per_mm)
            if depth_mm < 0:
                continue
            z = start[0] + per_mm[0] * depth_mm
            y = start[1] + per_mm[1] * depth_mm
            x = start[2] + per_mm[2] * depth_mm
            nz = (trilinear(field, z - 0.7, y, x) - trilinear(field, z + 0.7, y, x)) / spacing[0]
            ny = (trilinear(field, z, y - 0.7, x) - trilinear(field, z, y + 0.7, x)) / spacing[1]
            nx = (trilinear(field, z, y, x - 0.7) - trilinear(field, z, y, x + 0.7)) / spacing[2]
            steepness = math.sqrt(nz * nz + ny * ny + nx * nx) + 1e-9
            facing = max((nz * dz + ny * dy + nx * dx) / steepness, 0.0)
            lamp = 1.3 / (1 + 0.4 * (depth_mm / (focus_mm + 4)) ** 2)
            light[0, row, column] = min(lamp, 1.0) * (0.12 + 0.82 * facing)
            light[1, row, column] = lamp * 0.16 * facing**40
