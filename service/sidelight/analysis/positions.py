"""Read each position from its best stack that shows a colon."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sidelight.analysis.scan import StackReading
from sidelight.imaging.selection import Scan, left_out, same_scan
from sidelight.imaging.stack import Stack
from sidelight.notes import Note

MAX_STACKS_TRIED = 4
SAME_REACH_MM = 10.0


@dataclass(frozen=True, eq=False)
class PositionReading:
    """`notes` tell of the other stacks, and `cut_short` whether they reach where this one can't."""

    stack: Stack
    reading: StackReading
    notes: tuple[Note, ...]
    cut_short: bool


def read_position(scan: Scan, read: Callable[[Stack], StackReading]) -> PositionReading:
    """The thinnest stack may be damaged, or a chest scan in the same study: then try the next."""
    tried: dict[Stack, StackReading] = {}
    chosen = scan.stacks[0]
    for stack in scan.stacks:
        seen = any(tried[other].view and _shows_the_same(other, stack) for other in tried)
        if seen or len(tried) == MAX_STACKS_TRIED:
            continue
        tried[stack] = read(stack)
        if tried[stack].series.status.examined:
            chosen = stack
            break
    others = [stack for stack in scan.stacks if stack is not chosen]
    notes = [
        left_out(stack, tried[stack].series.notes[0].message.rstrip("."))
        if stack in tried
        else left_out(stack, f"a better {scan.position.label} series was chosen")
        for stack in others
    ]
    # One series in several pieces, as when the field of view changes on the way.
    cut_short = any(
        stack.first.series_uid == chosen.first.series_uid and not _reaches(chosen, stack)
        for stack in others
    )
    if cut_short:
        message = f"{chosen.name} is in pieces that do not fit together. Only one was examined."
        notes.append(Note("series_in_pieces", message))
    return PositionReading(chosen, _labelled(tried[chosen], chosen, scan), tuple(notes), cut_short)


def _reaches(stack: Stack, other: Stack) -> bool:
    low, high = stack.depths_mm[[0, -1]]
    return low - SAME_REACH_MM <= other.depths_mm[0] and other.depths_mm[-1] <= high + SAME_REACH_MM


def _shows_the_same(stack: Stack, other: Stack) -> bool:
    return same_scan(stack, other) and _reaches(stack, other)


def _labelled(reading: StackReading, stack: Stack, scan: Scan) -> StackReading:
    """Where header and description disagree, left and right may be swapped: name no segments."""
    described, stated = stack.described_position, stack.header_position
    if described in (None, stated) or reading.view is None:
        return reading
    note = Note(
        "position_uncertain",
        f"The header says {stated.label}, but the description says {(described or stated).label}. "
        "Coordinates follow the header, so the sides and the segments are in doubt.",
    )
    series = reading.series.model_copy(
        update={"position": scan.position, "notes": (note, *reading.series.notes)}
    )
    findings = tuple(replace(finding, segment=None) for finding in reading.view.findings)
    return replace(reading, series=series, view=replace(reading.view, findings=findings))
