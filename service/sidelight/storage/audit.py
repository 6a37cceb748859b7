"""The audit trail: who did or saw what, and when. Rows are added and never changed."""

from datetime import datetime

from sqlalchemy import BigInteger, Integer, Select, func, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from sidelight.storage.base import Base, utc_now
from sidelight.storage.studies import Study

MAX_TEXT_LENGTH = 600  # PostgreSQL indexes no more than 2,700 bytes.


class AuditEvent(Base):
    __tablename__ = "audit_events"

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    at: Mapped[datetime] = mapped_column(default=utc_now, index=True)
    action: Mapped[str] = mapped_column(index=True)
    actor: Mapped[str] = mapped_column(index=True)
    subject: Mapped[str] = mapped_column(index=True)
    detail: Mapped[str]

    def as_dict(self) -> dict[str, object]:
        at = self.at.isoformat(timespec="seconds")
        texts = {name: getattr(self, name) for name in ("action", "actor", "subject", "detail")}
        return {"id": self.id, "at": at, **texts}


def record(session: Session, action: str, actor: str, subject: str = "", detail: str = "") -> None:
    """Add an event to the caller's transaction, so that deed and record commit together."""
    session.add(
        AuditEvent(
            action=action, actor=_plain(actor), subject=_plain(subject), detail=_plain(detail)
        )
    )


def matching(
    action: str = "", actor: str = "", subject: str = "", since: datetime | None = None
) -> Select[AuditEvent]:
    """Events, newest first. `action` may be a beginning, and `subject` may name a patient."""
    query = select(AuditEvent).order_by(AuditEvent.id.desc())
    if action:
        query = query.where(AuditEvent.action.startswith(action.lower(), autoescape=True))
    if actor:
        query = query.where(func.lower(AuditEvent.actor) == actor.lower())
    if subject:
        studies = select(Study.study_uid).where(
            (Study.patient_id == subject) | (Study.accession_number == subject)
        )
        query = query.where((AuditEvent.subject == subject) | AuditEvent.subject.in_(studies))
    if since:
        query = query.where(AuditEvent.at >= since)
    return query


def _plain(text: str) -> str:
    """A caller's text can neither forge a line nor steer the terminal that prints it."""
    return "".join(each if each.isprintable() else " " for each in text[:MAX_TEXT_LENGTH])
