"""What reading one patient position yields."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from sidelight.imaging.volume import Point
from sidelight.inference.explanation import Explanation
from sidelight.notes import Note


class Distension(StrEnum):
    """What the images alone say about the colon. Only a distended colon is searched."""

    DISTENDED = "distended"
    TOO_LITTLE_GAS = "too_little_gas"
    NO_COLON = "no_colon"


class Segment(StrEnum):
    RECTUM = "rectum"
    SIGMOID = "sigmoid"
    DESCENDING = "descending"
    TRANSVERSE = "transverse"
    ASCENDING = "ascending"
    CECUM = "cecum"

    @property
    def words(self) -> str:
        return self.value if self in (Segment.RECTUM, Segment.CECUM) else f"{self.value} colon"


@dataclass(frozen=True)
class Finding:
    """One mark. Two views of one polyp share a `lesion` number."""

    center_lps_mm: Point
    diameter_mm: float
    diameter_ends_lps_mm: tuple[Point, Point]
    toward_lumen_lps: Point  # A unit vector: where to stand to look at the mark.
    under_fluid: bool
    explanation: Explanation
    distance_from_anus_mm: float | None = None
    segment: Segment | None = None
    lesion: int = 0


@dataclass(frozen=True)
class Stretch:
    """A length of colon that was not examined. A length of 0 is an end that was not reached."""

    reason: str  # "collapsed", "stricture", "untagged_fluid" or "outside_scan"
    start_lps_mm: Point
    end_lps_mm: Point
    length_mm: float
    segment: Segment | None = None


@dataclass(frozen=True, eq=False)
class Silhouette:
    """The lumen seen from the front: its depth in mm, with rows along z and columns along x."""

    depth_mm: NDArray[np.uint8]
    origin_xz_mm: tuple[float, float]
    spacing_xz_mm: tuple[float, float]


@dataclass(frozen=True, eq=False)
class ViewReading:
    """The marks of one position. `notes` put the distension and each stretch into words."""

    distension: Distension
    rectal_tube: bool = False
    findings: tuple[Finding, ...] = ()
    unexamined: tuple[Stretch, ...] = ()
    notes: tuple[Note, ...] = ()
    centreline_lps_mm: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 3)))
    silhouette: Silhouette | None = None
