from io import BytesIO
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset
from pydicom.uid import ComprehensiveSRStorage

from sidelight.errors import UnusableInputError
from sidelight.web.multipart import read_parts
from tests.support.orthanc import Orthanc
from tests.support.stow import CONTENT_TYPE, instance, multipart
from tests.support.web import Site, bearer


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path, dicom={"max_instance_mb": 1}) as site:
        yield site


def store(site, body, path="", content_type=CONTENT_TYPE, **headers):
    url = "/dicom-web/studies" + path
    return site.api().post(url, data=body, content_type=content_type, headers=headers)


def stored(site):
    return sorted(path.read_bytes() for path in site.settings.data_dir.rglob("*.dcm"))


def test_instances_are_stored_byte_for_byte_and_once(site):
    files = [instance(1), instance(2, pixel_bytes=600_000)]
    for _ in range(2):
        answer = store(site, multipart(*files))
        references = Dataset.from_json(answer.text).ReferencedSOPSequence
        assert (answer.status_code, answer.mimetype) == (200, "application/dicom+json")
        assert [item.ReferencedSOPInstanceUID for item in references] == [
            "2.25.1.1.1",
            "2.25.1.1.2",
        ]
        assert stored(site) == sorted(files)


def test_a_bad_part_costs_no_other(site):
    report = instance(3, sop_class=ComprehensiveSRStorage)
    answer = store(site, multipart(b"junk", instance(1, "2.25.9"), instance(2), report), "/2.25.1")
    module = Dataset.from_json(answer.text)
    assert answer.status_code == 202
    assert [item.FailureReason for item in module.OtherFailuresSequence] == [0xC000]
    assert [item.ReferencedSOPInstanceUID for item in module.FailedSOPSequence] == ["2.25.9.1.1"]
    assert [item.get("WarningReason") for item in module.ReferencedSOPSequence] == [None, 0xB006]
    assert stored(site) == [instance(2)]


def test_a_body_cut_short_keeps_only_whole_instances_and_says_so(site):
    answer = store(site, multipart(instance(1), instance(2))[:-30])
    assert answer.status_code == 202
    assert "ends before its closing boundary" in answer.headers["Warning"]
    assert stored(site) == [instance(1)]


REFUSALS = {
    "another study": (409, multipart(instance()), "/2.25.2", CONTENT_TYPE),
    "not DICOM": (400, multipart(b"junk"), "", CONTENT_TYPE),
    "no parts": (400, multipart(), "", CONTENT_TYPE),
    "endless preamble": (400, b"x" * 100_000, "", CONTENT_TYPE),
    "endless empty parts": (409, multipart(*[b""] * 2000), "", CONTENT_TYPE),
    "no boundary": (400, multipart(instance()), "", "multipart/related"),
    "large instance": (413, multipart(instance(pixel_bytes=1 << 20)), "", CONTENT_TYPE),
    "metadata": (415, b"", "", CONTENT_TYPE.replace("dicom", "dicom+json")),
    "form": (415, b"", "", "multipart/form-data; boundary=EDGE"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals(site, case):
    status, *request = REFUSALS[case]
    assert store(site, *request).status_code == status
    assert stored(site) == []


def test_a_full_disk_asks_the_sender_to_try_again(tmp_path):
    with Site(tmp_path, storage={"min_free_mb": 10**12}) as site:
        answer = store(site, multipart(instance()))
    assert answer.status_code == 503
    assert Dataset.from_json(answer.text).FailedSOPSequence[0].FailureReason == 0xA700


def test_the_answer_as_xml(site):
    answer = store(site, multipart(instance()), Accept="application/dicom+xml")
    value = ElementTree.fromstring(answer.data).find("*[@tag='00081199']/*/*[@tag='00081155']/*")
    assert value.text == "2.25.1.1.1"


def test_orthanc_sends_a_study(site, tmp_path):
    with site.live() as url:
        server = {"Url": f"{url}/dicom-web/", "HttpHeaders": bearer(site.database)}
        with Orthanc(tmp_path / "pacs", DicomWeb={"Servers": {"cad": server}}) as pacs:
            added = [pacs.http.post("/instances", content=instance(n)).json() for n in range(3)]
            order = {"Resources": [added[0]["ParentStudy"]]}
            answer = pacs.http.post("/dicom-web/servers/cad/stow", json=order)
    assert answer.status_code == 200, answer.text
    assert stored(site) == [instance(n) for n in range(3)]


class Trickle(BytesIO):
    step = 1

    def read(self, size):
        return super().read(self.step)


pieces = st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b"-", b"\r\n--EDG", b"x", b"\0"]))


@given(st.lists(pieces.map(b"".join), max_size=4), st.integers(1, 40), st.integers(3, 200))
def test_parts_come_out_whole_however_the_bytes_arrive(parts, step, cut):
    def read(body):
        stream = Trickle(body)
        stream.step = step
        return [part.read() for part in read_parts(stream, b"EDGE", BytesIO, 10_000)]

    assert read(multipart(*parts)) == read(b"preamble\r\n" + multipart(*parts)) == parts
    with pytest.raises(UnusableInputError, match="closing boundary"):
        read(multipart(*parts)[:-cut])
