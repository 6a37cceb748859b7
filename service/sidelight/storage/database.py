"""The database: SQLite in the data folder, or PostgreSQL for several machines."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.orm import Session

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.settings import Settings

if TYPE_CHECKING:
    from sidelight.storage.jobs import Jobs

SQLITE_FILE = "sidelight.db"
_MIGRATION_LOCK = 0x51DE_1167


class Database:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @contextmanager
    def session(self) -> Iterator[Session]:
        """One transaction, committed unless the block raises. Rows stay readable after it."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            yield session

    @cached_property
    def jobs(self) -> "Jobs":
        """The job queues. Take this before a session: the first use may create their tables."""
        from sidelight.storage.jobs import Jobs  # Most commands never need DBOS's slow import.

        return Jobs(self.engine)

    def close(self) -> None:
        self.engine.dispose()


def open_database(settings: Settings) -> Database:
    """Connect, and bring the schema up to date. Several processes may do so at once."""
    engine = connect(settings)
    try:
        migrate(engine)
    except DBAPIError as error:
        raise unreachable(error) from None
    except CommandError as error:
        raise UnusableInputError(
            "newer_database", f"A newer Sidelight wrote this database; upgrade this one. {error}"
        ) from None
    return Database(engine)


def unreachable(error: DBAPIError) -> TemporaryError:
    cause = str(error.orig).partition("\n")[0]
    return TemporaryError("no_database", f"The database can't be opened: {cause}")


def connect(settings: Settings) -> Engine:
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Errors must not quote a statement's parameters, which may name a patient.
    options = {"hide_parameters": True, "pool_size": 8, "max_overflow": 24}
    if settings.database_url:
        try:
            url = make_url(settings.database_url.get_secret_value())
        except (ArgumentError, ValueError):
            raise UnusableInputError("bad_settings", "database_url is not a URL.") from None
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            connect_args={"connect_timeout": 10},
            **options,
        )
    path = settings.data_dir / SQLITE_FILE
    if not path.exists():  # Opening and closing a file in use would drop SQLite's locks on it.
        path.touch(mode=0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": 60, "isolation_level": "IMMEDIATE"},
        **options,
    )
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def migrate(engine: Engine, revision: str = "head") -> None:
    config = Config()
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "BEGIN IMMEDIATE"
            if engine.dialect.name == "sqlite"
            else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
        )
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
