import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from sidelight.cli import main
from sidelight.notes import RESEARCH_NOTICE
from sidelight.phantom import other_scans
from sidelight.phantom.dicom import write_series
from sidelight.reports.result import StudyResult
from tests.support.ct_files import STUDY_UID, ct_series, save, two_positions
from tests.support.made_up_studies import POLYP, readings, view
from tests.support.needs import shared
from tests.support.phantoms import small_study, small_study_folder


def analyze(*paths, out):
    arguments = ["analyze", *map(str, paths), "--out", str(out)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def only_result(out):
    [folder] = out.iterdir()
    return StudyResult.read(folder)


def test_a_simulated_study_has_its_polyps_marked_and_paired(tmp_path):
    run = analyze(small_study_folder(), out=tmp_path)
    result = only_result(tmp_path)
    assert (run.exit_code, result.status) == (0, "analyzed")
    assert result.headline in run.stdout and RESEARCH_NOTICE in run.stdout
    assert (tmp_path / result.study_uid / "report.html").exists()
    for index, simulated in enumerate(small_study().views):
        marks = np.array([m.center_lps_mm for m in result.findings if m.series_index == index])
        largest = max(simulated.polyps, key=lambda polyp: polyp.diameter_mm)
        assert np.linalg.norm(marks - largest.center_lps_mm, axis=1).min() < 5
    assert result.lesion_count < len(result.findings)


def test_the_real_pair_is_one_study_with_two_positions(tmp_path):
    pair = shared("data/ct/walter-reed-pair")
    command = [sys.executable, "-m", "sidelight", "analyze", pair, "--out", tmp_path]
    run = subprocess.run(command, capture_output=True, text=True)
    result = only_result(tmp_path)
    assert (run.returncode, result.status) == (0, "analyzed")
    assert run.stderr.splitlines()[1:] == [
        "Reading the headers",
        "Reading the supine scan",
        "Reading the prone scan",
        "Writing the reports",
    ]
    assert [(s.position, s.images) for s in result.series] == [("supine", 462), ("prone", 481)]
    for mark in result.findings:  # Not in the lungs, and not outside the body.
        line = np.array(result.series[mark.series_index].centreline_lps_mm)
        assert np.linalg.norm(line - mark.center_lps_mm, axis=1).min() < 50


@pytest.mark.parametrize(
    ("scan", "description", "status"),
    [
        (other_scans.chest, "", "declined"),
        (other_scans.unprepared_abdomen, "", "declined"),
        (other_scans.deflated_colonography, "", "failed"),
    ],
)
def test_scans_without_a_distended_colon_get_no_marks(tmp_path, scan, description, status):
    write_series(scan(), tmp_path / "in", description=description)
    run = analyze(tmp_path / "in", out=tmp_path / "out")
    result = only_result(tmp_path / "out")
    assert (run.exit_code, result.status, result.findings) == (1, status, ())
    assert "Not examined" in run.stdout


def test_folders_without_images_say_so(tmp_path):
    run = analyze(tmp_path, out=tmp_path / "out")
    assert (run.exit_code, run.stderr) == (
        1,
        "Error: Nothing was examined: there are no files to read.\n",
    )
    (tmp_path / "study.zip").write_bytes(b"PK")
    (tmp_path / "cut.dcm").write_bytes(bytes(128) + b"DICM\2")
    run = analyze(tmp_path, out=tmp_path / "out")
    assert run.exit_code == 1
    assert "1 file (not DICOM) and 1 file (cut short or damaged). Unzip first." in run.stderr
    assert "cut.dcm" in run.stderr
    assert analyze(tmp_path / "nowhere", out=tmp_path / "out").exit_code == 2


def test_one_declined_study_does_not_stop_the_next(tmp_path):
    save(ct_series([0], number=3, StudyInstanceUID="2.25.7"), tmp_path / "in" / "a")
    save(two_positions(), tmp_path / "in" / "b")
    with readings(view(POLYP)):
        run = analyze(tmp_path / "in", out=tmp_path / "out")
    statuses = [StudyResult.read(tmp_path / "out" / uid).status for uid in ("2.25.7", STUDY_UID)]
    assert (run.exit_code, statuses) == (1, ["declined", "analyzed"])
    assert "sigmoid colon, 25 cm from the anus" in run.stdout


def test_a_study_too_large_for_the_memory_gets_a_failure_report(tmp_path):
    save(two_positions(), tmp_path / "in")
    with readings(view(POLYP), MemoryError()):
        run = analyze(tmp_path / "in", out=tmp_path / "out")
    result = only_result(tmp_path / "out")
    assert (run.exit_code, result.status, len(result.reports)) == (1, "failed", 3)
    assert "ran out of memory" in run.stdout


def test_links_overlapping_paths_and_earlier_output_change_nothing(tmp_path):
    paths = save(two_positions(), tmp_path / "images")
    (tmp_path / "images" / "loop").symlink_to(tmp_path)
    for _ in range(2):
        with readings(view()):
            run = analyze(tmp_path, paths[0], out=tmp_path / "out")
        result = only_result(tmp_path / "out")
        assert (run.exit_code, result.status, result.notes) == (0, "analyzed", ())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_study_uid_never_leads_out_of_the_output_folder(tmp_path):
    save(ct_series([0], StudyInstanceUID="../escaped"), tmp_path / "in")
    analyze(tmp_path / "in", out=tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]
    assert only_result(tmp_path / "out").study_uid == "../escaped"
