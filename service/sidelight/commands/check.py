"""`sidelight check`."""

import shutil
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import click
from sqlalchemy.exc import DBAPIError

from sidelight.commands.config import config_option
from sidelight.errors import SidelightError
from sidelight.logs import configure_logging, describe
from sidelight.pacs.sending import verify
from sidelight.pacs.tls import own_context, server_context
from sidelight.settings import Destination, Settings, load_settings
from sidelight.storage.bundles import CATALOGUES, installed_bundles
from sidelight.storage.database import open_database
from sidelight.storage.files import new_name, require_space, write_new_file
from sidelight.studies.metrics import live_workers
from sidelight.web.network import address_of


@click.command()
@config_option
def command(config: Path | None) -> None:
    """Test the settings, the models, the disk and each destination. Exits 1 if any test fails.

    It is safe beside a running service, and stores nothing in a destination.
    """
    settings = load_settings(config)
    configure_logging("error")
    tests: dict[str, Callable[[], str]] = {
        "listener": partial(_listener, settings),
        "web": partial(_web, settings),
        "database": partial(_database, settings),
        "disk": partial(_disk, settings),
        **{f"model {name}": partial(_model, settings, name) for name in CATALOGUES},
        **{f"destination {d.name}": partial(_reach, settings, d) for d in settings.destinations},
    }
    _say("ok", "settings", f"from {config or 'the defaults'} and the environment")
    failed = False
    for name, test in tests.items():
        try:
            _say("ok", name, test())
        except (SidelightError, OSError, DBAPIError) as error:
            _say("FAILED", name, describe(error))
            failed = True
    if not settings.destinations:
        _say("note", "destinations", "there are none, so reports show only on the pages")
    raise SystemExit(int(failed))


def _say(verdict: str, name: str, detail: str) -> None:
    colour = {"ok": "green", "note": "yellow", "FAILED": "red"}[verdict]
    click.echo(f"{click.style(f'{verdict:6}', fg=colour)}  {name}: {detail}")


def _listener(settings: Settings) -> str:
    dicom = settings.dicom
    security = "with TLS" if server_context(dicom) else "without TLS"
    callers = ", ".join(caller.ae_title for caller in dicom.allowed_callers) or "any local caller"
    return f"{dicom.ae_title} at {dicom.host}:{dicom.port}, {security}, for {callers}"


def _web(settings: Settings) -> str:
    web = settings.web
    if web.tls_certificate:
        own_context("[web]", web.tls_certificate, web.tls_key)
    return address_of(web, web.port)


def _database(settings: Settings) -> str:
    with closing(open_database(settings)) as database, database.session() as session:
        kind = "PostgreSQL" if settings.database_url else "SQLite"
        return f"{kind}, schema up to date, workers running: {live_workers(session, settings)}"


def _disk(settings: Settings) -> str:
    probe = settings.data_dir / new_name()
    write_new_file(probe, b"test")
    probe.unlink()
    require_space(settings)
    free_gb = shutil.disk_usage(settings.data_dir).free / 2**30
    return f"{settings.data_dir} is writable, with {free_gb:.1f} GB free"


def _model(settings: Settings, name: str) -> str:
    bundle = next(b for b in installed_bundles(name, settings.data_dir) if b.active)
    if bundle.problem or bundle.card is None:
        raise SidelightError("bad_model", bundle.problem)
    return f"version {bundle.card.version} is intact and runs (test verdict: {bundle.card.verdict})"


def _reach(settings: Settings, destination: Destination) -> str:
    verify(settings.dicom, destination)
    if destination.url:
        return f"{destination.url} answers"
    return f"{destination.ae_title} at {destination.host}:{destination.port} answers C-ECHO"
