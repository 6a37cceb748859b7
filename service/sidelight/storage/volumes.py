"""Decoded volumes on disk, so that a page can show any slice without decoding DICOM."""

import hashlib
import json
import os
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from sidelight.imaging.volume import Position, Volume

FORMAT_VERSION = 1


def save_volume(volume: Volume, folder: Path, name: str) -> None:
    """Write one line of JSON and then the raw voxels. A reader sees the whole file or none."""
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
    with NamedTemporaryFile(dir=folder, suffix=".part", delete=False) as file:
        file.write(line.ljust(len(line) | 63) + b"\n")  # Padded, so that the voxels are aligned.
        file.write(np.ascontiguousarray(volume.hu, "<i2").data)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(_path(folder, name))


def open_volume(folder: Path, name: str) -> Volume | None:
    """The volume, mapped and not read; None if it was purged or is not written yet."""
    try:
        file = _path(folder, name).open("rb")
    except FileNotFoundError:
        return None
    with file:
        line = file.readline()
        header = json.loads(line)
        hu = np.memmap(file, "<i2", "r", offset=len(line), shape=tuple(header["shape_zyx"]))
    return Volume(
        hu=hu,
        origin_lps_mm=tuple(header["origin_lps_mm"]),
        spacing_zyx_mm=tuple(header["spacing_zyx_mm"]),
        scanned=np.array(header["scanned"], bool),
        slice_thickness_mm=header["slice_thickness_mm"],
        position=Position(header["position"]),
    )


def _path(folder: Path, name: str) -> Path:
    # The name is a UID from outside, so it never becomes a path as it is.
    return folder / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.volume"
