"""Runs that put a real service under faults and load. Each raises if a promise is broken.

The tests run them short and `light`: tiny images, and a stand-in for the analysis.
`python -m benchmarks.faults` runs them long, with simulated patients and the real analysis.
"""

import itertools
import random
import re
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from shutil import rmtree

import httpx
import psutil
from sqlalchemy import select

from sidelight.phantom.dicom import Identity, write_study
from sidelight.storage.jobs import Job
from sidelight.storage.studies import UNDER_WAY, Instance, Study
from sidelight.studies.actions import mark_complete
from sidelight.studies.arrivals import Arrival
from sidelight.studies.worklist import image_files
from tests.support.orthanc import Orthanc
from tests.support.phantoms import small_study
from tests.support.service import BACK_END, Service, storescu, wait_until
from tests.support.tiny_studies import tiny_study, written
from tests.support.web import bearer

PHASES = ("receiving", "analysing", "sending")
_LONG_WAIT = {"second_position_seconds": 3600}


def _uid(number):
    return f"2.25.{number + 1}"


def _study_files(folder, study_uid, light, count=1):
    """A light study's second position is its last image, so no stall can make it look complete."""
    if light:
        images = tiny_study(study_uid, count, series=(1,), StudyDescription="slow")
        images += tiny_study(study_uid, 1, series=(2,), StudyDescription="slow")
        return written(images, folder / study_uid)
    identity = Identity("PHANTOM^FAULTS", f"PHANTOM-{study_uid}", "", study_uid)
    return write_study(small_study(), folder / study_uid, identity=identity)


def _acknowledged(log):
    """The files that storescu was told are stored."""
    sends = re.split(r"Sending file: ", log)[1:]
    return {Path(send.splitlines()[0]) for send in sends if "Response (Success)" in send}


def _assert_stored(service, study_uid, sent):
    """Each file's data set is on the service's disk, byte for byte, and has its row."""
    with service.database.session() as session:
        study = session.scalar(select(Study).where(Study.study_uid == study_uid))
        kept = image_files(session, service.settings.data_dir, study).values()
        rows = set(session.scalars(select(Instance.digest).where(Instance.study_id == study.id)))
    wanted, on_disk = ({Arrival(file.read_bytes()).digest for file in of} for of in (sent, kept))
    assert wanted and wanted <= on_disk & rows, study_uid


def _assert_one_set(service, orthanc, study_uid, image_count):
    """Orthanc has the objects of one report on all the images, and nothing else."""
    study = service.wait_for(study_uid)
    report = study.current_report
    assert (study.state, study.delivery) == ("analyzed", "delivered"), study_uid
    assert report.instance_count == image_count, study_uid
    filed = {dataset.SOPInstanceUID for dataset in orthanc.reports(study_uid)}
    assert filed == {item["sop_instance_uid"] for item in report.objects}, study_uid


def kill_run(folder, seed, light=False, **settings):
    """Each study meets three kill -9s. Yields, after each study, all kills by victim and phase.

    The first study's victim is the main process, the second's the child that is at work on it, and
    then the seed chooses. The sender comes back with what was not acknowledged, or with everything.
    """
    rng, tally = random.Random(seed), Counter()
    settings["dicom"] = _LONG_WAIT | {"quiet_seconds": 0.4 if light else 5}
    with Orthanc(folder / "orthanc") as orthanc, ExitStack() as stack:
        settings["destinations"] = [orthanc.destination]
        service = stack.enter_context(Service(folder, light, BACK_END, **settings))
        for number in itertools.count():
            uid = _uid(number)
            files = _study_files(folder, uid, light, count=40)
            listener, analyst = (
                child if number == 1 or (number and rng.random() < 0.4) else None
                for child in ("listening", "analyst")
            )
            tally[_kill_while_receiving(service, uid, files, listener, rng)] += 1
            _wait_for(service, uid, lambda study: study.job_id or study.current_report)
            tally[_kill(service, uid, analyst, after_seconds=rng.uniform(0, 0.5))] += 1
            _wait_for(service, uid, lambda study: study.delivery)
            tally[_kill(service, uid, None, after_seconds=rng.uniform(0, 0.25))] += 1
            _assert_stored(service, uid, files)
            for earlier in range(number + 1):
                _assert_one_set(service, orthanc, _uid(earlier), len(files))
            yield tally


def _wait_for(service, study_uid, condition):
    wait_until(lambda: (study := service.study(study_uid)) and condition(study))


def _kill(service, study_uid, child, after_seconds=0):
    """Returns the victim and what it was doing, once the service is up again."""
    time.sleep(after_seconds)
    if child:
        for process in wait_until(lambda: service.children(child)):
            process.kill()
    else:
        service.kill()
    study = service.study(study_uid)
    if not child:
        service.start()
    phase = "analysing" if study.job_id else "sending" if study.delivery in UNDER_WAY else "idle"
    return child or "main", phase


