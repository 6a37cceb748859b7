"""The two routes to a risk at the horizon: a penalised Cox model, or a calibrated classifier."""

from dataclasses import dataclass

import numpy as np
import onnx

from sidelight.errors import UnusableInputError
from sidelight.inference.model import PROBABILITY
from sidelight.prostate.facts import HIGH, LOW
from sidelight_training.classifiers.design import Design
from sidelight_training.classifiers.export import check_probabilities, to_onnx
from sidelight_training.classifiers.folds import patient_folds
from sidelight_training.classifiers.graph import Graph
from sidelight_training.classifiers.pipeline import ClassifierPipeline
from sidelight_training.prostate.cox import Cox, fit_cox
from sidelight_training.prostate.survival import Outcomes
from sidelight_training.prostate.terms import Basis, Limits, Terms
from sidelight_training.protocol.folds import splits

Z_95 = 1.959964
COX_RESAMPLES = 400
CLASSIFIER_RESAMPLES = 20
CALIBRATION_FOLDS = 5
CALIBRATION_PENALTY = 1.0
FEWEST_OF_A_CLASS = 5
LEAST_SPREAD = 1e-3  # Of a score: the dummy's has none.


@dataclass(frozen=True)
class SurvivalModel:
    terms: Terms
    cox: Cox
    penalty: float
    design: np.ndarray
    outcomes: Outcomes

    @classmethod
    def fit(
        cls, values: np.ndarray, outcomes: Outcomes, basis: Basis, penalty: float
    ) -> "SurvivalModel":
        terms = Terms.fit(values, basis)
        design = terms.apply(values)
        return cls(
            terms, fit_cox(design, outcomes, penalty, basis.rising), penalty, design, outcomes
        )

    @classmethod
    def calibrating(cls, scores: np.ndarray, outcomes: Outcomes) -> "SurvivalModel":
        """Turns a score into a risk, from everyone's follow-up. It never flips the score."""
        return cls.fit(scores[:, None], outcomes, Basis.straight(1, True), CALIBRATION_PENALTY)

    def log_hazard(self, values: np.ndarray) -> np.ndarray:
        """Of the cumulative hazard at the horizon."""
        line = self._line(self.cox)
        return line[0] + self.terms.apply(values) @ line[1:]

    def risk(self, values: np.ndarray) -> np.ndarray:
        return risk_of(self.log_hazard(values))

    def hazard_share(self, times: np.ndarray) -> np.ndarray:
        return self.cox.hazard_at(times) / self.cox.hazard_at(self.outcomes.horizon)

    def to_onnx(self, values: np.ndarray, seed: int) -> bytes:
        graph = Graph(values.shape[1])
        return _checked(self.emit(graph, graph.input, seed), self, values)

    def emit(self, graph: Graph, rows: str, seed: int, further_variance: float = 0.0) -> bytes:
        """Finish a graph. The interval is normal in log hazard, with a bootstrap's covariance."""
        line, covariance = self._line(self.cox), self._covariance(seed)
        terms = self.terms.emit(graph, rows)
        center = graph.affine(terms, line[1:], line[0])
        weighted = graph.affine(terms, covariance[1:, 1:], 2 * covariance[0, 1:])
        variance = graph.affine(
            graph.op("Mul", weighted, terms),
            np.ones(len(line) - 1),
            covariance[0, 0] + further_variance,
        )
        reach = graph.op("Mul", graph.op("Sqrt", variance), Z_95)
        ends = {LOW: graph.op("Sub", center, reach), HIGH: graph.op("Add", center, reach)}
        outputs = {}
        for name, log_hazard in {PROBABILITY: center, **ends}.items():
            free = graph.op("Exp", graph.op("Neg", graph.op("Exp", log_hazard)))
            outputs[name] = (graph.op("Sub", 1.0, free), [None])
        return graph.finish(outputs)

    def _line(self, cox: Cox) -> np.ndarray:
        return np.concatenate([np.log(cox.hazard_at([self.outcomes.horizon])), cox.coefficients])

    def _covariance(self, seed: int) -> np.ndarray:
        random, count = np.random.default_rng(seed), len(self.design)
        draws = (random.integers(count, size=count) for _ in range(COX_RESAMPLES))
        rising = self.terms.basis.rising
        refits = (
            fit_cox(self.design[rows], self.outcomes.take(rows), self.penalty, rising)
            for rows in draws
            if self.outcomes.cases[rows].any()
        )
        return np.cov([self._line(cox) for cox in refits], rowvar=False)


