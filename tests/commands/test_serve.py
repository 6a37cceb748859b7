"""The service as a hospital runs it: real processes, DCMTK, Orthanc and PostgreSQL."""

import socket
import stat
import subprocess
import sys

import pytest
from click.testing import CliRunner
from pydicom import dcmread, uid

from sidelight.cli import main
from sidelight.reports.result import StudyResult
from sidelight.storage.files import report_folder, volume_folder
from tests.support.fault_runs import kill_run, sender_run, worker_run
from tests.support.needs import shared
from tests.support.orthanc import Orthanc
from tests.support.postgres import running_postgres
from tests.support.service import Service, free_port, wait_until, write_settings
from tests.support.stand_in_pacs import StandInPacs
from tests.support.tiny_studies import tiny_study, written

BACK_END = ("listener", "worker")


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
    tally = kill_run(tmp_path, kills=4, seed=1, **new_database())
    assert sum(count for key, count in tally.items() if " while " in key) == 4


def test_a_worker_that_dies_for_good_strands_no_study(tmp_path, postgres):
    assert worker_run(tmp_path, postgres.new_database(), studies=4)["finished"] == 4


def test_sixteen_senders_at_once_lose_nothing(tmp_path):
    assert sender_run(tmp_path, senders=16, count=2)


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
