"""What is known of a man before surgery. The form, the API, files and training all read it here."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.prostate.stage import Stage, read_stage
from sidelight.table_numbers import PLAIN_NUMBER, is_missing, is_number, parse_numbers

REQUIRED = ("age", "psa", "gleason_primary", "gleason_secondary", "clinical_stage")
OPTIONAL = ("prostate_volume", "cores_total", "cores_positive")
ENTRIES = REQUIRED + OPTIONAL
MAX_ENTRY_CHARACTERS = 60

# What is wrong with each refused row: {row's position: {entry: sentence}}.
Problems = dict[int, dict[str, str]]


@dataclass(frozen=True)
class Quantity:
    """What is possible at all. What a model has seen is narrower, and is on its card."""

    low: float
    high: float
    advice: str
    units: str = ""
    whole: bool = False

    def without_unit(self, text: str) -> str:
        return re.sub(rf"(?<=\d) ?(?:{self.units})\.?$", "", text) if self.units else text


_PATTERN = Quantity(1, 5, "Enter a Gleason pattern from 1 to 5, or both, such as 3+4.", whole=True)
QUANTITIES = {
    "age": Quantity(18, 110, "Enter an age from 18 to 110 years.", r"y|yo|y/o|yrs?|years?( old)?"),
    "psa": Quantity(0.001, 10_000, "Enter a PSA above 0, up to 10,000.", "ng/ml|[uµμ]g/l|mcg/l"),
    "gleason_primary": _PATTERN,
    "gleason_secondary": _PATTERN,
    "prostate_volume": Quantity(1, 1500, "Enter a volume from 1 to 1,500 mL.", "ml|cc|cm3|cm³"),
    "cores_total": Quantity(1, 100, "Enter a whole number from 1 to 100.", "cores?", whole=True),
    "cores_positive": Quantity(0, 100, "Enter a whole number from 0 to 100.", "cores?", whole=True),
}

# An entry that may hold its partner too: "3+4", "3+4=7", "7 (3+4)", "4/12" and "4 of 12".
_GLEASON = re.compile(
    r"(?:gleason|gs)? ?(?:(?P<sum>\d+) ?[ab]? ?[(=] ?)?\(?(?P<own>\d) ?\+ ?(?P<partner>\d) ?\)?"
    r"(?: ?[=(] ?(?P<total>\d+) ?[ab]?\)?)?"
)
_CORES = re.compile(r"(?P<own>\d+) ?(?:/|of) ?(?P<partner>\d+)")
_PAIRS = (
    ("gleason_primary", "gleason_secondary", _GLEASON),
    ("cores_positive", "cores_total", _CORES),
)


@dataclass(frozen=True)
class Records:
    """One or many men, as one array for each entry, with NaN where nothing was entered.

    `clinical_stage` holds the default encoding of the stage as it was typed.
    """

    age: np.ndarray
    psa: np.ndarray
    gleason_primary: np.ndarray
    gleason_secondary: np.ndarray
    clinical_stage: np.ndarray
    prostate_volume: np.ndarray
    cores_total: np.ndarray
    cores_positive: np.ndarray

    def __len__(self) -> int:
        return len(self.age)

    @property
    def percent_positive(self) -> np.ndarray:
        return 100 * self.cores_positive / self.cores_total

    @cached_property
    def grade_group(self) -> np.ndarray:
        """ISUP's five groups."""
        total = self.gleason_primary + self.gleason_secondary
        seven = np.where(self.gleason_primary < 4, 2, 3)
        groups = [total <= 6, total == 7, total == 8, total >= 9]
        return np.select(groups, [1, seven, 4, 5], np.nan)

    @cached_property
    def scored_stage(self) -> np.ndarray:
        codes, stages = pd.factorize(self.clinical_stage)
        return np.array([*(Stage.decode(code).scored.encode() for code in stages), np.nan])[codes]

    def feature(self, name: str) -> np.ndarray:
        return self.scored_stage if name == "clinical_stage" else getattr(self, name)

    def features(self, names: Sequence[str]) -> np.ndarray:
        return np.column_stack([self.feature(name) for name in names])

    def take(self, rows: np.ndarray) -> "Records":
        return Records(*(getattr(self, field.name)[rows] for field in fields(self)))

    def entries(self, row: int = 0) -> dict[str, float | str]:
        """What was entered for one man, in a form that `read_record` reads back."""
        numbers = {name: float(getattr(self, name)[row]) for name in ENTRIES}
        return {
            name: str(Stage.decode(number)) if name == "clinical_stage" else _plain(number)
            for name, number in numbers.items()
            if not np.isnan(number)
        }


class RecordError(UnusableInputError):
    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__("record_refused", in_one_line(problems))
        self.problems = problems


def in_one_line(problems: Mapping[str, str]) -> str:
    return " ".join(f"{entry}: {sentence}" for entry, sentence in problems.items())


def read_record(entries: Mapping[str, object]) -> Records:
    """One man, from a form or from JSON."""
    typed = {name: [str(entries[name])] for name in ENTRIES if entries.get(name) is not None}
    records, problems = read_records(pd.DataFrame(typed, index=[0], dtype=object))
    if problems:
        raise RecordError(problems[0])
    return records


