"""Deleting old images. Reports, their pictures and the audit trail stay."""

import logging
import shutil
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import ColumnElement, delete, exists, or_, select, update

from sidelight.settings import Settings
from sidelight.storage.database import Database
from sidelight.storage.files import image_folder, reports_folder
from sidelight.storage.studies import (
    IN_PROGRESS,
    UNDER_WAY,
    Delivery,
    DeliveryState,
    Instance,
    Report,
    Study,
    StudyState,
)
from sidelight.studies.states import instances_of, lock_study

# A file that no row names is being received, or was left by a kill if it is older than this.
_ORPHAN_AGE = timedelta(hours=1)

log = logging.getLogger(__name__)


def _purgeable(settings: Settings, now: datetime) -> list[ColumnElement[bool]]:
    undelivered = exists().where(
        Report.study_id == Study.id,
        Delivery.report_id == Report.id,
        Delivery.state.in_((*UNDER_WAY, DeliveryState.HELD)),
    )
    return [
        Study.last_instance_at <= now - timedelta(days=settings.storage.keep_images_days),
        or_(Study.purged_at.is_(None), Study.purged_at < Study.last_instance_at),
        Study.state.not_in((*IN_PROGRESS, StudyState.HELD)),
        Study.job_id.is_(None),
        Study.due_at.is_(None),
        ~undelivered,
    ]


def purge_images(settings: Settings, database: Database, now: datetime) -> int:
    """Purge each study that is old enough and has no work pending. Returns how many."""
    with database.session() as session:
        study_ids = session.scalars(select(Study.id).where(*_purgeable(settings, now))).all()
    return sum(_purge(settings, database, study_id, now) for study_id in study_ids)


def _purge(settings: Settings, database: Database, study_id: int, now: datetime) -> bool:
    with database.session() as session:
        study = lock_study(session, study_id)
        still = select(Study.id).where(Study.id == study_id, *_purgeable(settings, now))
        if study is None or session.scalar(still) is None:
            return False
        names = {instance.file_name for instance in instances_of(session, study)}
        reports = {report.folder_name for report in study.reports}
        ours = Instance.study_id == study_id
        session.execute(delete(Instance).where(ours, Instance.rival))
        session.execute(update(Instance).where(ours).values(file_name=None))
        study.purged_at = now
    # The rows go first: a row without its file would pass for a study that can be analysed.
    folder = image_folder(settings.data_dir, study.study_uid)
    _remove_images(folder, names, now)
    for path in reports_folder(settings.data_dir, study.study_uid).glob("*"):
        if path.name not in reports and _is_old(path, now):
            shutil.rmtree(path, ignore_errors=True)
    log.info("images purged", extra={"study": study_id})
    return True


def remove_leftovers(settings: Settings, database: Database, now: datetime) -> None:
    """Finish the purges that a kill cut short."""
    on_disk = set((settings.data_dir / "images").glob("*/*"))
    with database.session() as session:
        uids = session.scalars(
            select(Study.study_uid).where(Study.purged_at >= Study.last_instance_at)
        )
        leftovers = on_disk.intersection(image_folder(settings.data_dir, uid) for uid in uids)
    for folder in leftovers:
        _remove_images(folder, set(), now)


def _remove_images(folder: Path, names: set[str | None], now: datetime) -> None:
    shutil.rmtree(folder / "volumes", ignore_errors=True)
    for path in folder.glob("*.dcm"):
        if path.name in names or _is_old(path, now):
            path.unlink(missing_ok=True)
    with suppress(OSError):  # It is not empty if an image has just come.
        folder.rmdir()


def _is_old(path: Path, now: datetime) -> bool:
    try:
        return path.stat().st_mtime < (now - _ORPHAN_AGE).timestamp()
    except FileNotFoundError:
        return False
