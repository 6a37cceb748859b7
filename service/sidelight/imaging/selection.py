"""Choose the thinnest axial reconstruction of each patient position."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sidelight.errors import UnusableInputError
from sidelight.imaging.grouping import MIN_SLICES, ct_instances, find_stacks
from sidelight.imaging.headers import Instance, read_files
from sidelight.imaging.stack import Stack
from sidelight.imaging.volume import Position
from sidelight.notes import Note, counted

MAX_TILT_DEGREES = 35
FULL_COVERAGE = 0.8
LONG_ABDOMEN_MM = 500
SAME_SCAN_SECONDS = 30
SAME_THICKNESS = 1.25

_REFORMAT = re.compile(r"REFORMAT|\bMPR\b")


@dataclass(frozen=True)
class Scan:
    """One position's stacks, the best first."""

    position: Position
    stacks: tuple[Stack, ...]


@dataclass(frozen=True)
class Selection:
    scans: tuple[Scan, ...]
    notes: tuple[Note, ...]


def select_scans(instances: Iterable[Instance]) -> Selection:
    """`instances` are what `ct_instances` gives."""
    stacks, notes = find_stacks(instances)
    usable = []
    for stack in stacks:
        if reason := _why_not_axial(stack):
            notes.append(left_out(stack, reason))
        else:
            usable.append(stack)
    if originals := [stack for stack in usable if not _is_reformat(stack)]:
        # Some scanners store only axial reformats, so one stays if it alone shows its position.
        shown = {None, *(stack.header_position for stack in originals)}
        spare = [s for s in usable if _is_reformat(s) and s.stated_position in shown]
        notes += [left_out(stack, "reformat") for stack in spare]
        usable = [stack for stack in usable if stack not in spare]
    scans = [Scan(position, _best_first(group)) for position, group in _by_position(usable).items()]
    if len(scans) == 1:
        scans = _split_repeat(scans[0])
    scans.sort(key=lambda scan: (list(Position).index(scan.position), _order(scan.stacks[0])))
    return Selection(tuple(scans), tuple(dict.fromkeys(notes)))


def count_positions(paths: Iterable[Path]) -> int:
    """How many different patient positions the files hold, from their headers alone."""
    try:
        instances = ct_instances(read_files(paths).instances)
    except UnusableInputError:
        return 0
    return len({scan.position for scan in select_scans(instances).scans})


def left_out(stack: Stack, reason: str) -> Note:
    images = counted(len(stack.frames), "image")
    return Note("series_left_out", f"{stack.name}: left out {images} ({reason}).")


def _why_not_axial(stack: Stack) -> str | None:
    if stack.axes[2, 2] < math.cos(math.radians(MAX_TILT_DEGREES)):
        return "not axial"
    if len(stack.frames) < MIN_SLICES:
        return "too few to make a volume"
    return None


def _is_reformat(stack: Stack) -> bool:
    return bool(_REFORMAT.search(stack.frames[0].image_type))


def _by_position(stacks: Sequence[Stack]) -> dict[Position, list[Stack]]:
    """Patient Position decides, unless it is the same throughout and other signs are not.

    That is what a scanner writes when the patient turns over and nobody tells it.
    """
    positions = {stack: stack.header_position for stack in stacks}
    if len(set(positions.values())) == 1:
        turned = [replace(stack, trusts_stated_position=False) for stack in stacks]
        pictured = {stack: stack.header_position for stack in turned}
        described = {stack: stack.described_position or positions[stack] for stack in stacks}
        differing = (signs for signs in (pictured, described) if len(set(signs.values())) > 1)
        positions = next(differing, positions)
    groups = defaultdict(list)
    for stack, position in positions.items():
        groups[position].append(stack)
    return groups


def _best_first(stacks: Sequence[Stack]) -> tuple[Stack, ...]:
    """Thinness counts only among those that cover the scan: not a thin one of the lung bases."""

    def covered_mm(stack: Stack) -> float:
        return min(stack.length_mm, len(stack.frames) * stack.step_mm)

    longest_mm = min(max(map(covered_mm, stacks)), LONG_ABDOMEN_MM)

    def rank(stack: Stack) -> tuple[object, ...]:
        return (
            covered_mm(stack) < FULL_COVERAGE * longest_mm,
            round(stack.thickness_mm, 2),
            round(stack.step_mm, 2),
            -round(stack.pixel_xy_mm[0] * stack.frames[0].shape[1]),
            -len(stack.frames),
            not stack.frames[0].image_type.startswith("ORIGINAL"),
            _order(stack),
        )

    return tuple(sorted(stacks, key=rank))


def _order(stack: Stack) -> tuple[int, str]:
    return stack.first.series_number or 0, stack.id


def _split_repeat(scan: Scan) -> list[Scan]:
    """A second, equally thin scan under the same label may be the other position: read both."""
    best = scan.stacks[0]
    others = tuple(stack for stack in scan.stacks if not same_scan(best, stack))
    if not others or others[0].thickness_mm > SAME_THICKNESS * best.thickness_mm:
        return [scan]
    own = tuple(stack for stack in scan.stacks if stack not in others)
    return [Scan(scan.position, own), Scan(scan.position, others)]


def same_scan(one: Stack, other: Stack) -> bool:
    """Whether two stacks may be reconstructions of one acquisition."""
    if one.first.frame_of_reference_uid != other.first.frame_of_reference_uid:
        return False
    if one.start_seconds is None or other.start_seconds is None:
        return True
    return abs(one.start_seconds - other.start_seconds) <= SAME_SCAN_SECONDS
