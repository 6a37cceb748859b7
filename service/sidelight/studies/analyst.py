"""What the worker's child process does: everything that decodes pixels or runs a model."""

from pathlib import Path
from textwrap import shorten
from typing import Any

from sidelight.analysis import study as analysis
from sidelight.analysis.cache import ReadingCache
from sidelight.errors import SidelightError
from sidelight.imaging.assembly import load_series
from sidelight.imaging.selection import count_positions
from sidelight.inference.model import Model
from sidelight.inference.registry import active_model
from sidelight.notes import Note
from sidelight.reports.result import ReportFile, Status, StudyResult
from sidelight.settings import Settings
from sidelight.storage.volumes import save_volume
from sidelight.studies.child import Progress, answer_calls
from sidelight.studies.twins import Likeness, compare_twins

_MAX_MESSAGE = 1000


class Analyst:
    """Arguments and results are JSON values. An analysis returns the columns of its `Report`."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._data_dir = settings.data_dir
        self._progress = progress
        self._cache = ReadingCache()

    def warm_up(self) -> None:
        analysis.warm_up(self._model())

    def read_ahead(self, files: list[str]) -> None:
        analysis.read_ahead(_paths(files), self._model(), self._cache)

    def analyze(
        self, files: list[str], folder: str, predecessors: list[dict[str, Any]]
    ) -> dict[str, Any]:
        result = analysis.analyze_study(
            _paths(files),
            self._model(),
            Path(folder),
            predecessors=[ReportFile(**item) for item in predecessors],
            progress=self._progress,
            cache=self._cache,
        )
        return _columns(result, files)

    def write_failure(
        self, files: list[str], folder: str, predecessors: list[dict[str, Any]], cause: str
    ) -> dict[str, Any]:
        try:
            model = self._model()
        except SidelightError:
            model = None
        result = analysis.write_failure(
            _paths(files),
            model,
            Path(folder),
            Note("analysis_failed", cause),
            predecessors=[ReportFile(**item) for item in predecessors],
        )
        return _columns(result, files)

    def compare(self, pairs: list[list[str]]) -> list[Likeness]:
        return compare_twins([_paths(pair) for pair in pairs])

    def keep_volumes(self, files: list[str], report_folder: str, folder: str) -> None:
        for series in StudyResult.read(Path(report_folder)).series:
            if series.status.examined:
                volume = load_series(_paths(files), series.stack_id)
                save_volume(volume, Path(folder), series.stack_id)
                del volume

    def _model(self) -> Model:
        return active_model("colon", self._data_dir)


def _paths(files: list[str]) -> list[Path]:
    return list(map(Path, files))


def _columns(result: StudyResult, files: list[str]) -> dict[str, Any]:
    sentences = [note.message for note in result.notes]
    if not result.status.examined:
        sentences.insert(0, result.headline)
    positions = sum(series.status is not Status.DECLINED for series in result.series)
    return {
        "status": result.status,
        "message": shorten(" ".join(sentences), _MAX_MESSAGE, placeholder=" …"),
        "model_version": result.model.version,
        "position_count": positions if result.series else count_positions(_paths(files)),
        "mark_count": len(result.findings),
        "largest_mm": max((mark.diameter_mm for mark in result.findings), default=None),
        "objects": [item.model_dump() for item in result.reports],
    }


if __name__ == "__main__":
    answer_calls(Analyst)
