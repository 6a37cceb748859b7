"""What each column of a table is: an id, a label, a measurement, or something to leave out."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.table_numbers import is_number
from sidelight.tables import is_missing, parse_numbers, require_column, to_numbers

TRUTH = dict.fromkeys(["yes", "y", "true", "t", "positive", "pos"], 1.0)
TRUTH |= dict.fromkeys(["no", "n", "false", "f", "negative", "neg"], 0.0)

# Matched against a title as lower-case words.
_THING = "patient|subject|participant|case|record|sample|study|series|lesion|candidate|row"
_IDENTIFIER_TITLE = re.compile(
    r"\b(id|uid|uuid|mrn|accession|pseudonym)\b"
    rf"|^({_THING}) ?(id|number|num|no|nr|code|index)?$|^(index|pid|volumeid|unnamed \d+)$"
)
_FOLLOW_UP_TITLE = re.compile(
    r"follow ?up|\btime ?to\b|\b(months|days|years) to\b|\bsurvival\b|\bfree ?time\b|^time$"
    r"|\b(fu|dfs|pfs|rfs|os|event) (months|days|years|time|status)\b"
)
_DATE_TITLE = re.compile(r"\b(date|datetime|timestamp|dob|birthdate|birthday)\b")
# 1970 to 2050, as a spreadsheet counts days; and dates typed as 20240131.
_DATE_RANGES = ((25_569, 55_153), (19_000_101, 20_501_231))
FOLLOW_UP = "follow-up"
FEWEST_FOR_A_PATTERN = 8


@dataclass(frozen=True)
class Columns:
    """The columns that give numbers, and why each of the others is no feature.

    `identifying` holds those that tell data sets apart. It includes follow-up, and is the same
    whatever the recipe codes or trusts.
    """

    numbers: dict[str, np.ndarray]
    identifying: dict[str, np.ndarray]
    left_out: dict[str, str]
    errors: dict[str, UnusableInputError]


def read_columns(
    frame: pd.DataFrame,
    patients: np.ndarray,
    codes: Mapping[str, Mapping[str, float]],
    trusted: Collection[str],
) -> Columns:
    """Text among numbers is kept as an error, to raise only if the column is wanted."""
    columns = Columns({}, {}, {}, {})
    coded = {require_column(frame, name): mapping for name, mapping in codes.items()}
    for title, cells in frame.items():
        try:
            values = _read_values(cells)
        except UnusableInputError as error:
            values = None
            if title not in coded:
                columns.errors[title] = error
        suspicion = _suspicion(title, values, patients)
        if values is not None and suspicion in (None, FOLLOW_UP):
            columns.identifying[title] = values
        if title in coded:
            values = decode(cells, coded[title])
        if suspicion and title not in trusted:
            columns.left_out[title] = suspicion
        elif values is not None:
            columns.numbers[title] = values
        elif title not in columns.errors:
            columns.left_out[title] = "text"
    return columns


def uncoded(cells: pd.Series, codes: Mapping[str, float]) -> np.ndarray:
    """A mask of the filled cells that have no code."""
    return np.isnan(decode(cells, codes)) & (read_ids(cells, required=False) != "")


def read_ids(cells: pd.Series, required: bool = True) -> np.ndarray:
    """Ids, alike however a spreadsheet spelled them ('7.0', 'P7', 'p7'). Missing ones are ''."""
    codes, texts = pd.factorize(cells.to_numpy(dtype=object))
    ids = np.array([_spelling(text) for text in texts], dtype=object)[codes]
    if required:
        refuse_where(ids == "", cells, "the value is missing. Fill it in, or remove the row.")
    return ids


def read_labels(cells: pd.Series, positive: str | None = None) -> np.ndarray:
    spelled = read_ids(cells)
    if positive is not None:
        return spelled == _spelling(positive)
    values = _as_truth(spelled)
    negative = -1 if (values == -1).any() and not (values == 0).any() else 0
    refuse_where(
        (values != 1) & (values != negative),
        cells,
        "{value!r} is no label. Use 0 and 1 or yes and no, or name the positive class with "
        "--positive.",
    )
    return values == 1


def read_flags(cells: pd.Series) -> np.ndarray:
    """Yes or no, where an empty cell is no."""
    spelled = read_ids(cells, required=False)
    values = np.where(spelled == "", 0, _as_truth(spelled))
    refuse_where((values != 0) & (values != 1), cells, "{value!r} is neither yes nor no.")
    return values == 1


def refuse_where(wrong: np.ndarray, cells: pd.Series, problem: str) -> None:
    for position in np.flatnonzero(wrong)[:1]:
        raise UnusableInputError(
            "bad_value",
            f"Line {cells.index[position]}, column '{cells.name}': "
            + problem.format(value=cells.iloc[position][:40]),
        )


def _spelling(text: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return "" if is_missing(plain) else re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", plain).rstrip(".")


def _as_truth(spelled: np.ndarray) -> np.ndarray:
    texts = pd.Series(spelled)
    return texts.map(TRUTH).fillna(parse_numbers(texts)[0]).to_numpy(dtype=float)


def _suspicion(title: str, values: np.ndarray | None, patients: np.ndarray) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-zA-Z])|[\W_]+", " ", title).casefold().strip()
    if _IDENTIFIER_TITLE.search(words):
        return "an identifier"
    if values is not None and np.isnan(values).all():
        return "empty"
    if _FOLLOW_UP_TITLE.search(words):
        return FOLLOW_UP
    if values is None:
        return None
    if _DATE_TITLE.search(words) or _are_dates(values):
        return "a date"
    return "a running number" if _is_counter(values, patients) else None


def _read_values(cells: pd.Series) -> np.ndarray | None:
    """Numbers, with yes and no as 1 and 0. None for a column that is mostly other text."""
    try:
        return to_numbers(cells).to_numpy()
    except UnusableInputError:
        filled = [text for text in cells if not is_missing(text)]
        if {text.casefold() for text in filled} <= TRUTH.keys():
            return cells.str.casefold().map(TRUTH).to_numpy(dtype=float)
        if 2 * sum(is_number(text.strip("<>=~%$ ")) for text in filled) < len(filled):
            return None
        raise


def decode(cells: pd.Series, codes: Mapping[str, float]) -> np.ndarray:
    known = {_spelling(text): number for text, number in codes.items()}
    return pd.Series(read_ids(cells, required=False)).map(known).to_numpy(dtype=float)


def _are_dates(values: np.ndarray) -> bool:
    """A date that lost its format identifies patients, and may be that of the outcome."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < FEWEST_FOR_A_PATTERN or (distinct != distinct.round()).any():
        return False
    return any(first <= distinct[0] and distinct[-1] <= last for first, last in _DATE_RANGES)


def _is_counter(values: np.ndarray, patients: np.ndarray) -> bool:
    """Whole numbers that count off the rows, or the patients."""
    if (values != values.round()).any():
        return False
    distinct = np.unique(values)
    if len(distinct) < FEWEST_FOR_A_PATTERN:
        return False
    if (np.diff(values) > 0).all():
        return True
    if distinct[-1] - distinct[0] + 1 != len(distinct):
        return False
    pairs = pd.DataFrame({"patient": patients, "value": values}).drop_duplicates()
    return len(distinct) == len(values) or len(distinct) == len(pairs) == len(set(patients))
