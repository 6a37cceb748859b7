"""A stack of frames to a Volume, with notes on whatever is missing from it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sidelight.errors import UnusableInputError
from sidelight.imaging.grouping import MIN_SLICES, ct_instances
from sidelight.imaging.headers import read_files
from sidelight.imaging.orientation import Lattice, check_size
from sidelight.imaging.pixels import read_frames, rescale
from sidelight.imaging.selection import select_scans
from sidelight.imaging.spacing import Grid, Hole, fill_planes, find_holes, lay_grid
from sidelight.imaging.stack import Stack
from sidelight.imaging.volume import Volume
from sidelight.notes import Note, counted

THIN_MM = 3.0
MAX_MATRIX = 2048
MAX_LENGTH_MM = 2500
MAX_FIELD_MM = 1200
MAX_GAPS_NAMED = 12


@dataclass(frozen=True, eq=False)
class Assembly:
    """`complete` is false where part of the scan's length can't be examined."""

    volume: Volume
    notes: tuple[Note, ...]
    gaps_z_mm: tuple[tuple[float, float], ...]
    complete: bool


def load_series(paths: Iterable[Path], stack_id: str = "") -> Volume:
    """The Volume of the stack with this id, or of the first scan that would be chosen."""
    selection = select_scans(ct_instances(read_files(paths).instances))
    for scan in selection.scans:
        for stack in scan.stacks:
            if stack_id in ("", stack.id):
                return assemble(stack).volume
    raise UnusableInputError("no_axial_series", "These files hold no such axial CT series.")


def assemble(stack: Stack) -> Assembly:
    """Raises UnusableInputError where no trustworthy volume can be made."""
    _check(stack)
    grid = lay_grid(stack.depths_mm, stack.step_mm)
    lattice = Lattice.of(stack, grid)
    planes = lattice.allocate()
    if grid.slots is None:
        slices = list(np.empty((len(stack.frames), *planes.shape[1:]), np.int16))
    else:
        slices = [planes[slot] for slot in grid.slots]

    failures = read_frames(stack.frames, slices)
    read = [index for index in range(len(slices)) if index not in failures]
    if len(read) < MIN_SLICES:
        raise UnusableInputError("undecodable", _unread(failures))
    depths_mm = stack.depths_mm[read]
    thickness_mm = [max(stack.frames[i].numbers("SliceThickness"), default=0.0) for i in read]
    holes = find_holes(grid, depths_mm, thickness_mm)
    filled = set() if grid.slots is None else set(grid.slots[read].tolist())
    wanted = [plane for plane in range(len(planes)) if plane not in filled]
    scanned = fill_planes(planes, grid, wanted, [slices[i] for i in read], depths_mm, holes)
    del slices
    volume = lattice.to_volume(planes, scanned, stack.thickness_mm, stack.header_position)

    gaps = tuple(lattice.z_range_mm(hole.from_mm, hole.to_mm) for hole in holes if hole.is_gap)
    bridged = [hole for hole in holes if not hole.is_gap]
    notes = [Note("unreadable_images", _unread(failures))] if failures else []
    notes += _gap_notes(gaps)
    notes += _quality_notes(stack, grid, lattice, bridged)
    coarse = any(_uncovered(hole, stack) for hole in bridged)
    return Assembly(volume, tuple(notes), gaps, complete=not (gaps or failures or coarse))


def _check(stack: Stack) -> None:
    if stack.has_duplicates:
        raise UnusableInputError(
            "duplicate_positions",
            "Several images lie at one position, and nothing tells their acquisitions apart. "
            "Send each acquisition as a series of its own.",
        )
    if all(rescale(frame) is None for frame in stack.frames):
        raise UnusableInputError(
            "no_rescale", "The images state no rescale to HU, and Sidelight does not guess one."
        )
    rows, columns = stack.frames[0].shape
    field_mm = max(columns * stack.pixel_xy_mm[0], rows * stack.pixel_xy_mm[1])
    if (
        max(rows, columns) > MAX_MATRIX
        or field_mm > MAX_FIELD_MM
        or stack.length_mm > MAX_LENGTH_MM
    ):
        raise UnusableInputError(
            "too_large",
            f"The scan is past the limits of {MAX_MATRIX} pixels and {MAX_FIELD_MM} mm a side, "
            f"and {MAX_LENGTH_MM} mm in length.",
        )
    check_size((round(stack.length_mm / stack.step_mm) + 1, rows, columns))


def _uncovered(bridged: Hole, stack: Stack) -> bool:
    """Whether a polyp could hide where a slice was bridged."""
    return bridged.to_mm - bridged.from_mm > max(THIN_MM, stack.thickness_mm) + 0.01


def _unread(failures: Mapping[int, str]) -> str:
    return " ".join(
        f"Could not read {counted(count, 'image')}: {reason}."
        for reason, count in Counter(failures.values()).items()
    )


def _gap_notes(gaps_z_mm: Sequence[tuple[float, float]]) -> list[Note]:
    messages = [
        f"No images from z = {high:.0f} to {low:.0f} mm: {high - low:.0f} mm were not examined."
        for low, high in gaps_z_mm[:MAX_GAPS_NAMED]
    ]
    if rest := gaps_z_mm[MAX_GAPS_NAMED:]:
        total_mm = sum(high - low for low, high in rest)
        messages.append(
            f"Not examined either: {counted(len(rest), 'more gap')}, {total_mm:.0f} mm."
        )
    return [Note("slices_missing", message) for message in messages]


def _quality_notes(
    stack: Stack, grid: Grid, lattice: Lattice, bridged: Sequence[Hole]
) -> list[Note]:
    notes = []
    if grid.slots is None:
        message = (
            f"The steps between slices are uneven, and were resampled to {grid.step_mm:.2f} mm."
        )
        notes.append(Note("uneven_steps", message))
    if bridged:
        z_mm: NDArray[np.float64] = np.mean(
            [lattice.z_range_mm(hole.from_mm, hole.to_mm) for hole in bridged], axis=1
        )
        where = ", ".join(f"{z:.0f}" for z in z_mm[:MAX_GAPS_NAMED])
        more = f" and at {len(z_mm) - MAX_GAPS_NAMED} more places" * (len(z_mm) > MAX_GAPS_NAMED)
        message = f"A missing slice was bridged from its neighbours at z = {where} mm{more}."
        notes.append(Note("slice_bridged", message))
    if not lattice.is_upright:
        notes.append(Note("resampled", "The slices are tilted or turned, and were resampled."))
    if stack.thickness_mm > THIN_MM + 0.01:
        message = f"The slices are {stack.thickness_mm:g} mm thick, so small polyps may be missed."
        notes.append(Note("thick_slices", message))
    if stack.frames[0].text("LossyImageCompression") == "01":
        notes.append(Note("lossy_images", "The images have been compressed with loss."))
    return notes
