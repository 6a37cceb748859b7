"""STOW-RS, C-FIND and C-MOVE against a real Orthanc."""

from functools import partial

import pytest
from pydicom import uid

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.pacs.listener import Listener
from sidelight.pacs.sending import open_sender, verify
from sidelight.settings import Destination, DicomSettings
from sidelight.studies.fetching import recent_fetches, request_fetch
from sidelight.studies.receiving import receive_instance
from tests.support.orthanc import Orthanc
from tests.support.service import free_port
from tests.support.stepped import SteppedService
from tests.support.tiny_studies import tiny_study, written


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orthanc")
    with Orthanc(folder) as server:
        for number in (7, 8):
            images = tiny_study(f"2.25.{number}", AccessionNumber=f"ACC{number}")
            server.upload(written(images, folder / "images"))
        yield server


def test_reports_go_by_stow_rs(orthanc, tmp_path, monkeypatch):
    service = SteppedService(tmp_path, monkeypatch, destinations=[orthanc.web_destination])
    verify(service.settings.dicom, service.settings.destinations[0])
    service.receive(tiny_study())
    assert service.wait(10).delivery == "delivered"
    assert len(orthanc.reports("2.25.1")) == 3


def test_a_wrong_url_is_never_taken_for_a_delivery(orthanc, tmp_path):
    wrong = Destination(name="web", url=f"{orthanc.url}/nowhere")
    (file,) = written(tiny_study(count=1, series=(1,)), tmp_path)
    with pytest.raises(TemporaryError, match="404"):
        verify(DicomSettings(), wrong)
    with open_sender(DicomSettings(), wrong, []) as send, pytest.raises(TemporaryError):
        send(file, uid.CTImageStorage)


def test_a_study_is_fetched_by_its_accession_number(orthanc, tmp_path, monkeypatch):
    settings = {"destinations": [orthanc.destination], "dicom": {"port": free_port()}}
    service = SteppedService(tmp_path, monkeypatch, **settings)

    def fetch(number):
        request_fetch(service.settings, service.database, number, "reader")
        service.wait()
        with service.database.session() as session:
            latest = recent_fetches(session)[0]
        return latest.state, latest.message

    assert fetch("ACC7")[0] == "failed"  # Orthanc does not know us yet.
    orthanc.know(service)
    state, message = fetch("ACC7")
    assert (state, "could not send" in message) == ("failed", True)  # Nothing listens yet.

    store = partial(receive_instance, service.settings, service.database)
    listener = Listener(service.settings.dicom, store, lambda *_: None)
    listener.start()
    try:
        assert fetch(" ACC7 ")[0] == "done"
        assert fetch("ACC9") == ("failed", "The PACS has no study with that accession number.")
    finally:
        listener.stop()
    assert (service.study("2.25.7").instance_count, service.study("2.25.8")) == (6, None)
    for wildcard in ("ACC*", "ACC?", "ACC7\\ACC8", " "):
        with pytest.raises(UnusableInputError, match="accession number"):
            fetch(wildcard)
