"""Intensity moments and texture, in the scan's own HU."""

import numpy as np

from sidelight.colon.features.sampling import BALL, in_frame
from sidelight.colon.grid import Floats, Grid
from sidelight.colon.outline import STEPS_PAST_RIM, Outlines
from sidelight.colon.wall import LUMEN, Wall

FAT_HU, GAS_HU, TAGGED_HU = -40, -300, 200
SOFT_TISSUE_HU = (-25, 180)
_TISSUE_RANGE_HU = (-200, 90)
_UNDER_MM = (1.6, 2.6)
_DEPTHS_MM = np.arange(0.5, 12.1, 1.0)
_BESIDE_AXIS = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])


def _fleshiness(hu: Floats) -> Floats:
    """1 for soft tissue, falling to 0 towards fat and towards contrast."""
    return np.interp(hu, (-90, 10, 130, 280), (0, 1, 1, 0))


def density_features(hu: Grid, wall: Wall, bumps: Outlines) -> dict[str, Floats]:
    # The core keeps clear of the surface, where every voxel is partly lumen.
    radius_mm = 0.3 * bumps.ellipse[1]
    half_depth_mm = np.maximum(0.3 * bumps.height_mm, 0.7)
    sunk_mm = np.maximum(bumps.height_mm / 2, 1.3) + 0.6
    core_centre_mm = bumps.centre_mm + bumps.axis * (bumps.height_mm / 2 - sunk_mm)[:, None]
    sizes_mm = np.stack([half_depth_mm, radius_mm, radius_mm], -1)[:, None]
    core_mm = core_centre_mm[:, None] + in_frame(bumps, BALL * sizes_mm)
    core = hu.at(core_mm)
    low, median, high = np.quantile(core, [0.1, 0.5, 0.9], axis=1)
    deviation = core - core.mean(1, keepdims=True)
    spread = core.std(1) + 1e-3
    step = hu.at(core_mm + np.array([0, 1.0, 1.0])) - core
    shares = (np.clip(core // 40, -8, 8)[..., None] == np.arange(-8, 9)).mean(1)

    # Five parallel needles from the top inwards.
    needles = np.zeros((len(bumps), len(_BESIDE_AXIS), len(_DEPTHS_MM), 3))
    needles[..., 0] = -_DEPTHS_MM
    needles[..., 1:] = _BESIDE_AXIS[:, None] * (0.15 * bumps.ellipse[1])[:, None, None, None]
    inwards = hu.at(bumps.top_mm[:, None] + in_frame(bumps, needles.reshape(len(bumps), -1, 3)))
    inwards = inwards.reshape(len(bumps), len(_BESIDE_AXIS), len(_DEPTHS_MM)).mean(1)
    soft = (inwards > SOFT_TISSUE_HU[0]) & (inwards < SOFT_TISSUE_HU[1])
    in_head = np.maximum(bumps.height_mm, 2)[:, None] + 1.5 > _DEPTHS_MM
    base_mm = bumps.top_mm - bumps.axis * (bumps.height_mm + 3)[:, None]
    on_lesion = np.stack([hu.at(bumps.points_mm(bumps.even_rim * 0.45, d)) for d in _UNDER_MM])
    on_wall = np.stack([hu.at(bumps.points_mm(bumps.rim + STEPS_PAST_RIM, d)) for d in _UNDER_MM])
    on_lesion, on_wall = (np.clip(layers, *_TISSUE_RANGE_HU) for layers in (on_lesion, on_wall))
    return {
        "denser_than_wall": on_lesion.mean((0, 2)) - on_wall.mean((0, 2)),
        "fleshy_surface": 100 * _fleshiness(on_lesion.mean(0)).mean(1),
        "fleshy_core": 100 * _fleshiness(core.reshape(len(core), -1, 4).mean(-1)).mean(1),
        "wall_density": on_wall.mean((0, 2)),
        "density": median,
        "density_off_tissue": np.abs(np.clip(median, -400, 500) - 45),
        "density_mean": core.mean(1),
        "density_low": low,
        "density_high": high,
        "density_spread": spread,
        "density_skew": (deviation * deviation * deviation).mean(1) / spread**3,
        "density_kurtosis": np.square(deviation * deviation).mean(1) / spread**4,
        "solidity": 100 - 100 * wall.sharp.at(core_mm).mean(1) / LUMEN,
        "soft_tissue_share": 100 * ((core > FAT_HU) & (core < TAGGED_HU)).mean(1),
        "fat_share": 100 * ((core < FAT_HU) & (core > GAS_HU)).mean(1),
        "gas_share": 100 * (core < GAS_HU).mean(1),
        "tagged_share": 100 * (core > TAGGED_HU).mean(1),
        "graininess": np.abs(step).mean(1),
        "entropy": -(shares * np.log2(shares + 1e-9)).sum(1),
        "density_under_surface": inwards[:, 1:3].mean(1),
        "peak_density": np.where(in_head, inwards, -1000).max(1),
        "soft_tissue_depth": soft.sum(1).astype(float),
        "soft_tissue_in_head": 100 * (soft & in_head).sum(1) / in_head.sum(1),
        "base_density": hu.at(base_mm[:, None] + BALL[::4] * 1.5).mean(1),
    }
