"""A study's files to its reports. The command line and the service both come through here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from sidelight.analysis.cache import ReadingCache
from sidelight.analysis.marks import collect_marks
from sidelight.analysis.outcome import described_as_colonography, judge
from sidelight.analysis.positions import PositionReading, read_position
from sidelight.analysis.scan import StackReading, describe_instance, describe_stack, read_stack
from sidelight.errors import UnusableInputError
from sidelight.imaging.grouping import ct_instances
from sidelight.imaging.headers import CT_CLASSES, Files, Instance, read_files
from sidelight.imaging.selection import Scan, Selection, select_scans
from sidelight.imaging.stack import Stack
from sidelight.inference.model import Model
from sidelight.notes import Note, counted
from sidelight.reports.document import Source, display_identity, read_identity
from sidelight.reports.folder import Pixels, arrays_file, write_folder
from sidelight.reports.result import (
    Identity,
    Mark,
    ModelSummary,
    ReportFile,
    SeriesResult,
    Status,
    StudyResult,
)

Progress = Callable[[float, str], None]

READING_SHARE = 0.9


@dataclass
class _Draft:
    """What a study's reports will say. `images` runs parallel to `series`."""

    status: Status
    notes: list[Note]
    series: list[SeriesResult] = field(default_factory=list)
    images: list[list[Instance]] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    pixels: Pixels = field(default_factory=Pixels)
    size_category: str | None = None


def analyze_study(
    files: Iterable[Path] | Files,
    model: Model,
    out_dir: Path,
    *,
    predecessors: Sequence[ReportFile] = (),
    progress: Progress | None = None,
    cache: ReadingCache | None = None,
) -> StudyResult:
    """Write one study's reports into `out_dir`. Bad input gives a result that says so."""
    progress = progress or (lambda share, doing: None)
    progress(0, "Reading the headers")
    study = files if isinstance(files, Files) else read_files(files)
    try:
        instances = ct_instances(study.instances)
    except UnusableInputError as error:
        draft = _Draft(Status.FAILED, [Note(error.code, error.message)])
    else:
        selection = select_scans(instances)
        positions = _read_positions(selection.scans, model, cache, progress)
        draft = _conclude(study, instances, selection, positions, model)
    progress(READING_SHARE, "Writing the reports")
    result = _write(out_dir, draft, study, model, predecessors)
    progress(1, result.headline)
    return result


def read_ahead(files: Iterable[Path], model: Model, cache: ReadingCache) -> None:
    """Analyse the positions that have arrived, for a later `analyze_study` with the same cache."""
    try:
        scans = select_scans(ct_instances(read_files(files).instances)).scans
    except UnusableInputError:
        return  # `analyze_study` will report it.
    _read_positions(scans, model, cache, lambda share, doing: None)


def write_failure(
    files: Iterable[Path],
    model: Model | None,
    out_dir: Path,
    note: Note,
    *,
    predecessors: Sequence[ReportFile] = (),
) -> StudyResult:
    """Report, from the headers alone, a study whose analysis crashed or never ended."""
    study = read_files(files)
    draft = _Draft(Status.FAILED, [note])
    try:
        instances = ct_instances(study.instances)
    except UnusableInputError as error:
        draft.notes.append(Note(error.code, error.message))
    else:
        stacks = [scan.stacks[0] for scan in select_scans(instances).scans]
        draft.series = [describe_stack(stack, Status.FAILED) for stack in stacks]
        draft.images = [stack.instances for stack in stacks]
        _name_some_series(draft, instances)
    return _write(out_dir, draft, study, model, predecessors)


def warm_up(model: Model) -> None:
    """Compile and load all that the first study would otherwise wait for."""
    from sidelight.colon import reading

    reading.warm_up()
    model.explain(np.array(model.card.reference_row))


def _read_positions(
    scans: Sequence[Scan],
    model: Model,
    cache: ReadingCache | None,
    progress: Progress,
) -> list[PositionReading]:
    """One after another: each uses both cores, and so only one volume is ever in memory."""
    readings = cache or ReadingCache()

    def read(stack: Stack) -> StackReading:
        return readings.reading(stack, model, lambda: read_stack(stack, model))

    positions = []
    for done, scan in enumerate(scans):
        progress(
            READING_SHARE * (done + 0.2) / len(scans), f"Reading the {scan.position.label} scan"
        )
        positions.append(read_position(scan, read))
    return positions


