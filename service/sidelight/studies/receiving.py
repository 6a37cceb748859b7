"""Taking in one instance, from the listener, STOW-RS or an upload."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.exc import IntegrityError, OperationalError
from sqlalchemy.orm import Session

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.imaging.headers import CT_CLASSES
from sidelight.logs import describe
from sidelight.settings import Settings
from sidelight.storage.base import utc_now
from sidelight.storage.database import Database
from sidelight.storage.files import image_folder, new_name, require_space, write_new_file
from sidelight.storage.studies import IN_PROGRESS, Instance, Study, StudyState
from sidelight.studies.arrivals import Arrival, Patient
from sidelight.studies.states import TWO_PATIENTS, hold, lock_study, pause

Outcome = Literal["stored", "duplicate", "conflict", "ignored"]
Row = dict[str, Any]
_LONGEST_GAP_SECONDS = 0.02

log = logging.getLogger(__name__)


class _WriterQueue:
    """SQLite makes rival writers sleep and retry, which starves some of many senders.

    So senders queue here. One who had to wait first leaves the database free for as long as the
    last one held it, or the web and the worker would be starved in their turn.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held_seconds = 0.0

    def __enter__(self) -> None:
        if not self._lock.acquire(blocking=False):
            self._lock.acquire()
            time.sleep(min(self._held_seconds, _LONGEST_GAP_SECONDS))
        self._since = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._held_seconds = time.monotonic() - self._since
        self._lock.release()


_one_writer = _WriterQueue()
_writers = ThreadPoolExecutor(16)

_INSERT_INSTANCE = insert(Instance)
_COUNT_NEXT_IMAGE = (
    update(Study)
    .where(
        Study.study_uid == bindparam("study"),
        Study.state == StudyState.RECEIVING,
        Study.patient_id == bindparam("who"),
        Study.patient_name == bindparam("name"),
        Study.patient_birth_date == bindparam("born"),
        Study.instance_count < bindparam("limit"),
        Study.due_at <= bindparam("due"),
    )
    .values(
        instance_count=Study.instance_count + 1,
        revision=Study.revision + 1,
        last_instance_at=bindparam("now"),
        failed_tries=0,
    )
    .returning(Study.id)
)
_TWIN = select(Instance.id).where(
    Instance.study_id == bindparam("study"), Instance.sop_instance_uid == bindparam("instance")
)


@dataclass(frozen=True)
class Receipt:
    study_uid: str
    sop_instance_uid: str
    sop_class_uid: str
    outcome: Outcome


def receive_instance(
    settings: Settings,
    database: Database,
    content: bytes,
    source: str,
    *,
    only_study_uid: str | None = None,
) -> Receipt:
    """Keep one Part 10 file. When this returns, the file and its row survive a power cut.

    Whatever is not CT, which covers our own reports, is acknowledged and dropped.
    """
    if len(content) > settings.dicom.max_instance_mb * 2**20:
        raise UnusableInputError(
            "too_large", f"The instance is larger than {settings.dicom.max_instance_mb} MB."
        )
    arrival = Arrival(content)
    is_ct = arrival.sop_class_uid in CT_CLASSES
    arrival.require_uids(of_image=is_ct)
    if only_study_uid not in (None, arrival.study_uid):
        raise UnusableInputError("other_study", "The instance belongs to another study.")
    try:
        outcome = _keep(settings, database, arrival, content, source) if is_ct else "ignored"
    except (OSError, OperationalError) as error:
        raise TemporaryError("not_stored", f"It could not be stored: {describe(error)}.") from None
    return Receipt(arrival.study_uid, arrival.sop_instance_uid, arrival.sop_class_uid, outcome)


