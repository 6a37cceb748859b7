"""The one way from a scan and its known polyps to the rows that `fit` reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.catalogue import FEATURES
from sidelight.colon.reading import MeasuredView
from sidelight.imaging.volume import Point, Volume
from sidelight.phantom.polyps import KnownPolyp

MATCH_MARGIN_MM, LEAST_MATCH_MM, MOST_MATCH_MM = 3.0, 6.0, 25.0
SMALLEST_MM = 5.5  # Rounds to 6 mm.
MATCH_RULE = (
    f"A candidate matches a polyp when its centre lies within the polyp's radius plus "
    f"{MATCH_MARGIN_MM:g} mm of the polyp's centre, but at least {LEAST_MATCH_MM:g} and at most "
    f"{MOST_MATCH_MM:g} mm. Polyps under {SMALLEST_MM:g} mm count neither way."
)
CANDIDATE_COLUMNS = (
    *("patient", "volume", "lesion", "label", "training_only", "series_uid"),
    *("x_lps_mm", "y_lps_mm", "z_lps_mm", "distance_to_polyp_mm", "thumbnail"),
    *FEATURES,
)
INVENTORY_COLUMNS = (
    *("patient", "volume", "lesion", "diameter_mm"),
    *("x_lps_mm", "y_lps_mm", "z_lps_mm", "match_rule"),
)

Row = dict[str, Any]


@dataclass(frozen=True)
class Region:
    center_lps_mm: Point
    radius_mm: float


@dataclass(frozen=True)
class Lesion:
    """A polyp in one scan. Its views share a name, and `details` go into the inventory."""

    name: str
    center_lps_mm: Point
    diameter_mm: float
    hidden: bool = False
    details: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, polyp: KnownPolyp, prefix: str = "") -> "Lesion":
        details = {
            "shape": polyp.shape.value,
            "height_mm": round(polyp.height_mm, 2),
            "under_fluid": polyp.under_fluid,
            "on_fold": polyp.on_fold,
            "coated": polyp.coated,
            "segment": polyp.segment and polyp.segment.value,
        }
        name = f"{prefix}{polyp.lesion}"
        return cls(name, polyp.center_lps_mm, polyp.diameter_mm, polyp.hidden, details)

    @property
    def region(self) -> Region:
        return Region(self.center_lps_mm, match_distance_mm(self.diameter_mm))

    @property
    def counts(self) -> bool:
        return not (self.hidden or self.diameter_mm < SMALLEST_MM)


@dataclass(frozen=True, eq=False)
class KnownScan:
    """A scan and what is known of it.

    Candidates in `left_out` get no row. If the scan was not read to the end (`complete` is false),
    only candidates on a lesion or in `refuted` get one.
    """

    patient: str
    name: str
    volume: Volume
    lesions: Sequence[Lesion] = ()
    left_out: Sequence[Region] = ()
    refuted: Sequence[Region] = ()
    complete: bool = True
    training_only: bool = False
    series_uid: str = ""


def match_distance_mm(diameter_mm: float) -> float:
    """The least distance where the diameter is not known."""
    return min(float(np.fmax(diameter_mm / 2 + MATCH_MARGIN_MM, LEAST_MATCH_MM)), MOST_MATCH_MM)


def match(
    centers_lps_mm: NDArray[np.float64], regions: Sequence[Region]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each point, the nearest region that holds it (or -1) and the distance to its centre."""
    if not regions:
        return np.full(len(centers_lps_mm), -1), np.full(len(centers_lps_mm), np.inf)
    offsets_mm = centers_lps_mm[:, None] - [region.center_lps_mm for region in regions]
    apart_mm = np.linalg.norm(offsets_mm, axis=2)
    apart_mm[apart_mm > [region.radius_mm for region in regions]] = np.inf
    nearest_mm = apart_mm.min(axis=1)
    return np.where(np.isfinite(nearest_mm), apart_mm.argmin(axis=1), -1), nearest_mm


def candidate_rows(scan: KnownScan, view: MeasuredView) -> list[Row]:
    centers = view.centers_lps_mm
    matched, distances_mm = match(centers, [lesion.region for lesion in scan.lesions])
    kept = match(centers, scan.left_out)[0] < 0
    if not scan.complete:
        kept &= (matched >= 0) | (match(centers, scan.refuted)[0] >= 0)
    rows = []
    for index in np.flatnonzero(kept):
        lesion = scan.lesions[matched[index]] if matched[index] >= 0 else None
        if lesion and not lesion.counts:
            continue
        row = {
            "patient": scan.patient,
            "volume": scan.name,
            "lesion": lesion.name if lesion else "",
            "label": int(lesion is not None),
            "training_only": int(scan.training_only),
            "series_uid": scan.series_uid,
            "distance_to_polyp_mm": round(float(distances_mm[index]), 2) if lesion else None,
        }
        features = dict(zip(FEATURES, view.features[index].tolist(), strict=True))
        rows.append(row | _place(centers[index].tolist()) | features)
    return rows


def inventory_rows(scan: KnownScan) -> list[Row]:
    """One row for each lesion that counts, whether or not it has a candidate, or one for none."""
    row = {"patient": scan.patient, "volume": scan.name, "lesion": "", "match_rule": MATCH_RULE}
    rows = [
        row
        | {"lesion": lesion.name, "diameter_mm": round(lesion.diameter_mm, 2), **lesion.details}
        | _place(lesion.center_lps_mm)
        for lesion in scan.lesions
        if lesion.counts
    ]
    return rows or [row]


def _place(center_lps_mm: Sequence[float]) -> Row:
    return {f"{axis}_lps_mm": round(mm, 2) for axis, mm in zip("xyz", center_lps_mm, strict=True)}
