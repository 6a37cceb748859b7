"""The jobs that need the analyst. Each is safe to repeat, and to run beside a stale twin."""

import logging
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import update
from sqlalchemy.orm import Session

from sidelight.errors import SidelightError, TemporaryError, UnusableInputError
from sidelight.settings import Settings
from sidelight.storage import files
from sidelight.storage.base import utc_now
from sidelight.storage.database import Database
from sidelight.storage.studies import IN_PROGRESS, Instance, Report, Study, StudyState
from sidelight.studies.child import Child
from sidelight.studies.life import finished_series
from sidelight.studies.states import OTHER_CONTENT, hold, instances_of, lock_study, pause
from sidelight.studies.twins import Likeness
from sidelight.studies.worklist import image_files

_WARM_UP_SECONDS = 1800  # The first start compiles, perhaps on a busy machine.
_FULL_DISK_WAIT = timedelta(seconds=30)
_UNCOMPARABLE = (
    "An image came again with other bytes after the first was purged, so the two can't be "
    "compared. Check the study in the PACS, then keep either the first images or the latest."
)

log = logging.getLogger(__name__)


class WarmAnalyst:
    """The analyst's process, which is replaced and warmed up again whenever it has ended."""

    def __init__(self, module: str, settings: Settings) -> None:
        self._module = module
        self._settings = settings
        self._child: Child | None = None
        self._turn = threading.RLock()
        self._stopped = False

    def warm_up(self) -> Child:
        with self._turn:
            if self._child is None or not self._child.alive:
                self._rest_if_stopped()
                if self._child:
                    self._child.kill()
                self._child = Child(self._module, self._settings)
                self._child.call("warm_up", seconds=_WARM_UP_SECONDS)
            return self._child

    def call(self, method: str, **arguments: Any) -> Any:
        limits = self._settings.worker
        with self._turn:
            try:
                return self.warm_up().call(
                    method,
                    seconds=limits.analysis_seconds,
                    memory_mb=limits.analysis_memory_mb,
                    **arguments,
                )
            finally:
                self._rest_if_stopped()

    def stop(self) -> None:
        self._stopped = True
        if self._child:
            self._child.kill()

    def _rest_if_stopped(self) -> None:
        if self._stopped:
            # Not an Exception, so the job stays pending, and the shutdown counts against no study.
            raise SystemExit


