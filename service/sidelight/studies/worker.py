"""The worker: DBOS runs the jobs, while timers advance studies and watch the other workers."""

import fcntl
import itertools
import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

from dbos import DBOS, DBOSPortableJSONSerializer, WorkflowStatus
from sqlalchemy import delete, select
from sqlalchemy.exc import DBAPIError

from sidelight.errors import TemporaryError
from sidelight.settings import Settings
from sidelight.storage.base import utc_now
from sidelight.storage.database import Database
from sidelight.storage.files import make_folder
from sidelight.storage.jobs import APPLICATION, APPLICATION_VERSION, Job, parse_job_id
from sidelight.storage.studies import FetchState, Heartbeat
from sidelight.studies import delivery, fetching, life, purging
from sidelight.studies.analyzing import AnalysisJobs, WarmAnalyst

_TICK_SECONDS = 0.1
_STOP_SECONDS = 5
_KEEP_FINISHED_JOBS = timedelta(hours=1)
_INTERNAL_ERROR = "It met an internal error; see the service's log."

log = logging.getLogger(__name__)


class Worker:
    """One to a process, since DBOS is."""

    def __init__(self, settings: Settings, database: Database, analyst_module: str) -> None:
        self._settings = settings
        self._database = database
        self._analyst = WarmAnalyst(analyst_module, settings)
        self._analysis = AnalysisJobs(settings, database, self._analyst)
        self.name, self._name_lock = _claim_name(settings.data_dir)
        self._stopping = threading.Event()
        self._heartbeat: threading.Thread | None = None
        self._last_change: dict[str, tuple[int, float]] = {}

    def warm_up(self) -> None:
        """Returns once the analysis is compiled."""
        self._analyst.warm_up()

    def start(self) -> None:
        """Returns once jobs are being taken."""
        settings, database = self._settings, self._database
        database.jobs.register_queues(destination.name for destination in settings.destinations)
        self._beat()
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": APPLICATION_VERSION,
                "executor_id": self.name,
                "system_database_url": database.engine.url.render_as_string(hide_password=False),
                "serializer": DBOSPortableJSONSerializer(),
                "db_engine_kwargs": {"hide_parameters": True},
                "log_level": "WARNING",
            }
        )
        analysis = self._analysis
        _register(Job.ANALYZE, analysis.analyze)
        _register(Job.READ_AHEAD, lambda row, _: analysis.read_ahead(row))
        _register(Job.KEEP_VOLUMES, lambda row, _: analysis.keep_volumes(row))
        _register(Job.DELIVER, lambda row, job: delivery.deliver(settings, database, row, job))
        _register(Job.FETCH, lambda row, _: fetching.run_fetch(settings, database, row))
        DBOS.launch()

        beat_seconds = settings.worker.dead_after_seconds / 6
        purge_seconds = min(max(settings.storage.keep_images_days * 86400 / 10, 1), 600)
        self._heartbeat = self._every(beat_seconds, self._beat)
        self._every(beat_seconds, self._recover_jobs)
        self._every(_TICK_SECONDS, lambda: life.advance_due_studies(settings, database, utc_now()))
        self._every(1, self._analyst.warm_up)
        self._every(purge_seconds, lambda: purging.purge_images(settings, database, utc_now()))
        self._every(86400, lambda: purging.remove_leftovers(settings, database, utc_now()))
        self._every(60, _forget_finished_jobs)

    def stop(self) -> None:
        """Give running jobs a moment. The rest stay pending, for whichever worker runs next."""
        self._stopping.set()
        if self._heartbeat:
            DBOS.destroy(workflow_completion_timeout_sec=_STOP_SECONDS)
            self._heartbeat.join()
        self._analyst.stop()
        with suppress(DBAPIError), self._database.session() as session:
            session.execute(delete(Heartbeat).where(Heartbeat.worker == self.name))
        self._name_lock.close()

    def _every(self, seconds: float, task: Callable[[], object]) -> threading.Thread:
        def repeat() -> None:
            while not self._stopping.is_set():
                wait = seconds
                try:
                    task()
                except Exception:
                    if not self._stopping.is_set():
                        log.exception("a periodic task failed")
                    wait = max(seconds, 2)
                self._stopping.wait(wait)

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        return thread

    def _beat(self) -> None:
        with self._database.session() as session:
            heartbeat = session.get(Heartbeat, self.name) or Heartbeat(worker=self.name, beats=0)
            heartbeat.beats, heartbeat.seen_at = heartbeat.beats + 1, utc_now()
            session.add(heartbeat)

    def _recover_jobs(self) -> None:
        """Take over from dead workers, and turn jobs that DBOS gave up into visible failures."""
        busy = {job.executor_id for job in _jobs("PENDING") if job.executor_id} - {self.name}
        with self._database.session() as session:
            beats = dict(session.execute(select(Heartbeat.worker, Heartbeat.beats)).all())
        # Beats are counted and timed here, so the machines' clocks need not agree.
        now = time.monotonic()
        for worker, count in beats.items():
            if worker not in self._last_change or self._last_change[worker][0] != count:
                self._last_change[worker] = (count, now)
        limit = self._settings.worker.dead_after_seconds
        for worker in busy:
            if worker not in beats or now - self._last_change[worker][1] > limit:
                log.warning("taking over from a dead worker", extra={"worker": worker})
                DBOS.recover_workflows([worker])
        for job in _jobs("ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"):
            self._abandon(job.workflow_id)
            DBOS.delete_workflow(job.workflow_id)

    def _abandon(self, job_id: str) -> None:
        job, row = parse_job_id(job_id)
        if job is Job.ANALYZE:
            self._analysis.conclude(row, job_id, message=_INTERNAL_ERROR, failed=True)
        elif job is Job.DELIVER:
            delivery.conclude_attempt(self._settings, self._database, row, job_id, _INTERNAL_ERROR)
        elif job is Job.FETCH:
            fetching.conclude_fetch(self._database, row, FetchState.FAILED, _INTERNAL_ERROR)


def _register(job: Job, run: Callable[[int, str], None]) -> None:
    """A job is a workflow of one step: all that it achieves is in our own tables."""

    @DBOS.step(name=f"{job}_step")
    def step(row_id: int, job_id: str) -> None:
        try:
            run(row_id, job_id)
        except Exception:
            log.exception("a job failed", extra={"job": job_id})
            # DBOS stores and logs the error's text, which might name a patient.
            raise TemporaryError("job_failed", _INTERNAL_ERROR) from None

    @DBOS.workflow(name=job.value)
    def workflow(row_id: int, job_id: str) -> None:
        step(row_id, job_id)


def _jobs(*statuses: str, **filters: Any) -> list[WorkflowStatus]:
    return DBOS.list_workflows(
        status=list(statuses), load_input=False, load_output=False, **filters
    )


def _forget_finished_jobs() -> None:
    before = (utc_now() - _KEEP_FINISHED_JOBS).isoformat()
    while finished := _jobs("SUCCESS", completed_before=before, limit=500):
        DBOS.delete_workflows([job.workflow_id for job in finished])


def _claim_name(data_dir: Path) -> tuple[str, IO[str]]:
    """The first name that no live worker of this machine holds.

    A worker that is restarted so gets its name back, and with it its jobs, without a wait.
    """
    make_folder(data_dir / "workers")
    for number in itertools.count(1):
        name = f"{socket.gethostname()}-{number}"
        lock = (data_dir / "workers" / f"{name}.lock").open("a")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
        else:
            break
    return name, lock
