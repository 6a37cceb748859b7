"""What a person can do with a study. Each action is one transaction, with its audit record."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sqlalchemy.orm import Session

from sidelight.errors import UnusableInputError
from sidelight.settings import Settings
from sidelight.storage import audit
from sidelight.storage.base import utc_now
from sidelight.storage.database import Database
from sidelight.storage.files import image_folder
from sidelight.storage.studies import IN_PROGRESS, DeliveryState, Instance, Study, StudyState
from sidelight.studies import delivery
from sidelight.studies.arrivals import Arrival
from sidelight.studies.receiving import patient_of
from sidelight.studies.states import instances_of, lock_study, show_report

WITHDRAWN = (
    "Withdrawn as misidentified. Nothing more is sent. What was already sent must be removed in "
    "the PACS. If the images come again under the right patient, the study can be taken up again."
)


@dataclass(frozen=True)
class SentObject:
    """`confirmed` is false where the object left but no answer was recorded."""

    destination: str
    kind: str
    sop_instance_uid: str
    series_uid: str
    confirmed: bool


def _obstacles(study: Study) -> dict[str, str | None]:
    """For each action, why it does not apply now."""
    report = study.current_report
    latest = delivery.latest_deliveries(report).values()
    held = [item for item in latest if item.state is DeliveryState.HELD]
    stopped = {
        StudyState.WITHDRAWN: "The study was withdrawn.",
        StudyState.HELD: "The study's images conflict: choose between them first.",
    }.get(study.state)

    def unless(condition: object, obstacle: str) -> str | None:
        return None if condition else obstacle

    return {
        "resend": stopped
        or unless(report and report.objects, "The study has no report to send.")
        or unless(not held or len(held) < len(latest), "The reports are held: release them."),
        "release": stopped or unless(held, "No report of this study is held."),
        "reanalyze": stopped
        or unless(not study.purged_at, "The images were purged: fetch or send the study again.")
        or unless(study.state is not StudyState.ANALYZING, "The study is being analysed.")
        or unless(study.state is not StudyState.RECEIVING, "The study is still arriving."),
        "withdraw": unless(study.state is not StudyState.WITHDRAWN, "It is already withdrawn."),
        "resolve_conflict": unless(study.state is StudyState.HELD, "The study is not held."),
    }


def available_actions(study: Study) -> set[str]:
    return {name for name, obstacle in _obstacles(study).items() if obstacle is None}


def sent_objects(study: Study) -> list[SentObject]:
    """Whatever any report of the study put, or may have put, into a destination."""
    sent: dict[tuple[str, str], SentObject] = {}
    for report in study.reports:
        for attempt in report.deliveries:
            for item in report.objects:
                uid = item["sop_instance_uid"]
                outcome, key = attempt.outcomes.get(uid), (attempt.destination, uid)
                confirmed = outcome == delivery.SENT
                if confirmed or (outcome == delivery.UNCONFIRMED and key not in sent):
                    sent[key] = SentObject(key[0], item["kind"], uid, item["series_uid"], confirmed)
    return list(sent.values())


@contextmanager
def _acting(
    database: Database, study_uid: str, actor: str, action: str, detail: str = ""
) -> Iterator[tuple[Session, Study]]:
    with database.session() as session:
        study = lock_study(session, study_uid)
        if study is None:
            raise UnusableInputError("unknown_study", "There is no such study.")
        if obstacle := _obstacles(study)[action]:
            raise UnusableInputError("not_applicable", obstacle)
        yield session, study
        delivery.show_deliveries(study)
        audit.record(session, f"study.{action}", actor, study_uid, detail)


def resend(
    settings: Settings,
    database: Database,
    study_uid: str,
    actor: str,
    destination: str | None = None,
) -> None:
    """Send the current report again, with the same UIDs. This never gets round a hold."""
    targets = [settings.destination(destination)] if destination else settings.destinations
    if not targets:
        raise UnusableInputError("no_destination", "The settings name no destination.")
    jobs, now = database.jobs, utc_now()
    with _acting(database, study_uid, actor, "resend", destination or "") as (session, study):
        report = study.current_report
        assert report is not None
        for target in targets:
            earlier = [item for item in report.deliveries if item.destination == target.name]
            if not earlier or earlier[-1].state is not DeliveryState.HELD:
                delivery.cancel_deliveries(earlier, "It was sent again.", now)
                hold = target.hold and not earlier
                delivery.add_delivery(session, jobs, report, target, now, hold=hold)


def release(
    settings: Settings,
    database: Database,
    study_uid: str,
    actor: str,
    destination: str | None = None,
) -> None:
    name = destination and settings.destination(destination).name
    jobs = database.jobs
    with _acting(database, study_uid, actor, "release", name or "") as (session, study):
        for item in delivery.latest_deliveries(study.current_report).values():
            if item.state is DeliveryState.HELD and (not name or name == item.destination):
                delivery.start_delivery(session, jobs, item, utc_now())


def reanalyze(settings: Settings, database: Database, study_uid: str, actor: str) -> None:
    """Analyse with the active model, without waiting for another position."""
    with _acting(database, study_uid, actor, "reanalyze") as (_, study):
        study.revision += 1
        study.requested_revision = study.revision
        _reopen(study, StudyState.ANALYZING)


def withdraw(
    settings: Settings, database: Database, study_uid: str, actor: str, reason: str = ""
) -> list[SentObject]:
    with _acting(database, study_uid, actor, "withdraw", reason) as (_, study):
        study.withdrawn_at = utc_now()
        _withdraw_reports(study)
        study.state, study.message, study.due_at = StudyState.WITHDRAWN, WITHDRAWN, None
        return sent_objects(study)


def resolve_conflict(
    settings: Settings,
    database: Database,
    study_uid: str,
    actor: str,
    keep: Literal["first", "latest"],
) -> None:
    """End a hold by keeping one side of the conflict. The other side's images are deleted."""
    if keep not in ("first", "latest"):
        raise UnusableInputError("bad_choice", "Keep either the first images or the latest.")
    folder = image_folder(settings.data_dir, study_uid)
    with _acting(database, study_uid, actor, "resolve_conflict", keep) as (session, study):
        instances = instances_of(session, study)
        if keep == "first":
            kept = [instance for instance in instances if not instance.rival]
        else:
            before = patient_of(study)
            kept = _adopt_latest(study, instances, folder)
            if patient_of(study) != before:  # The trail's earlier events were about that patient.
                detail = f"study {study_uid} passed to the patient {study.patient_id}"
                audit.record(session, "study.other_patient", actor, before.id, detail)
        dropped = set(instances) - set(kept)
        for instance in dropped:
            session.delete(instance)
        study.instance_count = len(kept)
        if study.withdrawn_at:
            study.state, study.message = StudyState.WITHDRAWN, WITHDRAWN
        else:
            _reopen(study, StudyState.RECEIVING)
    for instance in dropped:
        if instance.file_name:
            (folder / instance.file_name).unlink(missing_ok=True)


