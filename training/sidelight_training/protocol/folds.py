"""Folds that keep each patient whole. A set of folds is an array: the fold of each row."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from sidelight_training.classifiers.folds import patient_folds

MOST_PATIENTS_FOR_LOPO = 300
GROUPED_FOLDS = 10

Item = TypeVar("Item")
Result = TypeVar("Result")


def leave_patients_out(
    patients: np.ndarray, labels: np.ndarray, folds: int | None = None, seed: int = 0
) -> np.ndarray:
    """One fold a patient, unless `folds` is given or there are too many patients for that."""
    distinct, codes = np.unique(patients, return_inverse=True)
    if folds is None:
        folds = len(distinct) if len(distinct) <= MOST_PATIENTS_FOR_LOPO else GROUPED_FOLDS
    return codes if folds >= len(distinct) else patient_folds(patients, labels, folds, seed)


def describe_folds(patients: np.ndarray, fold: np.ndarray) -> str:
    count = len(np.unique(fold))
    if count == len(np.unique(patients)):
        return "leave-one-patient-out"
    return f"{count} folds grouped by patient"


def repeated_folds(
    patients: np.ndarray, labels: np.ndarray, seed: int, repeats: int = 5, count: int = 5
) -> list[np.ndarray]:
    """Stratified folds that each hold both classes, so that each has an AUROC of its own."""
    count = min(count, len(np.unique(patients[labels])), len(np.unique(patients[~labels])))
    return [patient_folds(patients, labels, count, seed + repeat) for repeat in range(repeats)]


def splits(fold: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each fold, the rows to fit on and the rows held out."""
    for number in np.unique(fold):
        yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Wrap work that fits folds on threads: they, not the linear algebra, get the cores.

    scikit-learn's forests swap the process's warning filters as they fit, and on threads they
    then warn about each other. That one warning is dropped, and the filters are put back.
    """
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        yield
    for text, each in {str(each.message): each for each in caught}.items():
        if "sklearn.utils.parallel" not in text:
            warnings.warn(each.message, stacklevel=1)


def in_threads(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Result]:
    """Map over all cores. An error, in the work or in `progress`, drops what has not started."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        futures = [pool.submit(work, item) for item in items]
        results: list[Result] = []
        for future in futures:
            progress(len(results), len(futures))
            results.append(future.result())
        progress(len(results), len(futures))
        return results
    finally:
        pool.shutdown(cancel_futures=True)
