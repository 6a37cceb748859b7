import json
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread, uid

from sidelight.analysis.cache import ReadingCache
from sidelight.analysis.study import analyze_study, read_ahead, write_failure
from sidelight.colon.findings import Distension, Segment, Stretch
from sidelight.inference.registry import active_model
from sidelight.notes import Note
from sidelight.reports.arrays import load_cube, load_silhouette
from sidelight.reports.result import StudyResult
from tests.support.ct_files import CORONAL, ct_series, ramp_hu, save, two_positions
from tests.support.made_up_studies import POLYP, analyze, readings, unread, view

NO_COLON, FLAT = unread(Distension.NO_COLON), unread(Distension.TOO_LITTLE_GAS)


def codes(result):
    return [note.code for note in result.notes]


def collapsed(z_mm, segment=None, length_mm=30):
    stretch = Stretch("collapsed", (0, 0, z_mm), (0, 0, z_mm + length_mm), length_mm, segment)
    return view(unexamined=(stretch,), notes=(Note("colon_collapsed", "Not examined."),))


def test_two_views_of_a_polyp_are_one_lesion(tmp_path):
    large = replace(POLYP, center_lps_mm=(2, -3, 150), diameter_mm=12.04, distance_from_anus_mm=400)
    result = analyze(tmp_path, two_positions(), view(POLYP, large), view(POLYP))
    assert (result.status, result.lesion_count, result.size_category) == ("analyzed", 2, "C3")
    assert [(m.number, m.series_index, m.lesion, m.diameter_mm) for m in result.findings] == [
        (1, 0, 1, 7),
        (2, 0, 2, 12),
        (3, 1, 1, 7),
    ]
    first, second, partner = (mark.tracking_uid for mark in result.findings)
    assert first == partner != second
    assert StudyResult.read(tmp_path / "out") == result


def test_findings_json_has_the_fixed_fields(tmp_path):
    analyze(tmp_path, ct_series(), view(POLYP))
    written = json.loads((tmp_path / "out" / "findings.json").read_text())
    [series], [mark] = written["series"], written["findings"]
    assert (written["study_uid"], written["status"]) == ("2.25.1", "partial")
    assert written["notes"][0]["code"] == "single_position"
    assert written["model"]["evidence"] == active_model("colon").card.evidence
    assert (series["position"], series["status"], series["notes"]) == ("supine", "analyzed", [])
    assert (mark["series_uid"], mark["center_lps_mm"]) == (series["series_uid"], [2, -3, 5])
    assert [c["value"] for c in mark["contributions"]] == [0.91, 49, None]


def test_the_pixels_around_a_mark_outlive_the_images(tmp_path):
    result = analyze(tmp_path, two_positions(), view(POLYP))
    for mark in result.findings:
        cube = load_cube(tmp_path / "out", result, mark)
        index = tuple(np.rint(cube.to_index_zyx(mark.center_lps_mm)).astype(int))
        assert cube.hu[index] == ramp_hu(mark.center_lps_mm)
    assert load_silhouette(tmp_path / "out", result.series[1]).depth_mm.shape == (6, 7)


@pytest.mark.parametrize(
    ("views", "status"),
    [
        ((collapsed(0, Segment.SIGMOID), view()), "analyzed"),
        ((collapsed(-150, Segment.SIGMOID), collapsed(100, Segment.ASCENDING)), "analyzed"),
        ((collapsed(-150, Segment.SIGMOID), collapsed(100, Segment.SIGMOID)), "partial"),
        ((collapsed(0, Segment.SIGMOID), collapsed(20, Segment.DESCENDING)), "partial"),
        ((collapsed(-150), collapsed(100)), "analyzed"),
        ((collapsed(-150, length_mm=0), collapsed(100)), "partial"),
    ],
)
def test_a_stretch_is_always_listed_and_counts_unless_another_view_shows_it(
    tmp_path, views, status
):
    result = analyze(tmp_path, two_positions(), *views)
    assert (result.status, result.series[0].status) == (status, "partial")
    assert "colon_collapsed" in codes(result)


def test_a_failed_position_makes_the_study_partial(tmp_path):
    result = analyze(tmp_path, two_positions(), FLAT, view(POLYP))
    assert [result.status] + [s.status for s in result.series] == ["partial", "failed", "analyzed"]
    assert result.findings[0].series_index == 1
    assert {"too_little_gas", "single_position"} <= set(codes(result))


@pytest.mark.parametrize(
    ("images", "reading", "status"),
    [
        (ct_series, NO_COLON, "declined"),
        (ct_series, FLAT, "declined"),
        (two_positions, NO_COLON, "declined"),
        (two_positions, FLAT, "failed"),
        (ct_series, replace(FLAT, rectal_tube=True), "failed"),
        (lambda: ct_series(StudyDescription="Colon cancer staging"), FLAT, "declined"),
        (lambda: ct_series(StudyDescription="CT COLONOGRAPHY"), FLAT, "failed"),
        (lambda: ct_series(ProtocolName="Abdomen^Kolo_grafie"), FLAT, "failed"),
        (lambda: ct_series(SeriesDescription="Coloscanner"), NO_COLON, "failed"),
        (
            lambda: ct_series(SpecificCharacterSet="ISO_IR 192", ProtocolName="大腸CT"),
            FLAT,
            "failed",
        ),
        (lambda: ct_series(StudyDescription="HEAD"), view(), "partial"),
        (lambda: ct_series(RescaleSlope=None), view(), "declined"),
        (lambda: ct_series(RescaleSlope=None, BodyPartExamined="COLON"), view(), "failed"),
        (lambda: ct_series(orientation=CORONAL, ProtocolName="CTC"), view(), "failed"),
        (lambda: ct_series(Rows=9), view(), "failed"),
        (lambda: ct_series(SOPClassUID=uid.MRImageStorage, ProtocolName="CTC"), view(), "declined"),
    ],
)
def test_only_a_colonography_sends_anything_to_the_pacs(tmp_path, images, reading, status):
    result = analyze(tmp_path, images(), reading)
    assert (result.status, result.findings) == (status, ())
    assert result.notes
    assert len(list((tmp_path / "out").glob("*.dcm"))) == (0 if status == "declined" else 3)


