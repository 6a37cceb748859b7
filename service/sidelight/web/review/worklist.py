"""The list of studies, as a page and as JSON. A search travels in a body: it may be a name."""

import hashlib
from collections.abc import Sequence
from datetime import date
from typing import Any

from flask import get_template_attribute, render_template, request
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from sidelight.storage.studies import IN_PROGRESS, DeliveryState, Fetch, Report, Study, StudyState
from sidelight.storage.verdicts import reading_states
from sidelight.studies import worklist as listing
from sidelight.studies.fetching import fetch_sources, recent_fetches
from sidelight.web.access import record_access, requires
from sidelight.web.bodies import MAX_ID
from sidelight.web.context import current
from sidelight.web.review.lookup import checked, filled, json_body
from sidelight.web.review.upload import MAX_FILES

PAGE_SIZE = 50
SUMMARY = (
    *("id", "study_uid", "patient_name", "patient_id", "accession_number", "study_date"),
    *("description", "state", "message", "mark_count", "largest_mm", "delivery"),
    *("instance_count", "received_at", "purged_at"),
)


class Filters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    state: StudyState | None = None
    in_progress: bool = False
    delivery: DeliveryState | None = None
    with_marks: bool = False
    since: date | None = Field(None, description="The earliest study date.")
    until: date | None = Field(None, description="The latest study date.")
    page: int = Field(1, ge=1)
    page_size: int = Field(PAGE_SIZE, ge=1, le=listing.MAX_PAGE_SIZE)


class Search(Filters):
    search: str = Field("", description="Words of a name, ID or accession number, or a UID.")


def summary(study: Study) -> dict[str, Any]:
    return {name: getattr(study, name) for name in SUMMARY}


def _find(query: Search) -> dict[str, Any]:
    states = [query.state] if query.state else IN_PROGRESS if query.in_progress else ()
    with current().database.session() as session:
        found = listing.worklist(
            session,
            states=states,
            deliveries=[query.delivery] if query.delivery else (),
            **query.model_dump(exclude={"state", "in_progress", "delivery"}),
        )
        rows = _rows(session, found.studies)
    if rows:
        record_access("study.list", detail="studies " + ",".join(str(row["id"]) for row in rows))
    return vars(found) | {"studies": rows}


def _rows(session: Session, studies: Sequence[Study]) -> list[dict[str, Any]]:
    reading = reading_states(session, [study.id for study in studies])
    return [summary(study) | {"reading": reading.get(study.id)} for study in studies]


@requires("clinician")
def list_studies() -> dict[str, Any]:
    """Studies, the newest arrival first. `mark_count` is null where nothing was examined."""
    return _find(Search(**checked(Filters, request.args.to_dict()).model_dump()))


@requires("clinician")
def search_studies() -> dict[str, Any]:
    """The same list, with a search that stays out of addresses and logs."""
    return _find(json_body(Search))


@requires("clinician")
def worklist() -> str:
    fields = filled(request.form.to_dict())
    if fields.get("state") == "in_progress":
        fields["in_progress"] = "true"
        del fields["state"]
    query = checked(Search, fields)
    with current().database.session() as session:
        arrivals, fetches = _arrivals(session), recent_fetches(session, 3)
    return render_template(
        "review/worklist.html",
        found=_find(query),
        filtered=bool(fields.keys() - {"page"}),
        arrivals=arrivals,
        fetches=[f for f in fetches if (current().now() - f.requested_at).days < 1],
        sources=fetch_sources(current().settings),
        settings=current().settings,
        max_files=MAX_FILES,
        deliveries=DeliveryState,
        states=[state for state in StudyState if state not in IN_PROGRESS],
    )


@requires("clinician")
def progress() -> dict[str, Any]:
    """The cells that change while a page is open. They name nobody, so they are not audited."""
    ids = [i for i in request.args.getlist("id", int)[:PAGE_SIZE] if 0 < i <= MAX_ID]
    cells = {
        name: get_template_attribute("review/cells.html", name)
        for name in ("state", "marks", "largest", "delivery", "reading")
    }
    with current().database.session() as session:
        versions = page_versions(session, ids)
        rows = _rows(session, session.scalars(select(Study).where(Study.id.in_(versions))).all())
        arrivals = _arrivals(session)
    studies = {
        row["id"]: {name: str(cell(row)).strip() for name, cell in cells.items()}
        | {"version": versions[row["id"]]}
        for row in rows
    }
    return {"arrivals": arrivals, "studies": studies}


def page_versions(session: Session, ids: list[int]) -> dict[int, str]:
    """For each study, a text that changes when its page would show another report or notice."""
    rows = session.execute(
        select(Study.id, Study.state, Study.purged_at.is_(None), func.count(Report.issued_at))
        .outerjoin(Report)
        .where(Study.id.in_(ids))
        .group_by(Study.id)
    )
    return {study_id: " ".join(map(str, rest)) for study_id, *rest in rows}


def _arrivals(session: Session) -> str:
    """A text that changes when a study comes or a fetch moves on."""
    newest = session.scalar(select(func.max(Study.id)))
    fetches = session.execute(select(Fetch.id, Fetch.state).order_by(Fetch.id.desc()).limit(3))
    return hashlib.sha256(repr((newest, fetches.all())).encode()).hexdigest()[:12]
