"""A table of men, with results added. A bad row gets its own error and costs no other row."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.inference.model import Model
from sidelight.notes import RESEARCH_NOTICE
from sidelight.prostate import scores
from sidelight.prostate.columns import EXPECTED, entry_headers, renamed
from sidelight.prostate.record import REQUIRED, Records, in_one_line, read_records
from sidelight.prostate.risk import Risks, estimate_risks
from sidelight.tables import read_rows


@dataclass(frozen=True)
class ScoredTable:
    """`men` and `risks` are those of the rows that were scored."""

    table: pd.DataFrame
    men: Records
    risks: Risks

    @property
    def refused(self) -> int:
        return len(self.table) - len(self.men)


def score_table(source: Path | IO[bytes], model: Model, name: str = "") -> ScoredTable:
    table, broken_lines = read_rows(source, name, EXPECTED)
    if table.empty:
        raise UnusableInputError("table_empty", "The table has its header, but no rows.")
    everyone, problems = read_records(renamed(table, entry_headers(table, REQUIRED)))
    errors = np.full(len(table), "", dtype=object)
    errors[list(problems)] = [in_one_line(row) for row in problems.values()]
    errors[table.index.get_indexer(list(broken_lines))] = list(broken_lines.values())

    accepted = errors == ""
    men = everyone.take(accepted)
    risks = estimate_risks(men, model)
    added = {title: _spread(cells, accepted) for title, cells in _results(men, risks).items()}
    added["risk_model"] = np.where(accepted, f"{model.card.name} {model.card.version}", "")
    added["risk_notice"] = np.where(accepted, RESEARCH_NOTICE, "")
    results = pd.DataFrame({**added, "error": errors}, table.index, dtype=object)
    return ScoredTable(pd.concat([_make_room(table, results), results], axis=1), men, risks)


def _results(men: Records, risks: Risks) -> dict[str, np.ndarray]:
    notes = np.full(len(men), "", dtype=object)
    for note, mask in risks.notes:
        notes[mask] = [f"{earlier} {note.message}".lstrip() for earlier in notes[mask]]
    lowest, highest = scores.capra(men)
    return {
        "risk_5y": risks.risk,
        "risk_5y_low": risks.low,
        "risk_5y_high": risks.high,
        "isup_grade_group": men.grade_group.astype(int),
        # Two columns, since a spreadsheet would read 3-4 as a date.
        "capra_min": lowest,
        "capra_max": highest,
        "damico_group": np.array(scores.RISK_GROUPS)[scores.damico(men)],
        "cambridge_group": scores.cambridge(men),
        "risk_notes": notes,
    }


def _spread(cells: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    column = np.full(len(accepted), "", dtype=object)
    column[accepted] = np.array([str(cell) for cell in distinct], dtype=object)[codes]
    return column


def _make_room(table: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """A column that has a result's name, as in a table scored before, is kept under another."""
    taken, renamed = {*table.columns, *results.columns}, {}
    for title in table.columns.intersection(results.columns):
        other = title
        while other in taken:
            other += " (input)"
        renamed[title] = other
    return table.rename(columns=renamed)
