"""Verdicts as training labels, with no name, ID, UID or date.

A scan is named by the fingerprint of its pixels: only someone who already has the images can
match it, and de-identifying them does not break the match.
"""

import hmac
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import select, union
from sqlalchemy.orm import Session, selectinload

from sidelight.storage.studies import Report, Study, StudyState
from sidelight.storage.verdicts import Decision, PseudonymKey, SignOff, Site, Source
from sidelight.studies.verdict_sheet import Sheet, load_sheet

FORMAT_VERSION = 1
COLUMNS = (
    *("format_version", "patient", "study", "series", "position", "lesion"),
    *("x_mm", "y_mm", "z_mm", "diameter_mm", "verdict", "reason", "source", "origin"),
    *("model_version", "complete", "training_only"),
)
LABELS = {Decision.ACCEPTED: "polyp", Decision.REJECTED: "not_polyp", Decision.UNSURE: "unsure"}


def export_verdicts(session: Session, data_dir: Path) -> pd.DataFrame:
    """One row a judged place. A scan that nobody judged or signed off has no row."""
    secret = session.scalars(select(PseudonymKey.secret)).one()
    rows = []
    for study, report in _judged_studies(session):
        patient = study.patient_id.strip() or study.patient_name.strip() or study.study_uid
        names = {
            "format_version": FORMAT_VERSION,
            "patient": "p" + _pseudonym(secret, patient.casefold()),
            "study": "s" + _pseudonym(secret, f"study {study.study_uid}"),
        }
        rows += [names | row for row in _rows(load_sheet(session, data_dir, report))]

    biased = {row["patient"] for row in rows if row["training_only"]}
    for row in rows:
        row["training_only"] = row["patient"] in biased
    rows.sort(key=lambda row: (row["patient"], row["study"]))  # Arrival order would hint at dates.
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype({"lesion": "Int64"})


def _judged_studies(session: Session) -> Iterator[tuple[Study, Report]]:
    """Each with its last good analysis. A study whose identity is in doubt is left out."""
    judged = union(select(Site.study_id), select(Report.study_id).join(SignOff))
    for study in session.scalars(
        select(Study)
        .where(Study.id.in_(judged), Study.state.not_in([StudyState.HELD, StudyState.WITHDRAWN]))
        .options(selectinload(Study.reports))
    ):
        if good := [report for report in study.standing_reports if report.examined]:
            yield study, good[-1]


def _rows(sheet: Sheet) -> Iterator[dict[str, Any]]:
    for index, series in enumerate(sheet.result.series):
        sign_off = sheet.sign_off(index)
        places: list[dict[str, Any]] = [
            {
                "lesion": entry.lesion,
                "x_mm": round(entry.center_lps_mm[0], 2),
                "y_mm": round(entry.center_lps_mm[1], 2),
                "z_mm": round(entry.center_lps_mm[2], 2),
                "diameter_mm": round(entry.diameter_mm, 1),
                "verdict": LABELS[verdict.decision],
                "reason": verdict.reason,
                "source": verdict.source,
                "origin": "added" if entry.site and entry.site.added else "mark",
                "model_version": verdict.marked_by,
            }
            for entry in sheet.entries
            if entry.series_index == index and (verdict := entry.verdict)
        ]
        if sign_off and not places:
            places = [{"verdict": "none", "source": sign_off.source}]
        # Without an independent look at the whole colon, the marks chose what was labelled.
        independent = sign_off is not None and sign_off.source is not Source.READER
        for place in places:
            yield place | {
                "series": series.fingerprint,
                "position": series.position,
                "complete": sign_off is not None,
                "training_only": not independent or place["source"] is Source.READER,
            }


def _pseudonym(secret: str, text: str) -> str:
    return hmac.digest(secret.encode(), text.encode(), "sha256").hex()[:16]
