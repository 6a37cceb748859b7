"""The tables of a study's life: its instances, its reports and their deliveries."""

from datetime import date, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, Enum, ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from sidelight.storage.base import Base, utc_now


class StudyState(StrEnum):
    RECEIVING = "receiving"
    WAITING = "waiting"  # For the other position.
    ANALYZING = "analyzing"
    ANALYZED = "analyzed"
    PARTIAL = "partial"
    DECLINED = "declined"
    FAILED = "failed"
    HELD = "held"  # Its images conflict, and a person must choose.
    WITHDRAWN = "withdrawn"


IN_PROGRESS = (StudyState.RECEIVING, StudyState.WAITING, StudyState.ANALYZING)


class DeliveryState(StrEnum):
    """In the order of need for attention, which picks the one that the worklist shows."""

    FAILED = "failed"
    PARTLY_REFUSED = "partly_refused"
    RETRYING = "retrying"
    HELD = "held"  # Until a reader releases it.
    SENDING = "sending"
    DELIVERED = "delivered"
    CANCELLED = "cancelled"


UNDER_WAY = (DeliveryState.SENDING, DeliveryState.RETRYING)


class FetchState(StrEnum):
    PENDING = "pending"
    DONE = "done"
    FAILED = "failed"


def text_enum(members: type[StrEnum]) -> Enum:
    return Enum(members, native_enum=False, length=20, values_callable=lambda e: list(map(str, e)))


class Study(Base):
    """One study. It repeats a summary of its current report, so that the worklist joins nothing."""

    __tablename__ = "studies"
    __table_args__ = (Index(None, "state", "id"), Index(None, "delivery", "id"))

    id: Mapped[int] = mapped_column(primary_key=True)
    study_uid: Mapped[str] = mapped_column(unique=True)
    patient_id: Mapped[str] = mapped_column(default="")
    patient_name: Mapped[str] = mapped_column(default="")
    patient_birth_date: Mapped[str] = mapped_column(default="")
    accession_number: Mapped[str] = mapped_column(default="")
    description: Mapped[str] = mapped_column(default="")
    study_date: Mapped[date | None] = mapped_column(index=True)
    search_text: Mapped[str] = mapped_column(default="")
    source: Mapped[str] = mapped_column(default="")

    state: Mapped[StudyState] = mapped_column(text_enum(StudyState), default=StudyState.RECEIVING)
    message: Mapped[str] = mapped_column(default="")
    received_at: Mapped[datetime] = mapped_column(default=utc_now)
    last_instance_at: Mapped[datetime] = mapped_column(default=utc_now)
    instance_count: Mapped[int] = mapped_column(default=0)
    purged_at: Mapped[datetime | None]
    withdrawn_at: Mapped[datetime | None]

    # Rises whenever the right report may have changed, which makes older work stale.
    revision: Mapped[int] = mapped_column(default=0)
    # The revision that a person asked to have analysed: it waits for nothing.
    requested_revision: Mapped[int | None]
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    job_id: Mapped[str | None]
    failed_tries: Mapped[int] = mapped_column(default=0)
    read_ahead_count: Mapped[int] = mapped_column(default=0)

    mark_count: Mapped[int | None]
    largest_mm: Mapped[float | None]
    delivery: Mapped[DeliveryState | None] = mapped_column(text_enum(DeliveryState))

    reports: Mapped[list["Report"]] = relationship(back_populates="study", order_by="Report.id")

    @property
    def standing_reports(self) -> list["Report"]:
        """Issued and not withdrawn, oldest first."""
        return [report for report in self.reports if report.issued_at and not report.withdrawn_at]

    @property
    def current_report(self) -> "Report | None":
        standing = self.standing_reports
        return standing[-1] if standing else None


class Instance(Base):
    """One received file. The row outlives a purge, so that the same image is still known."""

    __tablename__ = "instances"
    __table_args__ = (Index(None, "study_id", "sop_instance_uid"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    sop_instance_uid: Mapped[str]
    series_uid: Mapped[str]
    digest: Mapped[str]
    file_name: Mapped[str | None]
    # It contradicts what came first, and is analysed only if a person chooses it.
    rival: Mapped[bool] = mapped_column(default=False)


class Report(Base):
    """One analysis. It is a draft, which nobody sees, until `issued_at` is set."""

    __tablename__ = "reports"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    revision: Mapped[int] = mapped_column(default=0)
    folder_name: Mapped[str]
    status: Mapped[str]
    message: Mapped[str] = mapped_column(default="")
    model_version: Mapped[str] = mapped_column(default="")
    instance_count: Mapped[int] = mapped_column(default=0)
    position_count: Mapped[int] = mapped_column(default=0)
    mark_count: Mapped[int] = mapped_column(default=0)
    largest_mm: Mapped[float | None]
    # The `reports` of its findings.json: kind, file and UIDs.
    objects: Mapped[list[dict[str, str]]] = mapped_column(JSON, default=list)
    analysis_seconds: Mapped[float] = mapped_column(default=0.0)
    issued_at: Mapped[datetime | None] = mapped_column(index=True)
    withdrawn_at: Mapped[datetime | None]

    study: Mapped[Study] = relationship(back_populates="reports")
    deliveries: Mapped[list["Delivery"]] = relationship(
        back_populates="report", order_by="Delivery.id"
    )

    @property
    def examined(self) -> bool:
        return self.status in (StudyState.ANALYZED, StudyState.PARTIAL)


class Delivery(Base):
    """One report on its way to one destination."""

    __tablename__ = "deliveries"

    id: Mapped[int] = mapped_column(primary_key=True)
    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id"), index=True)
    destination: Mapped[str]
    state: Mapped[DeliveryState] = mapped_column(text_enum(DeliveryState), index=True)
    message: Mapped[str] = mapped_column(default="")
    # By SOP Instance UID: "sent", "refused", or "unconfirmed" where no answer was recorded.
    outcomes: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    attempts: Mapped[int] = mapped_column(default=0)
    started_at: Mapped[datetime] = mapped_column(default=utc_now)
    next_attempt_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    job_id: Mapped[str | None]

    report: Mapped[Report] = relationship(back_populates="deliveries")


class Fetch(Base):
    """A request that a PACS send us the studies of one accession number."""

    __tablename__ = "fetches"

    id: Mapped[int] = mapped_column(primary_key=True)
    accession_number: Mapped[str]
    source: Mapped[str]
    state: Mapped[FetchState] = mapped_column(text_enum(FetchState), default=FetchState.PENDING)
    message: Mapped[str] = mapped_column(default="")
    requested_by: Mapped[str]
    requested_at: Mapped[datetime] = mapped_column(default=utc_now)


class Heartbeat(Base):
    """When a worker last showed that it lives."""

    __tablename__ = "heartbeats"

    worker: Mapped[str] = mapped_column(primary_key=True)
    beats: Mapped[int] = mapped_column(default=0)
    seen_at: Mapped[datetime] = mapped_column(default=utc_now)
