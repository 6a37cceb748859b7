"""What a person can ask for: each action once, behind a form and behind the JSON API."""

from typing import Any, Literal

from flask import abort, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select

from sidelight.errors import UnusableInputError
from sidelight.storage.studies import Fetch, Study
from sidelight.studies import actions
from sidelight.studies.fetching import recent_fetches, request_fetch
from sidelight.web.access import actor, record_access, requires
from sidelight.web.bodies import MAX_ID
from sidelight.web.context import current
from sidelight.web.review.lookup import checked, filled, json_body, study_or_404
from sidelight.web.review.study import get_study
from sidelight.web.review.upload import OUTCOMES, receive_upload

DONE = {
    "resend": "The reports are being sent again.",
    "release": "The reports were released.",
    "reanalyze": "The study will be analysed again, with the active model.",
    "withdraw": "The study was withdrawn.",
    "resolve_conflict": "The other images were deleted, and the study goes on.",
}


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ActionOptions(Options):
    destination: str | None = Field(None, description="resend, release: one, in place of all.")
    reason: str = Field("", max_length=500, description="withdraw: for the audit trail.")
    keep: Literal["first", "latest"] | None = Field(None, description="resolve_conflict.")
    report_id: int | None = Field(None, description="Refuse unless this report is current.")


class FetchOptions(Options):
    accession_number: str
    source: str | None = Field(None, description="A destination's name; the first by default.")


class UploadQuery(Options):
    more: bool = Field(False, description="More files follow: call /uploads/complete after them.")


class Uploaded(Options):
    study_ids: list[int] = Field(max_length=1000)


def _act(study_id: int, action: str, options: ActionOptions) -> None:
    if action not in DONE:
        abort(404, f"The actions are {', '.join(DONE)}.")
    with current().database.session() as session:
        study = study_or_404(session, study_id)
    if options.report_id not in (None, study.current_report and study.current_report.id):
        raise UnusableInputError("stale_report", "The report has changed. Look at it again first.")
    on_study = current().settings, current().database, study.study_uid, actor()
    match action:
        case "resend":
            actions.resend(*on_study, options.destination)
        case "release":
            actions.release(*on_study, options.destination)
        case "reanalyze":
            actions.reanalyze(*on_study)
        case "withdraw":
            actions.withdraw(*on_study, options.reason)
        case _ if options.keep is None:
            raise UnusableInputError("bad_request", "keep: say 'first' or 'latest'.")
        case _:
            actions.resolve_conflict(*on_study, options.keep)


@requires("clinician")
def act(study_id: int, action: str) -> dict[str, Any]:
    """resend, release, reanalyze, withdraw or resolve_conflict. Answers with the study."""
    _act(study_id, action, json_body(ActionOptions))
    return get_study(study_id)


@requires("clinician")
def act_by_form(study_id: int, action: str) -> ResponseReturnValue:
    try:
        _act(study_id, action, checked(ActionOptions, filled(request.form.to_dict())))
    except UnusableInputError as error:
        flash(error.message, "error")
    else:
        flash(DONE[action], "success")
    return redirect(url_for(".study", study_id=study_id), 303)


def _fetch(options: FetchOptions) -> Fetch:
    context = current()
    number = options.accession_number
    return request_fetch(context.settings, context.database, number, actor(), options.source)


def _fetch_json(row: Fetch) -> dict[str, Any]:
    names = "id", "accession_number", "source", "state", "message", "requested_at"
    return {name: getattr(row, name) for name in names}


@requires("clinician")
def fetch() -> tuple[dict[str, Any], int]:
    """Ask a PACS to send the study with this accession number."""
    return _fetch_json(_fetch(json_body(FetchOptions))), 202


@requires("clinician")
def list_fetches() -> dict[str, Any]:
    """The latest fetches, and how they went."""
    with current().database.session() as session:
        return {"fetches": [_fetch_json(row) for row in recent_fetches(session)]}


@requires("clinician")
def fetch_by_form() -> ResponseReturnValue:
    try:
        _fetch(checked(FetchOptions, filled(request.form.to_dict())))
    except UnusableInputError as error:
        flash(error.message, "error")
    return redirect(url_for(".worklist"), 303)


@requires("clinician", max_body_mb=None)
def upload() -> dict[str, Any]:
    """Take in one DICOM file, or a ZIP of them, sent as the body itself."""
    query = checked(UploadQuery, request.args.to_dict())
    if request.mimetype.startswith("multipart/") or request.mimetype.endswith("urlencoded"):
        abort(415, "Send the file itself as the body, as application/octet-stream.")
    if request.content_length is None:
        abort(411, "Say how long the file is, in Content-Length.")
    settings, database = current().settings, current().database
    size_bytes, source = request.content_length, f"web:{actor()}"
    tally = receive_upload(settings, database, request.stream, size_bytes, source)
    for study_uid in tally.study_uids:
        record_access("study.upload", study_uid)
    if not query.more:
        actions.mark_complete(database, tally.study_uids)
    with database.session() as session:
        ids = session.scalars(select(Study.id).where(Study.study_uid.in_(tally.study_uids))).all()
    counts = {outcome: tally.outcomes[outcome] for outcome in OUTCOMES}
    return counts | {"study_ids": ids, "problems": tally.problems}


@requires("clinician")
def complete_upload() -> dict[str, Any]:
    """End an upload of many files, so that analysis starts at once."""
    ids = [i for i in json_body(Uploaded).study_ids if 0 < i <= MAX_ID]
    with current().database.session() as session:
        uids = session.scalars(select(Study.study_uid).where(Study.id.in_(ids))).all()
    actions.mark_complete(current().database, uids)
    return {"completed": len(uids)}
