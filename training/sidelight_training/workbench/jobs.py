"""Work that runs beside the page: it reports progress, and stops when cancelled."""

import logging
import secrets
import threading
from collections.abc import Callable
from typing import Any

from sidelight.errors import SidelightError, TemporaryError
from sidelight_training.protocol.method import Progress

MOST_RUNNING = 24
# A library call can't be interrupted, so a cancelled job may hold its core a little longer.
# The next one of its kind may start beside it, and any more wait their turn.
AT_ONCE_OF_A_KIND = 2
MOST_KEPT = 40

logger = logging.getLogger(__name__)


class Cancelled(Exception):
    """Raised into a job at its next report of progress."""


class Job:
    """A total of 0 in a report of progress means that the total is unknown."""

    def __init__(self, work: Callable[[Progress], Any], turns: threading.Semaphore) -> None:
        self._turns = turns
        self.id = secrets.token_hex(8)
        self._progress = {"stage": "Starting", "done": 0, "total": 0}
        self._outcome: dict[str, Any] = {"state": "running"}
        self._settled = threading.Event()
        self._lock = threading.Lock()
        self.thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self.thread.start()

    def status(self, wait_seconds: float = 0) -> dict[str, Any]:
        self._settled.wait(wait_seconds)
        return {"id": self.id, **self._progress, **self._outcome}

    def cancel(self) -> None:
        self._settle(state="cancelled")

    def _report(self, stage: str, done: int, total: int) -> None:
        if self._settled.is_set():
            raise Cancelled
        self._progress = {"stage": stage, "done": done, "total": total}

    def _settle(self, **outcome: Any) -> None:
        with self._lock:
            if not self._settled.is_set():
                self._outcome = outcome
                self._settled.set()

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            while not self._turns.acquire(timeout=0.1):
                self._report("Waiting for earlier work", 0, 0)
            try:
                self._report("Working", 0, 0)
                self._settle(state="done", result=work(self._report))
            finally:
                self._turns.release()
        except Cancelled:
            pass
        except SidelightError as error:
            self._settle(state="failed", error=error.message)
        except Exception as error:
            logger.exception("A job failed")
            self._settle(state="failed", error=f"{type(error).__name__}: {error}")


class Jobs:
    """The running jobs and the latest finished ones."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._turns: dict[str, threading.Semaphore] = {}
        self._lock = threading.Lock()

    def start(self, kind: str, work: Callable[[Progress], Any]) -> Job:
        with self._lock:
            ended = [key for key, job in self._jobs.items() if not job.thread.is_alive()]
            if len(self._jobs) - len(ended) >= MOST_RUNNING:
                raise TemporaryError("busy", "Too much is being computed. Try again in a moment.")
            for key in ended[:-MOST_KEPT]:
                del self._jobs[key]
            job = Job(work, self._turns.setdefault(kind, threading.Semaphore(AT_ONCE_OF_A_KIND)))
            self._jobs[job.id] = job
        return job

    def find(self, job_id: str) -> Job | None:
        return self._jobs.get(job_id)

    def cancel_all(self) -> None:
        for job in list(self._jobs.values()):
            job.cancel()
