import io
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelight import tables, workbook
from sidelight.errors import UnusableInputError
from sidelight.tables import (
    find_column,
    parse_numbers,
    read_rows,
    read_table,
    require_column,
    to_numbers,
    write_csv,
)

CLEAN = "id,age,psa\nCafé 1,61,6.5\n007,72,12.25\n"


def read(content, **options):
    return read_table(
        io.BytesIO(content.encode() if isinstance(content, str) else content), **options
    )


def book(*sheets, change=lambda sheet: None):
    made = openpyxl.Workbook()
    for rows in sheets:
        sheet = made.create_sheet()
        for row in rows:
            sheet.append(row)
    change(sheet)
    content = io.BytesIO()
    made.save(content)
    return content.getvalue()


def numbers(*texts, separator=";"):
    rows = "".join(f'a{separator}"{text}"\n' for text in texts)
    return parse_numbers(read(f"id{separator}x\n{rows}")["x"])


AS_SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "fixed width": CLEAN.replace("007", "007\0\0"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(" ", "\xa0").replace(",", " , "),
    "title": "Men, by age\n\n" + CLEAN.replace(",", "|"),
    "padded title": "Men,,\n,,\n" + CLEAN + ",,\n\n",
    "comments": "#Name,Age,PSA\n" + CLEAN + "# the end\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("007", "id,age,psa\n007"),
    "units": CLEAN.replace("psa\n", "psa\n,years,ng/mL\n"),
    "total and note": CLEAN + "Total,133,18.75\n\nExported on Monday\n",
    "workbook": book(
        [["Read me first"]],
        [
            ["Men"],
            [],
            [None, "id", "age", "psa"],
            [None, "Café 1", 61, 6.5],
            [None, "007", 72.0, "12,25"],
        ],
    ),
}


@pytest.mark.parametrize("expected", [(), ("AGE", "psa")])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(form, expected):
    table = read(AS_SAVED[form], expected=expected)
    assert list(table) == ["id", "age", "psa"]
    assert table["id"].tolist() == ["Café 1", "007"]
    assert to_numbers(table["age"]).tolist() == [61, 72]
    assert to_numbers(table["psa"]).tolist() == [6.5, 12.25]


def test_the_index_is_the_line_in_the_file():
    assert read('Title\n\na,b,c\n1,"two\nlines",3\n\n4,5,6').index.tolist() == [4, 7]


def test_a_record_with_only_its_id_is_kept():
    assert read(CLEAN + "\n#12\nP3\n")["id"].tolist()[2:] == ["#12", "P3"]


def test_a_shifted_row_is_named_and_costs_no_other():
    content = CLEAN + "3,60,6,5\n4,50,1\n"
    table, problems = read_rows(io.BytesIO(content.encode()))
    assert (len(table), list(problems)) == (4, [4])
    with pytest.raises(UnusableInputError, match="line 4: The row has more cells"):
        read(content)


@pytest.mark.parametrize(
    ("rows", "refused"),
    [
        ("A,8.2,\nB,8,2,\n", [3]),
        ("A,8.2,\nB,8.2,x,,,,far\n", [3]),
        ("A,8.2,\nB,8.2,x,\n", []),
        ("A,8,40,\nB,9,50,\n", []),
        ('A,8.2,"quoted" word\n', []),
    ],
)
def test_only_a_separator_that_may_have_moved_a_value_refuses_its_row(rows, refused):
    table, problems = read_rows(io.BytesIO(f"id,psa,volume\n{rows}".encode()))
    assert (len(table), list(problems)) == (rows.count("\n"), refused)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("1,2,3\n4,5,6\n", "no row of column names"),
        ('id,psa\n1,2\n3,"open', "line 3: a quotation mark"),
        ('psa,note\n1,"open\n2,lost\n3,"fine"\n', "line 2: a quotation mark"),
        ("psa,psa\n1,2\n", "two columns named 'psa'"),
        (b"\x89PNG\0\0IHDR", "NUL"),
        (b"PK\x03\x04 and no more", "damaged"),
        (book([["psa"], [1]], [["psa"], [2]]), "same columns on the sheets"),
    ],
    ids=range(8),
)
def test_an_unusable_file_gets_its_cause(content, cause):
    with pytest.raises(UnusableInputError, match=cause):
        read(content, expected=["psa"])


def test_workbook_cells_read_as_they_show():
    rows = [["id", "day", "x"], ["P1", datetime(2024, 3, 14), 0.1 + 0.2], [None, None, "#DIV/0!"]]
    table = read(book(rows, change=lambda sheet: sheet.merge_cells("A2:A3")))
    assert table.to_numpy().tolist() == [["P1", "2024-03-14", "0.3"], ["P1", "", "#DIV/0!"]]


