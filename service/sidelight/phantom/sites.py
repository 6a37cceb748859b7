"""Where the colon's wall is in a real scan, by rules that share nothing with the detector.

The rules prefer to miss some colon than to take another organ for it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sidelight.imaging.volume import Position, Volume
from sidelight.phantom.growth import Vector
from sidelight.phantom.shapes import Field

THIN_MM = 1.1  # Every second voxel is enough along an axis that is finer than this.
GAS_HU = -800
PURE_GAS_HU = -935  # Lung and a frothy stomach are denser.
TAGGED_HU = 250
LEAST_GAS_ML = 50
STOMACH_SHARE = 0.3  # Gas that lies wholly in this top share of the scan may be the stomach.
RECTAL_TUBE_MM = 55
SURFACE_FILM_MM = 2.6  # The blurred surface of a pool, which has the HU of tissue.

# The array axis along which gravity pulls, and its sign.
GRAVITY = {
    Position.SUPINE: (1, 1),
    Position.UNKNOWN: (1, 1),
    Position.PRONE: (1, -1),
    Position.LEFT_DECUBITUS: (2, 1),
    Position.RIGHT_DECUBITUS: (2, -1),
}


@dataclass(frozen=True, eq=False)
class Sites:
    """Lumen voxels beside the wall, and the HU of the tagged fluid."""

    dry_zyx: Vector
    wet_zyx: Vector
    fluid_hu: float


def find_sites(volume: Volume) -> Sites:
    strides = np.where(np.asarray(volume.spacing_zyx_mm) < THIN_MM, 2, 1)
    spacing_mm = strides * volume.spacing_zyx_mm
    hu = np.ascontiguousarray(volume.hu[:: strides[0], :: strides[1], :: strides[2]])
    gas = _colon_gas(hu, float(spacing_mm.prod()) / 1000)
    pool, film = _pools(hu, gas, volume.position)
    beside_wall = ndimage.minimum_filter(gas | pool | film, 3) == 0
    if gas.any():
        beside_wall[: gas.any(axis=(1, 2)).argmax() + int(RECTAL_TUBE_MM / spacing_mm[0])] = False
    return Sites(
        dry_zyx=(np.argwhere(beside_wall & gas) * strides).astype(np.float64),
        wet_zyx=(np.argwhere(beside_wall & pool) * strides).astype(np.float64),
        fluid_hu=float(np.median(hu[pool])) if pool.any() else 2.0 * TAGGED_HU,
    )


def openness(hu: Field, volume: Volume, fluid_hu: float) -> Field:
    """The share of each voxel of a box that is gas or tagged fluid."""
    tagged = hu > TAGGED_HU
    if tagged.mean() > 0.05:
        fluid_hu = float(np.percentile(hu[tagged], 70))
    gas_share = np.clip(hu / -1000, 0, 1)
    fluid_share = np.clip(ndimage.gaussian_filter(hu, 0.5) / fluid_hu, 0, 1)
    axis, sign = GRAVITY[volume.position]
    reach = max(2, round(SURFACE_FILM_MM / volume.spacing_zyx_mm[axis]))
    film = _dragged(gas_share > 0.5, axis, sign, reach)
    film &= _dragged(fluid_share > 0.6, axis, -sign, reach)
    return np.maximum(np.maximum(gas_share, fluid_share), film).astype(np.float32)


def _colon_gas(hu: NDArray[np.int16], voxel_ml: float) -> NDArray[np.bool_]:
    pieces, _ = ndimage.label(hu < GAS_HU)
    gas = np.zeros(hu.shape, bool)
    for number, box in enumerate(ndimage.find_objects(pieces), start=1):
        if hu[box].size * voxel_ml < LEAST_GAS_ML or box[0].start > (1 - STOMACH_SHARE) * len(hu):
            continue
        if any(box[axis].start == 0 or box[axis].stop == hu.shape[axis] for axis in (1, 2)):
            continue
        piece = pieces[box] == number
        if piece.sum() * voxel_ml >= LEAST_GAS_ML and np.median(hu[box][piece]) < PURE_GAS_HU:
            gas[box] |= piece
    return gas


def _pools(
    hu: NDArray[np.int16], gas: NDArray[np.bool_], position: Position
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Tagged fluid that lies straight below the colon's gas, and the film between the two."""
    axis, sign = GRAVITY[position]
    tagged = hu > TAGGED_HU
    below_gas = _dragged(gas, axis, sign, 3)
    pool = below_gas & tagged
    layers, bright = (np.moveaxis(mask, axis, 0)[::sign] for mask in (pool, tagged))
    for layer in range(1, len(layers)):
        layers[layer] |= layers[layer - 1] & bright[layer]
    return pool, below_gas & _dragged(pool, axis, -sign, 3)


def _dragged(mask: NDArray[np.bool_], axis: int, sign: int, voxels: int) -> NDArray[np.bool_]:
    """The union of a mask with its copies moved up to so many voxels along an axis."""
    result = mask.copy()
    target, source = (np.moveaxis(array, axis, 0)[::sign] for array in (result, mask))
    for shift in range(1, voxels + 1):
        target[shift:] |= source[:-shift]
    return result
