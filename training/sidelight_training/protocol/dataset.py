"""A table as arrays, with the patients, volumes and lesions that its figures are counted over."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Dataset:
    """Patients and lesions are numbered from 0, and some of them may have no row.

    `listed` says that they come from an inventory rather than from the rows. `detection` says
    that the rows are candidates, so that false marks are counted by volume.
    """

    features: list[str]
    detection: bool
    listed: bool
    text: pd.DataFrame
    # One for each row.
    text_rows: np.ndarray
    keys: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    patients: np.ndarray
    volumes: np.ndarray
    lesions: np.ndarray  # -1 on negatives
    weights: np.ndarray | None
    times: np.ndarray | None
    # One for each patient.
    patient_ids: np.ndarray
    volume_counts: np.ndarray
    training_only: np.ndarray
    # One for each lesion.
    lesion_patients: np.ndarray
    lesion_diameters_mm: np.ndarray

    @property
    def frame(self) -> pd.DataFrame:
        """The rows as the file spells them, indexed by line."""
        return self.text.iloc[self.text_rows]

    @property
    def negatives_per_volume(self) -> float:
        return float((~self.labels).sum() / self.volume_counts.sum())

    @property
    def judged(self) -> np.ndarray:
        """A mask of the patients whom figures are about: those who resemble the test set."""
        labels = self.labels[~self.training_only[self.patients]]
        return ~self.training_only | (labels.all() or not labels.any())

    def columns(self, names: Sequence[str]) -> np.ndarray:
        return self.values[:, [self.features.index(name) for name in names]]

    def with_features(self, names: Sequence[str]) -> Self:
        return replace(self, features=list(names), values=self.columns(names))

    def row_keys(self, indices: Sequence[int] | np.ndarray) -> list[str]:
        """Names for rows that outlast sorting and saving the file again."""
        return list(self.keys[indices])

    def counts(self) -> dict[str, int]:
        counts = {"patients": len(self.patient_ids), "rows": len(self.labels)}
        if self.detection:
            counts["volumes"] = int(self.volume_counts.sum())
        return counts | {"events": len(self.lesion_patients)}

    def patients_with(self, rows: np.ndarray) -> np.ndarray:
        """A mask of the patients who own any of these rows."""
        return np.bincount(self.patients[rows], minlength=len(self.patient_ids)) > 0

    def of_patients(self, kept: np.ndarray) -> Self:
        return self._subset(kept[self.patients], kept, kept[self.lesion_patients])

    def take(self, rows: np.ndarray) -> Self:
        """Some rows. What an inventory lists stays, so a lesion that loses its rows is missed."""
        patients = self.patients_with(rows) | self.listed
        lesions = np.isin(np.arange(len(self.lesion_patients)), self.lesions[rows]) | self.listed
        return self._subset(rows, patients, lesions)

    def detached(self) -> Self:
        """Without the text of the rows that were dropped, so that nobody can look at them."""
        return replace(self, text=self.frame, text_rows=np.arange(len(self.labels)))

    def _subset(self, rows: np.ndarray, patients: np.ndarray, lesions: np.ndarray) -> Self:
        new_patient = np.cumsum(patients) - 1
        new_lesion = np.append(np.cumsum(lesions) - 1, -1)
        return replace(
            self,
            text_rows=self.text_rows[rows],
            keys=self.keys[rows],
            values=self.values[rows],
            labels=self.labels[rows],
            patients=new_patient[self.patients[rows]],
            volumes=self.volumes[rows],
            lesions=new_lesion[self.lesions[rows]],
            weights=None if self.weights is None else self.weights[rows],
            times=None if self.times is None else self.times[rows],
            patient_ids=self.patient_ids[patients],
            volume_counts=self.volume_counts[patients],
            training_only=self.training_only[patients],
            lesion_patients=new_patient[self.lesion_patients[lesions]],
            lesion_diameters_mm=self.lesion_diameters_mm[lesions],
        )
