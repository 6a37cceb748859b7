"""Fetching a study from a PACS by its accession number."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from sidelight.errors import SidelightError, UnusableInputError
from sidelight.pacs.retrieving import retrieve
from sidelight.settings import Settings
from sidelight.storage import audit
from sidelight.storage.database import Database
from sidelight.storage.jobs import Job
from sidelight.storage.studies import Fetch, FetchState, Study

_MAX_LENGTH = 16  # DICOM's limit for a short string.


def fetch_sources(settings: Settings) -> list[str]:
    """The destinations that can be asked: those that speak DIMSE."""
    return [destination.name for destination in settings.destinations if not destination.url]


def request_fetch(
    settings: Settings,
    database: Database,
    accession_number: str,
    actor: str,
    source: str | None = None,
) -> Fetch:
    """Queue the fetch, from the first destination that can be asked unless `source` names one."""
    number = accession_number.strip()
    # A wildcard or a list would fetch other patients' studies.
    if not (0 < len(number) <= _MAX_LENGTH and number.isprintable()) or set(number) & set("*?\\"):
        raise UnusableInputError(
            "bad_accession_number",
            f"An accession number has 1 to {_MAX_LENGTH} characters, and no *, ? or backslash.",
        )
    sources = [name for name in fetch_sources(settings) if not source or name == source]
    if not sources:
        raise UnusableInputError("no_source", "The settings name no such PACS to fetch from.")
    jobs = database.jobs
    with database.session() as session:
        fetch = Fetch(accession_number=number, source=sources[0], requested_by=actor)
        session.add(fetch)
        session.flush()
        jobs.enqueue(session, Job.FETCH, fetch.id)
        audit.record(session, "study.fetch", actor, number, fetch.source)
    return fetch


def recent_fetches(session: Session, limit: int = 10) -> list[Fetch]:
    return list(session.scalars(select(Fetch).order_by(Fetch.id.desc()).limit(limit)))


def run_fetch(settings: Settings, database: Database, fetch_id: int) -> None:
    """Somebody is waiting for this, so a failure is shown at once and not retried."""
    with database.session() as session:
        fetch = session.get_one(Fetch, fetch_id)
    try:
        moved = retrieve(settings.dicom, settings.destination(fetch.source), fetch.accession_number)
    except SidelightError as error:
        conclude_fetch(database, fetch_id, FetchState.FAILED, error.message)
        return
    with database.session() as session:
        arrived = session.scalar(select(Study.id).where(Study.study_uid.in_(moved.study_uids)))
    if moved.failed_instances:
        state = FetchState.FAILED
        message = f"The PACS could not send {moved.failed_instances} of the study's instances."
    elif arrived is None:
        state, message = FetchState.FAILED, "The PACS has the study, but no CT image of it came."
    else:
        state, message = FetchState.DONE, "The PACS has sent the study."
    conclude_fetch(database, fetch_id, state, message)


def conclude_fetch(database: Database, fetch_id: int, state: FetchState, message: str) -> None:
    with database.session() as session:
        fetch = session.get_one(Fetch, fetch_id)
        fetch.state, fetch.message = state, message
