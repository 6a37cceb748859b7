"""Made-up tables of candidates and of patients, whose informative features are known."""

import numpy as np
import pandas as pd

from sidelight_training.protocol.cohort import inventory_beside, read_cohort
from sidelight_training.protocol.recipe import Recipe

PATIENTS = Recipe(patient="patient", label="label").changed(design={"classifier": "fisher"})
CANDIDATES = PATIENTS.changed(lesion="lesion", volume="volume")


def candidate_table(patients=30, rows=600, features=8, informative=3, shift=1.5, seed=0):
    """Two volumes a patient. Three patients in four have a lesion, which shows in both."""
    random = np.random.default_rng(seed)
    patient = np.arange(rows) * patients // rows
    place = np.arange(rows) - np.searchsorted(patient, patient)
    label = (place < 2) & (patient % 4 != 3)
    values = random.normal(size=(rows, features))
    values += 0.3 * random.normal(size=(patients, features))[patient]
    values[:, :informative] += shift * label[:, None]
    ids = {
        "patient": [f"P{number:04d}" for number in patient],
        "volume": np.where(place % 2, "prone", "supine"),
        "lesion": np.where(label, "1", ""),
        "label": label.astype(int),
    }
    return pd.DataFrame(ids | {f"f{index}": values[:, index].round(6) for index in range(features)})


def patient_table(patients=60, features=4, shift=1.5, seed=0):
    """One row a patient. Only f0 is informative."""
    values = np.random.default_rng(seed).normal(size=(patients, features))
    label = np.arange(patients) % 2
    values[:, 0] += shift * label
    ids = {"patient": [f"P{number:04d}" for number in range(patients)], "label": label}
    return pd.DataFrame(ids | {f"f{index}": values[:, index].round(6) for index in range(features)})


def saved(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False)
    return path


def dataset(table, folder, recipe=CANDIDATES):
    """All of a table, unsealed."""
    path = saved(table, folder / "whole.csv")
    return read_cohort(path, inventory_beside(path), recipe).data
