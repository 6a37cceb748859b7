import io
import zipfile

import pytest
from pydicom import dcmread

from sidelight.storage.studies import Study
from sidelight.web.review import upload
from tests.support.phantoms import small_study_files
from tests.support.web import Site


@pytest.fixture(scope="module")
def images():
    return [path.read_bytes() for path in small_study_files()[:3]]


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def send(site, content, query=""):
    kind = "application/octet-stream"
    return site.api().post(f"/api/v1/uploads{query}", data=content, content_type=kind)


def analysis_was_requested(site):
    with site.database.session() as session:
        study = session.get(Study, 1)
        return study.requested_revision == study.revision


def test_a_bad_file_in_a_zip_costs_no_other(site, images, tmp_path):
    files = {
        "../../a": images[0],
        "folder/": b"",
        "folder/again.dcm": images[0],
        "readme.txt": b"Not an image.",
        "cut.dcm": images[1][:140],
        "inner.zip": zipped({"c": images[2]}),
        "b": images[1],
    }
    answer = send(site, zipped(files)).json

    assert [problem.split(":")[0] for problem in answer.pop("problems")] == ["cut.dcm", "inner.zip"]
    assert answer == {
        "stored": 2, "duplicate": 1, "conflict": 0, "ignored": 1, "refused": 2, "study_ids": [1]
    }  # fmt: skip
    assert analysis_was_requested(site)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_a_damaged_member_is_named(site, images):
    content = bytearray(zipped({"a": images[0], "b": images[1]}, zipfile.ZIP_STORED))
    content[5000] ^= 0xFF
    answer = send(site, bytes(content)).json
    assert (answer["stored"], answer["problems"]) == (1, ["a: It is damaged."])


def test_two_patients_under_one_study_uid_are_both_named_for_the_choice(site, images):
    other, content = dcmread(io.BytesIO(images[1])), io.BytesIO()
    other.PatientName, other.PatientID = "PHANTOM^<OTHER>", "SIM-2"
    other.save_as(content)
    assert send(site, zipped({"a": images[0], "b": content.getvalue()})).json["conflict"] == 1
    page = site.client().get("/studies/1").text
    assert "came first: <bdi>PHANTOM, SEED0</bdi>, ID <bdi>PHANTOM-0" in page
    assert "came last: <bdi>PHANTOM, &lt;OTHER&gt;</bdi>, ID <bdi>SIM-2" in page


def test_a_folder_comes_file_by_file_and_is_analysed_at_its_end(site, images):
    assert [send(site, image, "?more=true").json["stored"] for image in images] == [1, 1, 1]
    assert not analysis_was_requested(site)
    site.api().post("/api/v1/uploads/complete", json={"study_ids": [1, 2**40]})
    assert analysis_was_requested(site)


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (zipped({"a": bytes(2 << 20)}), 413, "unpacks to more than 1 MB"),
        (bytes(2 << 20), 413, "limit of 1 MB"),
        (zipped({str(n): b"" for n in range(6)}), 422, "at most 5 files"),
        (zipped({"n" * 3000: b""}), 422, "at most 5 files"),
        (zipped({"a": b"1234"})[:-30], 422, "damaged or incomplete"),
        (b"PK" + zipped({"a": b"1234"})[9:], 422, "damaged or incomplete"),
        (zipped({"a": b"1234"}, zipfile.ZIP_BZIP2), 422, "not packed with Deflate"),
    ],
    ids=["unpacked size", "size", "count", "directory", "cut", "offset", "method"],
)
def test_an_upload_past_a_limit_is_refused_whole(tmp_path, monkeypatch, content, status, cause):
    monkeypatch.setattr(upload, "MAX_FILES", 5)
    monkeypatch.setattr(upload, "MAX_DIRECTORY_BYTES", 2000)
    with Site(tmp_path, web={"max_upload_mb": 1}) as site:
        answer = send(site, content)
    assert answer.status_code == status
    assert cause in answer.json["error"]["message"]
