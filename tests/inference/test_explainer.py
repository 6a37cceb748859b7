from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier

from sidelight.inference.card import Card
from sidelight.inference.model import Model
from sidelight.inference.shapley import MAX_EXACT_FEATURES, shapley_values
from tests.support.bundles import logistic_graph


def model_of(graph, reference):
    names = [f"f{index}" for index in range(len(reference))]
    return Model(Card(name="m", version="1", features=names, reference_row=list(reference)), graph)


def fitted(classifier, width):
    rows = np.random.default_rng(1).normal(size=(300, width)).astype(np.float32)
    classifier.fit(rows, rows[:, 0] * rows[:, 1] + rows[:, 2] + rows[:, 3:].sum(axis=1) / 2 > 0)
    graph = to_onnx(classifier, rows[:1], options={"zipmap": False}, target_opset=18)
    nodes, (given_input,) = list(graph.graph.node), graph.graph.input
    del graph.graph.node[:], graph.graph.output[:]
    graph.graph.node.extend(
        [
            helper.make_node("Identity", ["features"], [given_input.name]),
            *nodes,
            helper.make_node("Constant", [], ["one"], value_int=1),
            helper.make_node("Gather", ["probabilities", "one"], ["probability"], axis=1),
        ]
    )
    given_input.name = "features"
    graph.graph.output.append(
        helper.make_tensor_value_info("probability", TensorProto.FLOAT, [None])
    )
    return model_of(graph.SerializeToString(), np.zeros(width)), rows


def shares(explanation):
    in_order = sorted(explanation.contributions, key=lambda each: int(each.feature[1:]))
    return np.array([each.log_odds for each in in_order])


def by_definition(score, row, reference):
    """The mean gain of each feature over every order in which the features can arrive."""
    orders = list(permutations(range(len(row))))
    total = np.zeros(len(row))
    for order in orders:
        steps = [reference.copy()]
        for feature in order:
            steps.append(steps[-1].copy())
            steps[-1][feature] = row[feature]
        total[list(order)] += np.diff(score(np.array(steps)))
    return total / len(orders)


def test_the_graph_s_contributions_match_the_definition_on_the_fitted_model():
    trees = GradientBoostingClassifier(n_estimators=30, random_state=0)
    model, rows = fitted(trees, 5)
    for row in rows[:3]:
        expected = by_definition(trees.decision_function, row, np.zeros(5, np.float32))
        np.testing.assert_allclose(shares(model.explain(row)), expected, atol=1e-4)


@pytest.mark.parametrize("width", [1, MAX_EXACT_FEATURES, MAX_EXACT_FEATURES + 1, 40])
def test_a_linear_model_s_contributions_are_its_terms(width):
    weights, row, reference = np.random.default_rng(width).normal(size=(3, width)) / 2
    explanation = model_of(logistic_graph(weights, -1), reference).explain(row)
    np.testing.assert_allclose(shares(explanation), weights * (row - reference), atol=1e-8)
    assert explanation.baseline_log_odds == pytest.approx(weights @ reference - 1)
    strengths = [abs(each.log_odds) for each in explanation.contributions]
    assert strengths == sorted(strengths, reverse=True)


@pytest.mark.parametrize(
    ("classifier", "width"),
    [
        (GradientBoostingClassifier(n_estimators=30, learning_rate=1, random_state=0), 12),
        (GradientBoostingClassifier(n_estimators=30, random_state=0), 20),
        (KNeighborsClassifier(3), 6),  # Its probabilities reach 0 and 1.
    ],
)
def test_baseline_plus_contributions_is_the_score_every_time(classifier, width):
    model, rows = fitted(classifier, width)
    for row in rows[:5]:
        explanation = model.explain(row)
        total = explanation.baseline_log_odds + shares(explanation).sum()
        assert total == pytest.approx(explanation.log_odds, abs=1e-4)
        assert 1 / (1 + np.exp(-total)) == pytest.approx(explanation.probability, abs=1e-4)
        assert model.explain(row) == explanation


@pytest.mark.parametrize(("width", "tolerance"), [(15, 1e-12), (24, 0.05)])
def test_a_joint_effect_is_shared_equally(width, tolerance):
    values = shapley_values(lambda rows: rows[:, :4].prod(axis=1), np.ones(width), np.zeros(width))
    np.testing.assert_allclose(values, [0.25] * 4 + [0] * (width - 4), atol=tolerance)


@given(st.lists(st.sampled_from([0.0, 1.0, -2.5, np.nan]), min_size=1, max_size=5))
def test_missing_values_and_values_at_the_reference(values):
    def score(rows):
        return np.tanh(np.nan_to_num(rows, nan=0.7).cumsum(axis=1)).prod(axis=1)

    row, reference = np.array(values), np.ones(len(values))
    found = shapley_values(score, row, reference)
    np.testing.assert_allclose(found, by_definition(score, row, reference), atol=1e-12)
    assert not found[row == reference].any()


def test_batches_of_any_length():
    model = model_of(logistic_graph([1, -1]), [0, 0])
    for count in (0, 1, 5000):
        rows = np.random.default_rng(0).normal(size=(count, 2))
        np.testing.assert_allclose(model.predict(rows), 1 / (1 + np.exp(rows[:, 1] - rows[:, 0])))
