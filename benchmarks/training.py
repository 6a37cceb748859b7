"""Selection, LOPO and the whole `fit`, on made-up tables of the published size and ten times it."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from benchmarks.harness import Row, seconds
from sidelight_training.classifiers.design import Design
from sidelight_training.protocol.cohort import read_cohort
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.folds import sharing_cores
from sidelight_training.protocol.held_out import held_out_scores
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.wrapper import select_features
from tests.support.candidate_tables import candidate_table, saved

PATIENTS, ROWS, POOL, KEPT = 64, 3565, 66, 14
ROLES = {name: name for name in ("patient", "label", "lesion", "volume")}
PEERS = {
    "fisher": LinearDiscriminantAnalysis(solver="lsqr"),
    "logistic": LogisticRegression(),
    "knn": KNeighborsClassifier(15),
    "linear-svm": LinearSVC(dual=False),
    "rbf-svm": SVC(),
}
OTHERS_TARGET = "2 times; goal 10"


def measure(scratch: Path) -> Iterator[Row]:
    data = read_cohort(_table(scratch, 1), None, Recipe(**ROLES)).data
    yield _selection(data, "fisher", KEPT, "150 times; goal 500")
    yield _selection(data, "logistic", KEPT, OTHERS_TARGET)
    for name in ("knn", "linear-svm"):
        yield _selection(data, name, 2, OTHERS_TARGET)

    kept = data.with_features(data.features[:KEPT])
    for name in ("logistic", "rbf-svm"):
        design = Design(classifier=name, calibration="none")
        with sharing_cores():
            ours = seconds(partial(held_out_scores, design, kept, kept.patients))
        theirs = seconds(partial(_plain_lopo, PEERS[name], kept, KEPT))
        yield Row(f"LOPO alone, {name}", ours, peer="LeaveOneGroupOut", theirs=theirs)

    for times, target in ((1, "20 s"), (10, "")):
        # A third is sealed, which leaves the published number of training patients.
        table = _table(scratch, 1.5 * times)
        command = [sys.executable, "-m", "sidelight_training", "fit", table, "--classifier=fisher"]
        command += [f"--{role}={name}" for role, name in ROLES.items()]
        command += ["--out", scratch / "model"]
        elapsed = seconds(partial(subprocess.run, command, check=True, capture_output=True))
        yield Row(f"`fit`, Fisher, {PATIENTS * times} training patients", elapsed, target=target)


def _table(scratch: Path, times: float) -> Path:
    patients = round(PATIENTS * times)
    table = candidate_table(patients, round(ROWS * times), POOL, KEPT, shift=0.7, seed=patients)
    return saved(table, scratch / f"candidates-{patients}.csv")


def _selection(data: Dataset, name: str, count: int, target: str) -> Row:
    """The plain loop takes minutes, so one of each step's equal trials stands for them all."""
    selection = {"wrapper": name, "min_features": count, "max_features": count}
    recipe = Recipe().changed(selection=selection)
    with sharing_cores():
        ours = seconds(partial(select_features, data, recipe), repeats=5 if name == "fisher" else 1)
    theirs = sum(
        (POOL - step) * seconds(partial(_plain_lopo, PEERS[name], data, step + 1))
        for step in range(count)
    )
    peer = "LeaveOneGroupOut loop, from one trial a step"
    return Row(f"Selecting {count} of {POOL}, {name}", ours, "s", peer, theirs, target)


def _plain_lopo(estimator: BaseEstimator, data: Dataset, features: int) -> np.ndarray:
    return cross_val_predict(
        make_pipeline(StandardScaler(), estimator),
        data.values[:, :features],
        data.labels,
        groups=data.patients,
        cv=LeaveOneGroupOut(),
        method="decision_function" if hasattr(estimator, "decision_function") else "predict_proba",
    )
