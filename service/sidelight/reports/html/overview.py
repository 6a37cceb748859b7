"""The colon from the front, as on a radiograph, laid out in the coronal plane's millimetres."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from sidelight.colon.findings import Silhouette
from sidelight.reports.html.slices import data_uri
from sidelight.reports.result import SeriesResult

MARGIN_MM = 25
SMALLEST_VIEW_MM = 220
HALF_TONE_DEPTH_MM = 25

Box = tuple[float, float, float, float]  # Left, top, width and height.


@dataclass(frozen=True)
class Overview:
    picture_uri: str
    picture_mm: Box
    view_mm: Box

    @property
    def unit_mm(self) -> float:
        """A hundredth of the width, so that symbols look alike on any patient."""
        return self.view_mm[2] / 100


def silhouette_picture(silhouette: Silhouette) -> Image.Image:
    """Head up, and dim enough for marks to stand out."""
    grey = 170 * (1 - 0.5 ** (silhouette.depth_mm[::-1] / HALF_TONE_DEPTH_MM))
    return Image.fromarray(grey.astype(np.uint8))


def overview(series: SeriesResult, silhouette: Silhouette | None) -> Overview | None:
    """A square view that holds the whole lumen and every stretch that was not examined."""
    if silhouette is None or not silhouette.depth_mm.any():
        return None
    depth_mm = silhouette.depth_mm
    origin, spacing = np.array(silhouette.origin_xz_mm), np.array(silhouette.spacing_xz_mm)
    left, bottom = origin - spacing / 2
    width, height = spacing * depth_mm.shape[::-1]

    ends = [end[::2] for s in series.unexamined for end in (s.start_lps_mm, s.end_lps_mm)]
    shown_xz = np.vstack([np.argwhere(depth_mm.T) * spacing + origin, *ends])
    x, z = (shown_xz.min(0) + shown_xz.max(0)) / 2
    side = max(float(np.ptp(shown_xz, axis=0).max()) + 2 * MARGIN_MM, SMALLEST_VIEW_MM)

    return Overview(
        data_uri(silhouette_picture(silhouette)),
        (left, -bottom - height, width, height),
        (x - side / 2, -z - side / 2, side, side),
    )