def _keep(
    settings: Settings, database: Database, arrival: Arrival, content: bytes, source: str
) -> Outcome:
    require_space(settings, len(content))
    path = image_folder(settings.data_dir, arrival.study_uid) / f"{new_name()}.dcm"
    # The disk works on the file while we hash it and prepare its row.
    writing = _writers.submit(write_new_file, path, content)
    row = {
        "sop_instance_uid": arrival.sop_instance_uid,
        "series_uid": arrival.series_uid,
        "digest": arrival.digest,
        "file_name": path.name,
        "rival": False,
    }
    with _one_writer:
        if _add_next_image(settings, database, arrival, row, writing):
            return "stored"
    writing.result()

    def register() -> tuple[Outcome, bool]:
        with _one_writer, database.session() as session:
            study = lock_study(session, arrival.study_uid) or _open(session, arrival, source)
            return _add(session, settings, study, arrival, row)

    try:
        outcome, file_is_used = register()
    except IntegrityError:  # Another machine opened the study first.
        outcome, file_is_used = register()
    except UnusableInputError:
        path.unlink()
        raise
    if not file_is_used:
        path.unlink()
    return outcome


def _add_next_image(
    settings: Settings, database: Database, arrival: Arrival, row: Row, writing: Future[None]
) -> bool:
    """What `_add` does for a new image of a study that is arriving, without the ORM's cost."""
    now = utc_now()
    conditions = {
        "study": arrival.study_uid,
        "who": arrival.patient.id,
        "name": arrival.patient.name,
        "born": arrival.patient.birth_date,
        "limit": settings.dicom.max_study_instances,
        "now": now,
        "due": now + pause(settings),
    }
    with database.engine.connect() as connection:
        study_id = connection.scalar(_COUNT_NEXT_IMAGE, conditions)
        twin = {"study": study_id, "instance": arrival.sop_instance_uid}
        if study_id is None or connection.scalar(_TWIN, twin):
            return False  # Uncommitted, so nothing has changed.
        connection.execute(_INSERT_INSTANCE, row | {"study_id": study_id})
        writing.result()
        connection.commit()
    return True


def _open(session: Session, arrival: Arrival, source: str) -> Study:
    study = Study(study_uid=arrival.study_uid, source=source, **arrival.study_fields())
    session.add(study)
    session.flush()
    log.info("study opened", extra={"study": study.id})
    return study


def patient_of(study: Study) -> Patient:
    return Patient(study.patient_id, study.patient_name, study.patient_birth_date)


def _add(
    session: Session,
    settings: Settings,
    study: Study,
    arrival: Arrival,
    row: Row,
) -> tuple[Outcome, bool]:
    """Returns what became of the image, and whether a row now names its file."""
    now = utc_now()
    twins = session.scalars(
        select(Instance).where(
            Instance.study_id == study.id, Instance.sop_instance_uid == arrival.sop_instance_uid
        )
    ).all()
    same = next((twin for twin in twins if twin.digest == arrival.digest), None)
    if same and same.file_name:
        if study.state in IN_PROGRESS:
            study.last_instance_at = now
        return "duplicate", False

    study.last_instance_at = now
    study.due_at = min(study.due_at or datetime.max.replace(tzinfo=UTC), now + pause(settings))
    if same:  # It was purged, and is back.
        same.file_name = row["file_name"]
        return "duplicate", True
    if study.instance_count >= settings.dicom.max_study_instances:
        raise UnusableInputError(
            "too_many", f"The study already has {study.instance_count} instances, the limit."
        )

    other_patient = not arrival.patient.is_same(patient_of(study))
    rival = other_patient or bool(twins)
    session.execute(_INSERT_INSTANCE, row | {"study_id": study.id, "rival": rival})
    if other_patient:
        hold(study, TWO_PATIENTS)
    elif study.state not in (StudyState.HELD, StudyState.WITHDRAWN):
        # A twin may be the same image in another encoding: the worker, which may decode, compares.
        study.state, study.message, study.failed_tries = StudyState.RECEIVING, "", 0
    if not rival:
        study.instance_count += 1
        study.revision += 1
    return "conflict" if rival else "stored", True
