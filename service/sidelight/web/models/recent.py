"""What each model was asked lately."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from sidelight.inference.card import Card
from sidelight.prostate.record import ENTRIES, Records
from sidelight.prostate.stage import read_stage
from sidelight.reports.result import Status, StudyResult
from sidelight.storage.files import report_folder
from sidelight.storage.predictions import Prediction, RiskRequest
from sidelight.storage.studies import Report

RECENT_DAYS = 90
MAX_STUDIES = 200
MAX_MEN = 2000


@dataclass(frozen=True)
class Inputs:
    rows: NDArray[np.float64]
    cases: NDArray[np.int64]
    case_count: int  # Studies without a mark count here, and have no row.


def recent_marks(session: Session, data_dir: Path, card: Card, since: datetime) -> Inputs:
    """The marks in each study's newest report by this model."""
    reports = session.scalars(
        select(Report)
        .options(joinedload(Report.study))
        .where(Report.issued_at >= since, Report.withdrawn_at.is_(None))
        .where(Report.model_version == card.version)
        .where(Report.status.in_([status.value for status in Status if status.examined]))
        .order_by(Report.issued_at.desc())
        .limit(MAX_STUDIES)
    ).all()
    newest = {report.study_id: report for report in reversed(reports)}
    rows, cases = [], []
    for study_id, report in newest.items():
        try:
            marks = _mark_values(report_folder(data_dir, report)) if report.mark_count else ()
        except (OSError, ValueError):  # The study's own page says that its report is damaged.
            continue
        rows += [[values.get(name) for name in card.features] for values in marks]
        cases += [study_id] * len(marks)
    table = np.array(rows, dtype=float).reshape(len(rows), len(card.features))
    return Inputs(table, np.array(cases, dtype=np.int64), len(newest))


@lru_cache(maxsize=2 * MAX_STUDIES)
def _mark_values(folder: Path) -> tuple[dict[str, float | None], ...]:
    """An issued report never changes."""
    marks = StudyResult.read(folder).findings
    return tuple({each.feature: each.value for each in mark.contributions} for mark in marks)


def recent_men(session: Session, card: Card, since: datetime) -> Inputs:
    """Whichever model answered them. A man who was entered again counts once."""
    latest = session.execute(
        select(RiskRequest.at, *(getattr(Prediction, entry) for entry in ENTRIES))
        .select_from(Prediction)
        .join(RiskRequest)
        .order_by(Prediction.id.desc())
        .limit(MAX_MEN)
    )
    men = [
        dict(zip(ENTRIES, entries, strict=True))
        for entries in {tuple(entries) for at, *entries in latest if at >= since}
    ]
    for man in men:
        man["clinical_stage"] = read_stage(man["clinical_stage"]).encode()
    records = Records(**{entry: np.array([man[entry] for man in men], float) for entry in ENTRIES})
    return Inputs(records.features(card.features), np.arange(len(men)), len(men))
