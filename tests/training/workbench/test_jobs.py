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

    job = Jobs().start("map", work)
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

    assert Jobs().start("map", work).status(60)["error"] == "Too few rows."


def test_jobs_past_the_limit_are_refused_until_some_end():
    jobs, release = Jobs(), threading.Event()
    started = [jobs.start("map", lambda _: release.wait()) for _ in range(MOST_RUNNING)]
    with pytest.raises(SidelightError, match="Try again"):
        jobs.start("map", lambda _: 1)
    release.set()
    for job in started:
        job.thread.join()
    assert jobs.start("map", lambda _: 1).status(60)["result"] == 1


def test_a_job_cancelled_while_it_waits_never_starts_and_other_kinds_do_not_wait():
    jobs, release, running, started = Jobs(), threading.Event(), threading.Barrier(3), []
    for _ in range(2):
        jobs.start("map", lambda _: (running.wait(), release.wait()))
    running.wait()
    waiting = jobs.start("map", started.append)
    assert jobs.start("scores", lambda _: 1).status(60)["result"] == 1
    waiting.cancel()
    waiting.thread.join()
    release.set()
    assert not started
