"""Step D: accept a model only if the nested estimate and the test are both good, and similar."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sidelight_training.protocol.recipe import Criteria, Criterion

Figures = Mapping[str, Any]


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["accepted", "inconclusive", "rejected"]
    reasons: list[str]


def judge(nested: Figures, test: Figures, criteria: Criteria) -> Judgement:
    """Too few events make a test inconclusive, unless a whole interval misses its criterion.

    An inconclusive model can be served, so a small test set must not shelter a plainly bad one.
    """
    misses: list[str] = []
    plainly_bad = False
    for criterion in criteria.figures:
        name = figure_label(criterion.figure)
        for side, figures in (("nested", nested), ("test", test)):
            value = figures.get(criterion.figure)
            if value is None:
                misses.append(f"The {side} {name} could not be measured.")
            elif not criterion.is_met_by(value):
                misses.append(f"The {side} {name} is {value:.3g}; it must be {bounds(criterion)}.")
                interval = figures.get(f"{criterion.figure}_interval")
                plainly_bad |= bool(interval) and _wholly_outside(interval, criterion)
        pair = nested.get(criterion.figure), test.get(criterion.figure)
        if criterion.margin is not None and pair[0] is not None and pair[1] is not None:
            gap = abs(pair[0] - pair[1])
            if gap > criterion.margin:
                misses.append(
                    f"The nested and test {name} differ by {gap:.3g}; "
                    f"the margin is {criterion.margin:g}."
                )
    if test["events"] < criteria.min_events and not plainly_bad:
        few = f"The test set has {test['events']} events; a verdict needs {criteria.min_events}."
        return Judgement("inconclusive", [few, *misses])
    if misses:
        return Judgement("rejected", misses)
    return Judgement("accepted", ["The nested estimate and the test meet the criteria and agree."])


def figure_label(figure: str) -> str:
    return {"auroc": "AUROC", "brier": "Brier score"}.get(figure, figure.replace("_", " "))


def bounds(criterion: Criterion) -> str:
    limits = (("at least", criterion.at_least), ("at most", criterion.at_most))
    return " and ".join(f"{words} {limit:g}" for words, limit in limits if limit is not None)


def _wholly_outside(interval: Any, criterion: Criterion) -> bool:
    low, high = interval
    return (criterion.at_least is not None and high < criterion.at_least) or (
        criterion.at_most is not None and low > criterion.at_most
    )
