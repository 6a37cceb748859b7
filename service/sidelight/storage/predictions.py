"""Every recurrence risk that the service gave, with the model that gave it.

Only the clinical entries are kept. A table's other columns, which may name the men, are not.
"""

from datetime import datetime

import numpy as np
from sqlalchemy import Double, ForeignKey, insert
from sqlalchemy.orm import Mapped, Session, mapped_column

from sidelight.inference.bundle import GRAPH_FILE
from sidelight.inference.card import Card
from sidelight.prostate.record import ENTRIES, Records
from sidelight.prostate.risk import Risks
from sidelight.prostate.stage import Stage
from sidelight.storage.base import Base, utc_now

ROWS_AT_ONCE = 20_000


class RiskRequest(Base):
    __tablename__ = "risk_requests"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=utc_now)
    actor: Mapped[str]
    interface: Mapped[str]
    model_version: Mapped[str]
    model_sha256: Mapped[str]


class Prediction(Base):
    __tablename__ = "predictions"

    id: Mapped[int] = mapped_column(primary_key=True)
    request_id: Mapped[int] = mapped_column(ForeignKey("risk_requests.id"), index=True)
    age: Mapped[float] = mapped_column(Double)
    psa: Mapped[float] = mapped_column(Double)
    gleason_primary: Mapped[float] = mapped_column(Double)
    gleason_secondary: Mapped[float] = mapped_column(Double)
    clinical_stage: Mapped[str]
    prostate_volume: Mapped[float | None] = mapped_column(Double)
    cores_total: Mapped[float | None] = mapped_column(Double)
    cores_positive: Mapped[float | None] = mapped_column(Double)
    risk_5y: Mapped[float] = mapped_column(Double)
    risk_5y_low: Mapped[float] = mapped_column(Double)
    risk_5y_high: Mapped[float] = mapped_column(Double)


def store_predictions(
    session: Session, men: Records, risks: Risks, card: Card, actor: str, interface: str
) -> RiskRequest:
    request = RiskRequest(
        actor=actor,
        interface=interface,
        model_version=card.version,
        model_sha256=card.checksums[GRAPH_FILE],
    )
    session.add(request)
    session.flush()
    numbers = {name: getattr(men, name) for name in ENTRIES}
    numbers |= {"risk_5y": risks.risk, "risk_5y_low": risks.low, "risk_5y_high": risks.high}
    columns = {
        name: np.where(np.isnan(each), np.array(None), each) for name, each in numbers.items()
    }
    codes, places = np.unique(men.clinical_stage, return_inverse=True)
    columns["clinical_stage"] = np.array([str(Stage.decode(code)) for code in codes])[places]
    columns["request_id"] = np.full(len(men), request.id)
    for start in range(0, len(men), ROWS_AT_ONCE):
        part = (column[start : start + ROWS_AT_ONCE].tolist() for column in columns.values())
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*part, strict=True)]
        session.connection().execute(insert(Prediction), rows)
    return request
