"""Folds that keep a patient together and share out the positive patients."""

import numpy as np
from numpy.typing import ArrayLike


def patient_folds(patients: ArrayLike, labels: ArrayLike, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Patients are shuffled and dealt like cards, the positive ones first.

    StratifiedGroupKFold does the like, but takes seconds on thousands of patients.
    """
    _, patient = np.unique(np.asarray(patients), return_inverse=True)
    positive = np.bincount(patient, weights=np.asarray(labels, dtype=float)) > 0
    order = np.lexsort((np.random.default_rng(seed).random(len(positive)), ~positive))
    return (np.argsort(order) % count)[patient]