class AnalysisJobs:
    def __init__(self, settings: Settings, database: Database, analyst: WarmAnalyst) -> None:
        self._settings = settings
        self._database = database
        self._analyst = analyst

    def analyze(self, study_id: int, job_id: str) -> None:
        """Settle any twins, or else draft a report. Then the study's timer decides what is next."""
        with self._database.session() as session:
            study = session.get_one(Study, study_id)
            instances = instances_of(session, study)
            drafted = any(report.revision == study.revision for report in study.reports)
        if study.job_id != job_id:
            return
        arriving = utc_now() < study.last_instance_at + pause(self._settings)
        wanted = study.state in IN_PROGRESS and (
            not arriving or study.requested_revision == study.revision
        )
        try:
            if wanted and any(instance.rival for instance in instances):
                self._settle_twins(study, instances)
            elif wanted and not drafted:
                self._draft(study, instances, job_id)
        except TemporaryError as error:
            log.warning("analysis postponed", extra={"study": study_id, "cause": error.message})
            self.conclude(study_id, job_id, message=error.message, wait=_FULL_DISK_WAIT)
        except UnusableInputError as error:
            log.error("analysis failed", extra={"study": study_id, "cause": error.message})
            self.conclude(study_id, job_id, message=error.message, failed=True)
        else:
            self.conclude(study_id, job_id)

    def conclude(
        self,
        study_id: int,
        job_id: str,
        *,
        message: str = "",
        failed: bool = False,
        wait: timedelta = timedelta(),
    ) -> None:
        """A try that failed goes to the back of the queue, so that other studies pass it."""
        with self._locked(study_id) as (_, study):
            if study.job_id == job_id:
                study.job_id, study.due_at = None, utc_now() + wait
                study.failed_tries += failed
                if study.state in IN_PROGRESS:
                    study.message = message

    def read_ahead(self, study_id: int) -> None:
        with self._database.session() as session:
            study = session.get_one(Study, study_id)
            finished = finished_series(session, study)
            instances = [i for i in instances_of(session, study) if i.series_uid in finished]
        if study.state is StudyState.RECEIVING and study.job_id is None:
            with suppress(SidelightError):  # The analysis itself will meet the fault, and say so.
                self._analyst.call("read_ahead", files=self._paths(study, instances))

    def keep_volumes(self, report_id: int) -> None:
        """Decode the examined series once more, for the review page to scroll through."""
        data_dir = self._settings.data_dir
        with self._database.session() as session:
            report = session.get_one(Report, report_id)
            if report is not report.study.current_report or report.study.purged_at:
                return
            images = image_files(session, data_dir, report.study)
        folder = files.volume_folder(data_dir, report)
        for earlier in set(folder.parent.glob("*")) - {folder}:
            shutil.rmtree(earlier, ignore_errors=True)
        try:
            files.require_space(self._settings)
            files.make_folder(folder)
            self._analyst.call(
                "keep_volumes",
                files=list(images.values()),
                report_folder=files.report_folder(data_dir, report),
                folder=folder,
            )
        except SidelightError as error:
            log.warning("no volumes kept", extra={"study": report.study_id, "cause": error.message})

    def _draft(self, study: Study, instances: list[Instance], job_id: str) -> None:
        root = files.reports_folder(self._settings.data_dir, study.study_uid)
        folder = root / files.new_name()
        earlier = [report for report in study.standing_reports if report.objects]
        arguments = {
            "files": self._paths(study, instances),
            "folder": folder,
            "predecessors": earlier[-1].objects if earlier else [],
        }
        started = time.monotonic()
        try:
            files.make_folder(folder)
            if study.failed_tries < self._settings.worker.tries:
                progress = partial(self._show_progress, study.id)
                columns = self._analyst.call("analyze", progress=progress, **arguments)
            else:
                cause = f"The analysis failed {study.failed_tries} times. {study.message}"
                columns = self._analyst.call("write_failure", cause=cause, **arguments)
            files.sync(folder)
        except Exception:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        draft = Report(
            revision=study.revision,
            folder_name=folder.name,
            instance_count=study.instance_count,
            analysis_seconds=time.monotonic() - started,
            **columns,
        )
        with self._locked(study.id) as (session, now):
            taken = any(report.revision == draft.revision for report in now.reports)
            stale = [draft]
            if now.job_id == job_id and now.revision == draft.revision and not taken:
                stale = [report for report in now.reports if not report.issued_at]
                for report in stale:
                    session.delete(report)
                draft.study_id = now.id
                session.add(draft)
        for report in stale:
            shutil.rmtree(root / report.folder_name, ignore_errors=True)

    def _settle_twins(self, study: Study, instances: list[Instance]) -> None:
        """Drop what is the same image again, take what repairs one, and hold for anything else."""
        folder = files.image_folder(self._settings.data_dir, study.study_uid)
        firsts = {i.sop_instance_uid: i for i in instances if not i.rival}
        # One rival of an image at a time: the next must be compared with whichever stays.
        rivals = {i.sop_instance_uid: i for i in instances if i.rival}
        pairs = [(firsts[uid], rival) for uid, rival in rivals.items()]
        comparable = all(first.file_name for first, _ in pairs)
        likenesses = [Likeness.DIFFERENT]
        if comparable and study.failed_tries < self._settings.worker.tries:
            paths = [[folder / str(twin.file_name) for twin in pair] for pair in pairs]
            likenesses = self._analyst.call("compare", pairs=paths)

        dropped = []
        with self._locked(study.id) as (session, now):
            present = {instance.id: instance for instance in instances_of(session, now)}
            if now.state not in IN_PROGRESS or any(t.id not in present for p in pairs for t in p):
                return
            if Likeness.DIFFERENT in likenesses:
                hold(now, OTHER_CONTENT if comparable else _UNCOMPARABLE)
                return
            for (first, rival), likeness in zip(pairs, likenesses, strict=True):
                repaired = likeness == Likeness.REPAIRED
                present[rival.id].rival = not repaired
                now.revision += repaired
                dropped.append(first if repaired else rival)
                session.delete(present[dropped[-1].id])
        for instance in dropped:
            (folder / str(instance.file_name)).unlink(missing_ok=True)

    def _paths(self, study: Study, instances: list[Instance]) -> list[Path]:
        folder = files.image_folder(self._settings.data_dir, study.study_uid)
        return [folder / i.file_name for i in instances if i.file_name and not i.rival]

    def _show_progress(self, study_id: int, _fraction: float, sentence: str) -> None:
        analyzing = update(Study).where(Study.id == study_id, Study.state == StudyState.ANALYZING)
        with self._database.session() as session:
            session.execute(analyzing.values(message=sentence))

    @contextmanager
    def _locked(self, study_id: int) -> Iterator[tuple[Session, Study]]:
        with self._database.session() as session:
            study = lock_study(session, study_id)
            assert study is not None
            yield session, study
