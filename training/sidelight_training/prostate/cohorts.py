"""Prostatectomy cohorts, a site's own or public, as one table of features and follow-up."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.prostate.catalogue import FEATURES
from sidelight.prostate.columns import EXPECTED, entry_headers, renamed
from sidelight.prostate.facts import HORIZON_YEARS
from sidelight.prostate.record import ENTRIES, REQUIRED, Records, in_one_line, read_records
from sidelight.prostate.stage import Stage
from sidelight.tables import find_column, is_missing, parse_numbers, read_table, to_numbers
from sidelight_training.prostate import public_cohorts
from sidelight_training.prostate.public_cohorts import MONTHS, PATIENT, RECURRENCE, Source
from sidelight_training.prostate.survival import Outcomes
from sidelight_training.protocol.columns import TRUTH

HORIZON_MONTHS = 12.0 * HORIZON_YEARS
MONTHS_IN = {"days": 12 / 365.25, "months": 1.0, "years": 12.0}
LONGEST_FOLLOW_UP_MONTHS = 600
PERCENT = "percent_positive"
PERCENT_HEADERS = (PERCENT, "percent positive cores", "% positive", "% positive cores")


@dataclass(frozen=True)
class SiteColumns:
    """The headers of a site's own table. Those of the features are as for `sidelight risk`."""

    patient: str = PATIENT
    label: str = RECURRENCE
    time: str = MONTHS
    time_unit: str = "months"


@dataclass(frozen=True)
class Cohort:
    """`table` has the patient, the months, the recurrence and every feature that anyone has."""

    table: pd.DataFrame
    sources: list[Source]
    inclusion: list[str]

    @property
    def features(self) -> list[str]:
        return [name for name in FEATURES if name in self.table]

    @property
    def outcomes(self) -> Outcomes:
        recurred = self.table[RECURRENCE].to_numpy(bool)
        return Outcomes(self.table[MONTHS].to_numpy(), recurred, HORIZON_MONTHS)


def read_cohort(
    paths: Sequence[Path], columns: SiteColumns | None = None, *, for_testing: bool = False
) -> Cohort:
    columns = columns or SiteColumns()
    sources, tables, inclusion = [], [], []
    for path in paths:
        source = _read_source(path, columns)
        if source.only_for_testing and not for_testing:
            raise UnusableInputError(
                "sealed_cohort", f"{source.name} is the sealed external test set: use it as --test."
            )
        table, sentence = _include(source, 1 if source.credit else MONTHS_IN[columns.time_unit])
        sources.append(source)
        tables.append(table)
        inclusion.append(sentence)
    table = pd.concat(tables, ignore_index=True).dropna(axis=1, how="all")
    if (twice := table[PATIENT].str.casefold().duplicated()).any():
        raise UnusableInputError(
            "patient_repeated",
            f"Patient {table[PATIENT][twice].iloc[0]} has several rows. Keep one for each man.",
        )
    return Cohort(table, sources, inclusion)


def labelled_table(paths: Sequence[Path], columns: SiteColumns | None = None) -> pd.DataFrame:
    """The published task: the men whose state at five years is known, with it as the label."""
    cohort = read_cohort(paths, columns)
    features = [name for name in cohort.features if name != "grade_group"]
    table = cohort.table[[PATIENT, *features]].assign(recurred_5y=cohort.outcomes.cases.astype(int))
    if "clinical_stage" in table:
        stages = table["clinical_stage"].dropna()
        table["clinical_stage"] = stages.map(lambda code: str(Stage.decode(code)))
    return table[cohort.outcomes.known].reset_index(drop=True)


def records_of(frame: pd.DataFrame) -> Records:
    """The men of a cohort's table, once it has been written and read back as text."""
    absent = np.full(len(frame), np.nan)
    return Records(
        **{
            name: to_numbers(frame[name]).to_numpy() if name in frame else absent
            for name in ENTRIES
        }
    )


