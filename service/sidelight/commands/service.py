"""The running service: its listener, its worker and its web, or whichever of them are asked for."""

import gc
import logging
import os
from collections.abc import Collection
from contextlib import ExitStack, suppress
from typing import Self

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from sidelight.errors import SidelightError
from sidelight.settings import Settings
from sidelight.storage.base import utc_now
from sidelight.storage.database import open_database
from sidelight.studies.child import Child
from sidelight.studies.states import restart_waits

PARTS = ("listener", "worker", "web")
ANALYST = "sidelight.studies.analyst"
_LISTENER = "sidelight.studies.listening"
_LISTENER_SECONDS = 120

log = logging.getLogger(__name__)


class RunningService:
    """Entering it returns when every part is ready. `analyst` names the worker's child's module."""

    def __init__(
        self, settings: Settings, parts: Collection[str] = PARTS, analyst: str = ANALYST
    ) -> None:
        self._settings = settings
        self._parts = parts
        self._analyst = analyst
        self._listener: Child | None = None
        self._started = False
        self.dicom_port: int | None = None
        self.web_url: str | None = None

    def __enter__(self) -> Self:
        os.umask(0o077)  # Children inherit it, so whatever any library writes is private.
        with ExitStack() as stack:
            self.database = open_database(self._settings)
            stack.callback(self.database.close)
            self._start(stack)
            self._stack = stack.pop_all()
        gc.collect()
        gc.freeze()  # Or each full collection would walk the libraries' objects, and stall a page.
        self._started = True
        log.info("ready", extra={"dicom_port": self.dicom_port, "web": self.web_url})
        return self

    def __exit__(self, *_: object) -> None:
        self._started = False
        self._stop_listener()  # First, so that nothing more is acknowledged.
        self._stack.close()
        log.info("stopped")

    def is_ready(self) -> bool:
        if not self._started or (self._listener and not self._listener.alive):
            return False
        try:
            with self.database.session() as session:
                session.execute(select(1))
        except DBAPIError:
            return False
        return True

    def mend(self) -> None:
        """Replace the listener's process if it has ended. The worker looks after its own child."""
        if self._listener and not self._listener.alive:
            log.error("the listener's process ended; starting another")
            self._listener.kill()
            self._listener = Child(_LISTENER, self._settings)
            self._listen(self._listener)

    def _start(self, stack: ExitStack) -> None:
        # Each part imports only what it needs, while the listener's process is starting.
        if "listener" in self._parts:
            self._listener = Child(_LISTENER, self._settings)
            stack.callback(self._stop_listener)
        if "web" in self._parts:
            from sidelight.web.server import WebServer

            self.database.jobs  # noqa: B018  The pages' actions enqueue, and should not migrate.
            web = WebServer(self._settings, self.database, self.is_ready)
            web.start()
            stack.callback(web.stop)
            self.web_url = web.url
        if self._listener:
            self._listen(self._listener)
        log.info("warming up; the first start compiles, which takes a minute or two")
        if "web" in self._parts:
            from sidelight.reports.html import lumen

            lumen.warm_up()
        if "worker" in self._parts:
            from sidelight.studies.worker import Worker

            worker = Worker(self._settings, self.database, self._analyst)
            stack.callback(worker.stop)
            worker.warm_up()
            if self._listener:  # Again, for senders that hold back until /healthz answers.
                restart_waits(self.database, utc_now())
            worker.start()

    def _listen(self, listener: Child) -> None:
        self.dicom_port = listener.call("start", seconds=_LISTENER_SECONDS)
        restart_waits(self.database, utc_now())

    def _stop_listener(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            if self.dicom_port:
                with suppress(SidelightError):
                    listener.call("stop", seconds=30)
            listener.kill()
