import zlib

import pytest
from pydicom import uid
from pytest import approx

from sidelight.errors import UnusableInputError
from sidelight.imaging import attributes
from sidelight.imaging.grouping import ct_instances
from sidelight.imaging.headers import read_files, split_by_study
from sidelight.imaging.selection import count_positions, select_scans
from tests.support.ct_files import CORONAL, TURNED, ct_series, save, two_positions


def select(images, folder):
    return select_scans(ct_instances(read_files(save(images, folder)).instances))


def chosen(selection):
    return [(scan.position, scan.stacks[0].first.series_number) for scan in selection.scans]


def test_the_thinnest_whole_axial_series_of_each_position_is_chosen(tmp_path):
    images = [
        *ct_series(range(0, 41, 5), number=1, SliceThickness=5),
        *ct_series(range(0, 41, 2), number=2, SliceThickness=2),
        *ct_series(range(10), number=3),  # Thinner, but only a quarter of the scan.
        *ct_series(range(40), number=4, ImageType=["DERIVED", "SECONDARY", "REFORMATTED"]),
        *ct_series(number=5, orientation=CORONAL),
        *ct_series(number=6, ImageType=["DERIVED", "SECONDARY", "MIP"]),
        *ct_series(number=7, SOPClassUID=uid.SecondaryCaptureImageStorage),
        *ct_series(range(0, 41, 5), number=8, SliceThickness=5, PatientPosition="FFP"),
    ]
    selection = select(images, tmp_path)
    assert chosen(selection) == [("supine", 2), ("prone", 8)]
    assert sorted(note.message for note in selection.notes) == [
        "Series 4: left out 40 images (reformat).",
        "Series 5: left out 12 images (not axial).",
        "Series 6: left out 12 images (projection or screen picture).",
    ]


def test_a_localizer_or_a_picture_inside_the_series_is_left_out_and_noted(tmp_path):
    images = ct_series(range(14))
    images[12].ImageType = ["ORIGINAL", "PRIMARY", "LOCALIZER"]
    del images[13].ImagePositionPatient
    selection = select(images, tmp_path)
    assert len(selection.scans[0].stacks[0].frames) == 12
    assert [note.code for note in selection.notes] == ["localizer_left_out", "image_left_out"]


@pytest.mark.parametrize(
    ("stated", "orientation", "position"),
    [
        ("FFS", TURNED, "supine"),
        ("HFP", (1, 0, 0, 0, 1, 0), "prone"),
        ("HFDL", TURNED, "left_decubitus"),
        ("FFDR", TURNED, "right_decubitus"),
        (None, (-1, 0, 0, 0, 1, 0), "supine"),
        ("", TURNED, "prone"),
        (None, (0, -1, 0, 1, 0, 0), "left_decubitus"),
        (None, (0, 1, 0, -1, 0, 0), "right_decubitus"),
    ],
)
def test_position_is_as_stated_or_else_as_pictured(tmp_path, stated, orientation, position):
    images = ct_series(orientation=orientation, PatientPosition=stated)
    assert chosen(select(images, tmp_path)) == [(position, 1)]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"SeriesDescription": "Colon_Bauchlage 1.0"}, [("supine", 1), ("prone", 2)]),
        ({"SeriesDescription": "LT DECUB"}, [("supine", 1), ("left_decubitus", 2)]),
        ({"orientation": TURNED}, [("supine", 1), ("prone", 2)]),
        ({"AcquisitionTime": "120400"}, [("supine", 1), ("supine", 2)]),
        ({"FrameOfReferenceUID": "2.25.9"}, [("supine", 1), ("supine", 2)]),
        ({"AcquisitionTime": "120001", "ConvolutionKernel": "BONE"}, [("supine", 1)]),
        ({"SeriesDescription": "supine and prone"}, [("supine", 1)]),
    ],
)
def test_two_scans_under_one_stated_position(tmp_path, second, expected):
    images = ct_series(AcquisitionTime="120000") + ct_series(number=2, **second)
    assert chosen(select(images, tmp_path)) == expected
    assert count_positions(tmp_path.iterdir()) == len(dict(expected))


def test_two_acquisitions_in_one_series_are_split(tmp_path):
    images = ct_series(AcquisitionNumber=1)
    images += ct_series(
        number=2, AcquisitionNumber=2, SeriesInstanceUID=images[0].SeriesInstanceUID
    )
    [scan] = select(images, tmp_path).scans
    assert [(len(stack.frames), stack.has_duplicates) for stack in scan.stacks] == [(12, False)] * 2


@pytest.mark.parametrize("offset_mm", [0.3, 0.5])
@pytest.mark.parametrize("second", [{"AcquisitionNumber": 2}, {"SliceThickness": 2}])
def test_interleaved_acquisitions_are_never_merged_into_one_volume(tmp_path, offset_mm, second):
    same_series = {"SeriesInstanceUID": "2.25.2001", "AcquisitionNumber": 1}
    images = ct_series(**same_series)
    images += ct_series([z + offset_mm for z in range(12)], number=2, **same_series | second)
    [scan] = select(images, tmp_path).scans
    assert [(len(stack.frames), stack.step_mm) for stack in scan.stacks] == [(12, approx(1))] * 2