def _conclude(
    study: Files,
    instances: Sequence[Instance],
    selection: Selection,
    positions: Sequence[PositionReading],
    model: Model,
) -> _Draft:
    readings = [position.reading for position in positions]
    stacks = [position.stack for position in positions]
    input_notes = [*_file_notes(study, instances, selection), *selection.notes]
    input_notes += [note for position in positions for note in position.notes]
    lost = any(note.code in ("damaged_files", "no_images") for note in input_notes)
    cut_short = any(position.cut_short for position in positions)
    outcome = judge(readings, described_as_colonography(instances), lost or cut_short)

    draft = _Draft(outcome.status, list(outcome.notes), images=[s.instances for s in stacks])
    for index, series in enumerate(reading.series for reading in readings):
        if series.status.examined:
            series = series.model_copy(update={"arrays_file": arrays_file(index)})
        elif outcome.status is not Status.DECLINED:
            series = series.model_copy(update={"status": Status.FAILED})
        draft.series.append(series)
        label = series.label.capitalize()
        draft.notes += [Note(note.code, f"{label} scan. {note.message}") for note in series.notes]
    draft.notes += input_notes
    if outcome.status.examined:
        draft.marks, draft.pixels, draft.size_category = collect_marks(stacks, readings, model.card)
    _name_some_series(draft, instances)
    return draft


def _file_notes(study: Files, instances: Sequence[Instance], selection: Selection) -> list[Note]:
    notes = []
    if not study.instances:
        notes.append(Note("no_images", "There are no readable DICOM images."))
    elif not instances:
        notes.append(Note("no_ct", "The study holds no CT images."))
    elif not selection.scans:
        notes.append(Note("no_axial_series", "The study holds no axial CT series."))
    if study.damaged:
        files = counted(len(study.damaged), "file")
        notes.append(Note("damaged_files", f"Could not read {files}: cut short or damaged."))
    if study.stray:
        files = counted(len(study.stray), "file")
        notes.append(Note("stray_files", f"Left out {files} (not DICOM)."))
    others = {
        one.sop_instance_uid for one in study.instances if one.sop_class_uid not in CT_CLASSES
    }
    if instances and others:
        objects = counted(len(others), "object")
        notes.append(Note("not_ct", f"Left out {objects} (not CT images)."))
    return notes


def _name_some_series(draft: _Draft, instances: Sequence[Instance]) -> None:
    """A failure report must say which images it is about, even if none could be chosen."""
    if draft.status is Status.FAILED and not draft.series:
        by_series = defaultdict(list)
        for instance in instances:
            by_series[instance.series_uid].append(instance)
        draft.images = list(by_series.values())
        draft.series = [describe_instance(images[0], Status.FAILED) for images in draft.images]


def _write(
    out_dir: Path,
    draft: _Draft,
    study: Files,
    model: Model | None,
    predecessors: Sequence[ReportFile],
) -> StudyResult:
    # Where no series is named, as with two patients under one UID, no report can be addressed.
    mixed_up = draft.status is Status.FAILED and not draft.images
    candidates = [] if mixed_up else [*(images[0] for images in draft.images), *study.instances]
    identity = read_identity(candidates)
    result = StudyResult(
        study_uid=study.instances[0].study_uid if study.instances else "",
        status=draft.status,
        notes=tuple(draft.notes),
        model=_summary(model),
        series=tuple(draft.series),
        findings=tuple(draft.marks),
        size_category=draft.size_category,
        identity=display_identity(identity) if identity else Identity(),
        created=datetime.now().astimezone().isoformat(timespec="seconds"),
    )
    for_pacs = identity and draft.status is not Status.DECLINED
    source = Source(identity, draft.images, predecessors) if for_pacs else None
    return write_folder(out_dir, result, source, draft.pixels)


def _summary(model: Model | None) -> ModelSummary:
    if model is None:
        return ModelSummary(name="colon", version="not loaded")
    card = model.card
    return ModelSummary(
        name=card.name, version=card.version, threshold=card.threshold, evidence=card.evidence
    )
