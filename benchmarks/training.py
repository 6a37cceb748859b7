"""Selection, LOPO and the whole `fit`, on made-up tables of the published size and ten times it."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Row, seconds
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.protocol.cohort import read_cohort
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.folds import leave_patients_out, sharing_cores
from sidelight_training.protocol.held_out import held_out_scores
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.wrapper import selected_names
from tests.support.candidate_tables import candidate_table, saved

PATIENTS, ROWS, POOL, KEPT = 64, 3565, 66, 14
ROLES = {name: name for name in ("patient", "label", "lesion", "volume")}
PEERS = {name: entry.make for name, entry in CLASSIFIERS.items()} | {
    "fisher": partial(LinearDiscriminantAnalysis, solver="lsqr"),
    "knn": partial(KNeighborsClassifier, 15),
}
OTHERS_TARGET = "2 times; goal 10"
# The plain loop takes minutes or days, so a few of each step's equal fits stand for them all.
PEER = "scikit-learn loop, scaled up from a few fits a step"
SECONDS_A_STEP = 0.1


def measure(scratch: Path) -> Iterator[Row]:
    usual, large = (read_cohort(_table(scratch, n), None, Recipe(**ROLES)).data for n in (1, 10))
    fisher = _recipe("fisher", "fisher", KEPT)
    with sharing_cores():
        ours = seconds(partial(selected_names, usual, fisher), repeats=5)
    work, theirs = f"Selecting {KEPT} of {POOL}, fisher", _plain_selection("fisher", usual, KEPT)
    yield Row(work, ours, "s", PEER, theirs, "150 times; goal 500")

    yield _selection_and_lopo(usual, "logistic", KEPT)
    for name in ("knn", "linear-svm", "rbf-svm", "gmlvq"):
        yield _selection_and_lopo(usual, name, 2)
    for name in ("forest", "boosting", "mlp"):
        yield _selection_and_lopo(usual, name, 4, wrapper="auto")
    for name, count in (("fisher", KEPT), ("logistic", KEPT), ("knn", 2), ("linear-svm", 2)):
        yield _selection_and_lopo(large, name, count)

    kept = usual.with_features(usual.features[:KEPT])
    for name in ("logistic", "knn", "rbf-svm"):
        with sharing_cores():
            ours = seconds(partial(_lopo, kept, _recipe(name, name, KEPT)))
        yield Row(f"LOPO alone, {name}", ours, "s", PEER, _plain_lopo(name, kept, KEPT))

    for times, target in ((1, "20 s"), (10, "")):
        # A third is sealed, which leaves the published number of training patients.
        table = _table(scratch, 1.5 * times)
        command = [sys.executable, "-m", "sidelight_training", "fit", table, "--classifier=fisher"]
        command += [f"--{role}={name}" for role, name in ROLES.items()]
        command += ["--out", scratch / "model"]
        elapsed = seconds(partial(subprocess.run, command, check=True, capture_output=True))
        yield Row(f"`fit`, fisher, {PATIENTS * times} training patients", elapsed, target=target)


def _table(scratch: Path, times: float) -> Path:
    patients = round(PATIENTS * times)
    table = candidate_table(patients, round(ROWS * times), POOL, KEPT, shift=0.7, seed=patients)
    return saved(table, scratch / f"candidates-{patients}.csv")


def _recipe(classifier: str, wrapper: str, count: int) -> Recipe:
    """Uncalibrated, as the plain loop is."""
    return Recipe().changed(
        design={"classifier": classifier, "calibration": "none"},
        selection={"wrapper": wrapper, "min_features": count, "max_features": count},
    )


def _lopo(data: Dataset, recipe: Recipe) -> np.ndarray:
    return held_out_scores(recipe.design, data, leave_patients_out(data.patients, data.labels))


def _selection_and_lopo(data: Dataset, name: str, count: int, wrapper: str = "") -> Row:
    recipe = _recipe(name, wrapper or name, count)
    with sharing_cores():
        ours = seconds(lambda: _lopo(data.with_features(selected_names(data, recipe)), recipe))
    work = f"Selecting {count} of {POOL}, then LOPO, {name}"
    if wrapper:
        work += ", selected by the discriminants"
    if (patients := len(data.patient_ids)) > PATIENTS:
        work += f", {patients} patients in ten folds on both sides"
    return Row(work, ours, "s", PEER, _plain_selection(name, data, count), OTHERS_TARGET)


def _plain_selection(name: str, data: Dataset, count: int) -> float:
    return sum((POOL - step) * _plain_lopo(name, data, step + 1) for step in range(count))


def _plain_lopo(name: str, data: Dataset, features: int) -> float:
    rows, fold = data.values[:, :features], leave_patients_out(data.patients, data.labels)

    def refit(fitted: np.ndarray, held: np.ndarray) -> None:
        model = make_pipeline(StandardScaler(), PEERS[name]())
        model.fit(rows[fitted], data.labels[fitted]).predict(rows[held])

    times: list[float] = []
    with sharing_cores():  # Threads in the linear algebra would only slow such small fits.
        for split in LeaveOneGroupOut().split(rows, groups=fold):
            times.append(seconds(partial(refit, *split)))
            if sum(times) > SECONDS_A_STEP:
                break
    return float(np.median(times) * (fold.max() + 1))
