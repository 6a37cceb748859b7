"""What a kind of model supplies. The seal, the ledger, the card and the verdict are shared."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np

from sidelight.inference.card import Card
from sidelight.inference.model import Model
from sidelight_training.protocol.dataset import Dataset
from sidelight_training.protocol.recipe import Criteria, Recipe
from sidelight_training.protocol.report import Section

MODULES = {
    "classifier": "sidelight_training.protocol.classification",
    "survival": "sidelight_training.prostate.method",
}

# Told the stage, the steps done and their total. Raising in it cancels the run.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """The default, for callers who do not watch."""


@dataclass(frozen=True)
class HeldOut:
    """For each training row, a score and a threshold that owe nothing to its patient."""

    scores: np.ndarray
    thresholds: np.ndarray
    fold: np.ndarray


@dataclass(frozen=True)
class Development:
    """A model and the evidence of the training patients. `card_fields` override the card's."""

    features: list[str]
    onnx: bytes
    classifier: str
    threshold: float
    lopo: dict[str, Any]
    nested: dict[str, Any]
    criteria: Criteria
    extras: dict[str, Any] = field(default_factory=dict)
    card_fields: dict[str, Any] = field(default_factory=dict)
    lopo_scores: HeldOut | None = None
    nested_scores: HeldOut | None = None


class Method(Protocol):
    """A module with these functions. Figures hold at least `auroc` and `events`."""

    def develop(self, training: Dataset, recipe: Recipe, progress: Progress) -> Development: ...

    def assess(self, model: Model, test: Dataset, recipe: Recipe) -> dict[str, Any]: ...

    def sections(self, card: Card) -> list[Section]: ...


def method_of(recipe: Recipe) -> Method:
    return cast(Method, import_module(MODULES[recipe.method]))
