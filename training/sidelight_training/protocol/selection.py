"""Forward selection, stopping at the fewest features within a standard error of the best."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sidelight_training.protocol.recipe import Selection


@dataclass(frozen=True)
class Step:
    """The feature that helps most, and the held-out error once it is added."""

    feature: int
    error: float
    standard_error: float


BestAddition = Callable[[list[int]], Step]


@dataclass(frozen=True)
class SelectionPath:
    """Features in the order of their addition. The errors start after those always included."""

    order: list[int]
    errors: list[float]
    standard_errors: list[float]
    kept: int

    @property
    def chosen(self) -> list[int]:
        return self.order[: self.kept]


def forward_selection(
    best_addition: BestAddition, pool_size: int, settings: Selection, start: Sequence[int] = ()
) -> SelectionPath:
    """Add to `start` until `settings.patience` steps in a row bring no new best."""
    order = list(start)
    steps: list[Step] = []
    best = 0
    while len(order) < min(settings.max_features, pool_size):
        steps.append(best_addition(order))
        order.append(steps[-1].feature)
        if steps[-1].error < steps[best].error:
            best = len(steps) - 1
        if len(steps) - 1 - best >= settings.patience and len(order) >= settings.min_features:
            break
    kept = len(start)
    if steps:
        limit = steps[best].error + settings.standard_errors * steps[best].standard_error
        kept += 1 + next(index for index, step in enumerate(steps) if step.error <= limit)
    return SelectionPath(
        order,
        [step.error for step in steps],
        [step.standard_error for step in steps],
        min(max(kept, settings.min_features), len(order)),
    )