def test_an_image_sent_again_under_a_new_uid_counts_once(tmp_path):
    selection = select(ct_series([*range(12), 4, 4]), tmp_path)
    assert [len(stack.frames) for stack in selection.scans[0].stacks] == [12]
    assert selection.notes[0].message == "Series 1: left out 2 images (a copy of another)."


@pytest.mark.parametrize(
    ("stated", "expected"), [("HFP", [("supine", 1), ("prone", 2)]), (None, [("supine", 1)])]
)
def test_a_reformat_is_used_only_for_a_position_that_nothing_else_shows(tmp_path, stated, expected):
    reformat = {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", "MPR"], "PatientPosition": stated}
    images = ct_series() + ct_series(number=2, orientation=TURNED, **reformat)
    assert chosen(select(images, tmp_path)) == expected


def test_a_thick_scan_of_the_whole_trunk_does_not_beat_a_thin_one_of_the_abdomen(tmp_path):
    trunk = ct_series(range(0, 801, 40), SliceThickness=40)
    abdomen = ct_series(range(0, 421, 20), number=2, SliceThickness=20)
    assert chosen(select(trunk + abdomen, tmp_path)) == [("supine", 2)]


def test_a_scan_whose_acquisition_number_rises_as_it_goes_stays_whole(tmp_path):
    images = ct_series(range(24))
    for index, image in enumerate(images):
        image.AcquisitionNumber = index // 4
        image.SliceThickness = ["1", "1.000001"][index % 2]
    [scan] = select(images, tmp_path).scans
    assert [len(stack.frames) for stack in scan.stacks] == [24]


def test_copies_count_once_and_a_whole_copy_beats_a_cut_one(tmp_path):
    cut, whole = save(ct_series(), tmp_path / "a"), save(ct_series(), tmp_path / "b")
    cut[3].write_bytes(cut[3].read_bytes()[:-20])
    instances = ct_instances(read_files(cut + whole).instances)
    assert (len(instances), instances[3].path) == (12, whole[3])


@pytest.mark.parametrize(
    ("other", "code"),
    [
        ({"number": 2, "PatientID": "OTHER"}, "two_patients"),
        ({"number": 2, "StudyInstanceUID": "2.25.7"}, "two_studies"),
        ({"z_mm": [50]}, "conflicting_images"),
        ({"z_mm": [0], "RescaleIntercept": -5}, "conflicting_images"),
    ],
)
def test_images_that_contradict_each_other_are_never_merged(tmp_path, other, code):
    with pytest.raises(UnusableInputError) as refusal:
        select(ct_series() + ct_series(**other), tmp_path)
    assert refusal.value.code == code
    assert count_positions(tmp_path.iterdir()) == 0


def test_positions_are_counted_as_they_arrive(tmp_path):
    paths = save(two_positions(), tmp_path)
    assert [count_positions(paths[:arrived]) for arrived in (0, 1, 12, 24)] == [0, 0, 1, 2]


def test_files_of_no_study_go_with_their_neighbours(tmp_path):
    paths = save(ct_series(), tmp_path / "a")
    paths += save(ct_series(number=2, StudyInstanceUID="2.25.7"), tmp_path / "b")
    paths[0].write_bytes(paths[0].read_bytes()[:200])
    paths[1].write_bytes(b"")
    for name in ("readme.txt", "DICOMDIR", "._0001.dcm"):
        paths.append(tmp_path / "b" / name)
        paths[-1].write_text("no image")
    first, second = split_by_study(read_files(paths)).values()
    assert (len(first.instances), first.damaged, first.stray) == (10, paths[:2], [])
    assert (len(second.instances), second.damaged, len(second.stray)) == (12, [], 2)


def test_a_file_without_preamble_or_meta_is_read(tmp_path):
    [image] = ct_series([0])
    del image.file_meta
    image.save_as(tmp_path / "IM1", implicit_vr=True, little_endian=True)
    [instance] = read_files([tmp_path / "IM1"]).instances
    assert instance.attributes.pixel_length == len(image.PixelData)


def test_endless_and_exploding_headers_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(attributes, "MAX_INFLATED_BYTES", 2**20)
    [path] = save(ct_series([0]), tmp_path, uid.DeflatedExplicitVRLittleEndian)
    content = path.read_bytes()
    meta_end = 144 + int.from_bytes(content[140:144], "little")
    inflated = zlib.decompress(content[meta_end:], -15) + bytes(2**21)
    path.write_bytes(content[:meta_end] + zlib.compress(inflated, wbits=-15))
    endless = tmp_path / "zeros"
    endless.write_bytes(content[:132] + bytes(2**21))
    assert read_files([path, endless]).damaged == [path, endless]
