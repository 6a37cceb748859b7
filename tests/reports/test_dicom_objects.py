"""What outside validators and readers make of our objects."""

import subprocess
from io import BytesIO
from pathlib import Path

import highdicom
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset, dcmread, uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from sidelight.reports.canvas import MARK
from sidelight.reports.encoding import encode_file, plain
from sidelight.reports.result import StudyResult
from tests.support.ct_files import ct_series
from tests.support.made_up_studies import (
    CENTER_LPS_MM,
    POLYP,
    analyze,
    four_outcomes,
    items,
    numeric,
    view,
)
from tests.support.needs import program

OUTCOMES = ("positive", "negative", "partial", "failed")
PIXELMED = Path("/usr/share/java/pixelmed.jar")
# Java's default limits on XPath are too low for PixelMed's stylesheets.
XPATH_LIMITS = [f"-Djdk.xml.xpath{name}OpLimit=0" for name in ("Expr", "Total")] + [
    "-Djdk.xml.xpathExprGrpLimit=0"
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return four_outcomes(tmp_path_factory.mktemp("outcomes"))


def complaints(tool, path):
    run = subprocess.run([program(tool), path], capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stderr
    return run.stderr.splitlines()


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_dsrdump_reads_both_reports_without_complaint(folders, outcome):
    for name in ("colon-cad.dcm", "measurements.dcm"):
        lines = complaints("dsrdump", folders[outcome] / name)
        assert [line for line in lines if "template constraints" not in line] == []


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_dciodvfy_accepts_every_object(folders, outcome, tmp_path):
    # It does not know the Colon CAD class, whose modules are those of Comprehensive 3D SR.
    relabelled = dcmread(folders[outcome] / "colon-cad.dcm")
    relabelled.SOPClassUID = uid.Comprehensive3DSRStorage
    relabelled.save_as(tmp_path / "relabelled.dcm", enforce_file_format=True)
    others = [path for path in folders[outcome].glob("*.dcm") if path.name != "colon-cad.dcm"]
    for path in [tmp_path / "relabelled.dcm", *others]:
        assert [line for line in complaints("dciodvfy", path) if "Error" in line] == []


def test_pixelmed_accepts_tid_1500(folders):
    if not PIXELMED.exists():
        pytest.skip("needs PixelMed")
    for outcome in OUTCOMES:
        java = [program("java"), *XPATH_LIMITS, "-XX:TieredStopAtLevel=1", "-cp", PIXELMED]
        report = folders[outcome] / "measurements.dcm"
        run = subprocess.run(
            [*java, "com.pixelmed.validate.DicomSRValidator", report],
            capture_output=True,
            text=True,
        )
        assert run.stdout.splitlines() == [
            "Found Comprehensive3DSR IOD",
            "Found Root Template TID_1500 (MeasurementReport)",
            "Root Template Validation Complete",
            "IOD validation complete",
        ]


def test_highdicom_finds_each_mark_with_its_box_point_size_and_reasons(folders):
    path = folders["positive"] / "measurements.dcm"
    groups = highdicom.sr.srread(path).content.get_planar_roi_measurement_groups()
    result = StudyResult.read(folders["positive"])
    assert [group.tracking_uid for group in groups] == [m.tracking_uid for m in result.findings]
    corners = groups[0].roi.value
    assert len(corners) == 5 and (corners[0] == corners[-1]).all()
    values = {one.name.value: one.value for one in groups[0].get_measurements()}
    reasons = [value for name, value in values.items() if name.startswith("c.")]
    assert (values["81827009"], values["score"], reasons) == (7, 0.9, [5, 1.5, -0.3])
    assert values["baseline"] + sum(reasons) == pytest.approx(values["log_odds"])
    report = dcmread(path)
    assert tuple(items(report, "111010")[0].GraphicData) == CENTER_LPS_MM
    assert numeric(items(report, "angle_with_a_long_name")[0]) == 49


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_every_object_says_how_the_study_ended_and_what_it_is_not(folders, outcome):
    result = StudyResult.read(folders[outcome])
    assert len(result.caveats) == 4
    for report in result.reports:
        content = (folders[outcome] / report.file).read_bytes()
        written = dcmread(BytesIO(content))
        assert written.SeriesDescription.startswith("RESEARCH")
        assert written.SOPInstanceUID == report.sop_instance_uid
        assert all(plain(line).encode() in content for line in (result.headline, *result.caveats))
    assert len({report.series_uid for report in result.reports}) == 3


def test_the_four_outcomes_differ_in_words_codes_and_pictures(folders):
    headlines, codes, titles = set(), set(), set()
    for folder in folders.values():
        headlines.add(StudyResult.read(folder).headline)
        [outcome] = items(dcmread(folder / "measurements.dcm"), "outcome")
        codes.add(outcome.ConceptCodeSequence[0].CodeValue)
        titles.add(dcmread(folder / "key-image-00.dcm").pixel_array[:48].tobytes())
    assert len(headlines) == len(codes) == len(titles) == 4


def test_a_key_image_rings_the_mark_where_a_radiologist_expects_it(folders):
    for name in ("key-image-01.dcm", "key-image-02.dcm"):  # Supine and prone look the same.
        axial = dcmread(folders["positive"] / name).pixel_array[84:520, 20:456]
        rows, columns = np.nonzero((axial == MARK).all(axis=-1))
        # The tile is 20 mm wide, from x = -9.5 and y = -10. The ring leaves it at the top right.
        distances_mm = np.hypot(columns / 21.8 - 9.5 - 2, rows / 21.8 - 10 + 3)
        assert len(rows) > 100
        np.testing.assert_allclose(distances_mm, 8.5, atol=0.2)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("character_set", "name", "shown"),
    [
        ("ISO_IR 100", "FANTÔME^MÜLL^^".encode("latin-1"), "FANTÔME^MÜLL^^"),
        ("ISO IR 100", "FANTÔME^A ".encode("latin-1"), "FANTÔME^A"),
        ("NO SUCH SET", b"PHANTOM^\xff\xfe", "PHANTOM^ÿþ"),
        (["", "ISO 2022 IR 87"], b"PHANTOM=" + "模型".encode("iso2022_jp"), "PHANTOM=模型"),
    ],
)
def test_identity_is_copied_byte_for_byte(tmp_path, character_set, name, shown):
    issuer = Dataset()
    issuer.LocalNamespaceEntityID = "SITE"
    images = ct_series(
        SpecificCharacterSet=character_set,
        IssuerOfPatientID="SITE",
        AccessionNumber=" A1",
        IssuerOfAccessionNumberSequence=[issuer],
    )
    for image in images:
        image["PatientName"] = RawDataElement(Tag("PatientName"), "PN", len(name), name, 0, 0, 1)
    result = analyze(tmp_path, images, view(POLYP))
    assert result.identity.patient_name == shown
    for report in result.reports:
        source, written = (
            dcmread(tmp_path / "in" / "0000.dcm"),
            dcmread(tmp_path / "out" / report.file),
        )
        for keyword in ("PatientName", "PatientID", "IssuerOfPatientID", "AccessionNumber"):
            assert written.get_item(keyword).value == source.get_item(keyword).value
        for keyword in (
            "SpecificCharacterSet",
            "StudyInstanceUID",
            "IssuerOfAccessionNumberSequence",
        ):
            assert written[keyword].value == source[keyword].value


def test_images_without_dates_or_a_frame_of_reference_still_give_readable_reports(tmp_path):
    images = ct_series(StudyDate=None, StudyTime=None, FrameOfReferenceUID=None)
    analyze(tmp_path, images, view(POLYP))
    for name in ("colon-cad.dcm", "measurements.dcm"):
        lines = complaints("dsrdump", tmp_path / "out" / name)
        assert [line for line in lines if "template constraints" not in line] == []


@given(
    words=st.text(st.characters(categories=["L", "N", "S"]), max_size=90),
    number=st.floats(allow_nan=False, allow_infinity=False, width=32),
    depth=st.integers(0, 4),
)
def test_pydicom_reads_back_what_we_encode(words, number, depth):
    item = {"TextValue": words, "NumericValue": number, "GraphicData": [number, 1], "Rows": None}
    for _ in range(depth):
        item = {"ContentSequence": [{}, item]}
    read = dcmread(BytesIO(encode_file({"SOPClassUID": "1.2", "SOPInstanceUID": "1.23", **item})))
    for _ in range(depth):
        read = read.ContentSequence[1]
    assert (read.TextValue, read.GraphicData) == (plain(words).rstrip(), [number, 1])
    assert float(read.NumericValue) == pytest.approx(number, rel=1e-8)
    assert "Rows" not in read
