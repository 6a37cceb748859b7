"""What the readings of single positions mean for the study: its status, and the notes on it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sidelight.analysis.scan import StackReading
from sidelight.colon.findings import Distension, Stretch, ViewReading
from sidelight.imaging.headers import Instance
from sidelight.notes import Note
from sidelight.reports.result import Status

# How far a piece of colon may move, against the rest, when the patient turns over.
SAME_PLACE_MM = 50.0

_COLONOGRAPHY = re.compile(
    r"[ck]olo(no)?[ -]?(gra[pf]|s[ck]op|scan)|\bctc\b|colotac|колоно|(大腸|大肠|结肠|結腸) ?ct"
    r"|\b[ck][oô]lon\b(?! ?(ca\b|can|car|kar|tum|neo))"
)
_DESCRIPTIONS = ("StudyDescription", "SeriesDescription", "ProtocolName", "BodyPartExamined")


@dataclass(frozen=True)
class Outcome:
    status: Status
    notes: tuple[Note, ...]


def described_as_colonography(instances: Iterable[Instance]) -> bool:
    one_of_each_series = {instance.series_uid: instance for instance in instances}.values()
    return any(
        _COLONOGRAPHY.search(re.sub(r"[_^]", " ", instance.words(keyword).casefold()))
        for instance in one_of_each_series
        for keyword in _DESCRIPTIONS
    )


def judge(readings: Sequence[StackReading], described: bool, images_lost: bool) -> Outcome:
    """`images_lost` tells of files or slices that belong to the study, but to no reading."""
    examined = [reading for reading in readings if reading.series.status.examined]
    if not examined:
        return _not_examined(readings, described, images_lost)
    notes = []
    views = [reading.view for reading in examined if reading.view]
    if len({reading.series.position for reading in examined}) == 1:
        notes.append(_one_position(examined))
    elif _unseen_in_all(views):
        message = "Part of the colon may not have been examined in any position."
        notes.append(Note("unexamined_in_all_positions", message))
    whole = len(examined) == len(readings) and all(reading.complete for reading in readings)
    status = Status.ANALYZED if whole and not notes and not images_lost else Status.PARTIAL
    return Outcome(status, tuple(notes))


def _not_examined(readings: Sequence[StackReading], described: bool, images_lost: bool) -> Outcome:
    views = [reading.view for reading in readings if reading.view]
    # A chest is scanned in two positions too, so they count only if an abdomen may be in view.
    abdomen = [r for r in readings if not r.view or r.view.distension is not Distension.NO_COLON]
    two_positions = bool(abdomen) and len({reading.series.position for reading in readings}) > 1
    if described or two_positions or any(view.rectal_tube for view in views):
        message = "This seems meant as a CT colonography, but the colon could not be examined."
        return Outcome(Status.FAILED, (Note("not_examined", message),))
    broken = any(reading.series.status is Status.FAILED for reading in readings)
    if broken or (images_lost and not readings):
        message = "The images could not be analysed, so nothing was examined."
        return Outcome(Status.FAILED, (Note("not_examined", message),))
    message = "Neither the images nor their descriptions show this to be a CT colonography."
    return Outcome(Status.DECLINED, (Note("not_colonography", message),))


def _one_position(examined: Sequence[StackReading]) -> Note:
    label = examined[0].series.label
    if len(examined) > 1:
        return Note(
            "same_position",
            f"Both scans are labelled {label}, so a second position can't be confirmed.",
        )
    return Note(
        "single_position",
        f"Only one position ({label}) was examined. Fluid or collapse may hide polyps in it.",
    )


def _unseen_in_all(views: Sequence[ViewReading]) -> bool:
    """Whether some stretch that one view lacks may be lacking in every other view too."""
    return any(
        all(_may_lack(other, view, stretch) for other in views if other is not view)
        for view in views
        for stretch in view.unexamined
    )


def _may_lack(other: ViewReading, view: ViewReading, stretch: Stretch) -> bool:
    for theirs in other.unexamined:
        # A length of 0 is an end that was not reached, with any amount of colon beyond it.
        if 0 in (stretch.length_mm, theirs.length_mm):
            return True
        if stretch.segment is not None and stretch.segment == theirs.segment:
            return True
        apart_mm = np.linalg.norm(_course(view, stretch)[:, None] - _course(other, theirs), axis=-1)
        if apart_mm.min() < SAME_PLACE_MM:
            return True
    return False


def _course(view: ViewReading, stretch: Stretch) -> NDArray[np.float64]:
    """The stretch's points, from the middle of the colon: two scans need not share an origin."""
    ends, line = np.array([stretch.start_lps_mm, stretch.end_lps_mm]), view.centreline_lps_mm
    if not len(line):
        return ends
    first, last = sorted(np.linalg.norm(line - ends[:, None], axis=-1).argmin(axis=1))
    return line[first : last + 1] - (line.min(axis=0) + line.max(axis=0)) / 2
