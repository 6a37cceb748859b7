"""A workbook's cells as text.

The native parser runs in a child process under caps on memory and time, because a small file can
ask for billions of cells, or for one long text a million times.
"""

import io
import json
import resource
import subprocess
import sys
import zipfile
from contextlib import suppress
from datetime import datetime, time
from typing import Any

from sidelight.errors import UnusableInputError

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # XLSX, and the older XLS.
MAX_UNPACKED_MB = 400
MAX_MEMORY_MB = 1024
MAX_CPU_SECONDS = 30
TOO_LARGE = 3  # The child's exit status.


def read_sheets(data: bytes, name: str) -> dict[str, list[list[str]]]:
    """Each visible sheet that holds anything, from its first row."""
    with (
        suppress(zipfile.BadZipFile, NotImplementedError, ValueError),
        zipfile.ZipFile(io.BytesIO(data)) as archive,
    ):
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB << 20:
            raise UnusableInputError(
                "table_too_large", f"{name} unpacks to more than the limit of {MAX_UNPACKED_MB} MB."
            )
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__], input=data, capture_output=True, check=False
    )
    if child.returncode < 0 or child.returncode == TOO_LARGE:  # A cap ends it with a signal.
        raise UnusableInputError(
            "table_too_large",
            f"{name} needs more than the limit of {MAX_MEMORY_MB} MB or {MAX_CPU_SECONDS} s to "
            "open. Delete any cells far from the table, or save it as CSV.",
        )
    if child.returncode:
        raise UnusableInputError(
            "table_unreadable",
            f"{name} is damaged, has a password or is not a workbook. Save it as XLSX or CSV.",
        )
    return json.loads(child.stdout)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that a spreadsheet shows.
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value).replace("\xa0", " ").replace("\r\n", "\n").replace("\r", "\n")


def _cells(sheet: Any) -> list[list[str]]:
    rows = [[_text(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    # A value merged down a column belongs to each of those rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(row):
                row[left] = rows[top][left]
    return rows


def _with_errors_as_text(data: bytes) -> io.BytesIO:
    """The parser reads #DIV/0! as a blank, which would pass for a value that nobody entered."""
    if not data.startswith(SIGNATURES[0]):
        return io.BytesIO(data)
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b' t="e"', b' t="str"'))
    return io.BytesIO(copy.getvalue())


def _convert() -> None:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    caps = {
        resource.RLIMIT_DATA: MAX_MEMORY_MB << 20,
        resource.RLIMIT_CPU: MAX_CPU_SECONDS,
        resource.RLIMIT_CORE: 0,
    }
    for kind, cap in caps.items():
        with suppress(ValueError):  # A lower cap is in force already.
            resource.setrlimit(kind, (cap, cap))
    book = CalamineWorkbook.from_filelike(_with_errors_as_text(sys.stdin.buffer.read()))
    sheets = {
        sheet.name: _cells(book.get_sheet_by_name(sheet.name, load_merged_cells=True))
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible
    }
    sys.stdout.write(json.dumps({title: rows for title, rows in sheets.items() if rows}))


if __name__ == "__main__":
    try:
        _convert()
    except Exception as error:
        is_large = isinstance(error, MemoryError) or "limit exceeded" in str(error)
        sys.exit(TOO_LARGE if is_large else repr(error))
