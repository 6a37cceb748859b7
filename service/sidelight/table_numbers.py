"""Numbers as people type them, read by what the rest of their column shows."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError

MISSING_MARKERS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "unknown", "missing"]
) | {"?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "[not available]"}

_EXPONENT = r"(?:[eE][+-]?\d+)?"
PLAIN_NUMBER = re.compile(rf"[+-]?(?:\d+\.?\d*|\.\d+){_EXPONENT}", re.ASCII)
_DECIMAL_COMMA = re.compile(rf"[+-]?\d*,\d+{_EXPONENT}")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[ ',.])\d{3}(?:(?P=group)\d{3})*([.,]\d+)?")
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\xa0\u202f\u2009\u2019", "-   '")
_TYPOGRAPHY |= {ord(sign) + 0xFEE0: ord(sign) for sign in "0123456789+-.,"}  # Full-width forms.
_OTHER_MARK = {".": ",", ",": "."}


def is_missing(text: str) -> bool:
    return text.strip().casefold() in MISSING_MARKERS


def to_numbers(column: pd.Series) -> pd.Series:
    """Floats, with NaN where a value is missing. Anything else stops with its line and value."""
    numbers, problems = parse_numbers(column)
    for line, problem in problems.items():
        others = f" {len(problems) - 1} more lines have such values." if len(problems) > 1 else ""
        raise UnusableInputError(
            "not_a_number", f"Line {line}, column '{column.name}': {problem}{others}"
        )
    return numbers


def parse_numbers(column: pd.Series) -> tuple[pd.Series, dict[int, str]]:
    """As `to_numbers`, but a bad value becomes NaN, with a sentence under its line number."""
    codes, distinct = pd.factorize(column.to_numpy(dtype=object, na_value=""))
    texts = [str(text) for text in distinct]
    file_mark = column.attrs.get("decimal_mark")
    reasons: dict[int, str] = {}
    if file_mark != "," and all(map(PLAIN_NUMBER.fullmatch, texts)):
        values = np.array(texts, dtype=float)
    else:
        values, reasons = _read_spellings(texts, file_mark)
    for index in np.flatnonzero(np.isinf(values)):
        values[index], reasons[int(index)] = np.nan, f"{_quoted(texts[index])} is too large."
    bad = np.isin(codes, list(reasons))
    problems = {line: reasons[c] for line, c in zip(column.index[bad], codes[bad], strict=True)}
    return pd.Series(values[codes], index=column.index, name=column.name), problems


def decimal_marks(texts: Collection[str]) -> set[str]:
    """The decimal marks that some of these texts show beyond doubt."""
    readings = (_read(text) for text in texts if not _EITHER_WAY.fullmatch(text))
    return {reading[1] for reading in readings if reading and reading[1]}


def is_number(text: str) -> bool:
    return _read(text) is not None


def _read_spellings(texts: list[str], file_mark: str | None) -> tuple[np.ndarray, dict[int, str]]:
    texts = [text.strip().translate(_TYPOGRAPHY) for text in texts]
    either_way = _reading_of_either_way(texts, file_mark)
    values, reasons = np.full(len(texts), np.nan), {}
    for index, text in enumerate(texts):
        if match := _EITHER_WAY.fullmatch(text):
            whole, decimal = text.replace(match[1], ""), text.replace(",", ".")
            if match[1] in either_way:
                values[index] = float(whole if either_way[match[1]] == "groups" else decimal)
            else:
                # A fourth decimal is beyond doubt, where the column shows no mark of its own.
                marks = [mark for mark, role in either_way.items() if role == "decimal"]
                clear = text.replace(match[1], marks[0]) if marks else f"{text}0"
                reasons[index] = f"'{text}' is ambiguous. Write {whole} or {clear}."
        elif reading := _read(text):
            values[index] = reading[0]
        elif not is_missing(text):
            reasons[index] = f"{_quoted(text)} is not a number."
    return values, reasons


def _reading_of_either_way(texts: list[str], file_mark: str | None) -> dict[str, str]:
    """Whether the mark in 1,234 and in 1.234 is "decimal" or "groups"; absent where in doubt."""
    if file_mark != "," and not any("," in text for text in texts):
        return {".": "decimal"}
    shown = decimal_marks(texts) or {file_mark or "."}
    if len(shown) > 1:
        return {}
    (mark,) = shown
    other = _OTHER_MARK[mark]
    grouped = (_GROUPED.fullmatch(text) for text in texts if not _EITHER_WAY.fullmatch(text))
    if any(match and match["group"] == other for match in grouped):
        return {mark: "decimal", other: "groups"}
    return {mark: "decimal"}


def _read(text: str) -> tuple[float, str] | None:
    """A number, and the decimal mark that it shows."""
    if PLAIN_NUMBER.fullmatch(text):
        return float(text), "." if "." in text else ""
    if _DECIMAL_COMMA.fullmatch(text):
        return float(text.replace(",", ".")), ","
    if match := _GROUPED.fullmatch(text):
        group, mark = match["group"], (match[2] or "")[:1]
        if mark != group:
            number = float(text.replace(group, "").replace(",", "."))
            return number, mark or _OTHER_MARK.get(group, "")
    return None


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "...")
