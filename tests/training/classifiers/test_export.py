import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from sidelight.errors import SidelightError
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.classifiers.design import Design
from sidelight_training.classifiers.export import check_probabilities, to_onnx
from sidelight_training.classifiers.pipeline import ClassifierPipeline


def clinical_rows(seed, count=200):
    """Few distinct values, as grades and stages have, with gaps and a constant column."""
    random = np.random.default_rng(seed)
    rows = random.integers(0, 4, (count, 5)) * [1.0, 0.1, 30.0, 1.0, 0.0] + [3, 0, 1000, 0, 0.7]
    labels = rows[:, 0] + 10 * rows[:, 1] + random.normal(0, 1, count) > 6.5
    rows[random.random(count) < 0.1, 3] = np.nan
    return rows, labels


def quick(name, **choices):
    parameters = {"n_estimators": 15} if name in ("forest", "boosting") else {}
    return ClassifierPipeline(Design(classifier=name, parameters=parameters, **choices))


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"scaling": "range", "unit_rows": True, "balancing": "subsample"},
        {"scaling": "none", "learned_metric": True},
    ],
    ids=["standard", "cosine", "learned"],
)
def test_graph_gives_the_fitted_probabilities_on_new_rows(name, choices):
    rows, labels = clinical_rows(0)
    fitted = quick(name, **choices).fit(rows, labels)
    session = onnxruntime.InferenceSession(to_onnx(fitted, rows))
    new_rows, _ = clinical_rows(1)
    (probability,) = session.run(["probability"], {"features": new_rows})
    np.testing.assert_allclose(probability, fitted.predict_proba(new_rows)[:, 1], atol=1e-5)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_catalogue_says_which_graphs_hold_training_rows(name):
    rows = np.random.default_rng(0).normal(size=(60, 4))
    model = onnx.load_from_string(
        to_onnx(quick(name, scaling="none").fit(rows, rows[:, 0] > 0), rows)
    )
    constants = np.concatenate([numpy_helper.to_array(c).ravel() for c in model.graph.initializer])
    found = np.isin(-2 * rows, constants).all(axis=1) | np.isin(rows, constants).all(axis=1)
    assert found.any() == CLASSIFIERS[name].holds_rows
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert metadata["holds_training_rows"] == str(found.any()).lower()


def test_a_model_that_the_graph_does_not_match_is_not_frozen():
    rows, labels = clinical_rows(0)
    design = Design(classifier="rbf-svm", parameters={"kernel": "poly"})
    with pytest.raises(SidelightError, match="not frozen"):
        to_onnx(ClassifierPipeline(design).fit(rows, labels), rows)


@pytest.mark.parametrize("spoil", [lambda p: 1 - p, lambda p: p + 2e-4, lambda p: p * np.nan])
def test_inverted_shifted_or_missing_probabilities_are_caught(spoil):
    rows, labels = clinical_rows(0)
    fitted = quick("logistic").fit(rows, labels)
    with pytest.raises(SidelightError, match="not frozen"):
        check_probabilities(to_onnx(fitted, rows), rows, spoil(fitted.predict_proba(rows)[:, 1]))
