import csv
import io

import pytest
from click.testing import CliRunner
from openpyxl import Workbook

from sidelight.cli import main
from sidelight.notes import RESEARCH_NOTICE

HEADER = "age,psa,gleason_primary,gleason_secondary,clinical_stage"
ROW = "64,8.2,3,4,T2a"


@pytest.fixture
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, status=0):
        path = tmp_path / "men"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        result = CliRunner().invoke(main, ["risk", str(path)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return list(csv.DictReader(io.StringIO(result.stdout))) or result.stderr

    return run


def workbook():
    book, file = Workbook(), io.BytesIO()
    for row in (["Clinic list"], [], HEADER.split(","), [64, 8.2, 3, 4, "T2a"]):
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}\r\n64;8,2;3;4;cT2A\r\n".replace(",", ";", 4).encode("utf-8-sig"),
        "Age\tPSA (ng/mL)\tGleason\tClinical stage\n64\t8.2\t3+4\tt2a\n".encode("utf-16"),
        f"Clinic list\n\n{HEADER.upper()}\n\n64 y,8.2 ng/ml,3+4=7,,T2a\n,,,,\n",
        "Age [yrs];PSA, µg/L;Primary Gleason pattern;Secondary Gleason;cT stage\n64;8,2;3;4;T2a",
        workbook(),
    ],
    ids=["semicolons", "unicode text", "typed", "headers in words", "workbook"],
)
def test_a_file_as_people_save_it_gives_the_same_risk(score, content):
    ((clean,), (saved,)) = score(f"{HEADER}\n{ROW}\n"), score(content)
    assert 0 < float(clean["risk_5y_low"]) < float(saved["risk_5y"]) == float(clean["risk_5y"])
    assert (saved["error"], saved["risk_notice"]) == ("", RESEARCH_NOTICE)


def test_a_bad_row_gets_its_own_error_and_costs_no_other(score):
    lines = [ROW, "64,-1,3,4,pT3", "64,8,2,3,4,T2a", "64,8.2", ROW]
    good, impossible, shifted, short, last = score("\n".join([HEADER, *lines]), status=1)
    assert good == last == score(f"{HEADER}\n{ROW}")[0]
    assert "psa: " in impossible["error"] and "pathological" in impossible["error"]
    assert "more cells" in shifted["error"]
    assert "clinical_stage: This is missing" in short["error"]
    assert {row["risk_5y"] + row["capra_min"] for row in (impossible, shifted, short)} == {""}


def test_a_table_of_only_bad_rows_still_comes_back(score):
    (row,) = score(f"{HEADER}\n64,x,3,4,T2a", status=1)
    assert (row["psa"], row["risk_5y"]) == ("x", "")


def test_other_columns_pass_through_but_are_never_formulas(score):
    (row,) = score(f'id,notes,=title,error,{HEADER}\n007,"Größe, ""x""",=1+1,mine,{ROW}')
    assert list(row.items())[:4] == [
        ("id", "007"),
        ("notes", 'Größe, "x"'),
        ("'=title", "'=1+1"),
        ("error (input)", "mine"),
    ]
    assert row["error"] == ""


def test_a_missing_column_is_named(score):
    assert "no column 'psa'" in score(f"{HEADER.replace('psa', 'PSA (ng/dL)')}\n{ROW}", status=1)
    assert "no column 'psa'" in score("age,gleason,clinical_stage\n64,3+4,T2a", status=1)
