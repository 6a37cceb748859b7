"""A study's life, as one rule that is applied whenever its timer runs out.

Analysis starts as soon as the sender pauses, and leaves a draft. The draft is issued when the wait
ends, if no image has come since. So the wait costs the analysis no time, and decides nothing early.
"""

import logging
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from sidelight.settings import Settings
from sidelight.storage.database import Database
from sidelight.storage.files import volume_folder
from sidelight.storage.jobs import Job, Jobs
from sidelight.storage.studies import Instance, Report, Study, StudyState
from sidelight.studies.delivery import plan_deliveries
from sidelight.studies.states import lock_study, pause, show_report

AFTER_PURGE = (
    "More images came after this study's images were purged. The report stands, and does not "
    "cover them. To have them analysed, send or fetch the whole study again."
)
GAVE_UP = (
    "Not examined: the analysis failed, and no failure report could be written. This is not a "
    "negative result. See the service's log, then analyse again."
)
# A series that none of the newest instances belongs to has probably been sent whole.
_NEWEST_INSTANCES = 16

log = logging.getLogger(__name__)


def advance_due_studies(settings: Settings, database: Database, now: datetime) -> None:
    jobs = database.jobs
    with database.session() as session:
        due = session.scalars(select(Study.id).where(Study.due_at <= now).order_by(Study.due_at))
        study_ids = due.all()
    for study_id in study_ids:
        try:
            with database.session() as session:
                study = lock_study(session, study_id)
                if study and study.due_at and study.due_at <= now:
                    study.due_at = _advance(session, settings, jobs, study, now)
        except Exception:  # One study must not hold up those behind it.
            log.exception("could not advance a study", extra={"study": study_id})


def _advance(
    session: Session, settings: Settings, jobs: Jobs, study: Study, now: datetime
) -> datetime | None:
    """Take the study's next step, and return when to look again. A job that ends looks at once."""
    if study.state in (StudyState.HELD, StudyState.WITHDRAWN):
        return None
    requested = study.requested_revision == study.revision
    if not requested and now < (paused_at := study.last_instance_at + pause(settings)):
        _read_ahead(session, jobs, study)
        return paused_at

    quiet_seconds = 0 if requested else settings.dicom.quiet_seconds
    quiet_at = study.last_instance_at + timedelta(seconds=quiet_seconds)
    current = study.current_report
    contested = _has(session, study, Instance.rival.is_(True))
    incomplete = _has(session, study, Instance.file_name.is_(None))
    if not incomplete:
        study.purged_at = None

    if current and not contested:
        unchanged = current.revision == study.revision
        if unchanged or (incomplete and _was_examined(study)):
            if now < quiet_at:
                return quiet_at
            show_report(study)
            if not unchanged:
                study.message = AFTER_PURGE
            elif not incomplete:
                _keep_volumes(session, settings, jobs, current)
            return None

    draft = next((r for r in study.reports if r.revision == study.revision), None)
    if draft is None or contested:
        if study.failed_tries > settings.worker.tries:
            study.state, study.message = StudyState.FAILED, GAVE_UP
            log.error("study failed without a report", extra={"study": study.id})
            return None
        study.job_id = study.job_id or jobs.enqueue(session, Job.ANALYZE, study.id)
        if now < quiet_at:
            return quiet_at
        study.state = StudyState.ANALYZING
        return None

    if now < quiet_at:
        return quiet_at
    # A study that has had a report has had its wait, and what is no colonography has no partner.
    if draft.position_count < 2 and not (requested or current or draft.status == "declined"):
        given_up_at = study.last_instance_at + timedelta(
            seconds=settings.dicom.second_position_seconds
        )
        if now < given_up_at:
            study.state = StudyState.WAITING
            study.message = "Only one position has come. Waiting for the other."
            return given_up_at
    _issue(session, settings, jobs, draft, now)
    return None


def _was_examined(study: Study) -> bool:
    """By any report that stands, even if a later analysis failed."""
    return any(report.examined for report in study.standing_reports)


def _has(session: Session, study: Study, condition: ColumnElement[bool]) -> bool:
    return bool(session.scalar(select(exists().where(Instance.study_id == study.id, condition))))


def finished_series(session: Session, study: Study) -> dict[str, int]:
    """The number of instances in each series that the sender has moved on from."""
    ours = (Instance.study_id == study.id, ~Instance.rival)
    newest = select(Instance.series_uid).where(*ours).order_by(Instance.id.desc())
    rows = session.execute(
        select(Instance.series_uid, func.count())
        .where(*ours, Instance.series_uid.not_in(newest.limit(_NEWEST_INSTANCES)))
        .group_by(Instance.series_uid)
    )
    return dict(rows.all())


def _read_ahead(session: Session, jobs: Jobs, study: Study) -> None:
    if study.job_id is None and study.purged_at is None:
        count = sum(finished_series(session, study).values())
        if count >= study.read_ahead_count + _NEWEST_INSTANCES:
            study.read_ahead_count = count
            jobs.enqueue(session, Job.READ_AHEAD, study.id)


def _issue(session: Session, settings: Settings, jobs: Jobs, draft: Report, now: datetime) -> None:
    draft.issued_at = now
    show_report(draft.study)
    plan_deliveries(session, settings, jobs, draft, now)
    _keep_volumes(session, settings, jobs, draft)
    log.info(
        "report issued",
        extra={"study": draft.study_id, "status": draft.status, "marks": draft.mark_count},
    )


def _keep_volumes(session: Session, settings: Settings, jobs: Jobs, report: Report) -> None:
    if report.examined and not volume_folder(settings.data_dir, report).exists():
        jobs.enqueue(session, Job.KEEP_VOLUMES, report.id)
