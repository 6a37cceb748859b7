"""A small builder of ONNX graphs that compute in double precision."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from sidelight import __version__

OPSETS = {"": 17, "ai.onnx.ml": 3}
IR_VERSION = 8

Operand = str | float | np.ndarray


class Graph:
    """Values are named by strings. Numbers and arrays become constants."""

    input = "features"

    def __init__(self, feature_count: int) -> None:
        self.feature_count = feature_count
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.op_with_outputs(kind, 1, *operands, **attributes)[0]

    def op_with_outputs(
        self, kind: str, count: int, *operands: Operand, **attributes: Any
    ) -> list[str]:
        outputs = [f"{kind}_{len(self._nodes)}_{number}" for number in range(count)]
        inputs = [self._name(operand) for operand in operands]
        self._nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
        return outputs

    def affine(self, rows: str, weights: np.ndarray, bias: float | np.ndarray) -> str:
        return self.op("Add", self.op("MatMul", rows, weights), bias)

    def sigmoid(self, log_odds: str) -> str:
        # ONNX Runtime's own Sigmoid is an approximation.
        return self.op("Reciprocal", self.op("Add", self.op("Exp", self.op("Neg", log_odds)), 1.0))

    def embed(self, model: onnx.ModelProto, source: str) -> list[str]:
        """Feed `source` to another model's one input, and return that model's outputs."""
        inner = onnx.compose.add_prefix_graph(model.graph, f"embedded_{len(self._nodes)}_")
        self._nodes += [helper.make_node("Identity", [source], [inner.input[0].name]), *inner.node]
        self._constants += inner.initializer
        return [output.name for output in inner.output]

    def finish(
        self,
        outputs: Mapping[str, tuple[str, Sequence[int | None]]],
        metadata: Mapping[str, str] | None = None,
    ) -> bytes:
        """`outputs` maps each public name to its value and shape."""
        names = [helper.make_node("Identity", [v], [name]) for name, (v, _) in outputs.items()]
        graph = helper.make_graph(
            self._nodes + names,
            "sidelight",
            [_doubles(self.input, [None, self.feature_count])],
            [_doubles(name, shape) for name, (_, shape) in outputs.items()],
            self._constants,
        )
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
            ir_version=IR_VERSION,
            producer_name="sidelight",
            producer_version=__version__,
        )
        helper.set_model_props(model, dict(metadata or {}))
        onnx.checker.check_model(model)
        return model.SerializeToString()

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name


def _doubles(name: str, shape: Sequence[int | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape)
