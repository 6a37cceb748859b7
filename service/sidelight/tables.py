"""The one reader of tables: CSV, TSV and workbooks, as people save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from sidelight import workbook
from sidelight.errors import UnusableInputError
from sidelight.table_numbers import (
    PLAIN_NUMBER,
    decimal_marks,
    is_missing,
    is_number,
    parse_numbers,
    to_numbers,
)
from sidelight.table_rows import data_rows, is_comment

__all__ = [
    "find_column",
    "inert",
    "is_missing",
    "is_number",
    "parse_numbers",
    "read_rows",
    "read_table",
    "require_column",
    "to_numbers",
    "write_csv",
]

MAX_FILE_MB = 256
MAX_LINES = 2_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 25_000_000
HEAD_LINES = 60  # The header is looked for in these.
HEAD_CHARACTERS = 1 << 20
SEPARATORS = ",;\t|"
ENCODINGS = ["utf-8", "windows-1252"]  # Unless a byte-order mark says otherwise.

_FORMULA_START = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_REPEAT_SUFFIX = re.compile(r" \(repeat \d+\)$")
# Fixed-width exports pad a cell with NULs. A longer run is a damaged file.
_NUL_PADDING = re.compile(rf'(?<!\0)\0{{1,255}}(?=[{SEPARATORS}"\r\n]|$)')
_strip = np.frompyfunc(str.strip, 1, 1)


@dataclass(frozen=True)
class _Grid:
    """The header and the cells below it. `overlong` lists the lines that spill past it."""

    header: list[str]
    cells: np.ndarray
    lines: np.ndarray
    decimal_mark: str | None
    overlong: list[int] = field(default_factory=list)


def read_table(
    source: Path | IO[bytes], name: str = "", expected: Collection[str] = ()
) -> pd.DataFrame:
    """Every cell as stripped text, indexed by line number. `expected` helps to find the header."""
    table, problems = read_rows(source, name, expected)
    for line, problem in problems.items():
        raise UnusableInputError("row_too_long", f"{_title(source, name)}, line {line}: {problem}")
    return table


def read_rows(
    source: Path | IO[bytes], name: str = "", expected: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[int, str]]:
    """As `read_table`, but rows that cannot be trusted stay, with a sentence under their line."""
    name, wanted = _title(source, name), {_key(column) for column in expected}
    if not (data := _read_bytes(source, name)):
        raise UnusableInputError("table_empty", f"{name} is empty.")
    read = _read_workbook if data.startswith(workbook.SIGNATURES) else _read_delimited
    grid = read(data, name, wanted)
    cells = _strip(grid.cells)
    filled = cells != ""
    keep = data_rows(cells, filled, grid.header)
    cells, filled, lines = cells[keep], filled[keep], grid.lines[keep]
    problems = dict.fromkeys(
        lines[np.isin(lines, grid.overlong)].tolist(),
        f"The row has more cells than the header's {len(grid.header)}. "
        "Put quotes around any value that holds the separator, such as a decimal comma.",
    )
    used = [i for i, title in enumerate(grid.header) if title or filled[:, i].any()]
    titles = _distinct([grid.header[i] or f"column {i + 1}" for i in used], wanted, name)
    table = pd.DataFrame(cells[:, used], pd.Index(lines, name="line"), titles, dtype="str")
    table.attrs["decimal_mark"] = grid.decimal_mark
    return table, problems


def find_column(columns: pd.DataFrame | Iterable[str], *names: str) -> str | None:
    """The header that spells one of `names`, whatever its case, spaces and punctuation."""
    titles = [str(title) for title in columns]
    for name in names:
        found = [title for title in titles if _key(_REPEAT_SUFFIX.sub("", title)) == _key(name)]
        if len(found) == 1 or (name in titles and not any(map(_REPEAT_SUFFIX.search, found))):
            return name if name in titles else found[0]
        if found:
            raise UnusableInputError(
                "column_repeated",
                f"Several columns could be '{name}': {', '.join(found)}. Rename all but one.",
            )
    return None


def require_column(columns: pd.DataFrame | Iterable[str], *names: str) -> str:
    titles = [str(title) for title in columns]
    if (found := find_column(titles, *names)) is None:
        shown = ", ".join(title[:40] for title in titles[:30]) + ", ..." * (len(titles) > 30)
        raise UnusableInputError(
            "column_missing", f"The table has no column '{names[0]}'. Its columns are: {shown}."
        )
    return found


def write_csv(table: pd.DataFrame, target: Path | IO[str] | IO[bytes]) -> None:
    """UTF-8 without the index. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = table.rename(columns=inert)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            risky = {text: inert(text) for text in column.unique() if _is_formula(text)}
            if risky:
                safe.isetitem(position, [risky.get(text, text) for text in column])
    safe.to_csv(target, index=False, lineterminator="\n")


