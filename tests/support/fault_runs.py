"""Runs that put a real service under faults and load. The tests run them short.

For the long ones: python -m tests.support.fault_runs {kills,kills-postgres,workers,senders,soak}
"""

import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import httpx
import psutil
from sqlalchemy import select

from sidelight.phantom.dicom import write_study
from sidelight.storage.studies import UNDER_WAY, Instance, Study, StudyState
from sidelight.studies.actions import mark_complete
from sidelight.studies.arrivals import Arrival
from sidelight.studies.worklist import image_files
from tests.support.orthanc import Orthanc
from tests.support.phantoms import SUPINE_ONLY, small_study
from tests.support.postgres import running_postgres
from tests.support.service import Service, storescu, wait_until
from tests.support.tiny_studies import tiny_study, written
from tests.support.web import bearer

_MOMENTS = {
    "receiving": lambda study, total: study.instance_count >= total // 4,
    "analysing": lambda study, total: study.job_id or study.reports,
    "sending": lambda study, total: study.delivery is not None,
}


def _acknowledged(log):
    """The names of the files that storescu was told are stored."""
    sends = re.split(r"Sending file: ", log)[1:]
    return {Path(send.split()[0]).stem for send in sends if "Response (Success)" in send}


def _stored(service, study_uid):
    """The UIDs of the images whose files are there, byte for byte as they came."""
    with service.database.session() as session:
        study = session.scalar(select(Study).where(Study.study_uid == study_uid))
        files = image_files(session, service.settings.data_dir, study)
        digests = set(session.scalars(select(Instance.digest).where(Instance.study_id == study.id)))
    return {uid for uid, path in files.items() if Arrival(path.read_bytes()).digest in digests}


def _assert_one_set(orthanc, study_uid, image_count):
    reports = orthanc.reports(study_uid)
    assert len({report.SOPClassUID for report in reports}) == len(reports) == 3, study_uid
    assert {(r.SeriesDescription, r.InstanceNumber) for r in reports} == {("analyzed", image_count)}


def kill_run(folder, kills, seed=0, **settings):
    """Each study meets one kill -9, of the main process or of the child that is at work on it."""
    rng = random.Random(seed)
    tally = Counter()
    # The sender always comes back, so a study with half its images should wait for it.
    settings["dicom"] = {"quiet_seconds": 0.4, "second_position_seconds": 3600}
    with Orthanc(folder / "orthanc") as orthanc, ExitStack() as stack:
        settings["destinations"] = [orthanc.destination]
        service = Service(folder, light=True, parts=("listener", "worker"), **settings)
        stack.enter_context(service)
        for number in range(kills):
            study_uid = f"2.25.{number + 1}"
            moment = list(_MOMENTS)[number % 3]
            images = tiny_study(study_uid, 40, series=(1,), StudyDescription="slow")
            images += tiny_study(study_uid, 1, series=(2,), StudyDescription="slow")
            files = written(images, folder / study_uid)
            child = {"receiving": "listening", "analysing": "light_analyst"}.get(moment)
            victim = child if number >= 3 and rng.random() < 0.4 else None
            _kill_during(service, files, study_uid, moment, victim, rng, tally)
            study = service.wait_for(study_uid)
            assert (study.state, study.delivery) == ("analyzed", "delivered")
        for number in range(kills):
            _assert_one_set(orthanc, f"2.25.{number + 1}", 41)
    return tally


def _kill_during(service, files, study_uid, moment, victim, rng, tally):
    sender = storescu(service.settings.dicom.port, files, "-v")
    if moment != "receiving":
        log = sender.communicate()[0]
    wait_until(lambda: (s := service.study(study_uid)) and _MOMENTS[moment](s, len(files)))
    time.sleep(rng.uniform(0, 0.05 if moment == "receiving" else 0.3))  # Where the kill lands.
    study = service.study(study_uid)
    if victim:
        for child in service.children(victim):
            child.kill()
    else:
        service.kill()
        study = service.study(study_uid)
    if moment == "receiving":
        log = sender.communicate()[0]
    if not victim:
        service.start()

    acknowledged = _acknowledged(log)
    assert acknowledged and acknowledged <= _stored(service, study_uid)
    tally["acknowledged before a kill"] += len(acknowledged)
    phase = "analysing" if study.delivery is None else "sending"
    phase = phase if study.delivery in (None, *UNDER_WAY) else "just delivered"
    phase = "receiving" if len(acknowledged) < len(files) else phase
    tally[f"{victim or 'main process'} while {phase}"] += 1
    if rest := [file for file in files if file.stem not in acknowledged]:
        wait_until(lambda: storescu(service.settings.dicom.port, rest).wait() == 0)


