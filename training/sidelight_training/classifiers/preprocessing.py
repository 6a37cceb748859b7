"""What is done to rows before a classifier sees them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sidelight_training.classifiers.base import varying_columns
from sidelight_training.classifiers.design import Scaling

# A row shorter than this has no direction, and stays near the origin.
SHORTEST_ROW = 1e-9


@dataclass(frozen=True)
class Preprocessor:
    """Fill gaps with the training median, scale, and optionally give rows unit length.

    A column that was constant in training has an infinite scale: whatever it holds later is 0.
    """

    fill: np.ndarray
    offset: np.ndarray
    scale: np.ndarray
    unit_rows: bool
    omega: np.ndarray | None = None  # a learned metric, applied last

    @classmethod
    def fit(cls, rows: np.ndarray, scaling: Scaling = "standard", unit_rows: bool = False) -> Self:
        filled, fill = np.array(rows, dtype=float, order="F"), np.zeros(rows.shape[1])
        for number, column in enumerate(filled.T):
            gaps = np.isnan(column)
            if not gaps.all():
                fill[number] = np.median(column[~gaps], overwrite_input=True)
            column[gaps] = fill[number]
        if scaling == "standard":
            offset, scale = filled.mean(axis=0), filled.std(axis=0)
        elif scaling == "range":
            offset, scale = filled.min(axis=0), np.ptp(filled, axis=0)
        else:
            offset, scale = np.zeros_like(fill), np.ones_like(fill)
        return cls(fill, offset, np.where(varying_columns(filled), scale, np.inf), unit_rows)

    def transform(self, rows: np.ndarray) -> np.ndarray:
        scaled = (np.where(np.isnan(rows), self.fill, rows) - self.offset) / self.scale
        if self.unit_rows:
            scaled /= np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), SHORTEST_ROW)
        return scaled if self.omega is None else scaled @ self.omega.T
