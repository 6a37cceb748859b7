"""The Colon CAD SR. Its templates are not extensible, so words go in "Algorithm Parameters"."""

import re
from collections.abc import Sequence

from pydicom.uid import ColonCADSRStorage

from sidelight.imaging.attributes import as_text
from sidelight.imaging.volume import Position
from sidelight.reports import content, wording
from sidelight.reports.content import MILLIMETRE, POLYP, Code, Relation, code, container, number
from sidelight.reports.document import Source, frame_of_reference, new_series, sr_document
from sidelight.reports.encoding import Item
from sidelight.reports.result import Mark, SeriesResult, Status, StudyResult

SERIES_NUMBER = 9001
REASONS_NAMED = 3

CONTAINS, PROPERTY = Relation.CONTAINS, Relation.PROPERTY

_POSITIONS = {
    Position.SUPINE: Code("40199007", "supine", "SCT"),
    Position.PRONE: Code("1240000", "prone", "SCT"),
    Position.LEFT_DECUBITUS: Code("102536004", "left lateral decubitus", "SCT"),
    Position.RIGHT_DECUBITUS: Code("102535000", "right lateral decubitus", "SCT"),
}
# By status, and by whether there are marks.
_SUMMARIES = {
    (Status.ANALYZED, False): Code("111241", "All algorithms succeeded; without findings"),
    (Status.ANALYZED, True): Code("111242", "All algorithms succeeded; with findings"),
    (Status.PARTIAL, False): Code("111243", "Not all algorithms succeeded; without findings"),
    (Status.PARTIAL, True): Code("111244", "Not all algorithms succeeded; with findings"),
    (Status.FAILED, False): Code("111245", "No algorithms succeeded; without findings"),
}
_OUTCOMES = {
    Status.ANALYZED: Code("111222", "Succeeded"),
    Status.PARTIAL: Code("111223", "Partially Succeeded"),
    Status.FAILED: Code("111224", "Failed"),
}
_PRESENT = Code("111150", "Presentation Required: Rendering device is expected to present")
_PER_PIXEL = Code("mm/{pixel}", "millimeters per pixel", "UCUM")


def colon_cad_report(result: StudyResult, source: Source) -> Item:
    """TID 4120."""
    rows = [
        content.language(),
        *(_image_set(result, source, index) for index in range(len(result.series))),
        _findings_summary(result),
        _detections(result),
        code(CONTAINS, Code("111065", "Summary of Analyses"), Code("111225", "Not Attempted")),
    ]
    return {
        **new_series(result, source, "Colon CAD", SERIES_NUMBER),
        **sr_document(result, source, ColonCADSRStorage),
        **container(None, Code("112220", "Colon CAD Report"), rows, tid="4120"),
    }


def _image_set(result: StudyResult, source: Source, index: int) -> Item:
    """TID 4122. What the images do not state is left empty or left out, never made up."""
    series = result.series[index]
    down_mm, across_mm, *_ = (*source.series[index][0].frames()[0].numbers("PixelSpacing"), 0, 0)
    step_mm = series.grid.spacing_zyx_mm[0] if series.grid else None
    day = re.fullmatch(r"\d{8}", re.sub(r"[-.]", "", as_text(source.identity["StudyDate"])))
    time = re.match(r"(\d\d){1,3}", as_text(source.identity["StudyTime"]).replace(":", ""))
    position = _POSITIONS.get(series.position)
    position_name = Code("112228", "Recumbent Patient Position with respect to gravity")
    frame_uid = frame_of_reference(result, index)
    rows = [
        content.uid(CONTAINS, Code("112227", "Frame of Reference UID"), frame_uid),
        content.uid(CONTAINS, Code("110180", "Study Instance UID"), result.study_uid),
        content.date(CONTAINS, Code("111060", "Study Date"), day[0]) if day else None,
        content.time(CONTAINS, Code("111061", "Study Time"), time[0]) if time else None,
        code(CONTAINS, Code("121139", "Modality"), Code("CT", "Computed Tomography")),
        number(CONTAINS, Code("111026", "Horizontal Pixel Spacing"), across_mm or None, _PER_PIXEL),
        number(CONTAINS, Code("111066", "Vertical Pixel Spacing"), down_mm or None, _PER_PIXEL),
        number(CONTAINS, Code("112225", "Slice Thickness"), series.slice_thickness_mm, MILLIMETRE),
        number(CONTAINS, Code("112226", "Spacing between slices"), step_mm, MILLIMETRE),
        code(CONTAINS, position_name, position) if position else None,
    ]
    return container(CONTAINS, Code("112224", "Image Set Properties"), rows)


