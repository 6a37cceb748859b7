"""The service's logic without its threads: a test moves the clock, and the due jobs run."""

from datetime import UTC, datetime, timedelta

from sidelight.settings import Settings
from sidelight.storage.database import open_database
from sidelight.storage.jobs import Job
from sidelight.studies import actions, analyzing, delivery, fetching, life, purging, receiving
from sidelight.studies.worklist import find_study
from tests.support.light_analyst import LightAnalyst
from tests.support.tiny_studies import encoded


class SteppedService:
    def __init__(self, folder, monkeypatch, **settings):
        settings.setdefault("storage", {"min_free_mb": 0})
        self.settings = Settings(data_dir=folder, **settings)
        self.database = open_database(self.settings)
        self.database.jobs = self
        self.now = datetime.now(UTC)
        self.analyst = LightAnalyst(self.settings)
        self.calls = []
        self._queue = []
        self._job_count = 0
        self._analysis = analyzing.AnalysisJobs(self.settings, self.database, self)
        for module in (actions, analyzing, delivery, receiving):
            monkeypatch.setattr(module, "utc_now", lambda: self.now)

    def enqueue(self, session, job, row_id, destination="", delay_seconds=0):
        self._job_count += 1
        job_id = f"{job}-{row_id}-{self._job_count}"
        self._queue.append((self.now + timedelta(seconds=delay_seconds), job, row_id, job_id))
        return job_id

    def call(self, method, progress=None, **arguments):
        self.calls.append(method)
        return getattr(self.analyst, method)(**arguments)

    def receive(self, images):
        files = [image if isinstance(image, bytes) else encoded(image) for image in images]
        receive = receiving.receive_instance
        return [receive(self.settings, self.database, file, "PACS").outcome for file in files]

    def act(self, action, *arguments, study_uid="2.25.1"):
        return action(self.settings, self.database, study_uid, "reader", *arguments)

    def wait(self, seconds=0, **duration):
        """Move the clock, do all that is due, and return the first study."""
        self.now += timedelta(seconds=seconds, **duration)
        while True:
            life.advance_due_studies(self.settings, self.database, self.now)
            due = next((entry for entry in self._queue if entry[0] <= self.now), None)
            if due is None:
                purging.purge_images(self.settings, self.database, self.now)
                return self.study()
            self._queue.remove(due)
            self._run(*due[1:])

    def study(self, study_uid="2.25.1"):
        with self.database.session() as session:
            return find_study(session, study_uid)

    def images_on_disk(self):
        return list((self.settings.data_dir / "images").rglob("*.dcm"))

    def _run(self, job, row_id, job_id):
        match job:
            case Job.ANALYZE:
                self._analysis.analyze(row_id, job_id)
            case Job.READ_AHEAD:
                self._analysis.read_ahead(row_id)
            case Job.KEEP_VOLUMES:
                self._analysis.keep_volumes(row_id)
            case Job.DELIVER:
                delivery.deliver(self.settings, self.database, row_id, job_id)
            case Job.FETCH:
                fetching.run_fetch(self.settings, self.database, row_id)
