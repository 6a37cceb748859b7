"""The trunk around the colon: enough of each organ to mislead a careless segmentation."""

import numpy as np
from scipy import ndimage

from sidelight.imaging.volume import Point
from sidelight.phantom.canvas import Canvas
from sidelight.phantom.course import SPINE_FROM_Z_MM, SPINE_RADIUS_MM, SPINE_Y_MM, Build, unit
from sidelight.phantom.growth import Vector
from sidelight.phantom.patient import Patient
from sidelight.phantom.raster import GAS_HU

FAT_HU, MUSCLE_HU, ORGAN_HU, LUNG_HU = -100.0, 48.0, 55.0, -840.0
CORTEX_HU, MARROW_HU, METAL_HU = 750.0, 190.0, 3000.0
HIP_LPS_MM, HIP_RADIUS_MM = (88.0, 0.0, 48.0), 22.0

# Centre and radii in x, y, z, and HU, for a trunk of the reference size.
ORGANS = [
    ((-72, 22, 500), (68, 68, 135), LUNG_HU),
    ((72, 22, 500), (68, 68, 135), LUNG_HU),
    ((-62, 0, 352), (84, 84, 60), ORGAN_HU),  # Liver.
    ((68, 2, 350), (74, 76, 56), FAT_HU),  # Under the left dome.
    ((84, 58, 355), (36, 24, 42), ORGAN_HU),  # Spleen.
    ((-62, 52, 275), (24, 24, 52), 32.0),  # Kidneys.
    ((64, 52, 288), (24, 24, 52), 32.0),
    ((-38, 42, 190), (17, 18, 110), MUSCLE_HU),  # Psoas.
    ((38, 42, 190), (17, 18, 110), MUSCLE_HU),
    ((0, -28, 58), (36, 30, 26), 12.0),  # Bladder.
    ((0, 35, 0), (32, 42, 34), MUSCLE_HU),  # Pelvic floor.
]
BONES = [
    ((-112, 48, 125), (9, 30, 48)),  # Iliac wings.
    ((112, 48, 125), (9, 30, 48)),
    ((0, 90, 118), (32, 10, 52)),  # Sacrum.
    ((0, -68, 30), (34, 9, 15)),  # Pubis.
    ((-88, 0, 48), (22, 22, 22)),  # Femoral heads.
    ((88, 0, 48), (22, 22, 22)),
]


def trunk_bounds_mm(build: Build, low_z: float, high_z: float) -> tuple[Vector, Vector]:
    x, y = np.array([build.half_width_mm, build.half_depth_mm]) + build.fat_mm + 5
    return np.array([-x, -y, low_z]), np.array([x, y, high_z])


def draw_trunk(canvas: Canvas, build: Build, from_z: float, to_z: float) -> None:
    """Skin, muscle, fat, aorta, spine, and ribs between two heights."""
    width, depth, (sx, sy, sz) = build.half_width_mm, build.half_depth_mm, build.scale_xyz
    canvas.begin(
        [
            (0, 0, width + build.fat_mm, depth + build.fat_mm, 0.0),
            (0, 0, width + build.fat_mm - 1.5, depth + build.fat_mm - 1.5, FAT_HU),
            (0, 0, width - 3, depth - 3, MUSCLE_HU),
            (0, 0, width - 16, depth - 14, FAT_HU),
            (-30 * sx, 88 * sy, 26, 18, MUSCLE_HU),
            (30 * sx, 88 * sy, 26, 18, MUSCLE_HU),
        ]
    )
    canvas.ellipsoid((10, 18 * sy, 420), (11, 11, 280), 42)
    for z in np.arange(SPINE_FROM_Z_MM * sz + 20, to_z + 20, 32):
        _bone(canvas, (0, SPINE_Y_MM * sy, z), (SPINE_RADIUS_MM + 3, SPINE_RADIUS_MM, 16))
        _bone(canvas, (0, SPINE_Y_MM * sy + 40, z - 8), (5, 15, 8))
    turn = np.linspace(-0.3, np.pi + 0.3, 200)
    for z in np.arange(from_z, to_z + 40, 30):
        rib = [
            (width - 9) * np.cos(turn),
            (depth - 8) * np.sin(turn),
            z - 35 * np.abs(np.cos(turn)),
        ]
        canvas.balls(np.column_stack(rib), 4.0, 520)