def _kill_while_receiving(service, study_uid, files, child, rng):
    port, log = service.settings.dicom.port, service.log.with_name("storescu.log")
    count = rng.randrange(2, len(files) * 3 // 4)
    with log.open("w") as output:
        sender = storescu(port, files, "-v", output=output)
    _wait_for(service, study_uid, lambda study: study.instance_count >= count)
    victim, phase = _kill(service, study_uid, child)
    sender.wait()
    acknowledged = _acknowledged(log.read_text())
    _assert_stored(service, study_uid, acknowledged)
    rest = [file for file in files if file not in acknowledged]
    if again := rng.choice([rest, files]):
        wait_until(lambda: storescu(port, again).wait() == 0)
    return victim, "receiving" if rest else phase


def worker_run(folder, database_url, studies, light=False):
    """A listener and two workers as separate commands. One worker dies at work, for good.

    Returns how many analyses each worker finished.
    """
    with Orthanc(folder / "orthanc") as orthanc, ExitStack() as stack:
        shared = {
            "data_dir": folder / "data",
            "database_url": database_url,
            "destinations": [orthanc.destination],
            "dicom": _LONG_WAIT | {"quiet_seconds": 1 if light else 10},
            "worker": {"dead_after_seconds": 4 if light else 30},
        }
        listener, survivor, doomed = services = [
            Service(folder / f"{part}-{number}", light, (part,), **shared)
            for number, part in enumerate(("listener", "worker", "worker"))
        ]
        for service in services:
            stack.enter_context(service)
        files = {_uid(n): _study_files(folder, _uid(n), light) for n in range(studies)}
        jobs = listener.database.jobs.client

        def analyses(status):
            """By the worker's number: the survivor started first."""
            listed = jobs.list_workflows(status=status, name=Job.ANALYZE.value, load_input=False)
            return Counter(job.executor_id.rpartition("-")[2] for job in listed)

        def push(uids):
            senders = [storescu(listener.settings.dicom.port, files[uid]) for uid in uids]
            assert not any(sender.wait() for sender in senders)

        def caught_analysing():
            process = psutil.Process(doomed.process.pid)
            process.suspend()
            return analyses("PENDING")["2"] or process.resume()

        push(list(files)[: studies // 2])
        for uid in list(files)[: studies // 2]:
            listener.wait_for(uid)
        wait_until(lambda: not jobs.list_workflows(status=["ENQUEUED", "PENDING"]))
        analysts = [worker.children("analyst")[0] for worker in (survivor, doomed)]
        for analyst in analysts if light else ():  # Or a slow test could miss so short an analysis.
            analyst.suspend()
            stack.callback(lambda analyst=analyst: analyst.is_running() and analyst.kill())
        push(list(files)[studies // 2 :])
        wait_until(caught_analysing)
        doomed.process.kill()
        analysts[1].kill()
        analysts[0].resume()
        for uid, sent in files.items():
            _assert_one_set(listener, orthanc, uid, len(sent))
        assert any("dead worker" in line["event"] for line in survivor.log_lines())
        return analyses("SUCCESS")


def sender_run(folder, senders, light=False):
    """Returns the number of images, and the seconds that each page took meanwhile.

    A reader goes from the worklist to each study in turn. A first view writes an audit record,
    which competes with the images for the database.
    """
    studies = {_uid(n): _study_files(folder, _uid(n), light, count=2) for n in range(senders)}
    with Service(folder, light, dicom=_LONG_WAIT | {"quiet_seconds": 10}) as service:
        web = httpx.Client(base_url=service.url, headers=bearer(service.database), trust_env=False)

        def seconds_for(path):
            return web.get(path, timeout=60).raise_for_status().elapsed.total_seconds()

        service.push(_study_files(folder, _uid(senders), light=True))
        seconds_for("/studies"), seconds_for("/studies/1")  # Their templates are compiled once.
        running = [storescu(service.settings.dicom.port, files) for files in studies.values()]
        times = []
        for uid in itertools.cycle(studies):
            study = wait_until(partial(service.study, uid))
            times += [seconds_for("/studies"), seconds_for(f"/studies/{study.id}")]
            if all(sender.poll() is not None for sender in running):
                break
            time.sleep(0.2)
        assert [sender.returncode for sender in running] == [0] * senders
        for uid, files in studies.items():
            _assert_stored(service, uid, files)
    return sum(map(len, studies.values())), sorted(times)


def soak_run(folder):
    """Yields the MB, threads and open files of each process, after each study is delivered."""
    with Orthanc(folder / "orthanc") as orthanc:
        settings = {"destinations": [orthanc.destination], "storage": {"keep_images_days": 0.0002}}
        with Service(folder, dicom={"quiet_seconds": 3600}, **settings) as service:
            family = {
                "main": psutil.Process(service.process.pid),
                "listener": service.children("listening")[0],
                "analyst": service.children("analyst")[0],
            }
            token = bearer(service.database)
            for number in itertools.count():
                files = _study_files(folder, _uid(number), light=False)[::2]
                service.push(files)
                mark_complete(service.database, [_uid(number)])
                rmtree(folder / _uid(number))
                _assert_one_set(service, orthanc, _uid(number), len(files))
                for page in ("/studies", f"/studies/{number + 1}"):
                    answer = httpx.get(service.url + page, headers=token, trust_env=False)
                    answer.raise_for_status()
                yield {name: _usage(process) for name, process in family.items()}


def _usage(process):
    """Without the pages of mapped files, which the system may take back and so hide a leak."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) >> 20, process.num_threads(), process.num_fds()