def _read_source(path: Path, columns: SiteColumns) -> Source:
    if path.is_dir() or path.name in public_cohorts.CBIOPORTAL_FILES:
        return public_cohorts.read_cbioportal(path if path.is_dir() else path.parent)
    own = {PATIENT: columns.patient, MONTHS: columns.time, RECURRENCE: columns.label}
    table = read_table(path, expected=[*EXPECTED, *own.values(), *public_cohorts.HEADERS])
    if public := public_cohorts.recognise(table):
        return public
    headers = entry_headers(table)
    if percent := find_column(table, *PERCENT_HEADERS):
        headers[PERCENT] = percent
    if not headers:
        raise UnusableInputError(
            "column_missing", f"{path.name} has none of the columns {', '.join(ENTRIES)}."
        )
    for (name, header), option in zip(own.items(), ("patient", "time", "label"), strict=True):
        if (found := find_column(table, header)) is None:
            raise UnusableInputError(
                "column_missing",
                f"{path.name} has no column '{header}'. If it has another name, use --{option}.",
            )
        headers[name] = found
    unused = tuple(header for header in table if header not in headers.values())
    return Source(path.name, renamed(table, headers), {}, unused_headers=unused)


def _include(source: Source, months_in_unit: float) -> tuple[pd.DataFrame, str]:
    """The men who meet the inclusion rules, and a sentence that accounts for the others."""
    rows, left_out = source.rows, {}
    for rule, unfit in source.unfit.items():
        left_out[rule] = int(unfit[rows.index].sum())
        rows = rows[~unfit[rows.index]]
    table = _parse(rows, source.name, months_in_unit)
    needed = [MONTHS, RECURRENCE, *(name for name in REQUIRED if table[name].notna().any())]
    complete = table[needed].notna().all(axis=1)
    left_out["incomplete"] = int((~complete).sum())
    reasons = "; ".join(f"{rule}: {count}" for rule, count in left_out.items() if count)
    sentence = f"{source.name}: {complete.sum()} of {len(source.rows)} rows were included"
    sentence += f" ({reasons})." if reasons else "."
    if not complete.any():
        raise UnusableInputError("table_empty", sentence)
    return table[complete].astype({RECURRENCE: int}), sentence


def _parse(rows: pd.DataFrame, name: str, months_in_unit: float) -> pd.DataFrame:
    def refuse(position: int, sentence: str) -> UnusableInputError:
        return UnusableInputError("bad_row", f"{name}, line {rows.index[position]}: {sentence}")

    men, problems = read_records(rows, required=())
    if problems:
        raise refuse(min(problems), in_one_line(problems[min(problems)]))
    months = to_numbers(rows[MONTHS]) * months_in_unit
    recurred = rows[RECURRENCE].str.lower().map(TRUTH).fillna(parse_numbers(rows[RECURRENCE])[0])
    features = {feature: men.feature(feature) for feature in FEATURES}
    stated = _stated_percent(rows, features[PERCENT])
    features[PERCENT] = stated.fillna(pd.Series(features[PERCENT], rows.index)).to_numpy()
    checks = {
        "The patient has no id.": rows[PATIENT].map(is_missing),
        "Recurrence must be 0 or 1, or yes or no.": ~recurred.isin([0, 1])
        & ~rows[RECURRENCE].map(is_missing),
        "Follow-up must be from 0 to 50 years. Is --time-unit right?": (months < 0)
        | (months > LONGEST_FOLLOW_UP_MONTHS),
        "Percent positive must be from 0 to 100, such as 25 for a quarter.": (stated < 0)
        | (stated > 100)
        | stated.between(0, 1, "neither"),
    }
    for sentence, wrong in checks.items():
        if wrong.any():
            raise refuse(int(wrong.argmax()), sentence)
    return pd.DataFrame({PATIENT: rows[PATIENT], MONTHS: months, RECURRENCE: recurred, **features})


def _stated_percent(rows: pd.DataFrame, derived: np.ndarray) -> pd.Series:
    """The table's own percent positive, for the men whose core counts do not give it."""
    if PERCENT not in rows:
        return pd.Series(np.nan, rows.index)
    return to_numbers(rows[PERCENT].str.rstrip(" %").where(np.isnan(derived), ""))
