"""One study, as a page, as a file to keep and as JSON."""

from contextlib import suppress
from typing import Any

from flask import Response, render_template, request, send_file
from sqlalchemy.orm import Session

from sidelight.errors import UnusableInputError
from sidelight.reports import wording
from sidelight.reports.arrays import load_silhouette
from sidelight.reports.html.overview import overview
from sidelight.reports.html.parts import STYLESHEET, parts
from sidelight.reports.html.slices import WINDOWS
from sidelight.storage.files import image_folder, report_folder
from sidelight.storage.studies import Study, StudyState
from sidelight.storage.verdicts import Reason, Source
from sidelight.studies.actions import available_actions, sent_objects
from sidelight.studies.arrivals import Arrival
from sidelight.studies.delivery import latest_deliveries
from sidelight.studies.states import instances_of
from sidelight.studies.verdict_sheet import Sheet, load_sheet, read_result
from sidelight.web.access import actor, record_access, requires
from sidelight.web.context import current
from sidelight.web.review.lookup import report_or_404, study_or_404
from sidelight.web.review.pictures import layout_of
from sidelight.web.review.verdicts import sheet_json
from sidelight.web.review.worklist import page_versions, summary


def _open(session: Session, study_id: int) -> tuple[Study, Sheet | None, dict[str, Any]]:
    """A study whose report can't be read still opens, so that it can be analysed again."""
    row = study_or_404(session, study_id)
    data_dir, report = current().settings.data_dir, row.current_report
    sheet = problem = None
    try:
        sheet = load_sheet(session, data_dir, report) if report else None
    except UnusableInputError as error:
        problem = error.message
    dealings = {
        "problem": problem,
        "rival": _rival(session, row),
        "actions": sorted(available_actions(row)),
        "deliveries": [
            {name: getattr(item, name) for name in ("destination", "state", "message")}
            for item in latest_deliveries(report).values()
        ],
        "sent": sent_objects(row),
    }
    return row, sheet, dealings


def _rival(session: Session, row: Study) -> dict[str, str] | None:
    """Whose images would stay if a held study kept the latest."""
    if row.state is not StudyState.HELD:
        return None
    names = [i.file_name for i in instances_of(session, row) if i.rival and i.file_name]
    folder = image_folder(current().settings.data_dir, row.study_uid)
    with suppress(IndexError, FileNotFoundError):  # Somebody has just chosen.
        patient = Arrival.of_header(folder / names[-1]).patient
        return {f"patient_{field}": text for field, text in vars(patient).items()}
    return None


@requires("clinician")
def study(study_id: int) -> str:
    with current().database.session() as session:
        version = page_versions(session, [study_id]).get(study_id, "")
        row, sheet, dealings = _open(session, study_id)
    record_access("study.view", row.study_uid)
    reading = _reading(sheet) if sheet and sheet.result.status.examined else {}
    return render_template(
        "review/study.html",
        study=row,
        sheet=sheet,
        version=version,
        parts=parts(),
        has_destinations=bool(current().settings.destinations),
        **dealings,
        **reading,
    )


def _reading(sheet: Sheet) -> dict[str, Any]:
    folder = report_folder(current().settings.data_dir, sheet.report)
    return {
        "overviews": [overview(s, load_silhouette(folder, s)) for s in sheet.result.series],
        "wording": wording,
        "windows": WINDOWS,
        "reasons": Reason,
        "sources": Source,
        "page": layout_of(sheet.report, sheet.result)
        | {
            "api": f"{request.script_root}/api/v1/reports/{sheet.report.id}",
            "sheet": sheet_json(sheet),
            "user": actor(),
            "windows": list(WINDOWS),
        },
    }


@requires("clinician")
def get_study(study_id: int) -> dict[str, Any]:
    """A study with its current report (`result` is findings.json), verdicts and deliveries."""
    with current().database.session() as session:
        row, sheet, dealings = _open(session, study_id)
    record_access("study.view", row.study_uid)
    report = sheet and sheet_json(sheet) | {"result": sheet.result}
    return summary(row) | dealings | {"report": report}


@requires("clinician")
def html_report(report_id: int) -> Response:
    """The report as one self-contained HTML file, as `sidelight analyze` writes it."""
    from sidelight.reports.html.report import render_html  # numba is slow to import.

    with current().database.session() as session:
        report = report_or_404(session, report_id)
        folder = report_folder(current().settings.data_dir, report)
    read_result(current().settings.data_dir, report)  # Names the cause if its files are damaged.
    record_access("study.download", report.study.study_uid)
    headers = {"Content-Disposition": f"attachment; filename=sidelight-report-{report_id}.html"}
    return Response(render_html(folder), mimetype="text/html", headers=headers)


@requires()
def shared_styles() -> Response:
    return send_file(STYLESHEET)
