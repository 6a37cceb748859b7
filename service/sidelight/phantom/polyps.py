"""What is known of a polyp that was put there on purpose."""

from dataclasses import dataclass
from enum import StrEnum

from sidelight.colon.findings import Segment
from sidelight.imaging.volume import Point


class Shape(StrEnum):
    SESSILE = "sessile"
    PEDUNCULATED = "pedunculated"
    FLAT = "flat"
    LOBULATED = "lobulated"
    MASS = "mass"


@dataclass(frozen=True)
class KnownPolyp:
    """One polyp in one position. Its views share a `lesion` number.

    The centre and the largest diameter are those of the part that stands in the lumen, without
    the stalk. `hidden` says that this view has it under untagged fluid or in a collapsed stretch.
    """

    lesion: int
    center_lps_mm: Point
    diameter_mm: float
    shape: Shape
    height_mm: float
    under_fluid: bool
    on_fold: bool
    coated: bool = False
    hidden: bool = False
    distance_from_anus_mm: float | None = None
    segment: Segment | None = None