def inert(value: object) -> object:
    return f"'{value}" if _is_formula(value) else value


def _is_formula(value: object) -> bool:
    if not isinstance(value, str) or not _FORMULA_START.match(value):
        return False
    return value != "-" and not PLAIN_NUMBER.fullmatch(value.replace(",", "."))


def _key(title: str) -> str:
    return re.sub(r"[\s_.,/()\[\]\-\ufeff\u200b]+", "", title).casefold()


def _title(source: object, name: str) -> str:
    return name or (source.name if isinstance(source, Path) else "The file")


def _read_bytes(source: Path | IO[bytes], name: str) -> bytes:
    if isinstance(source, Path):
        with source.open("rb") as file:
            return _read_bytes(file, name)
    data = bytearray()
    while chunk := source.read(1 << 20):
        data += chunk
        _require_at_most(len(data), MAX_FILE_MB << 20, name, f"{MAX_FILE_MB} MB")
    return bytes(data)


def _require_at_most(count: int, limit: int, name: str, wording: str) -> None:
    if count > limit:
        raise UnusableInputError("table_too_large", f"{name} is over the limit of {wording}.")


def _require_size(lines: int, columns: int, name: str) -> None:
    _require_at_most(lines, MAX_LINES, name, f"{MAX_LINES:,} lines")
    _require_at_most(columns, MAX_COLUMNS, name, f"{MAX_COLUMNS:,} columns")
    _require_at_most(lines * columns, MAX_CELLS, name, f"{MAX_CELLS:,} cells")


def _find_header(head: list[list[str]], wanted: set[str]) -> tuple[int, int] | None:
    """How many wanted names the header holds, and its place among the first rows."""
    rows = [[cell.strip() for cell in row[: MAX_COLUMNS + 1] if cell.strip()] for row in head]
    matches = [
        (len(wanted & set(map(_key, row))), bool(row) and not is_comment(row[0]), len(row))
        for row in rows
    ]
    if matches and max(matches)[0]:
        return max(matches)[0], matches.index(max(matches))
    candidates = {i: row for i, row in enumerate(rows) if row and not is_comment(row[0])}
    widest = max(map(len, candidates.values()), default=0)
    for place, row in candidates.items():
        if 2 * len(row) > widest:
            mostly_numbers = 2 * sum(map(is_number, row)) > len(row)
            return None if mostly_numbers else (0, place)
    return None


def _no_header(name: str) -> UnusableInputError:
    return UnusableInputError(
        "table_empty", f"{name} has no row of column names in its first {HEAD_LINES} lines."
    )


def _read_workbook(data: bytes, name: str, wanted: set[str]) -> _Grid:
    found = []
    for title, rows in workbook.read_sheets(data, name).items():
        _require_size(len(rows), len(rows[0]), name)
        if header := _find_header(rows[:HEAD_LINES], wanted):
            matches, place = header
            found.append((matches, len(rows) * len(rows[0]), title, rows, place))
    if not found:
        raise _no_header(name)
    *_, chosen, rows, place = max(found, key=lambda sheet: sheet[:2])
    alike = [t for *_, t, other, at in found if other[at] == rows[place] and other[at + 1 :]]
    if len(alike) > 1:
        raise UnusableInputError(
            "several_sheets",
            f"{name} has the same columns on the sheets {', '.join(alike)}. "
            f"Put all rows on one sheet, or save '{chosen}' alone.",
        )
    cells = np.array(rows[place:], dtype=object)
    header_cells = [cell.strip() for cell in rows[place]]
    return _Grid(header_cells, cells[1:], np.arange(place + 2, len(rows) + 1), ".")


