import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pydicom
import pytest
from click.testing import CliRunner

from sidelight.cli import main
from sidelight.imaging.assembly import load_series
from sidelight.imaging.volume import Position, Volume
from sidelight.phantom.dicom import Layout, write_series
from tests.support.needs import program


def block(position=Position.PRONE, seed=0):
    hu = np.random.default_rng(seed).integers(-1024, 3000, (10, 6, 8), np.int16)
    return Volume(hu, (-3.5, 7.25, -100), (1.25, 0.7, 0.8), np.ones(10, bool), 1.25, position)


def phantom(*arguments):
    return CliRunner().invoke(main, ["phantom", *map(str, arguments)])


@pytest.mark.parametrize("position", list(Position)[:4])
@pytest.mark.parametrize(
    "layout",
    [
        Layout(),
        Layout(turned=True, feet_first=True, head_to_feet=False),
        Layout(turned=False, intercept=0, slope=0.5),
    ],
)
def test_every_layout_reads_back_as_the_same_volume(tmp_path, position, layout):
    volume = block(position)
    read = load_series(write_series(volume, tmp_path, layout=layout))
    assert np.array_equal(read.hu, volume.hu)
    assert read.origin_lps_mm == pytest.approx(volume.origin_lps_mm)
    assert read.spacing_zyx_mm == pytest.approx(volume.spacing_zyx_mm)
    assert read.position is position


def test_images_are_valid_and_plainly_synthetic(tmp_path):
    path = write_series(block(), tmp_path)[0]
    check = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True)
    assert check.stderr.split() == ["CTImage"]
    assert pydicom.dcmread(path).PatientName == "PHANTOM^SEED0"


def test_gaps_and_attributes_are_kept(tmp_path):
    volume = replace(block(), scanned=np.arange(10) != 4)
    paths = write_series(volume, tmp_path, attributes={"PatientName": "PHANTÖM^試験"})
    assert len(paths) == 9
    assert pydicom.dcmread(paths[0]).PatientName == "PHANTÖM^試験"


def test_other_voxels_are_another_study(tmp_path):
    images = [pydicom.dcmread(write_series(block(seed=s), tmp_path)[0]) for s in (0, 0, 1)]
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        first, again, other = (image.get(keyword) for image in images)
        assert first == again != other


def test_the_command_lists_polyps_where_the_images_have_them(tmp_path):
    assert phantom(tmp_path, "--kind", "quick", "--polyps", 2).exit_code == 0
    polyps = pd.read_csv(tmp_path / "polyps.csv")
    assert polyps.lesion.tolist() == [1, 1, 2, 2]
    prone = load_series((tmp_path / "prone").iterdir())
    for center in polyps[polyps.position == "prone"].filter(like="_lps_").to_numpy():
        assert prone.crop(center, 0).hu.item() == pytest.approx(45, abs=90)


def test_the_command_does_not_mix_studies_in_a_folder(tmp_path):
    assert phantom(tmp_path, "--kind", "head").exit_code == 0
    result = phantom(tmp_path, "--kind", "head")
    assert result.exit_code == 1
    assert "not empty" in result.output
