"""Tables in which there is nothing to find, and what the protocol makes of them."""

import numpy as np

from sidelight_training.protocol.nested import nested_estimate, select_in_folds
from sidelight_training.protocol.wrapper import select_features
from tests.support.candidate_tables import CANDIDATES, candidate_table


def pure_noise(patients, rows, features, seed):
    return candidate_table(patients, rows, features, informative=0, seed=seed)


def patients_in_disguise(patients, rows, features, seed):
    """The label belongs to the patient, and the features say only who the patient is."""
    table, random = pure_noise(patients, rows, features, seed), np.random.default_rng(seed)
    patient = np.unique(table.patient, return_inverse=True)[1]
    table.iloc[:, 4:] = random.normal(size=(patients, features))[patient] + 0.01 * table.iloc[:, 4:]
    return table.assign(label=patient % 2)


def lopo_and_nested(data):
    """The AUROCs that `fit --classifier fisher` would put on the card."""
    path, _ = select_features(data, CANDIDATES)
    outer = select_in_folds(data, CANDIDATES, lambda *_: None)
    _, nested = nested_estimate(data, CANDIDATES, outer, lambda *_: None)
    return 1 - path.errors[path.kept - 1], nested["auroc"]
