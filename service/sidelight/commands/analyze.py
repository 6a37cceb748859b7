"""`sidelight analyze`: the service's job, on folders."""

import atexit
import gc
import hashlib
import multiprocessing
import re
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import click

from sidelight.analysis.study import Progress, analyze_study, warm_up, write_failure
from sidelight.errors import UnusableInputError
from sidelight.imaging.headers import Files, files_under, read_files, split_by_study
from sidelight.inference.model import Model, load_model
from sidelight.inference.registry import active_model
from sidelight.notes import Note, counted
from sidelight.printing import print_table
from sidelight.reports import wording
from sidelight.reports.result import Status, StudyResult

FILES_NAMED = 10
FILES_WORTH_A_PROCESS = 400

_COLOURS = {Status.PARTIAL: "yellow", Status.DECLINED: "red", Status.FAILED: "red"}


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Each study's reports go into a folder in here, named by its Study Instance UID.",
)
@click.option(
    "--model",
    "bundle",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A model bundle to use in place of the shipped one.",
)
def command(paths: tuple[Path, ...], out: Path, bundle: Path | None) -> None:
    """Mark polyps in the CT colonography studies under PATHS, and write the reports.

    The exit status is 1 if any study was declined or failed.
    """
    atexit.register(gc.freeze)  # Collecting the compiler's objects would delay the exit.
    warnings.filterwarnings("ignore", module="pydicom")  # Slips in headers that we tolerate.
    model = _model(bundle)
    files = _read_while_warming_up(list(files_under(paths, skip=out)), model)
    for path in files.damaged[:FILES_NAMED]:
        click.echo(f"Cut short or damaged: {click.format_filename(path)}", err=True)
    studies = split_by_study(files)
    if not studies:
        raise UnusableInputError("no_images", _why_no_study(files))
    results = []
    for study_uid, study in studies.items():
        folder = out / _folder_name(study_uid)
        results.append(_analyze(study, model, folder))
        _print_summary(results[-1], folder)
    click.secho("\n".join(results[0].caveats), dim=True)
    if not all(result.status.examined for result in results):
        raise SystemExit(1)


def _read_while_warming_up(paths: list[Path], model: Model) -> Files:
    """Both hold the GIL, so the headers are read by a copy of this process."""
    if len(paths) < FILES_WORTH_A_PROCESS:
        return read_files(paths)
    click.echo(f"Looking through {len(paths)} files, and loading the detector", err=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as copy:
        files = copy.submit(read_files, paths)
        gc.disable()  # Loading makes many objects and no garbage.
        try:
            warm_up(model)
        finally:
            gc.enable()
        return files.result()


def _why_no_study(files: Files) -> str:
    if not files.damaged and not files.stray:
        return "Nothing was examined: there are no files to read."
    kinds = [(files.stray, "not DICOM"), (files.damaged, "cut short or damaged")]
    found = " and ".join(f"{counted(len(paths), 'file')} ({why})" for paths, why in kinds if paths)
    zipped = any(path.suffix.lower() == ".zip" for path in files.stray)
    return f"Nothing was examined: found no DICOM images, only {found}." + " Unzip first." * zipped


def _model(bundle: Path | None) -> Model:
    from sidelight.colon.catalogue import FEATURES

    model = load_model(bundle) if bundle else active_model("colon")
    model.card.require_meanings(FEATURES)
    return model


def _folder_name(study_uid: str) -> str:
    """The UID, unless it is no UID and could lead out of the folder."""
    if re.fullmatch(r"\w[\w.-]*", study_uid):
        return study_uid
    return f"study-{hashlib.sha256(study_uid.encode()).hexdigest()[:16]}"


def _analyze(study: Files, model: Model, folder: Path) -> StudyResult:
    from sidelight.reports.html.report import write_html

    with _progress() as progress:
        try:
            result = analyze_study(study, model, folder, progress=progress)
        except MemoryError:
            note = Note("out_of_memory", "The analysis ran out of memory.")
            result = write_failure([image.path for image in study.instances], model, folder, note)
        write_html(folder)
    return result


@contextmanager
def _progress() -> Iterator[Progress]:
    """A bar on a terminal, and a line for each step in a log."""
    if not sys.stderr.isatty():
        yield lambda share, doing: click.echo(doing, err=True) if share < 1 else None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda share, doing: bar.update(task, completed=share, description=doing)


def _print_summary(result: StudyResult, folder: Path) -> None:
    click.echo(f"Study {result.study_uid}: {result.status}")
    click.secho(result.headline, bold=True, fg=_COLOURS.get(result.status))
    if result.findings:
        rows = [
            [
                str(mark.lesion),
                result.series[mark.series_index].label,
                f"{mark.diameter_mm:.1f} mm",
                wording.score(mark),
                wording.place(mark),
            ]
            for mark in sorted(result.findings, key=lambda mark: mark.lesion)
        ]
        print_table(["Lesion", "Position", "Size", "Model score", "Place"], rows)
    if result.size_category_sentence:
        click.echo(result.size_category_sentence)
    for note in result.notes:
        click.echo(f"- {note.message}")
    click.echo(f"Reports: {click.format_filename(folder)}\n")
