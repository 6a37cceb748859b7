"""Decoded volumes on disk, so that a page can show any slice without decoding DICOM.

A file is one line of JSON and then the voxels, in cubic bricks. Stored slice by slice, one sagittal
plane would touch every page of the file.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from sidelight.disk import PRIVATE, replacing
from sidelight.imaging.volume import Position, Volume

FORMAT_VERSION = 1
BRICK = 32


@dataclass(frozen=True, eq=False)
class Planes:
    """Stands in for `Volume.hu` for whole planes: `[z, :, :]`, `[:, y, :]`, `[:, :, x]`."""

    bricks: NDArray[np.int16]  # Three axes choose a brick, and three a voxel in it.
    shape: tuple[int, ...]

    def __getitem__(self, cut: tuple[int | slice, ...]) -> NDArray[np.int16]:
        [(axis, index)] = [(axis, at) for axis, at in enumerate(cut) if not isinstance(at, slice)]
        tiles = np.moveaxis(self.bricks, (axis, axis + 3), (0, 1))[divmod(index, BRICK)]
        plane = tiles.swapaxes(1, 2).reshape(len(tiles) * BRICK, -1)
        rows, columns = self.shape[:axis] + self.shape[axis + 1 :]
        return plane[:rows, :columns]


def save_volume(volume: Volume, folder: Path, name: str) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "shape_zyx": volume.hu.shape,
        "origin_lps_mm": [float(mm) for mm in volume.origin_lps_mm],
        "spacing_zyx_mm": [float(mm) for mm in volume.spacing_zyx_mm],
        "scanned": volume.scanned.tolist(),
        "slice_thickness_mm": float(volume.slice_thickness_mm),
        "position": volume.position,
    }
    line = json.dumps(header).encode()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(_path(folder, name), PRIVATE) as file:
        file.write(line.ljust(len(line) | 63) + b"\n")  # Padded, so that the voxels are aligned.
        for z in range(0, len(volume.hu), BRICK):
            file.write(_bricks(volume.hu[z : z + BRICK]).data)


def open_volume(folder: Path, name: str) -> Volume | None:
    """A volume that reads one plane at a time; None if it was purged or is not written yet."""
    try:
        file = _path(folder, name).open("rb")
    except FileNotFoundError:
        return None
    with file:
        line = file.readline()
        header = json.loads(line)
        shape = tuple(header["shape_zyx"])
        counts = [-(-size // BRICK) for size in shape]
        bricks = np.memmap(file, "<i2", "r", len(line), (*counts, BRICK, BRICK, BRICK))
    return Volume(
        hu=cast(NDArray[np.int16], Planes(bricks, shape)),
        origin_lps_mm=tuple(header["origin_lps_mm"]),
        spacing_zyx_mm=tuple(header["spacing_zyx_mm"]),
        scanned=np.array(header["scanned"], bool),
        slice_thickness_mm=header["slice_thickness_mm"],
        position=Position(header["position"]),
    )


def _bricks(slab: NDArray[np.int16]) -> NDArray[np.int16]:
    padded = np.pad(slab, [(0, -size % BRICK) for size in slab.shape])
    split = padded.reshape(BRICK, padded.shape[1] // BRICK, BRICK, -1, BRICK)
    return np.ascontiguousarray(split.transpose(1, 3, 0, 2, 4), "<i2")


def _path(folder: Path, name: str) -> Path:
    # The name is the caller's, so it never becomes a path as it is.
    return folder / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.volume"
