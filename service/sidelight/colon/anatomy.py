"""The colon's course: distance from the anus, the segments, and what could not be seen."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sidelight.colon.centreline import STEP_MM, Piece
from sidelight.colon.findings import Segment, Stretch
from sidelight.colon.grid import Floats, Integers, Mask, is_scanned, to_lps_mm
from sidelight.colon.overview import Overview
from sidelight.colon.strictures import strictures
from sidelight.imaging.volume import Point, Volume, as_point
from sidelight.notes import Note

ANAL_CANAL_MM = 35  # From the anus to where the line starts, in the distended rectum.
RECTUM_MM = 150
CECUM_MM = 50
SHORTEST_COLON_MM = 800
COLLAPSED_RADIUS_MM = 4
SHORTEST_STRETCH_MM = 20
LONGEST_BREAK_IN_STRETCH_MM = 20

_CAUSES = {
    "collapsed": "collapsed",
    "untagged_fluid": "partly under untagged fluid",
    "outside_scan": "outside the scan",
    "stricture": "narrow with a thick wall, as in spasm or a mass that encircles it",
}


@dataclass(frozen=True, eq=False)
class Course:
    """A point each STEP_MM. The radius is 0 on the straight links between pieces."""

    line_mm: Floats
    radius_mm: Floats
    segments: tuple[Segment | None, ...]
    starts_in_rectum: bool
    ends_in_cecum: bool

    def stations(self, points_mm: Floats) -> Integers:
        """The point of the line that each point is nearest to, allowing for the lumen's width."""
        squared = (points_mm**2).sum(1)[:, None] - 2 * points_mm @ self.line_mm.T
        distance_mm = np.sqrt(np.maximum(squared + (self.line_mm**2).sum(1), 0))
        return np.argmin(distance_mm - 0.8 * self.radius_mm, axis=1)

    def from_anus_mm(self, station: int) -> float | None:
        return ANAL_CANAL_MM + STEP_MM * station if self.starts_in_rectum else None


def trace_course(route: list[Piece], body_centre_yx_mm: tuple[float, float]) -> Course:
    lines, radii = [route[0].line_mm], [route[0].radius_mm]
    for before, after in pairwise(route):
        start, end = before.line_mm[-1], after.line_mm[0]
        link = np.linspace(start, end, int(np.linalg.norm(end - start) / STEP_MM) + 2)[1:-1]
        lines += [link, after.line_mm]
        radii += [np.zeros(len(link)), after.radius_mm]
    line_mm = np.concatenate(lines)
    height_mm, back_mm, left_mm = (line_mm - (line_mm[:, 0].min(), *body_centre_yx_mm)).T

    in_rectum = height_mm[0] < 30 and abs(left_mm[0]) < 35 and back_mm[0] > -25
    in_rectum = in_rectum and height_mm.max() > 150
    segments: list[Segment | None] = [None] * len(line_mm)
    in_cecum = False
    if in_rectum:
        starts, in_cecum = _segment_starts(height_mm, left_mm)
        for segment, start in starts:
            segments[start:] = [segment] * len(segments[start:])
    return Course(line_mm, np.concatenate(radii), tuple(segments), bool(in_rectum), in_cecum)


def _segment_starts(
    height_mm: Floats, left_mm: Floats
) -> tuple[list[tuple[Segment | None, int]], bool]:
    """Divide at the flexures, the highest points on each side, as far as they can be found."""
    stations = np.arange(len(height_mm))
    sigmoid = int((RECTUM_MM - ANAL_CANAL_MM) / STEP_MM)
    starts: list[tuple[Segment | None, int]] = [(Segment.RECTUM, 0), (None, sigmoid)]
    splenic = int(np.argmax(height_mm * (left_mm > 30)))
    crosses = (stations > splenic) & (left_mm < -30)
    if height_mm[splenic] < 200 or splenic <= sigmoid or not crosses.any():
        return starts, False
    pelvic = (height_mm < 0.42 * height_mm[splenic]) & (stations < splenic)
    descending = max(int(np.flatnonzero(pelvic)[-1]), sigmoid)
    starts += [(Segment.SIGMOID, sigmoid), (Segment.DESCENDING, descending)]
    starts += [(Segment.TRANSVERSE, splenic)]
    hepatic = int(np.argmax(height_mm * crosses))
    if height_mm[hepatic] - height_mm[hepatic:].min() < 70:
        return starts, False
    cecum = max(len(stations) - int(CECUM_MM / STEP_MM), hepatic)
    starts += [(Segment.ASCENDING, hepatic), (Segment.CECUM, cecum)]
    return starts, len(stations) * STEP_MM > SHORTEST_COLON_MM


