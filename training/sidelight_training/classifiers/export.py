"""A fitted pipeline as an ONNX graph that is proven to give the same probabilities.

skl2onnx converts the trees. The rest is a few matrix products, written here in double precision:
in single precision a scaled value can cross a tree's threshold or change a row's neighbours.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto
from scipy.special import logit
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from sidelight.errors import UnusableInputError
from sidelight.inference.model import ROWS_PER_RUN, open_session
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.classifiers.fisher import KernelFisherDiscriminant
from sidelight_training.classifiers.graph import OPSETS, Graph
from sidelight_training.classifiers.lvq import GLVQ
from sidelight_training.classifiers.neighbors import VOTE_DOUBT, NeighborVote
from sidelight_training.classifiers.pipeline import ClassifierPipeline
from sidelight_training.classifiers.preprocessing import SHORTEST_ROW, Preprocessor

PROBABILITY_TOLERANCE = 1e-4
# A graph that holds its training rows would take quadratic time to check on them all.
MOST_ROWS_CHECKED = 5000
MOST_ROWS_ALTERED = 1000
ACTIVATIONS = {"tanh": "Tanh", "relu": "Relu", "logistic": "Sigmoid", "identity": "Identity"}


def to_onnx(fitted: ClassifierPipeline, rows: ArrayLike) -> bytes:
    """Export, and check on `rows` and on copies of some with noise and gaps."""
    graph = Graph(fitted.n_features_in_)
    features = _preprocess(graph, fitted.preprocessor_)
    score = SCORES[fitted.design.classifier](graph, features, fitted.estimator_)
    score = graph.op("Reshape", score, np.array([-1]))
    log_odds = graph.op("Add", graph.op("Mul", score, fitted.slope_), fitted.intercept_)
    holds_rows = CLASSIFIERS[fitted.design.classifier].holds_rows
    model = graph.finish(
        {"probability": (graph.sigmoid(log_odds), [None]), "log_odds": (log_odds, [None])},
        {"classifier": fitted.design.classifier, "holds_training_rows": str(holds_rows).lower()},
    )
    trial = _with_unseen_rows(np.asarray(rows, dtype=float))
    check_probabilities(model, trial, fitted.predict_proba(trial)[:, 1])
    return model


def check_probabilities(model: bytes, rows: np.ndarray, expected: np.ndarray) -> None:
    """Refuse a graph whose `probability` is not the fitted model's."""
    session = open_session(model)
    frozen = [
        session.run(["probability"], {Graph.input: rows[start : start + ROWS_PER_RUN]})[0]
        for start in range(0, len(rows), ROWS_PER_RUN)
    ]
    difference = np.abs(np.concatenate(frozen) - expected).max()
    if not difference <= PROBABILITY_TOLERANCE:
        raise UnusableInputError(
            "export_mismatch",
            f"The ONNX graph's probabilities differ from the fitted model's by {difference:.2g}, "
            f"and {PROBABILITY_TOLERANCE:g} is allowed, so the model was not frozen. "
            "Try the classifier's default parameters.",
        )


def _with_unseen_rows(rows: np.ndarray) -> np.ndarray:
    random = np.random.default_rng(0)
    first, second = random.choice(rows, (2, min(len(rows), MOST_ROWS_ALTERED)))
    moved = first + random.normal(0, 0.5, first.shape) * (second - first)
    with_gaps = np.where(random.random(first.shape) < 0.2, np.nan, first)
    return np.vstack([random.permutation(rows)[:MOST_ROWS_CHECKED], moved, with_gaps])


def _preprocess(graph: Graph, steps: Preprocessor) -> str:
    filled = graph.op("Where", graph.op("IsNaN", graph.input), steps.fill, graph.input)
    scaled = graph.op("Div", graph.op("Sub", filled, steps.offset), steps.scale)
    if steps.unit_rows:
        length = graph.op("Sqrt", graph.op("ReduceSumSquare", scaled, axes=[1]))
        scaled = graph.op("Div", scaled, graph.op("Max", length, SHORTEST_ROW))
    return scaled if steps.omega is None else graph.op("MatMul", scaled, steps.omega.T)


def _squared_distances(graph: Graph, rows: str, centers: np.ndarray) -> str:
    cross = graph.affine(rows, -2 * centers.T, (centers**2).sum(axis=1))
    return graph.op("Add", cross, graph.op("ReduceSumSquare", rows, axes=[1]))