def test_a_thinner_scan_without_a_colon_does_not_hide_the_colonography(tmp_path):
    chest = ct_series(range(100, 130), number=1)
    colon = ct_series(range(0, 30, 2), number=2, SliceThickness=2)
    result = analyze(tmp_path, chest + colon, NO_COLON, view(POLYP))
    assert [series.series_number for series in result.series] == [2]
    assert len(result.findings) == 1


def test_a_series_whose_field_of_view_changes_is_not_called_whole(tmp_path):
    images = two_positions()
    same_series = {"SeriesInstanceUID": images[0].SeriesInstanceUID, "PixelSpacing": [3, 3]}
    result = analyze(tmp_path, images + ct_series(range(12, 42), number=3, **same_series))
    assert (result.status, codes(result)[-1]) == ("partial", "series_in_pieces")


def test_a_header_that_the_description_contradicts_names_no_segment(tmp_path):
    images = ct_series() + ct_series(number=2, SeriesDescription="PRONE")
    result = analyze(tmp_path, images, view(POLYP))
    assert [series.position for series in result.series] == ["supine", "prone"]
    assert [mark.segment for mark in result.findings] == ["sigmoid", None]
    assert codes(result) == ["position_uncertain"]


def test_two_scans_labelled_alike_are_both_read_but_not_called_two_positions(tmp_path):
    result = analyze(tmp_path, ct_series() + ct_series(number=2, FrameOfReferenceUID="2.25.9"))
    assert (result.status, len(result.series), codes(result)) == ("partial", 2, ["same_position"])


def test_two_patients_get_no_report_under_either_name(tmp_path):
    result = analyze(tmp_path, ct_series() + ct_series(number=2, PatientID="OTHER"))
    assert (result.status, codes(result), result.reports) == ("failed", ["two_patients"], ())
    assert result.identity.patient_id == ""


def test_no_files_and_a_fault_in_the_detector_are_failures(tmp_path):
    assert analyze_study([], active_model("colon"), tmp_path).status == "failed"
    result = analyze(tmp_path, two_positions(), IndexError(), IndexError())
    assert (result.status, codes(result)[1]) == ("failed", "internal_error")


def test_a_model_that_no_longer_fits_its_features_fails_a_study_and_declines_none(tmp_path):
    with patch.dict("sidelight.colon.reading.FEATURES", clear=True):
        result = analyze_study(save(ct_series(), tmp_path), active_model("colon"), tmp_path / "out")
    assert (result.status, codes(result)) == ("failed", ["not_examined", "features_changed"])


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return save(two_positions(), tmp_path_factory.mktemp("pair"))


def analyze_with_first_file(content, pair):
    with tempfile.TemporaryDirectory() as folder, readings(view()):
        (changed := Path(folder, "first.dcm")).write_bytes(content)
        return analyze_study([changed, *pair[1:]], active_model("colon"), Path(folder, "out"))


@given(share=st.floats(0, 0.999))
def test_a_file_cut_anywhere_makes_the_study_partial(pair, share):
    content = pair[0].read_bytes()
    result = analyze_with_first_file(content[: int(share * len(content))], pair)
    assert result.status == "partial"
    assert {"damaged_files", "unreadable_images"} & set(codes(result))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(damage=st.dictionaries(st.integers(132, 800), st.integers(0, 255), min_size=1, max_size=4))
def test_damage_to_a_header_never_raises(pair, damage):
    content = bytearray(pair[0].read_bytes())
    for place, byte in damage.items():
        content[place] = byte
    result = analyze_with_first_file(content, pair)
    assert result.status == "analyzed" or result.notes


def test_a_position_read_ahead_is_not_read_again_unless_it_has_grown(tmp_path, pair):
    model, cache = active_model("colon"), ReadingCache()
    with readings(view(POLYP)) as read_view:
        read_ahead(pair[:22], model, cache)
        result = analyze_study(pair, model, tmp_path, cache=cache)
    assert [len(call.args[0].hu) for call in read_view.call_args_list] == [12, 10, 12]
    assert (result.status, len(result.findings)) == ("analyzed", 2)


def test_a_failure_report_replaces_the_marks_and_names_its_predecessors(tmp_path):
    first = analyze(tmp_path, two_positions(), view(POLYP))
    files, crash = (tmp_path / "in").iterdir(), Note("crashed", "The analysis crashed.")
    second = write_failure(files, None, tmp_path / "out", crash, predecessors=first.reports)
    assert (second.status, second.notes, len(second.series)) == ("failed", (crash,), 2)
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"findings.json", *(report.file for report in second.reports)}
    for old, new in zip(first.reports[:2], second.reports[:2], strict=True):
        [study] = dcmread(tmp_path / "out" / new.file).PredecessorDocumentsSequence
        [series] = study.ReferencedSeriesSequence
        [named] = series.ReferencedSOPSequence
        assert named.ReferencedSOPInstanceUID == old.sop_instance_uid != new.sop_instance_uid
