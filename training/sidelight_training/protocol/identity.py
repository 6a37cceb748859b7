"""Recognising rows, patients and data sets by their numbers, whatever they are called."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sidelight_training.protocol.ledger import short_hash

# Equal values prove a copy only if chance would give them less than once in 2**10 tables.
CERTAINTY_BITS = 10
# Grades and flags move together, so all such columns of a row count for only so much.
FEW_VALUES, FEW_VALUES_BITS = 10, 4
LEAST_COPIED_SHARE = 0.25
SAMPLED_CELLS = 256
LEAST_KNOWN_CELLS, LEAST_KNOWN_SHARE = 12, 0.1


@dataclass(frozen=True)
class Fingerprint:
    """Hashes of each patient's numbers, which outlast a change of ids or of patients; of whole
    columns, which outlast a change of columns; and of cells, which outlast a change of both
    patients and columns. A cell is a patient's id with their values in one column.
    """

    contents: list[str]
    distinctive: np.ndarray
    columns: set[str]
    cells: np.ndarray
    cell_sample: list[str]

    def holds_cells(self, sample: list[str]) -> bool:
        known = np.isin(np.array([int(cell, 16) for cell in sample], np.uint64), self.cells).sum()
        return bool(known >= max(LEAST_KNOWN_CELLS, LEAST_KNOWN_SHARE * len(sample)))

    def matches(self, contents: set[str], columns: set[str]) -> bool:
        known = np.array([content in contents for content in self.contents], dtype=bool)
        return (
            bool((known & self.distinctive).any())
            or _mostly_shared(set(self.contents) - {""}, contents)
            or _mostly_shared(self.columns, columns)
        )


def comparable(numbers: Mapping[str, np.ndarray]) -> np.ndarray:
    """[row, column] in the order of the titles, at a precision that spreadsheets keep."""
    columns = [numbers[title] for title in sorted(numbers, key=str.casefold)]
    with np.errstate(over="ignore"):
        table = np.column_stack(columns).astype("<f4") + np.float32(0)
    return np.ascontiguousarray(np.where(np.isnan(table), np.float32(np.inf), table))


def row_hashes(table: np.ndarray) -> np.ndarray:
    return np.array([hashlib.blake2b(row, digest_size=8).hexdigest() for row in table], object)


def take_fingerprint(
    table: np.ndarray, labels: np.ndarray, patients: np.ndarray, patient_ids: np.ndarray
) -> Fingerprint:
    patient_count = len(patient_ids)
    by_patient: list[list[str]] = [[] for _ in range(patient_count)]
    for patient, row in zip(patients, row_hashes(table), strict=True):
        by_patient[patient].append(row)
    contents = [short_hash("".join(sorted(rows))) if rows else "" for rows in by_patient]
    bits = np.bincount(patients, _surprise_bits(table, copies=1), patient_count)
    columns = {
        short_hash(np.sort(column[labels]).tobytes() + b"|" + np.sort(column[~labels]).tobytes())
        for column in table.T
        if len(np.unique(column)) > FEW_VALUES
    }
    unique = ~pd.Series(contents).duplicated(keep=False).to_numpy()
    distinctive = unique & (bits > _bits_needed(patient_count))
    return Fingerprint(contents, distinctive, columns, *_cells(table, patients, patient_ids))


def _cells(
    table: np.ndarray, patients: np.ndarray, patient_ids: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """All cells, and a sample of those whose values no other patient has in that column."""
    values = np.zeros((len(patient_ids), table.shape[1]), np.uint64)
    np.add.at(values, patients, _scrambled(table.view("<u4").astype(np.uint64)))
    ids = np.array([int(short_hash(each), 16) for each in patient_ids], np.uint64)
    cells = _scrambled(values ^ ids[:, None])
    alone = np.column_stack([~pd.Series(each).duplicated(keep=False) for each in values.T])
    return cells.ravel(), [f"{cell:016x}" for cell in np.sort(cells[alone])[:SAMPLED_CELLS]]


def _scrambled(words: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser. Ledgers store its results, so it must never change."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    return words


def find_copied_patient(table: np.ndarray, patients: np.ndarray) -> tuple[int, int] | None:
    """Two patients who share more rows than chance can explain."""
    rows = pd.DataFrame({"patient": patients, "hash": row_hashes(table)})
    rows = rows.drop_duplicates()
    rows["other"] = rows.groupby("hash")["patient"].transform("first")
    shared = rows[rows["patient"] != rows["other"]]
    if shared.empty:
        return None
    sizes = np.bincount(rows["patient"])
    larger = np.maximum(sizes[shared["patient"]], sizes[shared["other"]])
    bits = _surprise_bits(table, copies=2)[shared.index] - np.log2(larger)
    pairs = shared.assign(bits=bits).groupby(["other", "patient"])["bits"].agg(["sum", "size"])
    for (first, second), pair in pairs[pairs["sum"] > _bits_needed(len(sizes))].iterrows():
        if pair["size"] >= LEAST_COPIED_SHARE * min(sizes[first], sizes[second]):
            return int(first), int(second)
    return None


def _surprise_bits(table: np.ndarray, copies: int) -> np.ndarray:
    """How unlikely each row's values are, judged by the rows other than its `copies`."""
    fine, coarse = np.zeros(len(table)), np.zeros(len(table))
    for column in table.T:
        distinct, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        unseen = max((1 - len(distinct) / len(column)) ** 2, 1e-4)
        others = np.maximum(counts - copies, unseen)
        bits = np.where(np.isinf(distinct), 0, np.log2(len(column) / others))
        total = fine if len(distinct) > FEW_VALUES else coarse
        total += bits[codes]
    return fine + np.minimum(coarse, FEW_VALUES_BITS)


def _bits_needed(patient_count: int) -> float:
    return float(2 * np.log2(patient_count) + CERTAINTY_BITS)


def _mostly_shared(ours: set[str], theirs: set[str]) -> bool:
    return 2 * len(ours & theirs) > min(len(ours), len(theirs))
