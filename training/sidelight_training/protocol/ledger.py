"""The append-only record of a data set: who was sealed, what was tried, each test opening.

A ledger is a file of JSON lines, each carrying the hash of the line before it. It belongs to the
data set, so by default it lives in the user's state folder and is found by a table's content.
"""

import fcntl
import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sidelight.errors import UnusableInputError

FORMAT_VERSION = 1
FOLDER_VARIABLE = "SIDELIGHT_LEDGER_DIR"

Entry = dict[str, Any]


def ledger_folder() -> Path:
    if named := os.environ.get(FOLDER_VARIABLE):
        return Path(named).resolve()
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "sidelight", "ledgers").resolve()


def short_hash(content: str | bytes) -> str:
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:16]


@dataclass(frozen=True)
class Ledger:
    """A table that joins several known data sets answers to the files of all of them.

    A `named` ledger was chosen by the user and may be published, so it is never given anything
    that derives from a patient's values.
    """

    paths: Sequence[Path]
    named: bool = False

    def entries(self, event: str) -> list[Entry]:
        found = {entry["id"]: entry for path in self.paths for entry in _read(path)[0]}
        return [entry for entry in found.values() if entry["event"] == event]

    @property
    def openings(self) -> list[Entry]:
        return self.entries("opened")

    @property
    def runs_tried(self) -> int:
        return len({entry["run"] for entry in self.entries("run")})

    def record_run(self, description: str) -> None:
        """Count a design as tried. Repeating one teaches nothing new, so it counts once."""
        run = short_hash(description)
        with self.locked():
            if all(entry["run"] != run for entry in self.entries("run")):
                self.append("run", run=run)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold off other writers between reading the ledger and appending to it."""
        folder = self.paths[0].parent
        with self._writing():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def append(self, event: str, **details: Any) -> Entry:
        """Call this while `locked`."""
        entry = {
            "format_version": FORMAT_VERSION,
            "id": uuid.uuid4().hex[:16],
            "at": datetime.now(UTC).isoformat(timespec="seconds"),
            "event": event,
            **details,
        }
        for path in self.paths:
            line = json.dumps({**entry, "previous": _read(path)[1]}, allow_nan=False)
            with self._writing(), path.open("a", encoding="utf-8") as file:
                file.write(line + "\n")
                file.flush()
                os.fsync(file.fileno())
        return entry

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnusableInputError(
                "ledger_unwritable",
                f"The ledger {self.paths[0]} cannot be written ({error.strerror}). "
                f"Name another place with --ledger or {FOLDER_VARIABLE}.",
            ) from error


def legible_seals(path: Path) -> list[Entry]:
    """Enough to tell whose ledger this is, so that a damaged one blocks only its own data set."""
    seals = []
    for line in path.read_bytes().splitlines():
        with suppress(ValueError, KeyError, TypeError):
            if (entry := json.loads(line))["event"] == "sealed":
                seals.append(entry)
    return seals


def _read(path: Path) -> tuple[list[Entry], str]:
    """The entries, and the hash that the next one must carry."""
    entries, previous = [], ""
    lines = path.read_bytes().splitlines() if path.exists() else []
    for number, line in enumerate(lines, start=1):
        try:
            entry = json.loads(line)
            intact, newer = entry["previous"] == previous, entry["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            intact = newer = False
        if newer:
            raise UnusableInputError(
                "ledger_too_new", f"The ledger {path} was written by a later release of Sidelight."
            )
        if not intact:
            raise UnusableInputError(
                "ledger_damaged",
                f"The ledger {path} was edited or damaged at or just before line {number}. "
                "Restore it from a backup.",
            )
        entries.append(entry)
        previous = short_hash(line)
    return entries, previous