def unexamined_stretches(
    volume: Volume, overview: Overview, course: Course, pools_mm: list[Floats]
) -> list[Stretch]:
    """`pools_mm` holds the surface points of each untagged pool."""
    stricture = strictures(overview.grid, course.line_mm, course.radius_mm)
    narrow = course.radius_mm < COLLAPSED_RADIUS_MM
    outside = ~is_scanned(volume, course.line_mm)
    flooded = np.zeros(len(narrow), np.bool_)
    for pool_mm in pools_mm:
        stations = course.stations(pool_mm[:: len(pool_mm) // 200 + 1])
        flooded[stations] = True
    # A link between two pieces is put down to the cause that is seen at its ends.
    above, below = (is_scanned(volume, course.line_mm + np.array([z, 0, 0])) for z in (12, -12))
    # Colon that the field of view cuts is open to the outside, so the skin does not enclose it.
    near_edge = ~(above & below & overview.enclosed.ravel()[overview.grid.nearest(course.line_mm)])
    for run in _runs(narrow):
        beside = slice(max(run.start - 10, 0), run.stop + 10)
        if near_edge[run].any():
            outside[run] = True
        elif flooded[beside].any():
            flooded[run] = True

    def stretch(reason: str, run: slice) -> Stretch:
        start, end = (_point(volume, course.line_mm[n]) for n in (run.start, run.stop - 1))
        segment = course.segments[(run.start + run.stop) // 2]
        return Stretch(reason, start, end, STEP_MM * (run.stop - run.start), segment)

    causes = (
        ("outside_scan", outside, 0),
        ("untagged_fluid", flooded & ~outside, SHORTEST_STRETCH_MM),
        ("stricture", stricture & ~outside, 0),
        ("collapsed", narrow & ~outside & ~flooded & ~stricture, SHORTEST_STRETCH_MM),
    )
    found = [
        (run.start, stretch(reason, run))
        for reason, mask, shortest_mm in causes
        for run in _runs(mask)
        if STEP_MM * (run.stop - run.start) >= shortest_mm
    ]
    # How much lies beyond an end that was not reached can't be measured: its length is 0.
    for reached, end in ((course.starts_in_rectum, 0), (course.ends_in_cecum, len(narrow) - 1)):
        if not reached:
            point = _point(volume, course.line_mm[end])
            reason = "outside_scan" if near_edge[end] else "collapsed"
            found.append((end, Stretch(reason, point, point, 0.0)))
    return [stretch for _, stretch in sorted(found, key=lambda pair: pair[0])]


def describe(stretch: Stretch) -> Note:
    cause, z_mm = _CAUSES[stretch.reason], stretch.start_lps_mm[2]
    if stretch.length_mm == 0:
        what = f"the colon could not be followed beyond z = {z_mm:.0f} mm, and may be {cause}"
    else:
        part = f"the {stretch.segment.words}" if stretch.segment else "colon"
        what = f"about {stretch.length_mm:.0f} mm of {part}, from z = {z_mm:.0f} mm, is {cause}"
    return Note(f"colon_{stretch.reason}", f"Not examined: {what}.")


def _point(volume: Volume, point_mm: Floats) -> Point:
    return as_point(to_lps_mm(volume, point_mm))


def _runs(mask: Mask) -> list[slice]:
    """Where the mask holds, with short breaks closed."""
    at = np.flatnonzero(mask)
    breaks = np.flatnonzero(np.diff(at) * STEP_MM > LONGEST_BREAK_IN_STRETCH_MM) + 1
    return [slice(int(run[0]), int(run[-1]) + 1) for run in np.split(at, breaks) if len(run)]
