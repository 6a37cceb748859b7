"""Every classifier, under the name that the command line and recipes use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.validation import has_fit_parameter

from sidelight_training.classifiers.fisher import FisherDiscriminant, KernelFisherDiscriminant
from sidelight_training.classifiers.lvq import GLVQ, GMLVQ
from sidelight_training.classifiers.neighbors import NeighborVote


@dataclass(frozen=True)
class Entry:
    """`holds_rows`: the frozen graph contains training rows, so it is as private as the table."""

    title: str
    make: Callable[[], BaseEstimator]
    grid: Mapping[str, list[Any]] = field(default_factory=dict)
    gives_probability: bool = True
    holds_rows: bool = False

    @property
    def takes_weights(self) -> bool:
        return has_fit_parameter(self.make(), "sample_weight")


CLASSIFIERS = {
    "fisher": Entry("Fisher's discriminant", FisherDiscriminant, {"ridge": [1e-6, 0.01, 0.1, 1.0]}),
    "kernel-fisher": Entry(
        "Kernel Fisher discriminant",
        KernelFisherDiscriminant,
        {"gamma": [0.3, 1.0, 3.0], "ridge": [1e-3, 0.1]},
        gives_probability=False,
        holds_rows=True,
    ),
    "logistic": Entry(
        "Logistic regression",
        partial(LogisticRegression, max_iter=1000),
        {"C": [0.01, 0.1, 1.0, 10.0]},
    ),
    "knn": Entry(
        "Nearest neighbours", NeighborVote, {"n_neighbors": [5, 15, 31, 61]}, holds_rows=True
    ),
    "forest": Entry(
        "Random forest",
        partial(RandomForestClassifier, n_estimators=100, min_samples_leaf=3),
        {"min_samples_leaf": [1, 3, 10, 30]},
    ),
    "boosting": Entry(
        "Gradient boosting",
        partial(GradientBoostingClassifier, subsample=0.5, max_features="sqrt", min_samples_leaf=5),
        {"max_depth": [1, 2, 3], "learning_rate": [0.03, 0.1]},
    ),
    "linear-svm": Entry(
        "Linear SVM",
        partial(LinearSVC, dual=False),
        {"C": [0.001, 0.01, 0.1, 1.0]},
        gives_probability=False,
    ),
    "rbf-svm": Entry(
        "RBF SVM",
        SVC,
        {"C": [0.3, 1.0, 10.0], "gamma": ["scale", 0.01]},
        gives_probability=False,
        holds_rows=True,
    ),
    "glvq": Entry("GLVQ", GLVQ, {"prototypes_per_class": [1, 2, 4]}, gives_probability=False),
    "gmlvq": Entry("GMLVQ", GMLVQ, {"prototypes_per_class": [1, 2, 4]}, gives_probability=False),
    "mlp": Entry(
        "Small neural network",
        # tanh is bounded, so the score can't run wild far from the training rows.
        partial(MLPClassifier, (24,), activation="tanh", solver="lbfgs", alpha=3.0, max_iter=200),
        {"alpha": [1.0, 3.0, 10.0, 30.0]},
    ),
    "dummy": Entry("Dummy", DummyClassifier),
}

OTHER_NAMES = {
    "lda": "fisher",
    "kfd": "kernel-fisher",
    "logistic-regression": "logistic",
    "random-forest": "forest",
    "gradient-boosting": "boosting",
    "svm": "rbf-svm",
}
