"""Which bundle serves each job.

A site's bundles lie in <data_dir>/models/<name>/<version>/. Beside them, _active.json lists the
activations in order. Every process reads it on each use, so a change needs no restart.
"""

import fcntl
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from sidelight.disk import PRIVATE, replace_file
from sidelight.errors import UnusableInputError
from sidelight.inference import bundle
from sidelight.inference.card import SLUG_PATTERN, Card, Slug, Verdict
from sidelight.inference.feature import Feature
from sidelight.inference.model import Model, load_model

SHIPPED = "shipped"  # Stands for whichever bundle came with the running release.
HISTORY_FILE = "_active.json"
REFUSALS = {
    Verdict.UNTESTED: "its sealed test set has not been opened. Run `sidelight-train test` first",
    Verdict.REJECTED: "it was rejected by its validation",
}


class _History(BaseModel):
    format_version: Literal[1] = 1
    versions: list[Slug] = []


def active_model(name: str, data_dir: Path | None = None) -> Model:
    folder = bundle_folder(name, active_version(name, data_dir), data_dir)
    card = folder / bundle.CARD_FILE
    return _load_once(folder, card.stat().st_mtime_ns if card.is_file() else 0)


@lru_cache(maxsize=8)
def _load_once(folder: Path, changed_ns: int) -> Model:
    return load_model(folder)


def active_version(name: str, data_dir: Path | None) -> str:
    versions = _history(name, data_dir) if data_dir else []
    return versions[-1] if versions else SHIPPED


def bundle_folder(name: str, version: str, data_dir: Path | None) -> Path:
    if version == SHIPPED or data_dir is None:
        return Path(str(files("sidelight_models"))) / _checked(name)
    return _home(name, data_dir) / _checked(version)


def installed_versions(name: str, data_dir: Path) -> list[str]:
    """The shipped bundle, then the site's own."""
    entries = _home(name, data_dir).glob("*")
    return [SHIPPED, *sorted(e.name for e in entries if re.fullmatch(SLUG_PATTERN, e.name))]


def require_installed(name: str, version: str, data_dir: Path) -> Path:
    if version not in (known := installed_versions(name, data_dir)):
        raise UnusableInputError(
            "model_unknown",
            f"No {name} model {version} is installed. The versions are: {', '.join(known)}.",
        )
    return bundle_folder(name, version, data_dir)


def install(source: Path, data_dir: Path) -> Card:
    """Copy a whole, working bundle into the data folder. An installed version never changes."""
    card = load_model(source).card
    name = card.name
    if card.version == SHIPPED:
        raise UnusableInputError("version_taken", f"The version '{SHIPPED}' is reserved.")
    contents = {bundle.CARD_FILE: (source / bundle.CARD_FILE).read_bytes()}
    contents[bundle.GRAPH_FILE] = bundle.read_file(source, bundle.GRAPH_FILE, card)
    if bundle.has_report(source, card):
        contents[bundle.REPORT_FILE] = bundle.read_file(source, bundle.REPORT_FILE, card)
    with _locked(name, data_dir) as home:
        target = home / card.version
        if target.exists() and not _may_replace(target, card):
            raise UnusableInputError(
                "version_taken", f"Another bundle is already installed as {name} {card.version}."
            )
        with tempfile.TemporaryDirectory(dir=home, prefix=".") as scratch:
            draft = Path(scratch, "new")
            draft.mkdir(mode=0o700)
            for file_name, data in contents.items():
                replace_file(draft / file_name, data, PRIVATE)
            if target.exists():
                target.rename(Path(scratch, "old"))
            draft.rename(target)
    return card


def _may_replace(target: Path, card: Card) -> bool:
    """Only by itself, by itself once tested, or to repair it."""
    try:
        present = bundle.read_card(target)
    except UnusableInputError:
        return True
    same_graph = present.checksums[bundle.GRAPH_FILE] == card.checksums[bundle.GRAPH_FILE]
    return present == card or (same_graph and present.verdict is Verdict.UNTESTED)


def require_servable(folder: Path, catalogue: Mapping[str, Feature]) -> Card:
    """The card of a bundle that may be activated."""
    card = load_model(folder).card
    if bundle.has_report(folder, card):
        bundle.read_file(folder, bundle.REPORT_FILE, card)
    if card.verdict in REFUSALS:
        raise UnusableInputError(
            f"model_{card.verdict}",
            f"Model {card.name} {card.version} cannot be activated: {REFUSALS[card.verdict]}.",
        )
    card.require_meanings(catalogue)
    return card


def activate(name: str, version: str, data_dir: Path, catalogue: Mapping[str, Feature]) -> Card:
    with _locked(name, data_dir):
        card = require_servable(require_installed(name, version, data_dir), catalogue)
        if version != active_version(name, data_dir):
            _write_history(name, data_dir, [*_history(name, data_dir), version])
    return card


def roll_back(name: str, data_dir: Path, catalogue: Mapping[str, Feature]) -> Card:
    """Undo the latest activation."""
    with _locked(name, data_dir):
        versions = _history(name, data_dir)
        if not versions:
            raise UnusableInputError(
                "nothing_to_roll_back", f"The shipped {name} model is active, and none came before."
            )
        earlier = [SHIPPED, *versions][-2]
        card = require_servable(bundle_folder(name, earlier, data_dir), catalogue)
        _write_history(name, data_dir, versions[:-1])
    return card


def _checked(part: str) -> str:
    if not re.fullmatch(SLUG_PATTERN, part):
        raise UnusableInputError("model_unknown", f"{part!r} is not a model's name or version.")
    return part


def _home(name: str, data_dir: Path) -> Path:
    return data_dir / "models" / _checked(name)


@contextmanager
def _locked(name: str, data_dir: Path) -> Iterator[Path]:
    home = _home(name, data_dir)
    for folder in (data_dir, home.parent, home):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / ".lock").touch(PRIVATE)
    with (home / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield home


def _history(name: str, data_dir: Path) -> list[str]:
    path = _home(name, data_dir) / HISTORY_FILE
    try:
        return _History.model_validate_json(path.read_bytes()).versions
    except FileNotFoundError:
        return []
    except ValidationError as error:
        raise UnusableInputError(
            "registry_damaged", f"{path} is damaged. Delete it, then activate a model."
        ) from error


def _write_history(name: str, data_dir: Path, versions: list[str]) -> None:
    content = _History(versions=versions).model_dump_json(indent=2)
    replace_file(_home(name, data_dir) / HISTORY_FILE, content.encode(), PRIVATE)
