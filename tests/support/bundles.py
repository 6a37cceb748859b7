"""Small, real bundles for tests."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sidelight.inference.bundle import write_bundle
from sidelight.inference.card import Card, describe_feature
from sidelight.inference.feature import Feature


def logistic_graph(weights, intercept=0.0):
    constants = {"weights": np.asarray(weights, float), "intercept": np.array(float(intercept))}
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["features", "weights"], ["sum"]),
            helper.make_node("Add", ["sum", "intercept"], ["score"]),
            helper.make_node("Sigmoid", ["score"], ["probability"]),
        ],
        "logistic",
        [helper.make_tensor_value_info("features", TensorProto.DOUBLE, [None, len(weights)])],
        [helper.make_tensor_value_info("probability", TensorProto.DOUBLE, [None])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 18)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def logistic_bundle(folder, catalogue=None, weights=None, intercept=0.0, **card_fields):
    """Write a logistic model over `catalogue`, trained as if on standard normal data."""
    catalogue = catalogue or {"a": Feature("First"), "b": Feature("Second", "mm")}
    values = np.random.default_rng(0).normal(size=2000)
    fields = {
        "name": "colon",
        "version": "1",
        "features": list(catalogue),
        "feature_details": {
            name: describe_feature(feature, values, values > 0, values > 1)
            for name, feature in catalogue.items()
        },
        "reference_row": [0.0] * len(catalogue),
        "evidence": "A made-up model for tests; nothing was measured.",
        "verdict": "accepted",
    }
    graph = logistic_graph([1.0] * len(catalogue) if weights is None else weights, intercept)
    write_bundle(folder, graph, Card(**fields | card_fields), "<h1>Validation report</h1>")
    return folder
