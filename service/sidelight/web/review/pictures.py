"""Slices and lumen views as PNG, and where they lie in the patient."""

from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

from flask import Response, abort, request
from PIL import Image
from pydantic import BaseModel, Field

from sidelight.imaging.volume import Volume
from sidelight.reports.arrays import load_cube
from sidelight.reports.html.slices import PLANES, WINDOWS, png, slice_picture
from sidelight.reports.result import Mark, SeriesResult, StudyResult
from sidelight.storage.files import report_folder, volume_folder
from sidelight.storage.studies import Report
from sidelight.storage.volumes import open_volume
from sidelight.studies.verdict_sheet import read_result
from sidelight.web.access import record_access, requires
from sidelight.web.context import current
from sidelight.web.review.lookup import checked, report_or_404

# The worker writes the whole series just after a report is issued.
PREPARATION_TIME = timedelta(minutes=2)


class SliceQuery(BaseModel):
    window: Literal["polyp", "soft", "lung"] = "polyp"


class LumenQuery(BaseModel):
    yaw: int = Field(0, ge=-180, le=180, description="Degrees around the mark, to the right.")
    pitch: int = Field(0, ge=-90, le=90, description="Degrees around the mark, upward.")


def layout_of(report: Report, result: StudyResult) -> dict[str, Any]:
    """What a viewer needs to ask for slices. A series' `source` is null without its images."""
    folder = report_folder(current().settings.data_dir, report)
    api = f"{request.script_root}/api/v1/reports/{report.id}"
    series = [
        {
            "label": series.label.capitalize(),
            "centreline": series.centreline_lps_mm,
            "source": _source(f"{api}/series/{index}", _whole_series(report, series), series),
        }
        for index, series in enumerate(result.series)
    ]
    marks = {
        f"mark-{mark.number}": {
            "lumen": (url := f"{api}/marks/{mark.number}") + "/lumen.png",
            "source": _source(
                url, load_cube(folder, result, mark), result.series[mark.series_index]
            ),
        }
        for mark in result.findings
    }
    missing = any(
        s.status.examined and not shown["source"]
        for s, shown in zip(result.series, series, strict=True)
    )
    recent = report.issued_at is not None and current().now() - report.issued_at < PREPARATION_TIME
    preparing = missing and recent and not report.study.purged_at
    return {"planes": PLANES, "series": series, "marks": marks, "preparing": preparing}


def _source(url: str, volume: Volume | None, series: SeriesResult) -> dict[str, Any] | None:
    if volume is None:
        return None
    return {
        "url": url,
        "origin": volume.origin_lps_mm,
        "spacing": volume.spacing_zyx_mm[::-1],
        "size": volume.hu.shape[::-1],
        "gaps": [sorted(gap) for gap in series.gaps_z_mm],
        "extents": {name: plane.extent_mm(volume) for name, plane in PLANES.items()},
    }


def _whole_series(report: Report, series: SeriesResult) -> Volume | None:
    return open_volume(volume_folder(current().settings.data_dir, report), series.stack_id)


def _open(report_id: int) -> tuple[Report, Path, StudyResult]:
    with current().database.session() as session:
        report = report_or_404(session, report_id)
        folder = report_folder(current().settings.data_dir, report)
    record_access("study.view", report.study.study_uid)
    return report, folder, read_result(current().settings.data_dir, report)


def _open_mark(report_id: int, number: int) -> tuple[Mark, Volume]:
    _, folder, result = _open(report_id)
    marks = {mark.number: mark for mark in result.findings}
    mark = marks.get(number) or abort(404, "This report has no such mark.")
    return mark, load_cube(folder, result, mark)


def _slice(volume: Volume, plane: str, index: int) -> Response:
    window = WINDOWS[checked(SliceQuery, request.args.to_dict()).window]
    if plane not in PLANES or index >= volume.hu.shape[2 - PLANES[plane].through]:
        abort(404, f"There is no such slice. The planes are {', '.join(PLANES)}.")
    return _picture(slice_picture(volume, PLANES[plane], index, window))


def _picture(picture: Image.Image) -> Response:
    return Response(png(picture), mimetype="image/png")


@requires("clinician")
def layout(report_id: int) -> dict[str, Any]:
    """Where the slices of a report lie in the patient, in LPS order, and their addresses."""
    report, _, result = _open(report_id)
    return layout_of(report, result)


@requires("clinician")
def series_slice(report_id: int, series_index: int, plane: str, index: int) -> Response:
    """An axial, coronal or sagittal slice of a whole series, until its images are purged."""
    report, _, result = _open(report_id)
    if series_index >= len(result.series):
        abort(404, "This report has no such series.")
    volume = _whole_series(report, result.series[series_index])
    return _slice(volume or abort(404, "The images were purged, or are not ready."), plane, index)


@requires("clinician")
def mark_slice(report_id: int, number: int, plane: str, index: int) -> Response:
    """A slice of the cube around a mark, which outlives a purge."""
    return _slice(_open_mark(report_id, number)[1], plane, index)


@requires("clinician")
def mark_lumen(report_id: int, number: int) -> Response:
    """A mark from inside the lumen."""
    from sidelight.reports.html.lumen import lumen_picture  # numba is slow to import.

    angle = checked(LumenQuery, request.args.to_dict())
    mark, cube = _open_mark(report_id, number)
    view = mark.center_lps_mm, mark.toward_lumen_lps, mark.diameter_mm
    return _picture(lumen_picture(cube, *view, angle.yaw, angle.pitch))
