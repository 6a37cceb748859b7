"""The scan at about 2 mm, where the gross anatomy is worked out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.grid import Grid, Integers, Mask, in_parallel, is_scanned
from sidelight.compiled import kernel
from sidelight.imaging.volume import Volume

VOXEL_MM = 2.0
MARGIN_VOXELS = 5  # Lets every step look this far from a voxel without testing bounds.
AIR_HU = -1000
SKIN_HU = -500
LONGEST_BRIDGED_GAP_MM = 10


@dataclass(frozen=True, eq=False)
class Overview:
    """`enclosed` is what the skin surrounds in each slice, less the longer gaps in the scan."""

    grid: Grid
    enclosed: Mask
    body_centre_yx_mm: tuple[float, float]
    scanned_mm: float

    @property
    def hu(self) -> NDArray[np.int16]:
        return self.grid.values.ravel()


def make_overview(volume: Volume) -> Overview:
    spacing_mm = np.array(volume.spacing_zyx_mm, np.float64)
    block = np.clip(np.rint(VOXEL_MM / spacing_mm - 0.01).astype(np.int64), 1, volume.hu.shape)
    blocks = volume.hu.shape // block
    hu = np.full(blocks + 2 * MARGIN_VOXELS, AIR_HU, np.int16)
    enclosed = np.zeros(hu.shape, np.bool_)
    in_parallel(_average_and_enclose, blocks[0], volume.hu, block, hu, enclosed)
    origin_mm = ((block - 1) / 2 - MARGIN_VOXELS * block) * spacing_mm
    grid = Grid(hu, origin_mm, block * spacing_mm)

    slices_mm = grid.points_mm(np.arange(len(hu)) * grid.steps[0])
    reach = np.array([LONGEST_BRIDGED_GAP_MM / 2, 0, 0])
    bridged = is_scanned(volume, slices_mm - reach) & is_scanned(volume, slices_mm + reach)
    enclosed[~(is_scanned(volume, slices_mm) | bridged)] = False

    shadow = enclosed[::4].sum(0) + 1e-9
    centre = [np.average(np.arange(shadow.shape[a]), weights=shadow.sum(1 - a)) for a in (0, 1)]
    y_mm, x_mm = centre * grid.spacing_mm[1:] + origin_mm[1:]
    return Overview(grid, enclosed, (y_mm, x_mm), float(volume.scanned.sum() * spacing_mm[0]))


@kernel
def _average_and_enclose(
    first: int,
    end: int,
    fine: NDArray[np.int16],
    block: Integers,
    hu: NDArray[np.int16],
    enclosed: Mask,
) -> None:
    # A mean keeps walls thinner than a block, which picking one voxel a block would lose.
    share = 1.0 / (block[0] * block[1] * block[2])
    sums = np.empty(fine.shape[2], np.int32)
    for z in range(first, end):
        for y in range(fine.shape[1] // block[1]):
            sums.fill(0)
            for k in range(block[0]):
                for j in range(block[1]):
                    row = fine[z * block[0] + k, y * block[1] + j]
                    for x in range(len(row)):
                        sums[x] += row[x]
            out = hu[z + MARGIN_VOXELS, y + MARGIN_VOXELS]
            for x in range(fine.shape[2] // block[2]):
                total = 0
                for i in range(block[2]):
                    total += sums[np.uint64(x * block[2] + i)]
                out[x + MARGIN_VOXELS] = total * share
        _enclose(hu[z + MARGIN_VOXELS], enclosed[z + MARGIN_VOXELS])


@kernel
def _enclose(hu: NDArray[np.int16], enclosed: Mask) -> None:
    """Flood the outside air in one slice: in 3D, the rectal tube would let it into the colon."""
    rows, columns = hu.shape
    for y in range(1, rows - 1):
        for x in range(1, columns - 1):
            enclosed[y, x] = True
    flat_hu, flat = hu.reshape(-1), enclosed.reshape(-1)
    stack = np.empty(rows * columns, np.int64)
    stack[0], size = columns + 1, 1
    flat[columns + 1] = False
    while size:
        size -= 1
        here = stack[size]
        for near in (here - columns, here + columns, here - 1, here + 1):
            if flat[near] and flat_hu[near] < SKIN_HU:
                flat[near] = False
                stack[size] = near
                size += 1