@dataclass(frozen=True)
class StageEncoding:
    """Turns the default code in one column into alpha * (T number - 1) + beta * letter."""

    is_stage: np.ndarray
    alpha: float
    beta: float

    def apply(self, values: np.ndarray) -> np.ndarray:
        recoded = self.beta * values + (self.alpha - 10 * self.beta) * np.floor(values / 10)
        return np.where(self.is_stage, recoded, values)

    def emit(self, graph: Graph, rows: str) -> str:
        tens = graph.op("Floor", graph.op("Div", rows, 10.0))
        recoded = graph.op(
            "Add",
            graph.op("Mul", rows, float(self.beta)),
            graph.op("Mul", tens, float(self.alpha - 10 * self.beta)),
        )
        return graph.op("Where", self.is_stage, recoded, rows)


@dataclass(frozen=True)
class Ranker:
    """A classifier's score, standardised over its own training men.

    The raw scores of two fits can differ in level and scale, and one calibration must suit both.
    """

    classifier: ClassifierPipeline
    center: float
    scale: float

    @classmethod
    def fit(cls, rows: np.ndarray, outcomes: Outcomes, design: Design) -> "Ranker":
        known = outcomes.known
        classifier = ClassifierPipeline(design).fit(rows[known], outcomes.cases[known])
        scores = classifier.decision_function(rows)
        return cls(classifier, float(scores.mean()), max(float(scores.std()), LEAST_SPREAD))

    def score(self, rows: np.ndarray) -> np.ndarray:
        return (self.classifier.decision_function(rows) - self.center) / self.scale

    def emit(self, graph: Graph, rows: str, trial: np.ndarray) -> str:
        _, score = graph.embed(onnx.load_from_string(to_onnx(self.classifier, trial)), rows)
        return graph.op("Div", graph.op("Sub", score, self.center), self.scale)


@dataclass(frozen=True)
class LabelModel:
    """The published route: a classifier of the men whose state at the horizon is known.

    Those men are not a fair sample, and balancing distorts them further. So its held-out scores
    for all the men, the censored too, are calibrated by a Cox model.
    """

    limits: Limits
    encoding: StageEncoding
    ranker: Ranker
    calibration: SurvivalModel

    @classmethod
    def fit(
        cls, values: np.ndarray, outcomes: Outcomes, encoding: StageEncoding, design: Design
    ) -> "LabelModel":
        cases = outcomes.cases
        if min(cases.sum(), (outcomes.known & ~cases).sum()) < FEWEST_OF_A_CLASS:
            raise UnusableInputError(
                "too_few_patients",
                f"A classifier needs, in each fold, {FEWEST_OF_A_CLASS} patients with the event "
                "and as many who were followed to the horizon without it.",
            )
        limits = Limits.fit(values)
        rows = encoding.apply(limits.apply(values))
        design = design.model_copy(update={"calibration": "none"})
        fold = patient_folds(np.arange(len(rows)), cases, CALIBRATION_FOLDS, design.seed)
        scores = np.empty(len(rows))
        for train, held in splits(fold):
            scores[held] = Ranker.fit(rows[train], outcomes.take(train), design).score(rows[held])
        ranker = Ranker.fit(rows, outcomes, design)
        return cls(limits, encoding, ranker, SurvivalModel.calibrating(scores, outcomes))

    def risk(self, values: np.ndarray) -> np.ndarray:
        return self.calibration.risk(self.ranker.score(self._rows(values))[:, None])

    def hazard_share(self, times: np.ndarray) -> np.ndarray:
        return self.calibration.hazard_share(times)

    def to_onnx(self, values: np.ndarray, seed: int) -> bytes:
        rows, graph = self._rows(values), Graph(values.shape[1])
        encoded = self.encoding.emit(graph, self.limits.emit(graph, graph.input))
        column = graph.op("Reshape", self.ranker.emit(graph, encoded, rows), np.array([-1, 1]))
        frozen = self.calibration.emit(graph, column, seed, self._own_variance(rows, seed))
        return _checked(frozen, self, values)

    def _rows(self, values: np.ndarray) -> np.ndarray:
        return self.encoding.apply(self.limits.apply(values))

    def _own_variance(self, rows: np.ndarray, seed: int) -> float:
        """How far refitting the classifier moves the average man's log hazard."""
        random, outcomes = np.random.default_rng(seed), self.calibration.outcomes
        refits = []
        for _ in range(CLASSIFIER_RESAMPLES):
            draw = random.integers(len(rows), size=len(rows))
            refit = Ranker.fit(rows[draw], outcomes.take(draw), self.ranker.classifier.design)
            refits.append(self.calibration.log_hazard(refit.score(rows)[:, None]))
        return float(np.var(refits, axis=0, ddof=1).mean())


RiskModel = SurvivalModel | LabelModel


def risk_of(log_hazard: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.exp(log_hazard))


def _checked(frozen: bytes, model: RiskModel, values: np.ndarray) -> bytes:
    trial = np.vstack([values, 3 * values, np.full_like(values[:1], np.nan)])
    check_probabilities(frozen, trial, model.risk(trial))
    return frozen
