"""The folder that keeps a session: its settings, groups, exclusions, runs and frozen models."""

import fcntl
import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from sidelight.disk import replace_file
from sidelight.errors import UnusableInputError
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.workbench.choices import NamedRows, View
from sidelight_training.workbench.table import Table

DEFAULT_PARENT = Path("sidelight-workbench")
WORK_FILE = "work.json"

Kind = Literal["groups", "exclusions"]


class RunSummary(BaseModel):
    number: int
    title: str
    summary: str
    figures: dict[str, float | None]


class Frozen(BaseModel):
    run: int
    summary: str


class Saved(BaseModel):
    """Rows are positions in the training side, whose identity is `table`."""

    format_version: Literal[1] = 1
    table: str
    view: View
    groups: list[NamedRows] = []
    exclusions: list[NamedRows] = []
    runs: list[RunSummary] = []
    frozen: list[Frozen] = []


def as_json(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist())


class Work:
    """Every change is on disk before the page hears of it. One process holds a folder."""

    def __init__(self, table: Table, folder: Path | None = None) -> None:
        self.table = table
        identity = _identity(table)
        self.folder = folder or DEFAULT_PARENT / f"{table.sources.table.stem}-{identity[:8]}"
        self._lock = threading.Lock()
        self._descriptor = _hold(self.folder)
        try:
            self.reopened = (self.folder / WORK_FILE).exists()
            fresh = Saved(table=identity, view=table.first_view())
            self.saved = _load(self.folder / WORK_FILE, identity) if self.reopened else fresh
        except UnusableInputError:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._descriptor)

    @contextmanager
    def changing(self) -> Iterator[Saved]:
        """Edit a copy, so that readers never see half a change or one that failed to save."""
        with self._lock:
            edited = self.saved.model_copy()
            yield edited
            replace_file(self.folder / WORK_FILE, edited.model_dump_json().encode())
            self.saved = edited

    def included(self, exclusions: list[NamedRows] | None = None) -> np.ndarray:
        exclusions = self.saved.exclusions if exclusions is None else exclusions
        return ~self.table.mask([row for exclusion in exclusions for row in exclusion.rows])

    def add(self, kind: Kind, entry: NamedRows) -> None:
        rows, keys = self.table.mask(entry.rows), self.table.data.keys
        if not rows.any():
            raise UnusableInputError("empty_selection", "Select some rows first.")
        if kind == "exclusions":
            # A recipe names a row by its content, so its exact repeats leave with it.
            leaving = set(keys[rows])
            rows = np.array([key in leaving for key in keys])
        with self.changing() as saved:
            if any(other.name == entry.name for other in getattr(saved, kind)):
                message = f"'{entry.name}' is already among the {kind}. Use other words."
                raise UnusableInputError("name_taken", message)
            added = NamedRows(name=entry.name, rows=np.flatnonzero(rows).tolist())
            setattr(saved, kind, [*getattr(saved, kind), added])
            if not self.included(saved.exclusions).any():
                raise UnusableInputError("nothing_left", "That would exclude every row.")

    def remove(self, kind: Kind, name: str) -> None:
        with self.changing() as saved:
            setattr(saved, kind, [each for each in getattr(saved, kind) if each.name != name])

    def add_run(self, recipe: Recipe, summary: dict[str, Any], details: dict[str, Any]) -> int:
        with self.changing() as saved:
            number = len(saved.runs) + 1
            self.run_file(number).parent.mkdir(exist_ok=True)
            recipe.save(self.recipe_file(number))
            replace_file(self.run_file(number), as_json(details))
            saved.runs = [*saved.runs, RunSummary(number=number, **summary)]
        return number

    def run_file(self, number: int) -> Path:
        return self.folder / "runs" / f"{number}.json"

    def recipe_file(self, number: int) -> Path:
        return self.folder / "runs" / f"{number}.recipe.json"

    def model_folder(self, run: int) -> Path:
        return self.folder / "models" / f"run-{run}"


def _identity(table: Table) -> str:
    data = table.data
    recipe = table.recipe.changed(features=[], **table.roles)
    parts = [data.keys, data.labels, data.features, recipe.model_dump(exclude_defaults=True)]
    return hashlib.sha256(as_json(parts)).hexdigest()


def _hold(folder: Path) -> int:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        message = f"Can't keep work in {folder}: {error.strerror}. Name a folder with --work."
        raise UnusableInputError("work_folder", message) from error
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        os.close(descriptor)
        message = f"Another workbench has {folder} open. Stop it, or name a folder with --work."
        raise UnusableInputError("work_in_use", message) from error
    return descriptor


def _load(path: Path, identity: str) -> Saved:
    try:
        saved = Saved.model_validate_json(path.read_bytes())
    except ValidationError as error:
        message = f"{path} is damaged, or from a later release. Name another folder with --work."
        raise UnusableInputError("work_unreadable", message) from error
    if saved.table != identity:
        raise UnusableInputError(
            "work_of_another_table",
            f"{path.parent} holds work on other rows, columns or options. Start as you did then, "
            "or name another folder with --work.",
        )
    return saved
