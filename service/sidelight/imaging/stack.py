"""Parallel frames of one series, in order from the feet to the head."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sidelight.imaging.attributes import as_number
from sidelight.imaging.headers import Frame, Instance
from sidelight.imaging.volume import Position

SAME_PLACE_MM = 0.02
STEP_SPREAD = 1.25

_HEADER_POSITIONS = {
    "S": Position.SUPINE,
    "P": Position.PRONE,
    "DL": Position.LEFT_DECUBITUS,
    "DR": Position.RIGHT_DECUBITUS,
}
_SIDE = r"(decub|lat(eral)?\b|side\b)"
_POSITION_WORDS = {
    Position.SUPINE: r"supin|r(ü|ue|u)ckenlage|rugligging|dorsal|仰臥|仰卧|背臥",
    Position.PRONE: r"\bpron[eo]|bauchlage|buikligging|procubitus|ventral|腹臥|俯卧|伏臥",
    Position.LEFT_DECUBITUS: rf"\blld\b|\b(left|lt) {_SIDE}|decub\w* (left|lt)\b|linksseit",
    Position.RIGHT_DECUBITUS: rf"\brld\b|\b(right|rt) {_SIDE}|decub\w* (right|rt)\b|rechtsseit",
}


@dataclass(frozen=True, eq=False)
class Stack:
    """`axes` are the unit vectors along a row, down a column, and through the frames."""

    frames: tuple[Frame, ...]
    corners_lps_mm: NDArray[np.float64]
    axes: NDArray[np.float64]
    trusts_stated_position: bool = True

    @classmethod
    def of(cls, frames: Sequence[Frame]) -> "Stack":
        across, down = np.reshape(frames[0].numbers("ImageOrientationPatient"), (2, 3))
        normal = np.cross(across, down)
        axes = np.array([across, down, normal if normal[2] >= 0 else -normal])
        axes /= np.linalg.norm(axes, axis=1, keepdims=True)
        corners = np.array([frame.numbers("ImagePositionPatient") for frame in frames])
        order = np.argsort(corners @ axes[2], kind="stable")
        return cls(tuple(frames[index] for index in order), corners[order], axes)

    @property
    def first(self) -> Instance:
        return self.frames[0].instance

    @property
    def name(self) -> str:
        return series_name(self.first)

    @cached_property
    def id(self) -> str:
        """Changes with any image of the stack, and with nothing else."""
        names = [f"{frame.instance.sop_instance_uid}#{frame.index}" for frame in self.frames]
        return hashlib.sha256(" ".join(names).encode()).hexdigest()[:24]

    @property
    def instances(self) -> list[Instance]:
        return list(dict.fromkeys(frame.instance for frame in self.frames))

    @property
    def pixel_xy_mm(self) -> tuple[float, float]:
        between_rows, between_columns = self.frames[0].numbers("PixelSpacing")
        return between_columns, between_rows

    @cached_property
    def depths_mm(self) -> NDArray[np.float64]:
        return self.corners_lps_mm @ self.axes[2]

    @property
    def length_mm(self) -> float:
        return float(self.depths_mm[-1] - self.depths_mm[0])

    @property
    def has_duplicates(self) -> bool:
        return bool((np.diff(self.depths_mm) < SAME_PLACE_MM).any())

    @cached_property
    def step_mm(self) -> float:
        """The usual step between neighbours, which gaps do not lengthen."""
        steps = np.sort(np.diff(self.depths_mm))
        steps = steps[steps >= SAME_PLACE_MM]
        if not len(steps):
            return 0.0
        short = steps[len(steps) // 4]
        return float(steps[(steps > short / STEP_SPREAD) & (steps < short * STEP_SPREAD)].mean())

    @cached_property
    def thickness_mm(self) -> float:
        """The thickest slice's own thickness, or the step where that is coarser."""
        stated = {frame.values.get("SliceThickness") for frame in self.frames}
        return max(round(self.step_mm, 3), *(as_number(value) or 0.0 for value in stated))

    @property
    def stated_position(self) -> Position | None:
        return _HEADER_POSITIONS.get(self.frames[0].text("PatientPosition")[2:])

    @cached_property
    def header_position(self) -> Position:
        """How the coordinates lie to gravity."""
        stated = self.stated_position
        return stated if stated and self.trusts_stated_position else self.pictured_position

    @property
    def pictured_position(self) -> Position:
        """A scanner's picture has the table at its bottom."""
        left, back, _ = self.axes[1]
        if abs(back) >= abs(left):
            return Position.SUPINE if back > 0 else Position.PRONE
        return Position.LEFT_DECUBITUS if left > 0 else Position.RIGHT_DECUBITUS

    @cached_property
    def described_position(self) -> Position | None:
        words = re.sub(r"[\W\d_]+", " ", self.first.words("SeriesDescription").casefold())
        named = [name for name, pattern in _POSITION_WORDS.items() if re.search(pattern, words)]
        return named[0] if len(named) == 1 else None

    @cached_property
    def start_seconds(self) -> float | None:
        """The time of day at which the scan began."""
        times = {
            frame.text("AcquisitionTime").replace(":", "") or frame.text("AcquisitionDateTime")[8:]
            for frame in self.frames
        }
        if not (start := re.match(r"(\d\d)(\d\d)(\d\d)", min(times))):
            return None
        hours, minutes, seconds = map(int, start.groups())
        return 3600.0 * hours + 60 * minutes + seconds

    def locate(self, lps_mm: ArrayLike) -> tuple[Frame, float, float]:
        """The nearest frame, and x and y in it, with (0, 0) at its first pixel's outer corner."""
        offsets_mm = (np.asarray(lps_mm) - self.corners_lps_mm) @ self.axes.T
        nearest = int(np.abs(offsets_mm[:, 2]).argmin())
        x, y = offsets_mm[nearest, :2] / self.pixel_xy_mm + 0.5
        return self.frames[nearest], float(x), float(y)


def series_name(instance: Instance) -> str:
    """How notes name a series. Descriptions stay out of them: they may hold a patient's name."""
    number = instance.series_number
    return "An unnumbered series" if number is None else f"Series {number}"


def has_geometry(frame: Frame) -> bool:
    cosines, spacing = frame.numbers("ImageOrientationPatient"), frame.numbers("PixelSpacing")
    if len(cosines) != 6 or len(spacing) != 2 or len(frame.numbers("ImagePositionPatient")) != 3:
        return False
    across, down = cosines[:3], cosines[3:]
    return (
        min(spacing) > 0
        and abs(math.hypot(*across) - 1) < 0.02
        and abs(math.hypot(*down) - 1) < 0.02
        and abs(sum(a * b for a, b in zip(across, down, strict=True))) < 0.02
    )
