"""One study, as a page, as a file to keep and as JSON."""

from typing import Any

from flask import Response, render_template, request, send_file

from sidelight.reports import wording
from sidelight.reports.arrays import load_silhouette
from sidelight.reports.html.overview import overview
from sidelight.reports.html.parts import STYLESHEET, parts
from sidelight.reports.html.slices import WINDOWS
from sidelight.storage.files import report_folder
from sidelight.storage.studies import Study
from sidelight.storage.verdicts import Reason, Source
from sidelight.studies.actions import available_actions, sent_objects
from sidelight.studies.delivery import latest_deliveries
from sidelight.studies.verdict_sheet import Sheet, load_sheet
from sidelight.web.access import actor, record_access, requires
from sidelight.web.context import current
from sidelight.web.review.lookup import report_or_404, study_or_404
from sidelight.web.review.pictures import layout_of
from sidelight.web.review.verdicts import sheet_json
from sidelight.web.review.worklist import page_versions, summary


def _open(study_id: int) -> tuple[Study, Sheet | None, str]:
    with current().database.session() as session:
        version = page_versions(session, [study_id]).get(study_id, "")
        row = study_or_404(session, study_id)
        report = row.current_report
        sheet = report and load_sheet(session, current().settings.data_dir, report)
    record_access("study.view", row.study_uid)
    return row, sheet, version


def _dealings(row: Study) -> dict[str, Any]:
    return {
        "actions": sorted(available_actions(row)),
        "deliveries": [
            {name: getattr(item, name) for name in ("destination", "state", "message")}
            for item in latest_deliveries(row.current_report).values()
        ],
        "sent": sent_objects(row),
    }


@requires("clinician")
def study(study_id: int) -> str:
    row, sheet, version = _open(study_id)
    reading = _reading(sheet) if sheet and sheet.result.status.examined else {}
    return render_template(
        "review/study.html",
        study=row,
        sheet=sheet,
        version=version,
        parts=parts(),
        has_destinations=bool(current().settings.destinations),
        **_dealings(row),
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
    row, sheet, _ = _open(study_id)
    report = sheet and sheet_json(sheet) | {"result": sheet.result}
    return summary(row) | _dealings(row) | {"report": report}


@requires("clinician")
def html_report(report_id: int) -> Response:
    """The report as one self-contained HTML file, as `sidelight analyze` writes it."""
    from sidelight.reports.html.report import render_html  # numba is slow to import.

    with current().database.session() as session:
        report = report_or_404(session, report_id)
        folder = report_folder(current().settings.data_dir, report)
    record_access("study.download", report.study.study_uid)
    headers = {"Content-Disposition": f"attachment; filename=sidelight-report-{report_id}.html"}
    return Response(render_html(folder), mimetype="text/html", headers=headers)


@requires()
def shared_styles() -> Response:
    return send_file(STYLESHEET)
