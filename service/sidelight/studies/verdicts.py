"""Recording verdicts. Each change names the report that its author had in view."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator
from sqlalchemy.orm import Session

from sidelight.errors import UnusableInputError
from sidelight.imaging.volume import Point
from sidelight.reports.result import SeriesResult
from sidelight.storage.base import utc_now
from sidelight.storage.studies import Report
from sidelight.storage.verdicts import Decision, Reason, SignOff, Site, Source, Statement, Verdict
from sidelight.studies.states import lock_study
from sidelight.studies.verdict_sheet import Entry, Sheet, load_sheet, reach_mm

MAX_ENTRIES = 200


class Evidence(BaseModel):
    model_config = ConfigDict(extra="forbid")

    source: Source = Source.READER


class Judgement(Evidence):
    decision: Decision
    reason: Reason | None = None

    @model_validator(mode="after")
    def _only_rejections_have_reasons(self) -> Self:
        if (self.decision is Decision.REJECTED) != (self.reason is not None):
            raise ValueError(f"a rejection, and nothing else, takes a reason: {', '.join(Reason)}")
        return self


class MissedPolyp(Evidence):
    series_index: int = Field(ge=0)
    center_lps_mm: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
    diameter_mm: float = Field(ge=1, le=200)
    same_as: str | None = Field(None, description="The key of its view in the other position.")


def sheet_to_change(session: Session, data_dir: Path, report: Report) -> Sheet:
    """Lock the study until the session ends, and refuse a report that is no longer current."""
    lock_study(session, report.study_id)
    session.expire_all()
    if report.study.current_report is not report:
        raise UnusableInputError(
            "stale_report",
            "This report was replaced or withdrawn, so nothing was saved. Load the study again.",
        )
    return load_sheet(session, data_dir, report)


def give_verdict(
    session: Session, sheet: Sheet, key: str, judgement: Judgement, username: str
) -> None:
    """Replace the user's own verdict from this source. One on another model's mark is kept."""
    entry = _entry(sheet, key)
    marked_by = sheet.result.model.version if entry.mark else None
    _retract((v for v in entry.verdicts if v.marked_by == marked_by), judgement, username)
    site = _site(session, sheet, entry)
    site.verdicts.append(
        Verdict(
            report_id=sheet.report.id,
            username=username,
            marked_by=marked_by,
            **judgement.model_dump(),
        )
    )


def retract_verdict(sheet: Sheet, key: str, evidence: Evidence, username: str) -> None:
    entry = _entry(sheet, key)
    signed_off = sheet.sign_off(entry.series_index)
    if not _retract(entry.verdicts, evidence, username):
        raise UnusableInputError(
            "no_verdict", f"You gave no {evidence.source} verdict here that could be taken back."
        )
    if signed_off and entry.mark and not entry.verdicts:
        raise UnusableInputError(
            "signed_off", "The study is signed off: change the verdict, or take the sign-off back."
        )


def add_polyp(session: Session, sheet: Sheet, polyp: MissedPolyp, username: str) -> str:
    """Record a polyp that has no mark, and return its key."""
    _require_room_for(sheet, polyp)
    series = sheet.result.series[polyp.series_index]
    site = _new_site(sheet, series, polyp.center_lps_mm, polyp.diameter_mm, added=True)
    if polyp.same_as:
        partner = _entry(sheet, polyp.same_as)
        views = {entry.series_index for entry in sheet.entries if entry.lesion == partner.lesion}
        if polyp.series_index in views:
            raise UnusableInputError(
                "bad_partner", f"Lesion {partner.lesion} already has a view in this position."
            )
        site.partner_id = _site(session, sheet, partner).id
    site.verdicts.append(
        Verdict(
            report_id=sheet.report.id,
            username=username,
            source=polyp.source,
            decision=Decision.ACCEPTED,
        )
    )
    session.add(site)
    session.flush()
    return f"site-{site.id}"


def sign_off(session: Session, sheet: Sheet, evidence: Evidence, username: str) -> None:
    """Declare the scans read in full. Only then does the rest of the colon count as negative."""
    examined = [series for series in sheet.result.series if series.status.examined]
    if not examined:
        raise UnusableInputError("not_examined", "No scan was examined, so none can be signed off.")
    if waiting := sorted({entry.lesion for entry in sheet.entries if not entry.verdict}):
        lesions = ", ".join(map(str, waiting))
        raise UnusableInputError(
            "marks_unjudged", f"Every mark needs a verdict first. Still open: lesion {lesions}."
        )
    _retract(sheet.sign_offs, evidence, username)
    session.add_all(
        SignOff(
            report_id=sheet.report.id,
            username=username,
            source=evidence.source,
            fingerprint=series.fingerprint,
        )
        for series in examined
    )


def retract_sign_off(sheet: Sheet, evidence: Evidence, username: str) -> None:
    if not _retract(sheet.sign_offs, evidence, username):
        raise UnusableInputError(
            "no_sign_off", f"You gave no {evidence.source} sign-off that could be taken back."
        )


def _retract(statements: Iterable[Statement], evidence: Evidence, username: str) -> bool:
    own = [s for s in statements if (s.username, s.source) == (username, evidence.source)]
    for statement in own:
        statement.retracted_at = utc_now()
    return bool(own)


def _entry(sheet: Sheet, key: str) -> Entry:
    for entry in sheet.entries:
        if entry.key == key:
            return entry
    raise UnusableInputError("no_such_mark", "This report has no such mark or added polyp.")


def _site(session: Session, sheet: Sheet, entry: Entry) -> Site:
    if entry.site:
        return entry.site
    series = sheet.result.series[entry.series_index]
    site = _new_site(sheet, series, entry.center_lps_mm, entry.diameter_mm, added=False)
    session.add(site)
    session.flush()
    return site


def _new_site(
    sheet: Sheet, series: SeriesResult, center_lps_mm: Point, diameter_mm: float, *, added: bool
) -> Site:
    x_mm, y_mm, z_mm = center_lps_mm
    return Site(
        study_id=sheet.report.study_id,
        series_uid=series.series_uid,
        fingerprint=series.fingerprint,
        images=series.images,
        x_mm=x_mm,
        y_mm=y_mm,
        z_mm=z_mm,
        diameter_mm=diameter_mm,
        added=added,
    )


def _require_room_for(sheet: Sheet, polyp: MissedPolyp) -> None:
    if len(sheet.entries) >= MAX_ENTRIES:
        raise UnusableInputError("too_many_polyps", f"A study holds at most {MAX_ENTRIES} lesions.")
    scans = sheet.result.series[polyp.series_index :]
    if not scans or not scans[0].status.examined or not _scanned(scans[0], polyp.center_lps_mm):
        raise UnusableInputError("outside_scan", "That place is not in a scan that was examined.")
    for entry in sheet.entries:
        near = math.dist(entry.center_lps_mm, polyp.center_lps_mm) <= reach_mm(
            entry.diameter_mm, polyp.diameter_mm
        )
        if near and entry.series_index == polyp.series_index:
            raise UnusableInputError(
                "already_marked", f"Lesion {entry.lesion} is already there: give it a verdict."
            )


def _scanned(series: SeriesResult, lps_mm: Point) -> bool:
    grid = series.grid
    if grid is None or any(low < lps_mm[2] < high for low, high in map(sorted, series.gaps_z_mm)):
        return False
    axes = zip(
        lps_mm[::-1], grid.origin_lps_mm[::-1], grid.spacing_zyx_mm, grid.shape_zyx, strict=True
    )
    return all(-0.5 <= (mm - origin) / step <= size - 0.5 for mm, origin, step, size in axes)
