"""One analysis with everything that people have said about its scans, whenever they said it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from sidelight.errors import UnusableInputError
from sidelight.imaging.volume import Point
from sidelight.reports.result import Mark, SeriesResult, StudyResult
from sidelight.storage.files import report_folder
from sidelight.storage.studies import Report
from sidelight.storage.verdicts import SignOff, Site, Statement, Verdict

SAME_PLACE_MM = 3.0

Said = TypeVar("Said", bound=Statement)


@dataclass(frozen=True)
class Entry:
    """Something to judge: a mark, or a site that this analysis did not mark."""

    key: str
    series_index: int
    lesion: int
    center_lps_mm: Point
    diameter_mm: float
    mark: Mark | None
    site: Site | None

    @property
    def verdicts(self) -> list[Verdict]:
        """Those that stand, with the one that counts first."""
        return _standing(self.site.verdicts) if self.site else []

    @property
    def verdict(self) -> Verdict | None:
        return next(iter(self.verdicts), None)


@dataclass(frozen=True)
class Sheet:
    report: Report
    result: StudyResult
    entries: list[Entry]
    sign_offs: list[SignOff]
    # Judged on images that this analysis did not use. They are kept, but apply to nothing here.
    other_sites: int

    def sign_off(self, series_index: int) -> SignOff | None:
        """It lapses while the scan has an open mark, or is unexamined and so lists no polyps."""
        series = self.result.series[series_index]
        unjudged = any(e.series_index == series_index and not e.verdict for e in self.entries)
        if unjudged or not series.status.examined:
            return None
        return next((s for s in self.sign_offs if s.fingerprint == series.fingerprint), None)


def read_result(data_dir: Path, report: Report) -> StudyResult:
    try:
        return StudyResult.read(report_folder(data_dir, report))
    except (FileNotFoundError, ValidationError):
        raise UnusableInputError(
            "report_damaged",
            f"The report files of study {report.study_id} are missing or damaged. Restore them "
            "from a backup, or analyse the study again.",
        ) from None


def load_sheet(session: Session, data_dir: Path, report: Report) -> Sheet:
    result = read_result(data_dir, report)
    sites = session.scalars(select(Site).where(Site.study_id == report.study_id).order_by(Site.id))
    sign_offs = session.scalars(
        select(SignOff).join(Report).where(Report.study_id == report.study_id)
    )
    entries, other_sites = attach(result, sites.all())
    return Sheet(report, result, entries, _standing(sign_offs.all()), other_sites)


def attach(result: StudyResult, sites: Sequence[Site]) -> tuple[list[Entry], int]:
    """Give each site to the mark at its place, judged and near ones first. Numbers may change."""
    series_of = {
        site.id: index for site in sites if (index := _scan_of(site, result.series)) is not None
    }
    pairs = [
        (math.dist(site.center_lps_mm, mark.center_lps_mm), mark, site)
        for mark in result.findings
        for site in sites
        if series_of.get(site.id) == mark.series_index
    ]
    site_of: dict[int, Site] = {}
    pairs.sort(key=lambda pair: (not _standing(pair[2].verdicts), pair[0]))
    for distance_mm, mark, site in pairs:
        free = mark.number not in site_of and site not in site_of.values()
        if free and distance_mm <= reach_mm(mark.diameter_mm, site.diameter_mm):
            site_of[mark.number] = site

    entries = [
        Entry(
            f"mark-{mark.number}",
            mark.series_index,
            mark.lesion,
            mark.center_lps_mm,
            mark.diameter_mm,
            mark,
            site_of.get(mark.number),
        )
        for mark in result.findings
    ]
    judged = [site for site in sites if _standing(site.verdicts) and site not in site_of.values()]
    for site in judged:
        if site.id in series_of:
            lesion = max((entry.lesion for entry in entries), default=0) + 1
            place = site.center_lps_mm, site.diameter_mm
            entry = Entry(f"site-{site.id}", series_of[site.id], lesion, *place, None, site)
            partners = (other for other in entries if other.site and _paired(site, other.site))
            entries.append(replace(entry, lesion=next(partners, entry).lesion))
    entries.sort(key=lambda entry: (entry.lesion, entry.series_index))
    return entries, sum(site.id not in series_of for site in judged)


def reach_mm(diameter_mm: float, other_diameter_mm: float) -> float:
    """How far apart two centres may lie and still be one lesion: each within the other."""
    return max(SAME_PLACE_MM, min(diameter_mm, other_diameter_mm) / 2)


def _paired(one: Site, other: Site) -> bool:
    return one.partner_id == other.id or other.partner_id == one.id


def _scan_of(site: Site, scans: Sequence[SeriesResult]) -> int | None:
    """The scan with the same pixels, or else the same series after late images made it longer."""
    for index, scan in enumerate(scans):
        if scan.status.examined and scan.fingerprint == site.fingerprint:
            return index
    # One series may hold both positions, and then its UID does not say which of them grew.
    match [(index, scan) for index, scan in enumerate(scans) if scan.series_uid == site.series_uid]:
        case [(index, scan)] if scan.status.examined and scan.images > site.images:
            return index
    return None


def _standing(statements: Sequence[Said]) -> list[Said]:
    """The strongest source first, and within it the latest."""
    kept = [statement for statement in statements if not statement.retracted_at]
    return sorted(kept, key=lambda said: (said.source.strength, said.id), reverse=True)
