"""The audit trail, for admins."""

from datetime import UTC, date, datetime, time
from typing import Any

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from sidelight.storage import audit
from sidelight.storage.audit import AuditEvent
from sidelight.storage.studies import Study
from sidelight.web.access import Role, record_access, requires
from sidelight.web.context import current

PAGE_SIZE = 100
FILTERS = {
    "action": 'An action or its beginning, such as "study".',
    "actor": "A user or an AE title.",
    "subject": "A study UID, patient ID, accession number or user.",
    "since": "A date, as 2027-01-31, in UTC.",
    "before": "The `older` of the previous page.",
}

blueprint = Blueprint("audit", __name__)


@blueprint.route("/audit", methods=["GET", "POST"])
@requires(Role.ADMIN)
def page() -> ResponseReturnValue:
    """The filters are posted, which keeps a patient's ID out of the browser's history."""
    events, older = _selected_events()
    with current().database.session() as session:
        named = select(Study).where(Study.study_uid.in_({event.subject for event in events}))
        studies = {study.study_uid: study for study in session.scalars(named)}
    return render_template("audit.html", events=events, older=older, studies=studies)


@blueprint.get("/api/v1/audit")
@requires(Role.ADMIN)
def as_json() -> ResponseReturnValue:
    events, older = _selected_events()
    return {"events": [event.as_dict() for event in events], "older": older}


def _selected_events() -> tuple[list[AuditEvent], int | None]:
    """One page, and where the next one starts."""
    given = {name: request.values.get(name, "").strip() for name in FILTERS}
    try:
        day = date.fromisoformat(given["since"]) if given["since"] else None
    except ValueError:
        abort(400, "Give `since` as a date, such as 2027-01-31.")
    since = datetime.combine(day, time(), UTC) if day else None
    query = audit.matching(given["action"], given["actor"], given["subject"], since)
    if before := given["before"]:
        if not before.isdecimal() or len(before) > 18:
            abort(400, "Give `before` as the number of an event.")
        query = query.where(AuditEvent.id < int(before))
    with current().database.session() as session:
        events = list(session.scalars(query.limit(PAGE_SIZE + 1)))
    record_access("audit.read")
    return events[:PAGE_SIZE], events[PAGE_SIZE - 1].id if len(events) > PAGE_SIZE else None


_EVENT = {
    "type": "object",
    "properties": {
        "id": {"type": "integer"},
        "at": {"type": "string", "format": "date-time"},
        **{name: {"type": "string"} for name in ("action", "actor", "subject", "detail")},
    },
}
_PAGE = {
    "type": "object",
    "properties": {
        "events": {"type": "array", "items": _EVENT},
        "older": {"type": ["integer", "null"]},
    },
}
OPENAPI: dict[str, Any] = {
    "/api/v1/audit": {
        "get": {
            "summary": f"The audit trail, newest first, {PAGE_SIZE} events a page",
            "parameters": [
                {"name": name, "in": "query", "description": text, "schema": {"type": "string"}}
                for name, text in FILTERS.items()
            ],
            "responses": {
                "200": {
                    "description": "A page.",
                    "content": {"application/json": {"schema": _PAGE}},
                }
            },
        }
    }
}
