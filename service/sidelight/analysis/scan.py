"""One stack, from its files to all that reports need of it. The volume is then let go."""

import logging
from dataclasses import dataclass

from sidelight.colon.findings import Distension, ViewReading
from sidelight.errors import UnusableInputError
from sidelight.imaging.assembly import MAX_FIELD_MM, Assembly, assemble
from sidelight.imaging.headers import Instance
from sidelight.imaging.stack import Stack
from sidelight.imaging.volume import Position, Volume, as_point
from sidelight.inference.model import Model
from sidelight.notes import Note
from sidelight.reports.result import Grid, SeriesResult, SilhouetteGrid, Status

CUBE_REACH_MM = 32.0
MAX_CUBE_REACH_MM = 64.0
# These say nothing of what the images show, so they are no reason to decline a study.
_FAILURES = ("undecodable", "features_changed")

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class StackReading:
    """`slices` and `cubes` run parallel to the view's findings. Without a view, nothing was seen.

    `complete` tells whether the images cover the whole scan, and `repeatable` whether reading the
    same files again would end the same way.
    """

    series: SeriesResult
    view: ViewReading | None = None
    slices: tuple[Volume, ...] = ()
    cubes: tuple[Volume, ...] = ()
    complete: bool = False
    repeatable: bool = True


def read_stack(stack: Stack, model: Model) -> StackReading:
    # Late, so that a process that only reports a failure need not load the compiler.
    from sidelight.colon.reading import read_view

    try:
        assembly = assemble(stack)
        view = read_view(assembly.volume, model)
    except UnusableInputError as error:
        failed = error.code in _FAILURES
        status = Status.FAILED if failed else Status.DECLINED
        series = describe_stack(stack, status, Note(error.code, error.message))
        return StackReading(series, repeatable=not failed)
    except (MemoryError, OSError):
        raise  # The machine's trouble, not the study's: the caller may try again.
    except Exception as error:
        _log.exception("Reading a series failed")
        note = Note("internal_error", f"The analysis stopped on a fault ({type(error).__name__}).")
        return StackReading(describe_stack(stack, Status.FAILED, note), repeatable=False)

    volume, series = assembly.volume, _describe_reading(stack, assembly, view)
    whole_slice_mm = (0, MAX_FIELD_MM, MAX_FIELD_MM)
    return StackReading(
        series,
        view,
        slices=tuple(volume.crop(mark.center_lps_mm, whole_slice_mm) for mark in view.findings),
        cubes=tuple(
            volume.crop(mark.center_lps_mm, _cube_reach_mm(mark.diameter_mm))
            for mark in view.findings
        ),
        complete=assembly.complete,
        repeatable=all(note.code != "unreadable_images" for note in assembly.notes),
    )


def _cube_reach_mm(diameter_mm: float) -> float:
    return min(max(CUBE_REACH_MM, diameter_mm), MAX_CUBE_REACH_MM)


def describe_instance(instance: Instance, status: Status, *notes: Note) -> SeriesResult:
    return SeriesResult(
        series_uid=instance.series_uid,
        position=Position.UNKNOWN,
        status=status,
        notes=notes,
        frame_of_reference_uid=instance.frame_of_reference_uid,
        series_number=instance.series_number,
        description=instance.words("SeriesDescription"),
    )


def describe_stack(stack: Stack, status: Status, *notes: Note) -> SeriesResult:
    return describe_instance(stack.first, status, *notes).model_copy(
        update={
            "position": stack.header_position,
            "stack_id": stack.id,
            "images": len(stack.frames),
            "slice_thickness_mm": stack.thickness_mm,
        }
    )


def grid_of(volume: Volume) -> Grid:
    depth, rows, columns = volume.hu.shape
    return Grid(
        shape_zyx=(depth, rows, columns),
        origin_lps_mm=volume.origin_lps_mm,
        spacing_zyx_mm=volume.spacing_zyx_mm,
    )


def _describe_reading(stack: Stack, assembly: Assembly, view: ViewReading) -> SeriesResult:
    if view.distension is not Distension.DISTENDED:
        status, notes = Status.DECLINED, view.notes + assembly.notes
    else:
        notes = assembly.notes + view.notes
        status = Status.ANALYZED if assembly.complete and not view.unexamined else Status.PARTIAL
    silhouette = view.silhouette and SilhouetteGrid(
        origin_xz_mm=view.silhouette.origin_xz_mm, spacing_xz_mm=view.silhouette.spacing_xz_mm
    )
    return describe_stack(stack, status, *notes).model_copy(
        update={
            "fingerprint": assembly.volume.fingerprint,
            "grid": grid_of(assembly.volume),
            "gaps_z_mm": assembly.gaps_z_mm,
            "distension": view.distension,
            "unexamined": view.unexamined,
            "centreline_lps_mm": tuple(map(as_point, view.centreline_lps_mm.round(1))),
            "silhouette": silhouette,
        }
    )