def read_records(
    table: pd.DataFrame, required: Collection[str] = REQUIRED
) -> tuple[Records, Problems]:
    """Read the text under the entries' names. Rows with problems stay, and must not be scored."""
    problems: Problems = defaultdict(dict)
    blank = np.full(len(table), "", dtype=object)
    typed = dict.fromkeys(ENTRIES, blank) | dict(zip(table, table.to_numpy(object).T, strict=True))
    decimal_mark = table.attrs.get("decimal_mark")

    def refuse(rows: np.ndarray, entry: str, sentence: str) -> None:
        for row in np.flatnonzero(rows).tolist():
            problems[row].setdefault(entry, sentence)

    def read(entry: str, column: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(column)
        values, reasons = _read_texts(entry, [_tidy(text) for text in distinct], decimal_mark)
        for row in np.flatnonzero(np.isin(codes, list(reasons))).tolist() if reasons else ():
            problems[row].setdefault(entry, reasons[codes[row]])
        return values[codes]

    implied = {}
    for entry, partner, pattern in _PAIRS:
        typed[entry], implied[partner] = _split_pairs(typed[entry], pattern)
    values = {entry: read(entry, typed[entry]) for entry in ENTRIES}
    for entry, partner, _ in _PAIRS:
        second, own = read(partner, implied[partner]), values[partner]
        refuse(np.abs(second - own) > 0, partner, f"This contradicts {_spoken(entry)}.")
        values[partner] = np.where(np.isnan(own), second, own)

    for entry in required:
        refuse(np.isnan(values[entry]), entry, "This is missing.")
    too_many = values["cores_positive"] > values["cores_total"]
    refuse(too_many, "cores_positive", "There are more positive cores than cores taken.")
    return Records(**values), dict(problems)


def _spoken(entry: str) -> str:
    return "the Gleason score" if entry == "gleason_primary" else "the positive cores"


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number


def _tidy(text: str) -> str:
    return " ".join(text.lower().split())


def _split_pairs(column: np.ndarray, pattern: re.Pattern[str]) -> tuple[np.ndarray, np.ndarray]:
    codes, distinct = pd.factorize(column)
    halves = np.array([_split(text, pattern) for text in distinct], dtype=object).reshape(-1, 2)
    return halves[codes, 0], halves[codes, 1]


def _split(text: str, pattern: re.Pattern[str]) -> tuple[str, str]:
    pair = pattern.fullmatch(_tidy(text)) if len(text) <= MAX_ENTRY_CHARACTERS else None
    if pair is None:
        return text, ""
    sums = {int(said) for key in ("sum", "total") if (said := pair.groupdict().get(key))}
    adds_up = sums <= {int(pair["own"]) + int(pair["partner"])}
    return (pair["own"], pair["partner"]) if adds_up else (text, "")


def _read_texts(
    entry: str, texts: list[str], decimal_mark: str | None
) -> tuple[np.ndarray, dict[int, str]]:
    overlong = [index for index, text in enumerate(texts) if len(text) > MAX_ENTRY_CHARACTERS]
    for index in overlong:
        texts[index] = ""
    values, reasons = (
        _read_stages(texts)
        if entry == "clinical_stage"
        else _read_numbers(texts, QUANTITIES[entry], decimal_mark)
    )
    return values, reasons | dict.fromkeys(overlong, "This is too long to be one value.")


def _read_stages(texts: list[str]) -> tuple[np.ndarray, dict[int, str]]:
    codes, reasons = np.full(len(texts), np.nan), {}
    for index, text in enumerate(texts):
        try:
            codes[index] = np.nan if is_missing(text) else read_stage(text).encode()
        except ValueError as error:
            reasons[index] = str(error)
    return codes, reasons


def _read_numbers(
    texts: list[str], quantity: Quantity, decimal_mark: str | None
) -> tuple[np.ndarray, dict[int, str]]:
    values, reasons, spelled = np.full(len(texts), np.nan), {}, {}
    for index, text in enumerate(texts):
        number = text if PLAIN_NUMBER.fullmatch(text) else quantity.without_unit(text)
        # Read alone, so that one man's 6,5 casts no doubt on another's 4.125.
        if decimal_mark != "," and PLAIN_NUMBER.fullmatch(number):
            values[index] = float(number)
        elif number.startswith(tuple("<>≤≥")):
            reasons[index] = "This is a limit, not a value. Enter the value itself."
        elif number:
            spelled[index] = number
    if spelled:
        column = pd.Series(spelled, dtype=object)
        column.attrs["decimal_mark"] = decimal_mark
        values[list(spelled)], unread = parse_numbers(column)
        for index, reason in unread.items():
            reasons[index] = reason if is_number(spelled[index]) else f"{reason} {quantity.advice}"
    impossible = (values < quantity.low) | (values > quantity.high)
    if quantity.whole:
        impossible |= np.abs(values.clip(-1e9, 1e9) % 1) > 0
    values[impossible] = np.nan
    return values, reasons | dict.fromkeys(np.flatnonzero(impossible).tolist(), quantity.advice)
