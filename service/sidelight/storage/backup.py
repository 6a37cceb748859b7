"""Backups: a folder with a snapshot of the database, the data folder's files and their checksums.

The service may run meanwhile. The database is copied first, and a stored file never changes, so
the only files that a backup can lack are those deleted since; restoring marks them as gone.
"""

import os
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from sqlalchemy import URL, Engine, delete, inspect, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from sidelight import __version__
from sidelight.disk import file_sha256, replace_file
from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.settings import Settings
from sidelight.storage.base import utc_now
from sidelight.storage.database import SQLITE_FILE, Database, connect, open_database, unreachable
from sidelight.storage.files import image_folder, make_folder, report_folder, sync
from sidelight.storage.studies import Heartbeat, Instance, Report, Study

_MANIFEST = "manifest.json"
_SNAPSHOTS = {"sqlite": SQLITE_FILE, "postgresql": "postgresql.dump"}


class Manifest(BaseModel):
    """Written last: a folder without it is an unfinished backup."""

    format_version: Literal[1] = 1
    software_version: str = __version__
    created: datetime
    database: Literal["sqlite", "postgresql"]
    sha256: dict[str, str]


def back_up(settings: Settings, database: Database, target: Path) -> Manifest:
    if target.resolve().is_relative_to(settings.data_dir.resolve()):
        raise UnusableInputError("bad_target", "A backup can't lie inside the data folder.")
    _require_empty(target)
    make_folder(target)
    kind = database.engine.dialect.name
    snapshot = target / _SNAPSHOTS[kind]
    snapshot.touch(mode=0o600)
    if kind == "sqlite":
        with closing(sqlite3.connect(settings.data_dir / SQLITE_FILE, timeout=60)) as source:
            source.execute("VACUUM INTO ?", [str(snapshot)])
    else:
        _run_postgres("pg_dump", database.engine, "--format=custom", f"--file={snapshot}")
    sync(snapshot)

    names = [snapshot.name]
    for name in _stored_files(settings.data_dir):
        with suppress(FileNotFoundError):  # Purged since it was listed.
            _copy(settings.data_dir / name, target / name)
            names.append(name)
    checksums = {name: file_sha256(target / name) for name in names}
    manifest = Manifest.model_validate(
        {"created": utc_now(), "database": kind, "sha256": checksums}
    )
    replace_file(target / _MANIFEST, manifest.model_dump_json(indent=1).encode())
    return manifest


def restore(settings: Settings, source: Path) -> Manifest:
    """Nothing is written unless the whole backup is intact and there is nothing to overwrite."""
    manifest = _verified(source)
    if (manifest.database == "postgresql") != bool(settings.database_url):
        advice = "leave database_url out" if settings.database_url else "set database_url"
        raise UnusableInputError(
            "other_database", f"This is a backup of a {manifest.database} site: {advice}."
        )
    _require_empty(settings.data_dir)
    snapshot = _SNAPSHOTS[manifest.database]
    if settings.database_url:
        _require_empty_database(connect(settings))
    # The database comes last, so a restore that is cut short never passes for a whole site.
    for name in manifest.sha256.keys() - {snapshot}:
        _copy(source / name, settings.data_dir / name)
    if settings.database_url:
        options = ("--single-transaction", "--no-owner", "--no-privileges", str(source / snapshot))
        _run_postgres("pg_restore", connect(settings), *options)
    else:
        _copy(source / snapshot, settings.data_dir / snapshot)
    with closing(open_database(settings)) as database, database.session() as session:
        _forget_missing_files(session, settings.data_dir)
        session.execute(delete(Heartbeat))  # So that their jobs are taken over at once.
    return manifest


def _stored_files(data_dir: Path) -> Iterator[str]:
    for folder, _, names in os.walk(data_dir, onerror=_raise_unless_gone, followlinks=True):
        for name in names:
            path = Path(folder, name).relative_to(data_dir)
            if path.parts[0] != "workers" and not path.parts[0].startswith(SQLITE_FILE):
                yield path.as_posix()


def _raise_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError) and Path(error.filename).name != "lost+found":
        raise error


def _verified(source: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((source / _MANIFEST).read_bytes())
    except (FileNotFoundError, ValidationError):
        raise UnusableInputError(
            "bad_backup", f"{source} is not a finished backup that this version can read."
        ) from None
    for name in {*manifest.sha256, _SNAPSHOTS[manifest.database]}:
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        path = source / name
        if not (inside and path.is_file() and file_sha256(path) == manifest.sha256.get(name)):
            raise UnusableInputError("bad_backup", f"The backup's {name} is missing or damaged.")
    return manifest


def _forget_missing_files(session: Session, data_dir: Path) -> None:
    now = utc_now()
    for study_id in session.scalars(select(Study.id).where(Study.purged_at.is_(None))).all():
        study = session.get_one(Study, study_id)
        present = {path.name for path in image_folder(data_dir, study.study_uid).glob("*")}
        for instance in session.scalars(select(Instance).where(Instance.study_id == study_id)):
            if instance.file_name in present:
                continue
            if instance.rival:
                session.delete(instance)
            else:
                instance.file_name, study.purged_at = None, now
    for draft in session.scalars(select(Report).where(Report.issued_at.is_(None))).all():
        if not report_folder(data_dir, draft).exists():
            draft.study.due_at = now
            session.delete(draft)


def _require_empty(folder: Path) -> None:
    if folder.exists() and any(path.name != "lost+found" for path in folder.iterdir()):
        raise UnusableInputError("not_empty", f"{folder} is not empty, and is left as it is.")


def _require_empty_database(engine: Engine) -> None:
    try:
        tables = inspect(engine).get_table_names()
    except DBAPIError as error:
        raise unreachable(error) from None
    finally:
        engine.dispose()
    if tables:
        raise UnusableInputError("not_empty", "The database is not empty, and is left as it is.")


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original:
        make_folder(target.parent)
        target.touch(mode=0o600)
        with target.open("wb") as copy:
            shutil.copyfileobj(original, copy)
    sync(target)


def _run_postgres(program: str, engine: Engine, *arguments: str) -> None:
    if shutil.which(program) is None:
        raise UnusableInputError("no_program", f"Install PostgreSQL's {program} first.")
    # The password goes by the environment, since any user can read a command line.
    url = engine.url
    bare = URL.create("postgresql", url.username, None, url.host, url.port, url.database, url.query)
    done = subprocess.run(
        [program, "--no-password", f"--dbname={bare.render_as_string()}", *arguments],
        env=os.environ | ({"PGPASSWORD": url.password} if url.password else {}),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise TemporaryError("database_error", done.stderr.strip() or f"{program} failed.")
