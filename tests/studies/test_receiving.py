import stat
import zlib
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.studies.arrivals import Arrival
from sidelight.studies.worklist import worklist
from tests.support.stepped import SteppedService
from tests.support.tiny_studies import encoded, tiny_image, tiny_study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
IMAGE = encoded(tiny_image("2.25.1", 1, 0))


@pytest.fixture
def service(tmp_path, monkeypatch):
    limits = {"max_instance_mb": 1, "max_study_instances": 4}
    return SteppedService(tmp_path / "data", monkeypatch, dicom=limits)


def test_the_bytes_are_kept_as_they_came_and_privately(service):
    misspelt = encoded(tiny_image("2.25.1", 1, 0, PatientName="PHANTÖM"))
    misspelt = misspelt.replace(b"ISO_IR 192", b"ISO IR 19Z")
    assert service.receive([misspelt, misspelt]) == ["stored", "duplicate"]
    assert [path.read_bytes() for path in service.images_on_disk()] == [misspelt]
    paths = [service.settings.data_dir, *service.settings.data_dir.rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "not_dicom"),
        (IMAGE[:140], "not_dicom"),
        (IMAGE + bytes(2**20), "too_large"),
        (encoded(tiny_image("2.25.1", 1, 0, StudyInstanceUID="")), "bad_uid"),
        (encoded(tiny_image("2.25.12345", 1, 0)).replace(b"2.25.12345", b"../../../x"), "bad_uid"),
    ],
    ids=["empty", "cut", "large", "no uid", "path"],
)
def test_bad_files_are_refused_with_their_cause_and_leave_nothing(service, content, code):
    with pytest.raises(UnusableInputError) as refusal:
        service.receive([content])
    assert (refusal.value.code, service.images_on_disk()) == (code, [])


def test_a_study_has_a_limit(service):
    with pytest.raises(UnusableInputError, match="limit"):
        service.receive(tiny_study())
    assert len(service.images_on_disk()) == service.study().instance_count == 4


def test_a_nearly_full_disk_is_a_temporary_refusal(tmp_path, monkeypatch):
    service = SteppedService(tmp_path, monkeypatch, storage={"min_free_mb": 2**40})
    with pytest.raises(TemporaryError, match="nearly full"):
        service.receive([IMAGE])


@given(st.lists(st.tuples(st.integers(128, 800), st.integers(0, 255)), max_size=6), st.integers(0))
def test_any_damage_is_read_or_refused(changes, length):
    content = bytearray(IMAGE)
    for index, value in changes:
        content[index] = value
    try:
        fields = Arrival(bytes(content[: len(content) - length % 900])).study_fields()
    except UnusableInputError as error:
        assert error.code == "not_dicom"
    else:
        assert "\0" not in "".join(map(str, fields.values()))


def test_a_deflated_file_is_read_without_inflating_its_pixels():
    image = tiny_image("2.25.1", 1, 0)
    image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    content = encoded(image)
    start = 144 + int.from_bytes(content[140:144], "little")
    body = zlib.decompress(content[start:], -15) + bytes(8 * 2**20)
    # The stream's broken end would raise if it were ever reached.
    bomb = content[:start] + zlib.compress(body, wbits=-15)[:-20] + b"\xff" * 20
    assert Arrival(bomb).study_uid == "2.25.1"


def test_the_worklist_searches_filters_and_pages(service):
    names = ["PHANTÖM^ÉINS", "PHANTOM^100%", "ファントム^三"]
    for number, name in enumerate(names, 1):
        dated = {"PatientName": name, "StudyDate": f"2026010{number}"}
        service.receive([tiny_image(f"2.25.{number}", 1, 0, **dated)])

    def found(**query):
        with service.database.session() as session:
            return [study.patient_name for study in worklist(session, **query).studies]

    assert found() == names[::-1]
    assert found(search="eins, phantom") == names[:1]
    assert found(search="%") == names[1:2]
    assert found(search="三") == names[2:]
    assert found(since=date(2026, 1, 2), until=date(2026, 1, 2)) == names[1:2]
    assert found(page=99, page_size=2) == names[:1]
    assert found(states=["held"]) == found(with_marks=True) == []