def _read_delimited(data: bytes, name: str, wanted: set[str]) -> _Grid:
    text = UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup or ""
    if "\0" in text and "\0" in (text := _NUL_PADDING.sub("", text)):
        raise UnusableInputError(
            "table_unreadable",
            f"{name} holds NUL bytes, so it is no plain table. Save it as CSV UTF-8 or XLSX.",
        )
    text = text.replace("\xa0", " ").rstrip("\x1a")
    separator, head, place = _find_layout(text[:HEAD_CHARACTERS], name, wanted)
    header = [cell.strip() for cell in head[place]]
    lines = list(islice(io.StringIO(text, newline=None), MAX_LINES + 1))
    _require_size(len(lines), len(header), name)
    _require_at_most(text.count(separator), MAX_CELLS, name, f"{MAX_CELLS:,} cells")

    width, cells, numbers, overlong, doubtful = len(header), [], [], [], []
    some_row_fits = False
    for number, row in islice(_rows(lines, separator, name), place + 1, None):
        if len(row) <= width:
            some_row_fits |= len(row) == width
            row += [""] * (width - len(row))
        elif any(map(str.strip, row[width:])):
            overlong.append(number)
        elif separator == "," and _ends_in_split_number(row):
            doubtful.append(number)
        cells += row[:width]
        numbers.append(number)
    if some_row_fits:  # Otherwise every row ends with a spare separator.
        overlong += doubtful
    marks = decimal_marks([cell.strip() for row in head[place + 1 :] for cell in row])
    mark = "." if separator == "," else "," if marks == {","} else None
    grid = np.array(cells, dtype=object).reshape(-1, width)
    return _Grid(header, grid, np.array(numbers, dtype=int), mark, overlong)


def _ends_in_split_number(row: list[str]) -> bool:
    """An unquoted 8,2 before blank cells pushes only a blank past the header."""
    last = [cell for cell in row if cell][-2:]
    return len(last) == 2 and all(map(str.isdigit, last))


def _rows(lines: list[str], separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its first line."""
    # With the blank line, a quotation mark left open in the last row runs over a line end too.
    lines = [*lines, "\n"]
    reader, first = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for row in reader:
            if reader.line_num > first:  # A stray quotation mark must not swallow rows.
                next(csv.reader(lines[first - 1 : reader.line_num], reader.dialect, strict=True))
            yield first, row
            first = reader.line_num + 1
    except csv.Error as error:
        raise UnusableInputError(
            "table_unreadable",
            f"{name}, line {first}: a quotation mark is never closed, or a cell has more than "
            f"{csv.field_size_limit():,} characters.",
        ) from error


def _find_layout(start: str, name: str, wanted: set[str]) -> tuple[str, list[list[str]], int]:
    """The separator, the first rows and the header's place among them.

    `csv.Sniffer` cannot serve: titles and decimal commas mislead it.
    """
    layouts = []
    for separator in SEPARATORS:
        lines = io.StringIO(start, newline=None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        head: list[list[str]] = []
        with suppress(csv.Error):  # A wide row under the wrong separator, or an open quotation.
            head.extend(islice(reader, HEAD_LINES))
        if header := _find_header(head, wanted):
            matches, place = header
            width = len(head[place])
            if width == 1 and not matches and set(head[place][0]) & set(SEPARATORS):
                continue  # Not split, so this separator is the wrong one.
            agreeing = sum(len(row) == width for row in head[place:])
            layouts.append(((matches, width > 1, agreeing, width), (separator, head, place)))
    if not layouts:
        raise _no_header(name)
    return max(layouts, key=lambda layout: layout[0])[1]


def _distinct(titles: list[str], wanted: set[str], name: str) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for title in titles:
        seen[title] += 1
        if seen[title] > 1 and _key(title) in wanted:
            raise UnusableInputError(
                "column_repeated", f"{name} has two columns named '{title}'. Rename or delete one."
            )
        distinct.append(title if seen[title] == 1 else f"{title} (repeat {seen[title] - 1})")
    return distinct
