"""Whether two files with one SOP Instance UID hold the same image. This decodes their pixels."""

import hashlib
from enum import StrEnum
from pathlib import Path

import numpy as np

from sidelight.errors import UnusableInputError
from sidelight.imaging.headers import read_instance
from sidelight.imaging.pixels import read_frames, rescale

_GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")


class Likeness(StrEnum):
    SAME = "same"  # Or the latest is unreadable: either way the first stays.
    REPAIRED = "repaired"  # Only the latest is readable.
    DIFFERENT = "different"


def compare_twins(first: Path, latest: Path) -> Likeness:
    ours, theirs = _content(first), _content(latest)
    if theirs is None or ours == theirs:
        return Likeness.SAME
    return Likeness.REPAIRED if ours is None else Likeness.DIFFERENT


def _content(path: Path) -> list[object] | None:
    """All that the analysis takes from a file, whatever its encoding; None if it is unreadable."""
    try:
        instance = read_instance(path)
    except UnusableInputError:
        return None
    frames = instance.frames()
    if not all(rescale(frame) and all(frame.shape) for frame in frames):
        return None
    planes = [np.zeros(frame.shape, np.int16) for frame in frames]
    if read_frames(frames, planes):
        return None
    return [instance.series_uid, frames[0].text("PatientPosition")] + [
        (plane.shape, hashlib.sha256(plane.data).digest(), *map(frame.numbers, _GEOMETRY))
        for frame, plane in zip(frames, planes, strict=True)
    ]