def _findings_summary(result: StudyResult) -> Item:
    """TID 4121. The overall assessment is the reader's to make, so its row stays out."""
    return code(
        CONTAINS,
        Code("111017", "CAD Processing and Findings Summary"),
        _SUMMARIES[result.status, bool(result.findings)],
        [_finding(result, mark) for mark in result.findings],
    )


def _finding(result: StudyResult, mark: Mark) -> Item:
    """TID 4127."""
    remarks = [f"Model score {wording.score(mark)} (not a probability of disease)."] + [
        f"{reason.label}: {wording.measured(reason)} ({reason.log_odds:+.2f} log-odds)."
        for reason in mark.contributions[:REASONS_NAMED]
    ]
    certainty, percent = Code("111012", "Certainty of Finding"), Code("%", "Percent", "UCUM")
    frame_uid = frame_of_reference(result, mark.series_index)
    rows = [
        code(Relation.MODIFIER, Code("111056", "Rendering Intent"), _PRESENT),
        *content.tracking(mark),
        *content.algorithm(Relation.CONTEXT, result.model, remarks),
        number(PROPERTY, certainty, round(100 * mark.probability, 1), percent),
        *_geometry(mark, frame_uid),
        *_descriptors(mark, frame_uid),
    ]
    return code(Relation.INFERRED_FROM, Code("111059", "Single Image Finding"), POLYP, rows)


def _geometry(mark: Mark, frame_uid: str) -> list[Item]:
    """TID 4129."""
    return [
        content.point_2d(PROPERTY, content.CENTER, mark.image),
        content.points_3d(PROPERTY, content.CENTER, [mark.center_lps_mm], frame_uid),
        content.box_2d(PROPERTY, Code("111041", "Outline"), mark.image),
    ]


def _descriptors(mark: Mark, frame_uid: str) -> list[Item]:
    """TID 4128, with TID 300 for the distance and TID 1406 for the diameter."""
    rows = []
    if mark.segment:
        rows.append(code(PROPERTY, content.FINDING_SITE, content.SEGMENTS[mark.segment]))
    if (distance_mm := mark.distance_from_anus_mm) is not None:
        rows.append(number(PROPERTY, content.DISTANCE_FROM_ANUS, distance_mm, MILLIMETRE))
    ends = mark.diameter_ends_lps_mm
    path = content.points_3d(Relation.INFERRED_FROM, content.PATH, ends, frame_uid)
    return [*rows, number(PROPERTY, content.DIAMETER, mark.diameter_mm, MILLIMETRE, [path])]


def _detections(result: StudyResult) -> Item:
    """TID 4015. A series that was examined only in part is both a success and a failure."""
    remarks = wording.study_remarks(result)
    groups = []
    if examined := [series for series in result.series if series.status.examined]:
        performed = _detection_performed(result, examined, remarks)
        groups.append((Code("111063", "Successful Detections"), performed))
    if result.status is not Status.ANALYZED:
        lacking = [series for series in result.series if series.status is not Status.ANALYZED]
        said = [result.headline] if examined else remarks
        performed = _detection_performed(result, lacking or result.series, said)
        groups.append((Code("111025", "Failed Detections"), performed))
    return code(
        CONTAINS,
        Code("111064", "Summary of Detections"),
        _OUTCOMES[result.status],
        [container(Relation.INFERRED_FROM, name, [performed]) for name, performed in groups],
    )


def _detection_performed(
    result: StudyResult, series: Sequence[SeriesResult], remarks: Sequence[str]
) -> Item:
    """TID 4017."""
    series_uids = dict.fromkeys(one.series_uid for one in series)
    rows = [
        *content.algorithm(PROPERTY, result.model, remarks),
        *(content.uid(PROPERTY, Code("112002", "Series Instance UID"), one) for one in series_uids),
    ]
    return code(CONTAINS, Code("111022", "Detection Performed"), POLYP, rows)
