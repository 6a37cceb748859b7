"""card.json: what a model takes, how it was made, and the evidence for it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints, model_validator

from sidelight.errors import UnusableInputError
from sidelight.inference.feature import Feature

FORMAT_VERSION = 1
QUANTILE_LEVELS = np.linspace(0, 1, 21)
TYPICAL_LEVELS = (0.1, 0.9)

# Names and versions become folder names.
SLUG_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,79}"
Slug = Annotated[str, StringConstraints(pattern=f"^{SLUG_PATTERN}$")]


class Verdict(StrEnum):
    UNTESTED = "untested"
    ACCEPTED = "accepted"
    INCONCLUSIVE = "inconclusive"
    REJECTED = "rejected"


class FeatureDetail(BaseModel):
    """A feature's meaning and its spread in the training data. Quantiles are evenly spaced."""

    label: str
    unit: str = ""
    revision: int = 1
    low: float | None = None
    high: float | None = None
    positive_range: tuple[float, float] | None = None
    negative_range: tuple[float, float] | None = None
    quantiles: list[float] = []
    marked_quantiles: list[float] = []  # Of the rows that score at or above the threshold.


class Figures(BaseModel):
    """One evaluation. Each kind of model adds its own measures."""

    model_config = ConfigDict(extra="allow")

    auroc: float | None
    auroc_interval: tuple[float, float] | None = None


class Card(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format_version: int = FORMAT_VERSION
    name: Slug
    version: Slug
    features: list[str] = Field(min_length=1)
    feature_details: dict[str, FeatureDetail] = {}
    reference_row: list[FiniteFloat]  # Synthetic, in the order of `features`.
    threshold: float = Field(default=0.5, ge=0, le=1)
    classifier: str = ""
    evidence: str = ""
    provenance: dict[str, Any] = {}
    lopo: Figures | None = None
    nested: Figures | None = None
    test: Figures | None = Field(default=None, exclude_if=lambda figures: figures is None)
    verdict: Verdict = Verdict.UNTESTED
    test_openings: int = 0
    checksums: dict[str, str] = {}
    extras: dict[str, Any] = {}

    @model_validator(mode="after")
    def _one_reference_value_for_each_feature(self) -> Self:
        if not len(self.features) == len(set(self.features)) == len(self.reference_row):
            raise ValueError("features must be distinct, with one value each in reference_row")
        return self

    def detail(self, feature: str) -> FeatureDetail:
        return self.feature_details.get(feature) or FeatureDetail(label=feature)

    def require_meanings(self, catalogue: Mapping[str, Feature]) -> None:
        """Refuse a model that was trained on anything but what this release measures."""
        for name in self.features:
            now, then = catalogue.get(name), self.feature_details.get(name)
            if now is None:
                problem = "is not measured by this release"
            elif then is None:
                problem = "has no recorded meaning in the card"
            elif (then.revision, then.unit) != (now.revision, now.unit):
                problem = (
                    f"has changed meaning (revision {then.revision} in '{then.unit}' then, "
                    f"revision {now.revision} in '{now.unit}' now)"
                )
            else:
                continue
            raise UnusableInputError(
                "features_changed",
                f"Model {self.name} {self.version} uses the feature '{name}', which {problem}. "
                "Train the model again with this release.",
            )


def describe_feature(
    feature: Feature,
    values: ArrayLike,
    positive: ArrayLike | None = None,
    marked: ArrayLike | None = None,
) -> FeatureDetail:
    """Summarise a training column. `positive` and `marked` are masks over its rows."""
    column = np.asarray(values, dtype=float)
    detail = FeatureDetail(label=feature.label, unit=feature.unit, revision=feature.revision)
    detail.quantiles = _quantiles(column, QUANTILE_LEVELS)
    if detail.quantiles:
        detail.low, detail.high = detail.quantiles[0], detail.quantiles[-1]
    if positive is not None:
        mask = np.asarray(positive, dtype=bool)
        detail.positive_range = _typical_range(column[mask])
        detail.negative_range = _typical_range(column[~mask])
    if marked is not None:
        detail.marked_quantiles = _quantiles(column[np.asarray(marked, bool)], QUANTILE_LEVELS)
    return detail


def _quantiles(values: NDArray[np.float64], levels: ArrayLike) -> list[float]:
    known = values[np.isfinite(values)]
    return np.quantile(known, np.asarray(levels, float)).tolist() if known.size else []


def _typical_range(values: NDArray[np.float64]) -> tuple[float, float] | None:
    ends = _quantiles(values, TYPICAL_LEVELS)
    return (ends[0], ends[1]) if ends else None
