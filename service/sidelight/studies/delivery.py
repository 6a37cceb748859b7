"""Getting a report to each destination, however long that takes. Each attempt is one job."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from sidelight.errors import SidelightError, TemporaryError, UnusableInputError
from sidelight.logs import describe
from sidelight.pacs.sending import open_sender
from sidelight.settings import Destination, Settings
from sidelight.storage.base import utc_now
from sidelight.storage.database import Database
from sidelight.storage.files import report_folder
from sidelight.storage.jobs import Job, Jobs
from sidelight.storage.studies import UNDER_WAY, Delivery, DeliveryState, Report, Study
from sidelight.studies.states import lock_study

SENT, REFUSED, UNCONFIRMED = "sent", "refused", "unconfirmed"
_SHORTEST_WAIT = timedelta(seconds=2)
_LONGEST_WAIT = timedelta(minutes=5)
_KIND_NAMES = {
    "colon_cad": "the Colon CAD SR",
    "measurements": "the measurement report",
    "key_image": "key images",
}

log = logging.getLogger(__name__)


class _Superseded(Exception):
    """The delivery was cancelled, or another job has taken it over."""


def plan_deliveries(
    session: Session, settings: Settings, jobs: Jobs, report: Report, now: datetime
) -> None:
    # A failure must not stop an earlier result that is still on its way.
    if report.examined:
        for earlier in report.study.reports:
            cancel_deliveries(earlier.deliveries, "A newer report replaced this one.", now)
    for destination in settings.destinations:
        add_delivery(session, jobs, report, destination, now, hold=destination.hold)
    show_deliveries(report.study)


def add_delivery(
    session: Session,
    jobs: Jobs,
    report: Report,
    destination: Destination,
    now: datetime,
    *,
    hold: bool,
) -> None:
    if _wanted(report, destination):
        delivery = Delivery(destination=destination.name, state=DeliveryState.HELD, started_at=now)
        report.deliveries.append(delivery)
        session.flush()
        if not hold:
            start_delivery(session, jobs, delivery, now)


def start_delivery(session: Session, jobs: Jobs, delivery: Delivery, now: datetime) -> None:
    delivery.state, delivery.started_at = DeliveryState.SENDING, now
    delivery.job_id = jobs.enqueue(
        session, Job.DELIVER, delivery.id, destination=delivery.destination
    )


def cancel_deliveries(deliveries: list[Delivery], reason: str, now: datetime) -> None:
    for delivery in deliveries:
        if delivery.state in (*UNDER_WAY, DeliveryState.HELD):
            _finish(delivery, DeliveryState.CANCELLED, reason, now)


def latest_deliveries(report: Report | None) -> dict[str, Delivery]:
    return {delivery.destination: delivery for delivery in report.deliveries} if report else {}


def show_deliveries(study: Study) -> None:
    states = {delivery.state for delivery in latest_deliveries(study.current_report).values()}
    study.delivery = next((state for state in DeliveryState if state in states), None)


def retry_wait(elapsed: timedelta) -> timedelta:
    """Grows by a quarter with each attempt, so a short outage costs only a short delay."""
    return min(max(elapsed / 4, _SHORTEST_WAIT), _LONGEST_WAIT)


def deliver(settings: Settings, database: Database, delivery_id: int, job_id: str) -> None:
    """Send what has not been answered yet. Safe to repeat: the objects keep their UIDs."""
    problem = None
    try:
        _send(settings, database, delivery_id, job_id)
    except _Superseded:
        return
    except (SidelightError, OSError) as error:
        problem = describe(error)
    conclude_attempt(settings, database, delivery_id, job_id, problem)


def conclude_attempt(
    settings: Settings, database: Database, delivery_id: int, job_id: str, problem: str | None
) -> None:
    jobs, now = database.jobs, utc_now()
    with suppress(_Superseded), _locked(database, delivery_id, job_id) as (session, delivery):
        delivery.attempts += 1
        patience = {d.name: timedelta(days=d.retry_days) for d in settings.destinations}
        elapsed = now - delivery.started_at
        outcomes = set(delivery.outcomes.values())
        if problem is None:
            state = DeliveryState.PARTLY_REFUSED if SENT in outcomes else DeliveryState.FAILED
            state = state if REFUSED in outcomes else DeliveryState.DELIVERED
            _finish(delivery, state, _refusals(delivery), now)
        elif elapsed >= patience.get(delivery.destination, timedelta()):
            _finish(delivery, DeliveryState.FAILED, f"{problem} Resend once that is mended.", now)
        else:
            wait = retry_wait(elapsed)
            delivery.state, delivery.message = DeliveryState.RETRYING, problem
            delivery.next_attempt_at = now + wait
            delivery.job_id = jobs.enqueue(
                session,
                Job.DELIVER,
                delivery.id,
                destination=delivery.destination,
                delay_seconds=wait.total_seconds(),
            )
        show_deliveries(delivery.report.study)
        log.log(
            logging.INFO if delivery.state is DeliveryState.DELIVERED else logging.WARNING,
            f"delivery {delivery.state}",
            extra={
                "study": delivery.report.study_id,
                "destination": delivery.destination,
                "cause": delivery.message,
            },
        )


def _send(settings: Settings, database: Database, delivery_id: int, job_id: str) -> None:
    with _locked(database, delivery_id, job_id) as (_, delivery):
        destination = settings.destination(delivery.destination)
        folder = report_folder(settings.data_dir, delivery.report)
        unsent = [
            item
            for item in _wanted(delivery.report, destination)
            if delivery.outcomes.get(item["sop_instance_uid"], UNCONFIRMED) == UNCONFIRMED
        ]
    if not unsent:
        return

    def record(item: dict[str, str], outcome: str) -> None:
        with _locked(database, delivery_id, job_id) as (_, delivery):
            delivery.outcomes = delivery.outcomes | {item["sop_instance_uid"]: outcome}

    postponed = None
    sop_classes = {item["sop_class_uid"] for item in unsent}
    with open_sender(settings.dicom, destination, sop_classes) as send:
        for item in unsent:
            # Noted first, so that a withdrawal lists an object that may just be leaving.
            record(item, UNCONFIRMED)
            try:
                send(folder / item["file"], item["sop_class_uid"])
            except UnusableInputError as error:
                log.warning("object refused", extra={"kind": item["kind"], "cause": error.message})
                record(item, REFUSED)
            except TemporaryError as error:
                if error.code != "busy":
                    raise
                postponed = error  # The others may still be welcome.
            else:
                record(item, SENT)
    if postponed:
        raise postponed


@contextmanager
def _locked(
    database: Database, delivery_id: int, job_id: str
) -> Iterator[tuple[Session, Delivery]]:
    with database.session() as session:
        owner = select(Report.study_id).join(Delivery).where(Delivery.id == delivery_id)
        lock_study(session, session.execute(owner).scalar_one())
        delivery = session.get_one(Delivery, delivery_id)
        if delivery.job_id != job_id:
            raise _Superseded
        yield session, delivery


def _wanted(report: Report, destination: Destination) -> list[dict[str, str]]:
    return [item for item in report.objects if item["kind"] in destination.objects]


def _refusals(delivery: Delivery) -> str:
    refused = dict.fromkeys(
        _KIND_NAMES[item["kind"]]
        for item in delivery.report.objects
        if delivery.outcomes.get(item["sop_instance_uid"]) == REFUSED
    )
    return f"The destination refused {' and '.join(refused)}." if refused else ""


def _finish(delivery: Delivery, state: DeliveryState, message: str, now: datetime) -> None:
    delivery.state, delivery.message, delivery.finished_at = state, message, now
    delivery.job_id = delivery.next_attempt_at = None
