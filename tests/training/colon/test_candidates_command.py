import pandas as pd
import pytest
from click.testing import CliRunner

from sidelight.phantom import other_scans
from sidelight.phantom.dicom import Identity, write_series
from sidelight.studies.verdict_export import COLUMNS
from sidelight_training.cli import main
from sidelight_training.protocol.census import read_inventory
from tests.support.phantoms import small_study, small_study_folder

AXES = ["x_lps_mm", "y_lps_mm", "z_lps_mm"]


@pytest.fixture
def polyps():
    return pd.DataFrame(
        {
            "patient": "PHANTOM-0",
            "lesion": polyp.lesion,
            "position": view.volume.position,
            "diameter_mm": round(polyp.diameter_mm, 1),
            **{axis: round(mm, 1) for axis, mm in zip(AXES, polyp.center_lps_mm, strict=True)},
        }
        for view in small_study().views
        for polyp in view.polyps
    )


@pytest.fixture(scope="module")
def head_folder(tmp_path_factory):
    folder, volume = tmp_path_factory.mktemp("head"), other_scans.head()
    write_series(volume, folder, Identity.of(9, volume))
    return folder


@pytest.fixture
def run(tmp_path):
    def invoke(frame, *arguments, option="--polyps", workers=1):
        frame.to_csv(tmp_path / "list.csv", index=False)
        command = [small_study_folder(), *arguments, option, tmp_path / "list.csv"]
        command += ["--out", tmp_path / "t.csv", "--workers", workers, "--no-thumbnails"]
        return CliRunner().invoke(main, ["candidates", *map(str, command)], catch_exceptions=False)

    return invoke


def test_centres_become_labels_and_unlisted_patients_are_left_out(
    run, tmp_path, polyps, head_folder
):
    result = run(polyps, head_folder, workers=2)
    assert result.exit_code == 0, result.output
    table = pd.read_csv(tmp_path / "t.csv")
    assert len(table[table.label == 1].groupby(["volume", "lesion"])) == 6
    assert table.series_uid.nunique() == 2
    assert len(read_inventory(tmp_path / "t.inventory.csv").ids) == 6
    assert pd.read_csv(tmp_path / "t.left-out.csv").patient.tolist() == ["phantom-9"]
    assert "phantom-" not in result.output.lower().replace(str(tmp_path).lower(), "")

    assert "(2 series reused)" in run(polyps).output
    polyps.loc[0, "diameter_mm"] = 20
    assert "(1 series reused)" in run(polyps).output


def test_a_scan_without_a_colon_is_no_negative(run, tmp_path, polyps, head_folder):
    result = run(polyps[polyps.position == "supine"], head_folder, "--rest-negative")
    assert result.exit_code == 1
    assert "no distended colon" in result.output
    assert "has no row for this one" in result.output
    assert pd.read_csv(tmp_path / "t.inventory.csv").volume.str.startswith("supine").all()


def test_tcia_patients_wait_for_a_reader_whose_work_is_never_replaced(run, tmp_path, polyps):
    sheet = pd.DataFrame(
        {"TCIA Number": ["PHANTOM-0"], "Slice# polyp Supine": [120], "Slice# polyp Prone": [""]}
    )
    assert run(sheet, "--rest-negative").exit_code == 1
    assert not (tmp_path / "t.csv").exists()
    path = tmp_path / "t.to-locate.csv"
    rows = pd.read_csv(path, dtype=object)
    assert rows.slice[0] == "120"
    assert rows.series_uid.nunique() == 2

    rows["lesion"] = "A"
    rows.loc[0, AXES] = polyps.loc[0, AXES]
    rows.loc[1, "hidden"] = "yes"
    rows.to_csv(path, index=False)
    filled = path.read_bytes()
    run(sheet)
    assert path.read_bytes() == filled
    assert run(rows).exit_code == 0
    assert pd.read_csv(tmp_path / "t.inventory.csv").lesion.fillna("").tolist() == ["a", ""]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda polyps: polyps.drop(columns="position"), "'series_uid' or 'position'"),
        (lambda polyps: polyps.drop(columns="lesion"), "'lesion' name"),
        (lambda polyps: polyps.assign(lesion=1), "already has a row"),
        (lambda polyps: polyps.assign(z_lps_mm=120), "outside the scan"),
        (lambda polyps: polyps.assign(patient="PHANTOM-O"), "misspelt"),
        (lambda polyps: polyps[:0], "no polyps"),
    ],
)
def test_doubtful_lists_are_refused(run, tmp_path, polyps, spoil, cause):
    result = run(spoil(polyps), "--rest-negative")
    assert result.exit_code == 1
    assert cause in result.output
    assert not (tmp_path / "t.csv").exists()


def test_verdicts_label_only_what_was_judged(run, tmp_path, polyps):
    export = polyps[:3].rename(columns=lambda title: title.replace("_lps", ""))
    export = export.assign(
        format_version=1,
        patient="P1",
        study="S1",
        series=small_study().views[0].volume.fingerprint,
        verdict=["polyp", "not_polyp", "unsure"],
        source="reader",
        complete=False,
        training_only=True,
    ).reindex(columns=COLUMNS)
    assert run(export, option="--verdicts").exit_code == 0
    table = pd.read_csv(tmp_path / "t.csv")
    assert set(zip(table.label, table.lesion.fillna(""), strict=True)) == {(1, "s1-1"), (0, "")}
    assert len(table) < 12
    assert table.training_only.all()
    assert table.series_uid.isna().all()
    assert "reads format 1" in run(export.assign(format_version=2), option="--verdicts").output
