"""Finding studies: one by its UID, or a page of the worklist."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from sqlalchemy import ColumnElement, and_, func, select
from sqlalchemy.orm import Session, selectinload

from sidelight.storage.files import image_folder
from sidelight.storage.studies import DeliveryState, Instance, Report, Study, StudyState

MAX_PAGE_SIZE = 500
_MAX_SEARCH_WORDS = 8


@dataclass(frozen=True)
class WorklistPage:
    studies: list[Study]
    total: int
    page: int
    page_count: int


def searchable(*texts: str) -> str:
    """Text without case, accents or a name's separators, so that "muller" finds "MÜLLER^A"."""
    letters = unicodedata.normalize("NFKD", " ".join(texts).casefold())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"[\s^=,\x00]+", " ", plain).strip()


def worklist(
    session: Session,
    *,
    search: str = "",
    states: Collection[StudyState] = (),
    deliveries: Collection[DeliveryState] = (),
    with_marks: bool = False,
    since: date | None = None,
    until: date | None = None,
    page: int = 1,
    page_size: int = 50,
) -> WorklistPage:
    """The newest arrivals first. `search` is a whole UID, or words of a name, ID or accession."""
    conditions: list[ColumnElement[bool]] = []
    if words := searchable(search[:500]).split()[:_MAX_SEARCH_WORDS]:
        named = and_(*(Study.search_text.contains(word, autoescape=True) for word in words))
        conditions.append(named | (Study.study_uid == " ".join(words)))
    if states:
        conditions.append(Study.state.in_(states))
    if deliveries:
        conditions.append(Study.delivery.in_(deliveries))
    if with_marks:
        conditions.append(Study.mark_count > 0)
    if since:
        conditions.append(Study.study_date >= since)
    if until:
        conditions.append(Study.study_date <= until)

    total = session.execute(select(func.count()).select_from(Study).where(*conditions)).scalar_one()
    page_size = min(max(page_size, 1), MAX_PAGE_SIZE)
    page_count = max(1, -(-total // page_size))
    page = min(max(page, 1), page_count)
    # Sorting and skipping bare ids is much cheaper than doing so with whole rows.
    ids = select(Study.id).where(*conditions).order_by(Study.id.desc())
    ids = ids.offset((page - 1) * page_size).limit(page_size)
    studies = session.scalars(select(Study).where(Study.id.in_(ids)).order_by(Study.id.desc()))
    return WorklistPage(list(studies), total, page, page_count)


def find_study(session: Session, study_uid: str) -> Study | None:
    """A study with its reports and their deliveries, all readable after the session ends."""
    if "\x00" in study_uid:  # PostgreSQL refuses to compare it.
        return None
    everything = selectinload(Study.reports).options(
        selectinload(Report.deliveries), selectinload(Report.study)
    )
    return session.scalar(select(Study).where(Study.study_uid == study_uid).options(everything))


def image_files(session: Session, data_dir: Path, study: Study) -> dict[str, Path]:
    """The images still on disk, by SOP Instance UID, without those that await a person's choice."""
    folder = image_folder(data_dir, study.study_uid)
    rows = session.execute(
        select(Instance.sop_instance_uid, Instance.file_name)
        .where(Instance.study_id == study.id, ~Instance.rival)
        .order_by(Instance.id)
    )
    return {uid: folder / name for uid, name in rows if name}
