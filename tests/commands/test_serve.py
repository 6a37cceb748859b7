"""The service as a hospital runs it: real processes, DCMTK, Orthanc and PostgreSQL."""

import os
import socket
import stat
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from itertools import islice

import psutil
import pytest
from click.testing import CliRunner
from pydicom import dcmread, uid

from sidelight.cli import main
from sidelight.reports.result import StudyResult
from sidelight.storage.base import utc_now
from sidelight.storage.files import report_folder, volume_folder
from sidelight.storage.studies import Study
from sidelight.studies.receiving import receive_instance
from tests.support.fault_runs import kill_run, sender_run, worker_run
from tests.support.needs import shared
from tests.support.orthanc import Orthanc
from tests.support.postgres import running_postgres
from tests.support.service import BACK_END, Service, free_port, storescu, wait_until, write_settings
from tests.support.stand_in_pacs import StandInPacs
from tests.support.tiny_studies import encoded, tiny_image, tiny_study, written


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def new_database(request):
    if request.param == "sqlite":
        return dict
    server = request.getfixturevalue("postgres")
    return lambda: {"database_url": server.new_database()}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_storescu_pushes_a_real_study_and_orthanc_files_the_reports_with_it(tmp_path):
    files = sorted(shared("data/ct/acrin-0518/supine").glob("*.dcm"))
    image = dcmread(files[0])
    with Orthanc(tmp_path / "orthanc") as orthanc:
        orthanc.upload(files[:1])
        dicom = {"quiet_seconds": 8, "allowed_callers": ["PACS"]}
        with Service(tmp_path, destinations=[orthanc.destination], dicom=dicom) as service:
            service.push(files, "--propose-jls-lossless")
            study = service.wait_for(image.StudyInstanceUID)
            data_dir, report = service.settings.data_dir, study.current_report
            wait_until(lambda: list(volume_folder(data_dir, report).glob("*.volume")))
            assert run("check", "--config", service.config).exit_code == 0
            children = service.children()
            assert service.stop() == 0
            assert not any(child.is_running() for child in children)
        counts = orthanc.http.get("/statistics").json()
        classes = {r.SOPClassUID for r in orthanc.reports(image.StudyInstanceUID)}

    assert (study.state, study.delivery, study.instance_count) == ("partial", "delivered", 484)
    assert StudyResult.read(report_folder(data_dir, report)).series[0].gaps_z_mm
    assert (counts["CountPatients"], counts["CountStudies"]) == (1, 1)
    assert classes >= {uid.ColonCADSRStorage, uid.SecondaryCaptureImageStorage}
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in data_dir.rglob("*"))
    log = service.log.read_text()
    assert len(service.log_lines()) == len(log.splitlines())
    assert image.PatientID not in log and image.StudyInstanceUID not in log


def test_kills_lose_nothing_and_leave_one_set_of_reports(tmp_path, new_database):
    with closing(kill_run(tmp_path, seed=1, light=True, **new_database())) as run:
        *_, tally = islice(run, 2)
    assert tally.total() == 6
    assert {victim for victim, _ in tally} == {"main", "listening", "analyst"}


def test_a_study_cut_off_by_an_outage_waits_for_its_sender_again(tmp_path):
    service = Service(tmp_path, light=True, parts=BACK_END, dicom={"quiet_seconds": 3600})
    receive_instance(service.settings, service.database, encoded(tiny_study()[0]), "PACS")
    with service.database.session() as session:
        study = session.get_one(Study, 1)
        study.last_instance_at = study.due_at = utc_now() - timedelta(days=1)
    started = utc_now()
    with service:
        study = wait_until(lambda: (s := service.study("2.25.1")).reports and not s.job_id and s)
    assert (study.state, study.current_report) == ("receiving", None)
    assert study.last_instance_at > started


def test_a_worker_that_dies_for_good_strands_no_study(tmp_path, postgres):
    assert worker_run(tmp_path, postgres.new_database(), studies=4, light=True)["1"] >= 2


def test_the_service_outlasts_its_database_being_away(tmp_path, postgres):
    first, second = (written(tiny_study(uid, 1), tmp_path) for uid in ("2.25.1", "2.25.2"))
    settings = {"database_url": postgres.new_database(), "dicom": {"second_position_seconds": 3600}}
    with Service(tmp_path, light=True, **settings) as service:
        service.push(first)
        postgres.stop()
        try:
            answers, _ = storescu(service.settings.dicom.port, second, "-v").communicate()
            assert "OutOfResources" in answers and service.health() == 503
        finally:
            postgres.start()
        service.push(second)
        assert {service.wait_for(uid).state for uid in ("2.25.1", "2.25.2")} == {"analyzed"}
        assert service.health() == 200