def _gaussians(graph: Graph, rows: str, centers: np.ndarray, gamma: float) -> str:
    return graph.op("Exp", graph.op("Mul", _squared_distances(graph, rows, centers), -float(gamma)))


def _vote_log_odds(graph: Graph, share: str) -> str:
    softened = graph.op("Add", graph.op("Mul", share, 1 - 2 * VOTE_DOUBT), VOTE_DOUBT)
    return graph.op("Log", graph.op("Div", softened, graph.op("Sub", 1.0, softened)))


def _linear(graph: Graph, rows: str, model: Any) -> str:
    return graph.affine(rows, model.coef_.reshape(-1, 1), model.intercept_)


def _dummy(graph: Graph, rows: str, model: DummyClassifier) -> str:
    return graph.affine(rows, np.zeros((graph.feature_count, 1)), logit(model.class_prior_[1]))


def _kernel_fisher(graph: Graph, rows: str, model: KernelFisherDiscriminant) -> str:
    similarity = _gaussians(graph, rows, model.centers_, model.gamma_)
    return graph.affine(similarity, model.dual_coef_[:, None], model.intercept_)


def _rbf_svm(graph: Graph, rows: str, model: SVC) -> str:
    # Only the private attribute holds the number that gamma="scale" stood for.
    similarity = _gaussians(graph, rows, model.support_vectors_, model._gamma)
    return graph.affine(similarity, model.dual_coef_.T, model.intercept_)


def _neighbors(graph: Graph, rows: str, model: NeighborVote) -> str:
    distances = _squared_distances(graph, rows, model.rows_)
    k = np.array([model.n_neighbors_])
    nearest, _ = graph.op_with_outputs("TopK", 2, distances, k, largest=0)
    reach = graph.op("Add", graph.op("ReduceMax", nearest, axes=[1]), model.tolerance_)
    voters = graph.op("Cast", graph.op("LessOrEqual", distances, reach), to=TensorProto.DOUBLE)
    votes = graph.op("MatMul", voters, model.votes_[:, None].astype(float))
    turnout = graph.op("ReduceSum", voters, np.array([1]))
    return _vote_log_odds(graph, graph.op("Div", votes, turnout))


def _prototypes(graph: Graph, rows: str, model: GLVQ) -> str:
    points, centers = graph.op("MatMul", rows, model.omega_.T), model.prototypes_ @ model.omega_.T
    distances = (
        _squared_distances(graph, points, centers[model.prototype_classes_ == c]) for c in (0, 1)
    )
    return graph.op("Sub", *(graph.op("ReduceMin", each, axes=[1]) for each in distances))


def _network(graph: Graph, rows: str, model: MLPClassifier) -> str:
    *hidden, last = zip(model.coefs_, model.intercepts_, strict=True)
    for layer in hidden:
        rows = graph.op(ACTIVATIONS[model.activation], graph.affine(rows, *layer))
    return graph.affine(rows, *last)


def _trees(graph: Graph, rows: str, model: Any, **options: bool) -> str:
    """The second class's score. Like scikit-learn, round to single precision after scaling."""
    import skl2onnx  # takes a second, and only trees need it

    converted = skl2onnx.to_onnx(
        model,
        np.zeros((1, graph.feature_count), np.float32),
        options={"zipmap": False, **options},
        target_opset=OPSETS,
    )
    _, scores = graph.embed(converted, graph.op("Cast", rows, to=TensorProto.FLOAT))
    return graph.op("Cast", graph.op("Gather", scores, np.array(1), axis=1), to=TensorProto.DOUBLE)


def _forest(graph: Graph, rows: str, model: RandomForestClassifier) -> str:
    return _vote_log_odds(graph, _trees(graph, rows, model))


def _boosting(graph: Graph, rows: str, model: GradientBoostingClassifier) -> str:
    return _trees(graph, rows, model, raw_scores=True)


SCORES: dict[str, Callable[[Graph, str, Any], str]] = {
    "fisher": _linear,
    "kernel-fisher": _kernel_fisher,
    "logistic": _linear,
    "knn": _neighbors,
    "forest": _forest,
    "boosting": _boosting,
    "linear-svm": _linear,
    "rbf-svm": _rbf_svm,
    "glvq": _prototypes,
    "gmlvq": _prototypes,
    "mlp": _network,
    "dummy": _dummy,
}
