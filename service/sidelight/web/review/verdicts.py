"""Verdicts in the JSON API, which the study page uses too."""

import io
from collections.abc import Callable
from typing import Any

from flask import Response
from sqlalchemy.orm import Session

from sidelight.storage import audit
from sidelight.storage.verdicts import Statement
from sidelight.studies import verdicts
from sidelight.studies.verdict_sheet import Sheet, load_sheet
from sidelight.studies.verdicts import Evidence, Judgement, MissedPolyp
from sidelight.web.access import actor, record_access, requires
from sidelight.web.context import current
from sidelight.web.review.lookup import json_body, report_or_404


def sheet_json(sheet: Sheet) -> dict[str, Any]:
    examined = [i for i, series in enumerate(sheet.result.series) if series.status.examined]
    signed = [said for index in examined if (said := sheet.sign_off(index))]
    return {
        "report_id": sheet.report.id,
        "entries": [
            {
                "key": entry.key,
                "lesion": entry.lesion,
                "series_index": entry.series_index,
                "center_lps_mm": entry.center_lps_mm,
                "diameter_mm": entry.diameter_mm,
                "verdicts": [
                    {"decision": verdict.decision, "reason": verdict.reason} | _author(verdict)
                    for verdict in entry.verdicts
                ],
            }
            for entry in sheet.entries
        ],
        "sign_off": _author(signed[0]) if signed and len(signed) == len(examined) else None,
    }


def _author(said: Statement) -> dict[str, Any]:
    return {"source": said.source, "user": said.username, "time": said.created_at}


def _change(
    report_id: int, action: str, detail: str, change: Callable[[Session, Sheet], str | None]
) -> dict[str, Any]:
    data_dir = current().settings.data_dir
    with current().database.session() as session:
        report = report_or_404(session, report_id)
        added = change(session, verdicts.sheet_to_change(session, data_dir, report))
        subject = report.study.study_uid
        audit.record(session, action, actor(), subject, f"report {report_id} {added or detail}")
        session.flush()
        answer = sheet_json(load_sheet(session, data_dir, report))
    return answer | ({"added": added} if added else {})


@requires("clinician")
def list_verdicts(report_id: int) -> dict[str, Any]:
    """A report's marks and added polyps, each with its verdicts: the one that counts is first."""
    with current().database.session() as session:
        report = report_or_404(session, report_id)
        sheet = load_sheet(session, current().settings.data_dir, report)
    record_access("study.view", report.study.study_uid)
    return sheet_json(sheet)


@requires("clinician")
def give_verdict(report_id: int, key: str) -> dict[str, Any]:
    """Accept or reject a mark, or say unsure. Refused if the report is no longer current."""
    judgement = json_body(Judgement)
    return _change(
        report_id,
        "verdict.give",
        f"{key} {judgement.decision}",
        lambda session, sheet: verdicts.give_verdict(session, sheet, key, judgement, actor()),
    )


@requires("clinician")
def retract_verdict(report_id: int, key: str) -> dict[str, Any]:
    """Take back your own verdict. An added polyp with no verdict left disappears."""
    evidence = json_body(Evidence)
    return _change(
        report_id,
        "verdict.retract",
        key,
        lambda _, sheet: verdicts.retract_verdict(sheet, key, evidence, actor()),
    )


@requires("clinician")
def add_polyp(report_id: int) -> tuple[dict[str, Any], int]:
    """Add a polyp that has no mark. `added` in the answer is its key."""
    polyp = json_body(MissedPolyp)
    return _change(
        report_id,
        "verdict.add_polyp",
        "",
        lambda session, sheet: verdicts.add_polyp(session, sheet, polyp, actor()),
    ), 201


@requires("clinician")
def sign_off(report_id: int) -> dict[str, Any]:
    """Declare that the scans hold no polyp but those recorded."""
    evidence = json_body(Evidence)
    return _change(
        report_id,
        "verdict.sign_off",
        evidence.source,
        lambda session, sheet: verdicts.sign_off(session, sheet, evidence, actor()),
    )


@requires("clinician")
def retract_sign_off(report_id: int) -> dict[str, Any]:
    """Take back your own sign-off."""
    evidence = json_body(Evidence)
    return _change(
        report_id,
        "verdict.retract_sign_off",
        evidence.source,
        lambda _, sheet: verdicts.retract_sign_off(sheet, evidence, actor()),
    )


@requires("clinician", "engineer")
def export() -> Response:
    """All verdicts under pseudonyms, for `sidelight-train candidates --verdicts`."""
    from sidelight.studies.verdict_export import export_verdicts  # pandas is slow to import.
    from sidelight.tables import write_csv

    with current().database.session() as session:
        table = export_verdicts(session, current().settings.data_dir)
    record_access("verdict.export", detail=f"{len(table)} rows")
    text = io.StringIO()
    write_csv(table, text)
    headers = {"Content-Disposition": "attachment; filename=verdicts.csv"}
    return Response(text.getvalue(), mimetype="text/csv", headers=headers)
