"""A frozen model, run through ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

from sidelight.inference.bundle import GRAPH_FILE, damaged, read_card, read_file
from sidelight.inference.card import Card
from sidelight.inference.explanation import Contribution, Explanation
from sidelight.inference.shapley import shapley_values

INPUT = "features"
PROBABILITY = "probability"
LOG_ODDS = "log_odds"
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}

# Nearest neighbours give probabilities of exactly 0 and 1.
PROBABILITY_CLIP = 1e-6
# Bounds the memory of graphs that compare each row with many others, and stays in the cache.
ROWS_PER_RUN = 512


def open_session(onnx_bytes: bytes) -> onnxruntime.InferenceSession:
    """A session that runs on its caller's thread: there is no pool to spin between calls."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Failures are raised.
    return onnxruntime.InferenceSession(onnx_bytes, options, providers=["CPUExecutionProvider"])


class Model:
    """Rows hold raw values in the order of `card.features`. Safe to share between threads."""

    def __init__(self, card: Card, onnx_bytes: bytes, folder: Path = Path()) -> None:
        self.card = card
        self.folder = folder
        self._session = open_session(onnx_bytes)
        self._dtype = INPUT_TYPES[self._session.get_inputs()[0].type]
        self._output_names = [output.name for output in self._session.get_outputs()]

    def predict(self, rows: ArrayLike) -> NDArray[np.float64]:
        return self._vector(PROBABILITY, rows)

    def outputs(self, rows: ArrayLike) -> dict[str, np.ndarray]:
        return dict(zip(self._output_names, self._run(self._output_names, rows), strict=True))

    def log_odds(self, rows: ArrayLike) -> NDArray[np.float64]:
        if LOG_ODDS in self._output_names:
            return self._vector(LOG_ODDS, rows)
        probability = self.predict(rows).clip(PROBABILITY_CLIP, 1 - PROBABILITY_CLIP)
        return np.log(probability / (1 - probability))

    def explain(self, row: ArrayLike) -> Explanation:
        """Shapley contributions in log-odds, against the card's reference row."""
        values = np.asarray(row, dtype=float).reshape(len(self.card.features))
        own, reference = np.array([values, self.card.reference_row], dtype=self._dtype)
        shares = shapley_values(self.log_odds, own, reference)
        baseline = float(self.log_odds([reference])[0])
        contributions = []
        for index in np.argsort(-np.abs(shares), kind="stable"):
            name = self.card.features[index]
            detail = self.card.detail(name)
            value, share = float(values[index]), float(shares[index])
            contributions.append(Contribution(name, detail.label, detail.unit, value, share))
        return Explanation(
            probability=float(self.predict([own])[0]),
            log_odds=float(self.log_odds([own])[0]),
            baseline_log_odds=baseline,
            contributions=tuple(contributions),
        )

    def _vector(self, name: str, rows: ArrayLike) -> NDArray[np.float64]:
        (result,) = self._run([name], rows)
        return result.reshape(len(result)).astype(float)

    def _run(self, names: list[str], rows: ArrayLike) -> list[np.ndarray]:
        table = np.ascontiguousarray(rows, dtype=self._dtype)
        if table.ndim != 2 or table.shape[1] != len(self.card.features):
            raise ValueError(f"Expected rows of {len(self.card.features)}, got {table.shape}.")
        if not len(table):  # Some operators refuse an empty input.
            return [result[:0] for result in self._run(names, [self.card.reference_row])]
        runs = [
            self._session.run(names, {INPUT: table[start : start + ROWS_PER_RUN]})
            for start in range(0, len(table), ROWS_PER_RUN)
        ]
        return [np.concatenate(parts) for parts in zip(*runs, strict=True)]


def load_model(folder: Path) -> Model:
    """Open a bundle, after checking its checksums and that its graph fits its card."""
    card = read_card(folder)
    graph = read_file(folder, GRAPH_FILE, card)
    try:
        model = Model(card, graph, folder)
        (probability,) = model.predict([card.reference_row])
    except Exception as error:  # ONNX Runtime's errors share no other base class.
        raise damaged(folder, f"{GRAPH_FILE} does not score the card's row ({error})") from error
    if not 0 <= probability <= 1:
        raise damaged(folder, f"{GRAPH_FILE} gives {probability}, which is no probability")
    return model