def test_a_workbook_that_asks_for_billions_of_cells_is_refused():
    content = book([["a", "b"], [1, 2]], change=lambda sheet: sheet.cell(1_048_576, 16_384, "far"))
    with pytest.raises(UnusableInputError, match="more than the limit"):
        read(content)


def test_a_workbook_that_unpacks_too_far_is_refused_unopened(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_MB", 1)
    content = io.BytesIO(book([["a"], [1]]))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * (2 << 20))
    with pytest.raises(UnusableInputError, match="unpacks to more than the limit"):
        read(content.getvalue())


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ("a,b\n" + "\n" * tables.MAX_LINES, "lines"),
        ("a," * tables.MAX_COLUMNS + "b\n", "columns"),
        ("a," * 999 + "b\n" + "1\n" * 25_000, "cells"),
    ],
    ids=["lines", "columns", "cells"],
)
def test_limits(content, limit):
    with pytest.raises(UnusableInputError, match=rf"over the limit of [\d,]+ {limit}"):
        read(content)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["6,5", "4,125"], [6.5, 4.125]),
        (["6.5", "4.125", "1e3"], [6.5, 4.125, 1000]),
        (["6.5", "7,5"], [6.5, 7.5]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1 234,5", "−2", "６"], [1234.5, -2, 6]),
        (["NA", "", "n/a", "3"], [np.nan, np.nan, np.nan, 3]),
    ],
)
def test_spellings_of_numbers(texts, values):
    found, problems = numbers(*texts)
    assert problems == {}
    np.testing.assert_array_equal(found, values)


@pytest.mark.parametrize("texts", [["1,234"], ["1,234", "6.5"], ["1.234", "6,5"]])
def test_an_ambiguous_number_is_never_guessed(texts):
    found, problems = numbers(*texts)
    assert np.isnan(found[2])
    assert f"'{texts[0]}' is ambiguous" in problems[2]
    advised = problems[2].removesuffix(".").split(" or ")[1]
    assert numbers(advised, *texts[1:])[0][2] == 1.234


def test_other_columns_show_the_decimal_mark():
    table = read("a;b;c\n6,5;1,234;1.234\n")
    assert to_numbers(table["b"]).tolist() == [1.234]
    assert list(parse_numbers(table["c"])[1]) == [2]


@pytest.mark.parametrize("text", ["inf", "1e999", "1_000", "<4.0", "10²", "0x10", "1.2.3"])
def test_text_among_numbers_is_named_with_its_line(text):
    with pytest.raises(UnusableInputError, match=f"Line 3, column 'x': '{text}'"):
        to_numbers(read(f"id,x\na,1\nb,{text}\n")["x"])


def test_columns_are_found_however_they_are_spelled():
    assert find_column(["Gleason Primary", "x"], "gleason_primary") == "Gleason Primary"
    assert find_column(["PSA [ng/mL]"], "psa_ng_ml") == "PSA [ng/mL]"
    assert find_column(["x"], "psa") is None
    with pytest.raises(UnusableInputError, match="Several columns"):
        find_column(read("x,x,y\n1,2,3\n"), "x")
    with pytest.raises(UnusableInputError, match=r"no column 'psa'\. Its columns are: x, y"):
        require_column(["x", "y"], "psa")


def test_written_cells_are_never_formulas():
    table = pd.DataFrame({"=a": ["=1+1", " @x", "-2.5", "-1+1", "3+4"], "n": [-1.0] * 5})
    out = io.StringIO()
    write_csv(table, out)
    assert out.getvalue().split("\n")[:6] == [
        "'=a,n", "'=1+1,-1.0", "' @x,-1.0", "-2.5,-1.0", "'-1+1,-1.0", "3+4,-1.0"
    ]  # fmt: skip
    assert table["=a"][0] == "=1+1"


cells = st.text(st.sampled_from([*"abé山−€ ,;|\t\"'\n1."]), max_size=8).map(str.strip)


@given(st.lists(st.tuples(cells, cells), max_size=6), st.sampled_from(",;\t|"), st.booleans())
def test_any_text_survives_any_separator(rows, separator, with_names):
    rows = [[f"P{number}", *row] for number, row in enumerate(rows)]
    text = pd.DataFrame(rows, columns=["id", "a", "b"]).to_csv(sep=separator, index=False)
    assert read(text, expected=["id"] * with_names).to_numpy().tolist() == rows


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_any_float_is_read_back_exactly(values):
    assert numbers(*map(repr, values), separator=",")[0].tolist() == values


@given(st.binary(max_size=60) | st.text(',;"\n\r\t a1#', max_size=40).map(str.encode))
def test_any_bytes_give_a_table_or_a_clear_error(content):
    try:
        assert read(content).index.is_unique
    except UnusableInputError as error:
        assert error.message.startswith("The file")