def draw_abdomen(canvas: Canvas, patient: Patient, rng: np.random.Generator) -> None:
    scale = patient.build.scale_xyz
    top_z = float(canvas.volume.to_lps_mm(canvas.volume.hu.shape)[2])
    draw_trunk(canvas, patient.build, 330 * scale[2], top_z)
    for center, radii, hu in ORGANS[:2]:
        canvas.ellipsoid(center * scale, radii * scale, hu)
        draw_vessels(canvas, center * scale, radii * scale, 1500, rng)
    for center, radii, hu in ORGANS[2:]:
        canvas.ellipsoid(center * scale, radii * scale, hu)
    for center, radii in BONES:
        _bone(canvas, center * scale, radii * scale)
    if patient.hip_prosthesis:
        canvas.balls(hip_lps_mm(patient.build), HIP_RADIUS_MM - 3, METAL_HU)
    draw_vessels(canvas, (0, -10, 220) * scale, (135, 80, 150) * scale, 500, rng)
    _small_bowel(canvas, patient, rng)
    draw_stomach(canvas, (22, -28, 362) * scale, patient.stomach_gas, rng)


def hip_lps_mm(build: Build) -> Point:
    x, y, z = (HIP_LPS_MM * build.scale_xyz).tolist()
    return x, y, z


def draw_vessels(
    canvas: Canvas, center: Vector, radii: Vector, count: int, rng: np.random.Generator
) -> None:
    starts = center + radii * unit(rng.normal(size=(count, 3))) * rng.random((count, 1)) ** (1 / 3)
    runs = unit(rng.normal(size=(count, 1, 3))) * np.arange(-4, 4, 1.3)[:, None]
    radius_mm = np.repeat(rng.uniform(0.7, 1.7, count), runs.shape[1])
    canvas.balls(starts[:, None] + runs, radius_mm, 30)


def draw_stomach(canvas: Canvas, center: Vector, gas: float, rng: np.random.Generator) -> None:
    radii = np.array([38, 26, 27]) * (0.65 + 0.5 * gas) * rng.uniform(0.9, 1.1, 3)
    canvas.ellipsoid(center, radii + 4, 35)
    canvas.ellipsoid(center, radii, 15)
    canvas.ellipsoid(center, radii, GAS_HU, center[1] + canvas.down * radii[1] * (1.4 * gas - 0.6))


def _small_bowel(canvas: Canvas, patient: Patient, rng: np.random.Generator) -> None:
    scale = patient.build.scale_xyz
    middle, extent = np.array([12, -25, 210]) * scale, np.array([78, 42, 95]) * scale
    for _ in range(16):
        headings = unit(ndimage.gaussian_filter1d(rng.normal(size=(30, 3)), 3, axis=0))
        wandering = rng.uniform(-1.2, 1.2, 3) + np.cumsum(headings * 4.5, axis=0) / extent
        path = middle + extent * np.sin(wandering)
        inflated = rng.random() < 0.5 * patient.small_bowel_gas
        radius_mm = rng.uniform(9, 13) if inflated else rng.uniform(6, 9)
        canvas.balls(path, radius_mm + 1.5, 30)
        if inflated:
            canvas.balls(path[::2], radius_mm * rng.uniform(0.8, 1, 15), GAS_HU)
            continue
        if patient.tagged and rng.random() < 0.6:
            content_hu = patient.fluid_hu * rng.uniform(0.3, 0.8)
            canvas.balls(path, radius_mm * rng.uniform(0.5, 0.9, len(path)), content_hu)
        bubbles = path[rng.random(len(path)) < 0.05 + 0.2 * patient.small_bowel_gas]
        rise = np.array([0, -canvas.down * radius_mm / 3, 0])
        canvas.balls(bubbles + rise, radius_mm * rng.uniform(0.3, 0.7, len(bubbles)), GAS_HU)


def _bone(canvas: Canvas, center: Vector | Point, radii: Vector | Point) -> None:
    canvas.ellipsoid(center, radii, CORTEX_HU)
    canvas.ellipsoid(center, np.asarray(radii) - 2, MARROW_HU)
