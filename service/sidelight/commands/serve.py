"""`sidelight serve`."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from sidelight.commands.config import config_option
from sidelight.commands.service import ANALYST, PARTS, RunningService
from sidelight.logs import configure_logging
from sidelight.settings import load_settings


@click.command()
@config_option
@click.option(
    "--only",
    "parts",
    type=click.Choice(PARTS),
    multiple=True,
    help="Run only this part. May be repeated.",
)
def command(config: Path | None, parts: tuple[str, ...]) -> None:
    """Run the DICOM listener, the worker and the web, until SIGTERM or Ctrl-C.

    GET /healthz answers 200 once all is compiled and ready. Logs go to stderr as JSON lines.
    """
    serve(config, parts or PARTS, ANALYST)


def serve(config: Path | None, parts: tuple[str, ...], analyst: str) -> None:
    settings = load_settings(config)
    configure_logging(settings.log_level)
    with until_stopped(), RunningService(settings, parts, analyst) as service:
        keep_running(service)
    os._exit(0)  # A job that is stuck on a silent peer would hold up an ordinary exit.


def keep_running(service: RunningService) -> None:
    while True:
        time.sleep(0.2)
        service.mend()


@contextmanager
def until_stopped() -> Iterator[None]:
    """The first SIGTERM or Ctrl-C unwinds the block in good order. A second one ends it all."""

    def stop(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with suppress(KeyboardInterrupt):
        yield
