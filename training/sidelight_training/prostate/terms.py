"""From raw features to the columns of a Cox model, in NumPy and as the same steps in ONNX."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from sidelight.prostate.risk import RISING
from sidelight.prostate.stage import read_stage
from sidelight_training.classifiers.graph import Graph

# The most extreme patients at each end are too few to show a trend, so there the risk is level.
TRIMMED_SHARE, MOST_TRIMMED = 0.01, 5
LOGARITHMIC = ("psa", "prostate_volume")
# Ordered categories, by the lowest value of each but the first.
LADDERS = {
    "grade_group": [2.0, 3.0, 4.0, 5.0],
    "clinical_stage": [read_stage(s).encode() for s in ("T2a", "T2b", "T2c", "T3", "T3b", "T4")],
}


@dataclass(frozen=True)
class Limits:
    """A gap takes the typical value, and a value beyond the training range its nearer end."""

    low: np.ndarray
    typical: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Limits":
        """Each limit is a value that occurred, so that a category stays one."""
        last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
        trimmed = np.minimum(TRIMMED_SHARE * last, MOST_TRIMMED)
        places = np.array([trimmed, last / 2, last - trimmed]).round().astype(int)
        return cls(*np.nan_to_num(np.take_along_axis(np.sort(values, axis=0), places, 0), nan=1))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), self.typical, values).clip(self.low, self.high)

    def emit(self, graph: Graph, rows: str) -> str:
        filled = graph.op("Where", graph.op("IsNaN", rows), self.typical, rows)
        return graph.op("Min", graph.op("Max", filled, self.low), self.high)


@dataclass(frozen=True)
class Basis:
    """One trend for each feature, and for an ordered category one more term for each rung.

    The trends are standardised and the rungs are not, so the penalty keeps the rungs nearly even
    until the data shows otherwise.
    """

    logged: np.ndarray  # [features]
    rung_feature: np.ndarray  # [rungs]
    rung_start: np.ndarray  # [rungs]
    mixing: np.ndarray  # [features + rungs, terms]
    rising: np.ndarray  # [terms]

    @classmethod
    def straight(cls, count: int, rising: bool = False) -> "Basis":
        none = np.zeros(0, dtype=np.int64)
        return cls(np.zeros(count, bool), none, none * 1.0, np.eye(count), np.full(count, rising))

    @classmethod
    def clinical(cls, features: Sequence[str]) -> "Basis":
        rungs = [(i, start) for i, name in enumerate(features) for start in LADDERS.get(name, [])]
        owner = np.array([feature for feature, _ in rungs], dtype=np.int64)
        mixing = np.eye(len(features) + len(rungs))
        # A ladder's trend is the number of rungs climbed, not its code.
        mixing[owner, owner] = 0
        mixing[len(features) + np.arange(len(rungs)), owner] = 1
        rising = [name in RISING or name.startswith("gleason") for name in features]
        return cls(
            np.isin(features, LOGARITHMIC),
            owner,
            np.array([start for _, start in rungs], dtype=float),
            mixing,
            np.array(rising + [True] * len(rungs)),
        )

    def expand(self, values: np.ndarray) -> np.ndarray:
        trends = np.log(values, out=values.copy(), where=self.logged)
        return np.hstack([trends, values[:, self.rung_feature] >= self.rung_start]) @ self.mixing

    def emit(self, graph: Graph, rows: str) -> str:
        # The logarithm of 1 where it is not wanted, since NaN would spread through a product.
        logs = graph.op("Log", graph.op("Where", self.logged, rows, 1.0))
        parts = [graph.op("Where", self.logged, logs, rows)]
        if self.rung_feature.size:
            ladders = graph.op("Gather", rows, self.rung_feature, axis=1)
            climbed = graph.op("GreaterOrEqual", ladders, self.rung_start)
            parts.append(graph.op("Cast", climbed, to=TensorProto.DOUBLE))
        return graph.op("MatMul", graph.op("Concat", *parts, axis=1), self.mixing)


@dataclass(frozen=True)
class Terms:
    limits: Limits
    basis: Basis
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, basis: Basis) -> "Terms":
        limits = Limits.fit(values)
        terms = basis.expand(limits.apply(values))
        spread = terms.std(axis=0)
        is_trend = np.arange(terms.shape[1]) < values.shape[1]
        return cls(
            limits, basis, terms.mean(axis=0), np.where(is_trend & (spread > 1e-9), spread, 1)
        )

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (self.basis.expand(self.limits.apply(values)) - self.center) / self.scale

    def emit(self, graph: Graph, rows: str) -> str:
        terms = self.basis.emit(graph, self.limits.emit(graph, rows))
        return graph.op("Div", graph.op("Sub", terms, self.center), self.scale)
