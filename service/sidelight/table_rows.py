"""Which rows under a header are records, and which only dress the table for a reader."""

import re

import numpy as np

from sidelight.table_numbers import is_number

_TOTAL = re.compile(r"(grand |sub)?totals?:?|(sum|mean|average|median):?", re.IGNORECASE)
_UNIT = re.compile(
    r"-|%|[(\[]\D+[)\]]|years?|yrs?|months?|days?|count|[mc]m[23²³]?|ml|cc|hu|[nµμu]?g(/m?l)?",
    re.IGNORECASE,
)


def data_rows(cells: np.ndarray, filled: np.ndarray, header: list[str]) -> np.ndarray:
    """A mask without blank rows, repeated headers, comments, units on top and totals below."""
    counts = filled.sum(axis=1)
    keep = counts > 0
    for row in np.flatnonzero(cells[:, 0] == header[0]):
        keep[row] &= cells[row, : len(header)].tolist() != header
    if len(header) > 2:
        keep[_remarks(cells[:, 0], counts)] = False
    rows = np.flatnonzero(keep).tolist()
    while rows and _is_total(cells[rows[-1]]):
        keep[rows.pop()] = False
    if len(rows) > 1 and _is_units(cells[rows[0]], cells[rows[1]]):
        keep[rows[0]] = False
    return keep


def is_comment(first_cell: str) -> bool:
    return first_cell.startswith("#") and first_cell != "#"


def _remarks(first_cells: np.ndarray, counts: np.ndarray) -> list[int]:
    """Lone sentences that are marked as comments or set apart below. A lone ID is a record."""
    last_full = np.flatnonzero(counts > 1).max(initial=0)
    blank_after = last_full + np.flatnonzero(counts[last_full:] == 0)
    notes_from = blank_after.min(initial=len(counts))
    lone = {int(row): first_cells[row] for row in np.flatnonzero(counts == 1)}
    return [
        row
        for row, text in lone.items()
        if text == "```" or (" " in text and (is_comment(text) or row > notes_from))
    ]


def _is_total(row: np.ndarray) -> bool:
    label, *figures = filter(None, row)
    return bool(_TOTAL.fullmatch(label)) and all(map(is_number, figures))


def _is_units(row: np.ndarray, next_row: np.ndarray) -> bool:
    return all(map(_UNIT.fullmatch, filter(None, row))) and any(map(is_number, next_row))
