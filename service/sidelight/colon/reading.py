"""Reading one patient position, from the volume to its marks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.anatomy import describe, unexamined_stretches
from sidelight.colon.candidates import find_candidates
from sidelight.colon.catalogue import FEATURES
from sidelight.colon.features.measure import measure_features
from sidelight.colon.findings import Distension, Finding, Silhouette, ViewReading
from sidelight.colon.fluid import untagged_pools
from sidelight.colon.grid import Floats, to_lps_mm
from sidelight.colon.marks import choose_marks
from sidelight.colon.outline import Outlines
from sidelight.colon.overview import make_overview
from sidelight.colon.segmentation import Colon, segment_colon
from sidelight.colon.tube import has_rectal_tube
from sidelight.colon.wall import cleanse_wall
from sidelight.imaging.volume import Volume, as_point
from sidelight.inference.model import Model
from sidelight.notes import Note

_COLUMN = {name: column for column, name in enumerate(FEATURES)}
_WHY_NOT_READ = {
    Distension.NO_COLON: Note("no_colon", "The images show no gas-distended colon."),
    Distension.TOO_LITTLE_GAS: Note(
        "too_little_gas", "Not examined: the colon holds too little gas to show its wall."
    ),
}


@dataclass(frozen=True, eq=False)
class MeasuredView:
    """Every candidate of one position, unscored: what training learns from."""

    diameter_ends_lps_mm: Floats
    features: Floats

    @property
    def centers_lps_mm(self) -> NDArray[np.float64]:
        return self.diameter_ends_lps_mm.mean(1)

    @property
    def diameters_mm(self) -> Floats:
        return self.features[:, _COLUMN["diameter"]]


def read_view(volume: Volume, model: Model) -> ViewReading:
    """Mark the polyps in one patient position."""
    model.card.require_meanings(FEATURES)
    overview = make_overview(volume)
    colon = segment_colon(volume, overview)
    if isinstance(colon, Distension):
        return ViewReading(colon, has_rectal_tube(overview), notes=(_WHY_NOT_READ[colon],))
    candidates, features = _measured_candidates(colon)
    pools_mm = untagged_pools(overview, colon.lumen, colon.tagging.down_zyx)
    unexamined = unexamined_stretches(volume, overview, colon.course, pools_mm)
    return ViewReading(
        Distension.DISTENDED,
        has_rectal_tube(overview),
        findings=_mark_polyps(colon, candidates, features, model),
        unexamined=tuple(unexamined),
        notes=tuple(map(describe, unexamined)),
        centreline_lps_mm=to_lps_mm(volume, colon.course.line_mm),
        silhouette=_silhouette(colon),
    )


def measure_view(volume: Volume) -> MeasuredView:
    colon = segment_colon(volume, make_overview(volume))
    if isinstance(colon, Distension):
        return MeasuredView(np.empty((0, 2, 3)), np.empty((0, len(FEATURES))))
    candidates, features = _measured_candidates(colon)
    return MeasuredView(to_lps_mm(volume, candidates.diameter_ends_mm), features)


def warm_up() -> None:
    """Compile every loop, or load it from the cache, on a small tube with a bump and a pool."""
    z, y, x = np.ogrid[:40, :44, :44]
    hu = np.zeros((40, 44, 44), np.int16)
    lumen = ((y - 22) ** 2 + (x - 22) ** 2 < 144) & (
        (z - 20) ** 2 + (y - 10) ** 2 + (x - 22) ** 2 > 9
    )
    hu[lumen] = np.broadcast_to(np.where(y > 29, 500, -1000), hu.shape)[lumen]
    measure_view(Volume(hu, (0, 0, 0), (2, 2, 2), np.ones(len(hu), np.bool_), 2))


def _measured_candidates(colon: Colon) -> tuple[Outlines, Floats]:
    wall = cleanse_wall(colon)
    candidates = find_candidates(colon, wall)
    return candidates, measure_features(colon, wall, candidates)


def _mark_polyps(
    colon: Colon, candidates: Outlines, features: Floats, model: Model
) -> tuple[Finding, ...]:
    if len(candidates) == 0:
        return ()
    rows = features[:, [_COLUMN[name] for name in model.card.features]]
    scores = model.predict(rows)
    marks = choose_marks(candidates.diameter_ends_mm, scores, model.card.threshold)
    stations = colon.course.stations(candidates.centre_mm[[mark.candidate for mark in marks]])
    findings = []
    for station, mark in sorted(zip(stations, marks, strict=True), key=lambda pair: pair[0]):
        start, end = to_lps_mm(colon.volume, mark.ends_mm)
        findings.append(
            Finding(
                center_lps_mm=as_point((start + end) / 2),
                diameter_mm=mark.diameter_mm,
                diameter_ends_lps_mm=(as_point(start), as_point(end)),
                toward_lumen_lps=as_point(candidates.axis[mark.candidate, ::-1]),
                under_fluid=bool(features[mark.candidate, _COLUMN["under_fluid"]] > 50),
                explanation=model.explain(rows[mark.candidate]),
                distance_from_anus_mm=colon.course.from_anus_mm(int(station)),
                segment=colon.course.segments[station],
            )
        )
    return tuple(findings)


def _silhouette(colon: Colon) -> Silhouette:
    grid = colon.overview.grid
    depth, _, columns = grid.values.shape
    pixels = colon.lumen // grid.steps[0] * columns + colon.lumen % columns
    depth_mm = np.bincount(pixels, minlength=depth * columns) * grid.spacing_mm[1]
    x_mm, _, z_mm = to_lps_mm(colon.volume, grid.origin_mm)
    return Silhouette(
        np.minimum(depth_mm, 255).astype(np.uint8).reshape(depth, columns),
        (float(x_mm), float(z_mm)),
        (float(grid.spacing_mm[2]), float(grid.spacing_mm[0])),
    )
