"""Small changes of a study's state that the listener, the worker and people's actions share."""

import logging
from datetime import datetime, timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from sidelight.settings import Settings
from sidelight.storage.database import Database
from sidelight.storage.studies import Instance, Study, StudyState

TWO_PATIENTS = (
    "Images of two patients came under this one study UID. Nothing more is analysed until someone "
    "checks the study in the PACS, and keeps either the first patient's images or the latest's."
)
OTHER_CONTENT = (
    "An image came again under the same UID with other content. Nothing more is analysed until "
    "someone checks the study in the PACS, and keeps either the first images or the latest."
)

log = logging.getLogger(__name__)


def lock_study(session: Session, key: int | str) -> Study | None:
    """The study with this id or UID, which nobody else can change until the transaction ends.

    Every change to a study, its instances, reports or deliveries starts here. An update that
    changes nothing is the one lock that both SQLite and PostgreSQL have.
    """
    column = Study.id if isinstance(key, int) else Study.study_uid
    return session.scalar(
        update(Study).where(column == key).values(failed_tries=Study.failed_tries).returning(Study),
        execution_options={"synchronize_session": False, "populate_existing": True},
    )


def pause(settings: Settings) -> timedelta:
    """The silence after which analysis starts, though the quiet period has longer to run."""
    return timedelta(seconds=min(1.0, settings.dicom.quiet_seconds / 4))


def restart_waits(database: Database, now: datetime) -> None:
    """Silence while nobody listened is no sign that a study is complete: its sender may be back."""
    waiting = Study.state.in_((StudyState.RECEIVING, StudyState.WAITING))
    with database.session() as session:
        session.execute(update(Study).where(waiting).values(last_instance_at=now))


def instances_of(session: Session, study: Study) -> list[Instance]:
    """In the order of arrival."""
    query = select(Instance).where(Instance.study_id == study.id).order_by(Instance.id)
    return list(session.scalars(query))


def hold(study: Study, reason: str) -> None:
    if study.state is not StudyState.HELD:
        log.warning("study held", extra={"study": study.id})
    study.state, study.message = StudyState.HELD, reason


def show_report(study: Study) -> None:
    """Let the study's own columns say what its current report says."""
    report = study.current_report
    study.mark_count = report.mark_count if report and report.examined else None
    study.largest_mm = report.largest_mm if report else None
    if report:
        study.state, study.message = StudyState(report.status), report.message