def test_a_shutdown_in_mid_analysis_exits_cleanly_and_counts_against_no_study(tmp_path):
    with Service(tmp_path, light=True, parts=BACK_END) as service:
        service.push(written(tiny_study(count=1, StudyDescription="hang"), tmp_path))
        jobs = service.database.jobs.client
        wait_until((service.settings.data_dir / "hanging").exists)
        assert service.stop() == 0
        assert service.study("2.25.1").failed_tries == 0
        assert jobs.list_workflows(status="PENDING", name="analyze")


def test_sixteen_senders_at_once_lose_nothing(tmp_path):
    images, _ = sender_run(tmp_path, senders=16, light=True)
    assert images == 48


@pytest.mark.parametrize(
    ("fault", "limits", "words"),
    [
        ("crash", {}, "ended unexpectedly"),
        ("hang", {"analysis_seconds": 4}, "longer than 4 s"),
        ("greedy", {"analysis_memory_mb": 300}, "more than 300 MB"),
    ],
)
def test_a_study_that_brings_the_analyst_down_fails_alone(tmp_path, fault, limits, words):
    images = tiny_study("2.25.1", 1, StudyDescription=fault) + tiny_study("2.25.2", 1)
    with StandInPacs() as pacs:
        settings = {"worker": {"tries": 2} | limits, "destinations": [pacs.destination]}
        settings["dicom"] = {"second_position_seconds": 3600}
        with Service(tmp_path, light=True, parts=BACK_END, **settings) as service:
            service.push(written(images, tmp_path / "images"))
            bad, good = service.wait_for("2.25.1"), service.wait_for("2.25.2")
    assert (bad.state, bad.delivery, good.state) == ("failed", "delivered", "analyzed")
    assert "failed 2 times" in bad.message and words in bad.message


def test_the_listener_refuses_oversized_and_malformed_images_under_a_memory_cap(tmp_path):
    (oversized,) = written([tiny_image("2.25.2", 1, 0, PixelData=b"")], tmp_path)
    with oversized.open("r+b") as file:  # A sparse file, whose pixels are four times the cap.
        file.seek(-4, os.SEEK_END)
        file.write((1 << 30).to_bytes(4, "little"))
        file.truncate(file.tell() + (1 << 30))
    malformed = written([tiny_image("2.25.3", 1, 0, SeriesInstanceUID="")], tmp_path)
    with Service(tmp_path, light=True, parts=("listener",), dicom={"max_instance_mb": 32}) as site:
        (listener,) = site.children("listening")
        cap = listener.memory_info().data + (256 << 20)
        listener.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        for files in [[oversized]] * 12 + [malformed]:
            assert storescu(site.settings.dicom.port, files).wait() != 0
        site.push(written(tiny_study(), tmp_path))
        assert listener.is_running() and site.study("2.25.1").instance_count == 6
    assert sum("too long" in line["event"] for line in site.log_lines()) == 12


def test_a_backup_of_a_running_site_restores_with_its_pending_work(tmp_path, new_database):
    pacs = StandInPacs()
    site = {"light": True, "parts": BACK_END, "destinations": [pacs.destination]}
    backup = tmp_path / "backup"
    with Service(tmp_path / "old", **site, **new_database()) as old:
        old.push(written(tiny_study(), tmp_path / "images"))
        wait_until(
            lambda: (s := old.study("2.25.1")).delivery == "retrying" and s.state == "analyzed"
        )
        assert run("backup", backup, "--config", old.config).exit_code == 0
        assert "not empty" in run("restore", backup, "--config", old.config).output
        checked = run("check", "--config", old.config)
        assert checked.exit_code == 1 and "FAILED  destination pacs" in checked.output
        objects = old.study("2.25.1").current_report.objects

    place = {"data_dir": tmp_path / "restored", **new_database()}
    config = write_settings(tmp_path / "new.toml", **place)
    image = next((backup / "images").rglob("*.dcm"))
    content = image.read_bytes()
    image.write_bytes(content[:-1])
    assert "missing or damaged" in run("restore", backup, "--config", config).output
    image.write_bytes(content)
    assert run("restore", backup, "--config", config).exit_code == 0

    with pacs, Service(tmp_path / "new", **site, **place) as new:
        study = new.wait_for("2.25.1")
    assert (study.delivery, study.purged_at) == ("delivered", None)
    assert [r.SOPInstanceUID for r in pacs.received] == [o["sop_instance_uid"] for o in objects]


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", free_port())) as taken:
        dicom = {"port": taken.getsockname()[1]}
        config = write_settings(tmp_path / "site.toml", data_dir=tmp_path / "data", dicom=dicom)
        command = [sys.executable, "-m", "sidelight", "serve", "--only", "listener"]
        done = subprocess.run([*command, "--config", config], capture_output=True, text=True)
    assert done.returncode == 1
    assert f"can't use 127.0.0.1:{dicom['port']}" in done.stderr and "Traceback" not in done.stderr
