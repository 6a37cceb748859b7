"""What key images show: the study at a glance, and each mark with its explanation."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from sidelight.colon.findings import Silhouette
from sidelight.imaging.volume import Point, Volume
from sidelight.reports import wording
from sidelight.reports.canvas import (
    AGAINST,
    INK,
    LINE_SPACING,
    MARK,
    MUTED,
    RULE,
    WARNING,
    Box,
    Canvas,
    Colour,
    text_width,
    wrap,
)
from sidelight.reports.html.overview import silhouette_picture
from sidelight.reports.html.slices import PLANES, WINDOWS, Plane, slice_picture
from sidelight.reports.result import Mark, SeriesResult, Status, StudyResult

WIDTH, HEIGHT, MARGIN, TOP, FOOT = 1024, 768, 20, 84, 684
SLICE_PX, TILE_PX = 436, 140
REASONS_SHOWN = 15
LUMEN_BRIGHTNESS = 0.8  # Dim enough for the marks to stand out.


def summary_picture(result: StudyResult, silhouettes: Sequence[Silhouette | None]) -> Image.Image:
    colour = INK if result.status is Status.ANALYZED else WARNING
    canvas = _page(result, result.headline, result.size_category_sentence or "", colour)
    shown = [(index, one) for index, one in enumerate(silhouettes) if one is not None]
    side = min(360, (WIDTH - MARGIN) // max(len(shown), 1) - MARGIN)
    for column, (index, silhouette) in enumerate(shown):
        marks = [mark for mark in result.findings if mark.series_index == index]
        tile = _colon_tile(result.series[index], silhouette, marks, side)
        canvas.image.paste(tile, (MARGIN + column * (side + MARGIN), TOP))
    left = MARGIN + len(shown) * (side + MARGIN)
    below = TOP + side + 14 if shown else TOP
    if left < WIDTH - 200:
        lines = [
            f"{mark.lesion}, {result.series[mark.series_index].label}: "
            f"{mark.diameter_mm:.1f} mm, {wording.score(mark)}"
            for mark in sorted(result.findings, key=lambda mark: mark.lesion)
        ]
        if lines:
            canvas.text(left, TOP, "Lesion, position: size, model score", 13, MUTED)
            _list(canvas, (left, TOP + 22, WIDTH - MARGIN, below), lines, 14, "marks")
    notes = [note.message for note in result.notes]
    _list(canvas, (MARGIN, below, WIDTH - MARGIN, FOOT), notes, 15 if shown else 18, "notes")
    return canvas.image


def mark_picture(result: StudyResult, mark: Mark, axial: Volume, cube: Volume) -> Image.Image:
    """`axial` is the one whole slice through the mark."""
    series = result.series[mark.series_index]
    title = f"Lesion {mark.lesion}, {series.label}: possible polyp of {mark.diameter_mm:.1f} mm"
    partners = [
        result.series[other.series_index].label
        for other in result.findings
        if other.lesion == mark.lesion and other is not mark
    ]
    details = [wording.place(mark).capitalize() + "."]
    if series.series_number is not None and mark.image.number is not None:
        details.append(f"Series {series.series_number}, image {mark.image.number}.")
    if partners:
        details.append(f"Also marked {' and '.join(partners)}.")
    canvas = _page(result, title, " ".join(details), MARK)
    if result.status is Status.PARTIAL:
        canvas.text(WIDTH - MARGIN, 52, "Study only partly examined", 16, WARNING, align=1)
    canvas.image.paste(_slice_tile(axial, PLANES["axial"], mark, SLICE_PX), (MARGIN, TOP))
    for column, plane in enumerate(PLANES.values()):
        corner = (MARGIN + column * (TILE_PX + 8), TOP + SLICE_PX + 8)
        canvas.image.paste(_slice_tile(cube, plane, mark, TILE_PX), corner)
    _explanation(canvas, mark, left=2 * MARGIN + SLICE_PX + 4)
    return canvas.image


def _page(result: StudyResult, title: str, subtitle: str, colour: Colour) -> Canvas:
    canvas = Canvas(WIDTH, HEIGHT)
    canvas.text(MARGIN, 16, title, 23, colour)
    canvas.text(MARGIN, 52, subtitle, 16)
    canvas.text(WIDTH - MARGIN, 16, "RESEARCH", 23, WARNING, align=1)
    canvas.draw.line((MARGIN, FOOT, WIDTH - MARGIN, FOOT), RULE)
    small_print = f"{' '.join(result.caveats)} Model {result.model.name} {result.model.version}."
    canvas.paragraph(MARGIN, FOOT + 6, WIDTH - 2 * MARGIN, small_print, 13, MUTED)
    return canvas


def _list(canvas: Canvas, box: Box, entries: Sequence[str], size: int, kind: str) -> None:
    left, y, right, bottom = box
    for index, entry in enumerate(entries):
        more = index < len(entries) - 1
        if y + (len(wrap(entry, right - left, size)) + more) * size * LINE_SPACING + 4 > bottom:
            rest = f"And {len(entries) - index} more {kind}: see the full report."
            canvas.text(left, y, rest, size, WARNING)
            return
        y = canvas.paragraph(left, y, right - left, entry, size) + 4


def _explanation(canvas: Canvas, mark: Mark, left: int) -> None:
    right = WIDTH - MARGIN
    canvas.text(left, TOP, f"Model score {wording.score(mark)}", 21)
    sum_up = f"Log-odds {mark.log_odds:+.2f}: a baseline of {mark.baseline_log_odds:+.2f}, plus"
    canvas.text(left, TOP + 32, sum_up, 15, MUTED)
    rows = [(c.label, wording.measured(c), c.log_odds) for c in mark.contributions]
    if len(rows) > REASONS_SHOWN:
        rest = rows[REASONS_SHOWN - 1 :]
        rows[REASONS_SHOWN - 1 :] = [(f"{len(rest)} more features", "", sum(r[2] for r in rest))]
    strongest = max((abs(log_odds) for *_, log_odds in rows), default=0) or 1
    axis_x, reach_px, y = right - 112, 62, TOP + 84
    canvas.text(axis_x - 6, y - 22, "against", 13, AGAINST, align=1)
    canvas.text(axis_x + 6, y - 22, "for a polyp", 13, MARK)
    canvas.draw.line((axis_x, y - 20, axis_x, y + 34 * len(rows) - 8), RULE)
    for label, value, log_odds in rows:
        lines = wrap(label, 240, 14)[:2]
        canvas.paragraph(left, y - 8 * (len(lines) - 1), 240, " ".join(lines), 14 - len(lines) // 2)
        canvas.text(axis_x - reach_px - 6, y, value, 14, MUTED, align=1)
        start, end = sorted((axis_x, axis_x + reach_px * log_odds / strongest))
        canvas.draw.rectangle((start, y + 2, end, y + 15), MARK if log_odds > 0 else AGAINST)
        canvas.text(right, y, f"{log_odds:+.2f}", 14, align=1)
        y += 34


class _Tile(Canvas):
    """A square view of a plane, drawn on in patient coordinates."""

    def __init__(self, plane: Plane, view_mm: Box, side_px: int) -> None:
        super().__init__(side_px, side_px)
        left, top, right, bottom = view_mm
        side_mm = max(right - left, bottom - top)
        self._plane, self._side_px = plane, side_px
        self._corner_mm = np.array([left + right - side_mm, top + bottom - side_mm]) / 2
        self._px_per_mm = side_px / side_mm

    def at(self, lps_mm: Point) -> tuple[float, float]:
        x, y = (self._plane.project_mm(lps_mm) - self._corner_mm) * self._px_per_mm
        return x, y

    def show(self, picture: Image.Image, box_mm: Box) -> None:
        corners_px = (np.reshape(box_mm, (2, 2)) - self._corner_mm) * self._px_per_mm
        (left, top), (right, bottom) = np.rint(corners_px).astype(int).tolist()
        size = max(right - left, 1), max(bottom - top, 1)
        self.image.paste("black", (0, 0, self._side_px, self._side_px))
        self.image.paste(picture.resize(size, Image.Resampling.BILINEAR), (left, top))
        plane, middle = self._plane, self._side_px / 2
        near, far = 8, self._side_px - 8
        self.badge(near, middle, plane.left, INK)
        self.badge(far, middle, plane.right, INK)
        self.badge(middle, near, plane.top, INK)
        self.badge(middle, far, plane.bottom, INK)

    def badge(self, x: float, y: float, words: str, colour: Colour) -> None:
        """A short label that can be read on any grey."""
        reach = text_width(words, 13) / 2 + 3
        self.draw.rectangle((x - reach, y - 8, x + reach, y + 8), "black")
        self.text(x, y - 8, words, 13, colour, align=0.5)

    def ring(self, mark: Mark) -> tuple[float, float]:
        """Stands clear of the lesion. Returns the place for a label."""
        x, y = self.at(mark.center_lps_mm)
        radius = max((mark.diameter_mm / 2 + 5) * self._px_per_mm, 8)
        self.draw.ellipse((x - radius, y - radius, x + radius, y + radius), outline=MARK, width=2)
        return x + radius + 8, y - radius


def _slice_tile(volume: Volume, plane: Plane, mark: Mark, side_px: int) -> Image.Image:
    left, top, width, height = plane.extent_mm(volume)
    box_mm = (left, top, left + width, top + height)
    tile = _Tile(plane, box_mm, side_px)
    index = plane.index_at(volume, mark.center_lps_mm)
    tile.show(slice_picture(volume, plane, index, WINDOWS["polyp"]), box_mm)
    tile.ring(mark)
    return tile.image


def _colon_tile(
    series: SeriesResult, silhouette: Silhouette, marks: Sequence[Mark], side_px: int
) -> Image.Image:
    origin, spacing = np.array(silhouette.origin_xz_mm), np.array(silhouette.spacing_xz_mm)
    left, low = origin - spacing / 2
    right, high = origin + spacing * (np.array(silhouette.depth_mm.shape[::-1]) - 0.5)
    box_mm = (left, -high, right, -low)
    tile = _Tile(PLANES["coronal"], box_mm, side_px)
    tile.show(silhouette_picture(silhouette).point(lambda grey: LUMEN_BRIGHTNESS * grey), box_mm)
    for gap_z_mm in series.gaps_z_mm:
        bottom, top = (tile.at((0, 0, z_mm))[1] for z_mm in gap_z_mm)
        for x in range(0, side_px, 8):
            tile.draw.line((x, top, x, bottom), WARNING)
    for stretch in series.unexamined:
        ends = tile.at(stretch.start_lps_mm), tile.at(stretch.end_lps_mm)
        tile.draw.line(ends, WARNING, 3)
        for end in ends:
            tile.draw.circle(end, 3, WARNING)
    for mark in marks:
        tile.badge(*tile.ring(mark), str(mark.lesion), MARK)
    label = series.label.capitalize()
    tile.badge(text_width(label, 13) / 2 + 4, 9, label, INK)
    if series.gaps_z_mm or series.unexamined:
        tile.text(6, side_px - 20, "Red: not examined", 13, WARNING)
    return tile.image
