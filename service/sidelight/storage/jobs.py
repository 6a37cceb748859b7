"""DBOS's queues. A job is enqueued in the transaction that makes it necessary."""

from collections.abc import Iterable
from enum import StrEnum

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy import Engine
from sqlalchemy.orm import Session

from sidelight.storage.files import new_name

APPLICATION = "sidelight"
# DBOS runs only the jobs of its own version, so this one stays as it is from release to release.
# For the same reason a job keeps its name and its arguments: a row's id and the job's own.
APPLICATION_VERSION = "jobs-1"

_ANALYSIS_QUEUE = "analysis"
_FETCH_QUEUE = "fetch"


class Job(StrEnum):
    ANALYZE = "analyze"
    READ_AHEAD = "read_ahead"
    KEEP_VOLUMES = "keep_volumes"
    DELIVER = "deliver"
    FETCH = "fetch"


_LOW_PRIORITY = (Job.READ_AHEAD, Job.KEEP_VOLUMES)


def _delivery_queue(destination: str) -> str:
    """Each destination has its own, so that one that is down holds up no other."""
    return f"deliver to {destination}"


def parse_job_id(job_id: str) -> tuple[Job, int]:
    job, row_id, _ = job_id.split("-")
    return Job(job), int(row_id)


class Jobs:
    def __init__(self, engine: Engine) -> None:
        DBOS.migrate(engine.url.render_as_string(hide_password=False))
        self.client = DBOSClient(
            system_database_engine=engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def register_queues(self, destinations: Iterable[str]) -> None:
        register = self.client.register_queue
        register(_ANALYSIS_QUEUE, worker_concurrency=1, polling_interval_sec=0.15)
        register(_FETCH_QUEUE, worker_concurrency=2, polling_interval_sec=1)
        for name in destinations:
            register(_delivery_queue(name), worker_concurrency=2, polling_interval_sec=0.15)

    def enqueue(
        self,
        session: Session,
        job: Job,
        row_id: int,
        *,
        destination: str = "",
        delay_seconds: float = 0,
    ) -> str:
        """Returns the job's id. A row that stores it can tell this job from a stale one."""
        queues = {Job.DELIVER: _delivery_queue(destination), Job.FETCH: _FETCH_QUEUE}
        job_id = f"{job}-{row_id}-{new_name()}"
        options: EnqueueOptions = {
            "workflow_name": job.value,
            "workflow_id": job_id,
            "queue_name": queues.get(job, _ANALYSIS_QUEUE),
            "app_version": APPLICATION_VERSION,
            "priority": 2 if job in _LOW_PRIORITY else 1,
        }
        if delay_seconds:
            options["delay_seconds"] = delay_seconds
        self.client.enqueue_in_transaction(session, options, row_id, job_id)
        return job_id
