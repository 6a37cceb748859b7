import threading

import pytest

from sidelight.errors import SidelightError, UnusableInputError
from sidelight_training.workbench.jobs import MOST_RUNNING, Jobs


def test_a_job_shows_progress_and_stops_at_its_next_report_once_cancelled():
    reported, resume, finished = threading.Event(), threading.Event(), []

    def work(progress):
        progress("Folds", 1, 4)
        reported.set()
        resume.wait()
        progress("Folds", 2, 4)
        finished.append(True)

    job = Jobs().start(work)
    reported.wait()
    assert job.status().items() >= {"state": "running", "stage": "Folds", "done": 1}.items()
    job.cancel()
    assert job.status()["state"] == "cancelled"
    resume.set()
    job.thread.join()
    assert not finished


def test_a_failure_reaches_the_page_as_its_message():
    def work(_):
        raise UnusableInputError("few", "Too few rows.")

    assert Jobs().start(work).status(60)["error"] == "Too few rows."


def test_jobs_past_the_limit_are_refused_until_some_end():
    jobs, release = Jobs(), threading.Event()
    started = [jobs.start(lambda _: release.wait()) for _ in range(MOST_RUNNING)]
    with pytest.raises(SidelightError, match="Try again"):
        jobs.start(lambda _: 1)
    release.set()
    started[0].thread.join()
    assert jobs.start(lambda _: 1).status(60)["result"] == 1