def worker_run(folder, database_url, studies):
    """A listener and two workers as separate commands. One worker dies at work, for good."""
    with Orthanc(folder / "orthanc") as orthanc, ExitStack() as stack:
        shared = {
            "data_dir": folder / "data",
            "database_url": database_url,
            "destinations": [orthanc.destination],
            "dicom": {"second_position_seconds": 3600},
            "worker": {"dead_after_seconds": 4},
        }
        listener, survivor, doomed = services = [
            Service(folder / f"{part}-{number}", light=True, parts=(part,), **shared)
            for number, part in enumerate(("listener", "worker", "worker"))
        ]
        for service in services:
            stack.enter_context(service)
        uids = [f"2.25.{number + 1}" for number in range(studies)]
        images = [image for uid in uids for image in tiny_study(uid, 1, StudyDescription="slow")]
        (analyst,) = doomed.children()
        analyst.suspend()  # So that its first study is certain to be in its hands at the kill.
        listener.push(written(images, folder / "images"))
        jobs = listener.database.jobs.client

        def taken(status):
            listed = jobs.list_workflows(status=status, name="analyze", load_input=False)
            return Counter(job.executor_id.rpartition("-")[2] for job in listed)

        wait_until(lambda: taken("PENDING")["2"])
        doomed.process.kill()
        analyst.kill()
        for uid in uids:
            assert listener.wait_for(uid).delivery == "delivered"
            _assert_one_set(orthanc, uid, 2)
        assert any("dead worker" in line["event"] for line in survivor.log_lines())
        return {"finished": len(uids), "analyses by worker": dict(taken("SUCCESS"))}


def sender_run(folder, senders, count, size=16):
    """Returns the seconds that each request for the worklist took meanwhile."""
    studies = {
        f"2.25.{n}": written(tiny_study(f"2.25.{n}", count, size=size), folder / f"images-{n}")
        for n in range(1, senders + 1)
    }
    with Service(folder, light=True, dicom={"second_position_seconds": 3600}) as service:
        web = httpx.Client(base_url=service.url, headers=bearer(service.database), trust_env=False)
        web.get("/api/v1/studies", timeout=60)
        running = [storescu(service.settings.dicom.port, files) for files in studies.values()]
        times = []
        while any(sender.poll() is None for sender in running) or not times:
            answer = web.get("/api/v1/studies", timeout=60)
            times.append(answer.raise_for_status().elapsed.total_seconds())
            with suppress(subprocess.TimeoutExpired):
                running[-1].wait(0.1)
        assert [sender.returncode for sender in running] == [0] * senders
        for uid, files in studies.items():
            assert _stored(service, uid) == {file.stem for file in files}
            assert service.wait_for(uid).state is StudyState.ANALYZED
    return sorted(times)


def soak_run(folder, studies):
    """Yields the MB of the main, listener and analyst processes after each real analysis."""
    phantom = small_study(positions=SUPINE_ONLY)
    whole = phantom.views[0].volume
    z_mm, y_mm, x_mm = whole.spacing_zyx_mm
    thinned = replace(
        whole, hu=whole.hu[::2], scanned=whole.scanned[::2], spacing_zyx_mm=(2 * z_mm, y_mm, x_mm)
    )
    phantom = replace(phantom, views=(replace(phantom.views[0], volume=thinned),))
    with Orthanc(folder / "orthanc") as orthanc:
        settings = {"destinations": [orthanc.destination], "storage": {"keep_images_days": 0.0002}}
        with Service(folder, dicom={"quiet_seconds": 3600}, **settings) as service:
            files = write_study(phantom, folder / "images")
            for number in range(studies):
                renewed = ("--invent-instance", "--invent-series", "1000", "--invent-study", "1000")
                service.push(files, *renewed)
                with service.database.session() as session:
                    uid = session.get_one(Study, number + 1).study_uid
                mark_complete(service.database, [uid])
                study = service.wait_for(uid)
                assert (study.state, study.delivery) == ("partial", "delivered")
                family = [psutil.Process(service.process.pid), *service.children("studies")]
                yield number + 1, [process.memory_info().rss >> 20 for process in family]


def _main(run, count=None):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if run == "kills":
            print(kill_run(folder, int(count or 51)))
        elif run == "senders":
            times = sender_run(folder, 16, int(count or 50), size=512)
            print(f"{len(times)} requests: median {times[len(times) // 2]} s, worst {times[-1]} s")
        elif run == "soak":
            for line in soak_run(folder, int(count or 100)):
                print(*line, flush=True)
        else:
            with running_postgres() as postgres:
                url = postgres.new_database()
                if run == "workers":
                    print(worker_run(folder, url, int(count or 20)))
                else:
                    print(kill_run(folder, int(count or 51), database_url=url))


if __name__ == "__main__":
    _main(*sys.argv[1:])
