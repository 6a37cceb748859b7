"""A classifier's figures and curves, with intervals from a bootstrap over patients."""

from typing import Any

import numpy as np

from sidelight_training.protocol.bootstrap import RESAMPLES, intervals_by_count
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.thresholds import lesion_scores

SIZE_CLASSES_MM = (6, 10)
CURVE = np.linspace(0, 1, 31) ** 2  # closer where curves are steep
FROC_MOST_FALSE_MARKS = 10
CALIBRATION_EDGES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85)
FEWEST_ROWS_IN_A_BIN = 5


def measure(
    data: Dataset,
    scores: np.ndarray,
    thresholds: np.ndarray | float,
    seed: int = 0,
    resamples: int = RESAMPLES,
) -> dict[str, Any]:
    """Plain JSON. A figure that these patients cannot give is None."""
    tally = _Tally(data, scores, scores >= thresholds)
    values = tally.observed()
    intervals = intervals_by_count(
        lambda counts: np.hstack(list(tally(counts).values())),
        len(data.patient_ids),
        seed,
        resamples,
    )
    ends = np.cumsum([np.size(value) for value in values.values()])
    spans = dict(zip(values, np.split(intervals, ends[:-1]), strict=True))

    figures: dict[str, Any] = data.counts()
    for name, value in values.items():
        if np.ndim(value) == 0:
            figures[name] = float(value) if np.isfinite(value) else None
            if np.isfinite([value, *spans[name][0]]).all():
                figures[f"{name}_interval"] = _rounded(spans[name][0])
    if data.detection:
        figures["counted_over"] = "all volumes and lesions" if data.listed else "among candidates"
    figures["curves"] = {
        name: {
            "x": _rounded(x),
            "y": _rounded(values[name]),
            "low": _rounded(spans[name][:, 0]),
            "high": _rounded(spans[name][:, 1]),
        }
        for name, x in tally.curve_x.items()
        if len(x) and np.isfinite(spans[name]).all()
    }
    return figures


def measure_held_out(
    data: Dataset, scores: np.ndarray, thresholds: np.ndarray, seed: int
) -> dict[str, Any]:
    """Training-only patients are measured apart: the test set, which must agree, has none."""

    def over(patients: np.ndarray) -> dict[str, Any]:
        rows = patients[data.patients]
        return measure(data.of_patients(patients), scores[rows], thresholds[rows], seed)

    figures = over(data.judged)
    if not data.judged[data.patients].all():
        figures["training_only"] = over(~data.judged)
        del figures["training_only"]["curves"]
    return figures


def point_figures(
    data: Dataset, scores: np.ndarray, thresholds: np.ndarray | float
) -> dict[str, float]:
    """Without intervals or curves. NaN where these patients cannot give a figure."""
    values = _Tally(data, scores, scores >= thresholds).observed()
    return {name: float(value) for name, value in values.items() if np.ndim(value) == 0}


class _Tally:
    """Every figure as a function of how often each patient counts. Sorting is done once."""

    def __init__(self, data: Dataset, scores: np.ndarray, marked: np.ndarray) -> None:
        self._data = data
        labels, patient_count = data.labels, len(data.patient_ids)
        negatives, positives = (_best_first(np.flatnonzero(c), scores) for c in (~labels, labels))
        self._negative_patients = data.patients[negatives]
        self._positive_patients = data.patients[positives]
        ranked = -scores[negatives]
        self._above = ranked.searchsorted(-scores[positives], "left")
        self._above_or_tied = ranked.searchsorted(-scores[positives], "right")

        best = lesion_scores(data, scores)
        reached = _best_first(np.flatnonzero(np.isfinite(best)), best)
        self._reached_patients = data.lesion_patients[reached]
        self._above_lesion = ranked.searchsorted(-best[reached], "right")

        def by_patient(values: np.ndarray, owners: np.ndarray = data.patients) -> np.ndarray:
            return np.bincount(owners, values, patient_count)

        found = lesion_scores(data, marked.astype(float)) > 0
        classes = {"sensitivity": np.ones(len(found), dtype=bool)} | {
            f"sensitivity_{size}mm": large
            for size in SIZE_CLASSES_MM
            if (large := data.lesion_diameters_mm >= size).any()
        }
        owners = data.lesion_patients
        self._ratios = {
            name: (by_patient(found & members, owners), by_patient(members, owners))
            for name, members in classes.items()
        }
        if data.detection:
            false_marks = by_patient(marked & ~labels)
            self._ratios["false_marks_per_volume"] = (false_marks, data.volume_counts)
        rows = by_patient(np.ones(len(labels)))
        self._ratios |= {
            "specificity": (by_patient(~marked & ~labels), by_patient(~labels)),
            "brier": (by_patient((scores - labels) ** 2), rows),
            "observed_to_expected": (by_patient(labels), by_patient(scores)),
        }

        bins = np.digitize(scores, CALIBRATION_EDGES)
        filled = [bins == b for b in np.flatnonzero(np.bincount(bins) >= FEWEST_ROWS_IN_A_BIN)]
        self._in_bin, self._positive_in_bin = (
            np.reshape([by_patient(members & kind) for members in filled], (-1, patient_count))
            for kind in (True, labels)
        )
        self.curve_x = {"roc": CURVE, "calibration": np.array([scores[m].mean() for m in filled])}
        if data.detection:
            self.curve_x["froc"] = CURVE * min(FROC_MOST_FALSE_MARKS, data.negatives_per_volume)

    def observed(self) -> dict[str, Any]:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self(np.ones(len(self._data.patient_ids)))

    def __call__(self, counts: np.ndarray) -> dict[str, Any]:
        counts = counts.astype(float)
        negatives = np.concatenate([[0], np.cumsum(counts[self._negative_patients])])
        positives = counts[self._positive_patients]
        above, above_or_tied = negatives[self._above], negatives[self._above_or_tied]
        outscored = (above + above_or_tied) @ positives / (2 * negatives[-1] * positives.sum())
        figures = {"auroc": 1 - outscored}
        figures |= {name: (a @ counts) / (b @ counts) for name, (a, b) in self._ratios.items()}
        figures["roc"] = _within(CURVE * negatives[-1], above_or_tied, positives) / positives.sum()
        figures["calibration"] = (self._positive_in_bin @ counts) / (self._in_bin @ counts)
        if "froc" in self.curve_x:
            budgets = self.curve_x["froc"] * (self._data.volume_counts @ counts)
            found = _within(budgets, negatives[self._above_lesion], counts[self._reached_patients])
            figures["froc"] = found / counts[self._data.lesion_patients].sum()
        return figures


def _best_first(indices: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return indices[np.argsort(-scores[indices], kind="stable")]


def _within(budgets: np.ndarray, rising_costs: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How many are found for each budget of false marks."""
    totals = np.concatenate([[0], np.cumsum(counts)])
    return totals[rising_costs.searchsorted(budgets + 1e-9, "right")]


def _rounded(values: np.ndarray) -> list[float]:
    return [round(float(value), 4) for value in values]
