"""Whether two files with one SOP Instance UID hold the same image. This decodes their pixels."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

import numpy as np

from sidelight.imaging.headers import read_files
from sidelight.imaging.pixels import read_frames, rescale

_GEOMETRY = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
_FILES_AT_ONCE = 256  # Each batch starts its own decoder processes.


class Likeness(StrEnum):
    SAME = "same"  # Or the latest is unreadable: either way the first stays.
    REPAIRED = "repaired"  # Only the latest is readable.
    DIFFERENT = "different"


def compare_twins(pairs: Sequence[Sequence[Path]]) -> list[Likeness]:
    """Each pair is the file that came first and the latest."""
    paths = [path for pair in pairs for path in pair]
    contents = [
        content
        for start in range(0, len(paths), _FILES_AT_ONCE)
        for content in _contents(paths[start : start + _FILES_AT_ONCE])
    ]
    return list(map(_likeness, contents[::2], contents[1::2]))


def _likeness(first: object, latest: object) -> Likeness:
    if latest is None or first == latest:
        return Likeness.SAME
    return Likeness.REPAIRED if first is None else Likeness.DIFFERENT


def _contents(paths: Sequence[Path]) -> list[object]:
    """All that the analysis takes from each file, whatever its encoding; None if unreadable."""
    instances = read_files(paths).instances
    frames = [frame for instance in instances for frame in instance.frames()]
    frames = [frame for frame in frames if rescale(frame) and all(frame.shape)]
    planes = [np.zeros(frame.shape, np.int16) for frame in frames]
    damaged = {frames[index].instance.path for index in read_frames(frames, planes)}
    contents = defaultdict(list)
    for frame, plane in zip(frames, planes, strict=True):
        place = (frame.instance.series_uid, frame.text("PatientPosition"), frame.shape)
        pixels = hashlib.sha256(plane.data).digest()
        contents[frame.instance.path].append((place, pixels, *map(frame.numbers, _GEOMETRY)))
    return [None if path in damaged else contents.get(path) for path in paths]