def mark_complete(database: Database, study_uids: Iterable[str]) -> None:
    """For an upload, whose end is known: wait neither for silence nor for another position."""
    for study_uid in set(study_uids):
        with database.session() as session:
            study = lock_study(session, study_uid)
            if study and study.state in IN_PROGRESS:
                study.requested_revision, study.due_at = study.revision, utc_now()


def _adopt_latest(study: Study, instances: list[Instance], folder: Path) -> list[Instance]:
    """The newest version of each image of the patient who came last."""
    paths = {i: folder / i.file_name for i in instances if i.rival and i.file_name}
    if not paths:
        return instances
    rivals = {instance: Arrival.of_header(path).patient for instance, path in paths.items()}
    newest = Arrival.of_header(list(paths.values())[-1])
    same_patient = newest.patient.is_same(patient_of(study))
    kept = {
        instance.sop_instance_uid: instance
        for instance in instances
        if (rivals[instance].is_same(newest.patient) if instance in rivals else same_patient)
    }
    for instance in kept.values():
        instance.rival = False
    if not same_patient:
        _withdraw_reports(study)
        for column, value in newest.study_fields().items():
            setattr(study, column, value)
    study.withdrawn_at = None
    study.revision += 1
    return list(kept.values())


def _withdraw_reports(study: Study) -> None:
    now = utc_now()
    for report in study.reports:
        delivery.cancel_deliveries(report.deliveries, "The report was withdrawn.", now)
        if report.issued_at:
            report.withdrawn_at = report.withdrawn_at or now
    show_report(study)


def _reopen(study: Study, state: StudyState) -> None:
    study.state, study.message, study.failed_tries, study.due_at = state, "", 0, utc_now()
