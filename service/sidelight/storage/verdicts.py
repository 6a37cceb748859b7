"""What people said about a study. Rows are only added or marked as retracted, never changed."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, func, select
from sqlalchemy.orm import Mapped, Session, mapped_column, relationship

from sidelight.imaging.volume import Point
from sidelight.storage.base import Base, utc_now
from sidelight.storage.studies import Report, text_enum


class Decision(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    UNSURE = "unsure"


class Reason(StrEnum):
    STOOL = "stool"
    FOLD = "fold"
    VALVE = "valve"
    TUBE = "tube"
    OTHER = "other"


class Source(StrEnum):
    """From the weakest evidence to the strongest."""

    READER = "reader"
    COLONOSCOPY = "colonoscopy"
    HISTOLOGY = "histology"

    @property
    def strength(self) -> int:
        return list(Source).index(self)


class Site(Base):
    """A place in a scan that somebody judged. It outlives the analysis that marked it."""

    __tablename__ = "sites"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    series_uid: Mapped[str]
    fingerprint: Mapped[str]
    images: Mapped[int]
    x_mm: Mapped[float]
    y_mm: Mapped[float]
    z_mm: Mapped[float]
    diameter_mm: Mapped[float]
    added: Mapped[bool]  # By a person, where the model had no mark.
    partner_id: Mapped[int | None] = mapped_column(ForeignKey("sites.id"))

    verdicts: Mapped[list["Verdict"]] = relationship(order_by="Verdict.id", lazy="selectin")

    @property
    def center_lps_mm(self) -> Point:
        return self.x_mm, self.y_mm, self.z_mm


class Statement(Base):
    """Who said something, when, on what evidence, and with which report in view."""

    __abstract__ = True

    id: Mapped[int] = mapped_column(primary_key=True)
    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id"), index=True)
    source: Mapped[Source] = mapped_column(text_enum(Source))
    username: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=utc_now)
    retracted_at: Mapped[datetime | None]


class Verdict(Statement):
    __tablename__ = "verdicts"

    site_id: Mapped[int] = mapped_column(ForeignKey("sites.id"), index=True)
    marked_by: Mapped[str | None]  # The version of the model whose mark was judged.
    decision: Mapped[Decision] = mapped_column(text_enum(Decision))
    reason: Mapped[Reason | None] = mapped_column(text_enum(Reason))


class SignOff(Statement):
    """The whole scan was read, and holds no polyp but those recorded."""

    __tablename__ = "sign_offs"

    fingerprint: Mapped[str]


class PseudonymKey(Base):
    """This installation's one secret for pseudonyms. The migration makes it."""

    __tablename__ = "pseudonym_key"

    secret: Mapped[str] = mapped_column(primary_key=True)


def reading_states(session: Session, study_ids: Collection[int]) -> dict[int, str]:
    """How far the newest report was read, or "earlier" where only one before it was."""
    standing = (
        select(Report.study_id)
        .where(Report.study_id.in_(study_ids), Report.issued_at.is_not(None))
        .where(Report.withdrawn_at.is_(None))
    )
    newest = standing.with_only_columns(func.max(Report.id)).group_by(Report.study_id)
    is_newest = Report.id.in_(newest.correlate(None))
    earlier: dict[int, str] = {}
    states: dict[int, str] = {}
    for table, state in ((Verdict, "started"), (SignOff, "signed_off")):
        worked_on = standing.add_columns(is_newest).join(table).where(table.retracted_at.is_(None))
        for study_id, on_newest in session.execute(worked_on.distinct()):
            if on_newest:
                states[study_id] = state
            else:
                earlier[study_id] = "earlier"
    return earlier | states


@dataclass(frozen=True)
class Acceptance:
    accepted: int = 0
    rejected: int = 0
    unsure: int = 0

    @property
    def judged(self) -> int:
        return self.accepted + self.rejected + self.unsure

    @property
    def rate(self) -> float | None:
        return self.accepted / self.judged if self.judged else None


def acceptance_by_model(session: Session) -> dict[str, Acceptance]:
    """Readers' standing verdicts on marks, by the version of the model that made the mark."""
    rows = session.execute(
        select(Verdict.marked_by, Verdict.decision, func.count())
        .join(Report)
        .where(Verdict.marked_by.is_not(None), Verdict.source == Source.READER)
        .where(Verdict.retracted_at.is_(None), Report.withdrawn_at.is_(None))
        .group_by(Verdict.marked_by, Verdict.decision)
    )
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for version, decision, count in rows:
        counts[str(version)][decision.value] = count
    return {version: Acceptance(**count) for version, count in counts.items()}
