"""An answer in whole men out of 100, and the geometry of the result page's drawings."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

from sidelight.prostate.answer import NOT_KNOWN, Answer, Reason
from sidelight.prostate.facts import HORIZON_YEARS

PLAIN_MEANINGS = {
    "age": "at the time of surgery",
    "prostate_volume": "the size of the gland",
    "psa": "a prostate marker in the blood",
    "cores_total": "the samples taken at biopsy",
    "cores_positive": "the samples that held cancer",
    "percent_positive": "how much of the biopsy held cancer",
    "gleason_primary": "how most of the cancer looks",
    "gleason_secondary": "how the rest of the cancer looks",
    "grade_group": "how aggressive the cancer looks",
    "clinical_stage": "how much of the cancer can be felt",
}

# The curve's plot, inside a drawing of 400 by 250.
LEFT, RIGHT, TOP, BOTTOM = 46, 388, 12, 206


def in_100(risk: float) -> int:
    return round(100 * risk)


def percent(risk: float) -> str:
    """Never 0% or 100%, which would promise certainty."""
    return {0: "<1%", 100: ">99%"}.get(in_100(risk), f"{in_100(risk)}%")


@dataclass(frozen=True)
class Step:
    """One bar of the walk from the typical man to this one, in men out of 100."""

    reason: Reason
    start: int
    end: int

    @property
    def change(self) -> int:
        return self.end - self.start

    @property
    def in_words(self) -> str:
        if self.change:
            return f"{'adds' if self.change > 0 else 'takes off'} {abs(self.change)}"
        if self.reason.value == NOT_KNOWN:
            return "assumed typical"
        return "little change" if self.reason.risk else "no change"


def steps(answer: Answer) -> list[Step]:
    """Rounding the running total, and not each share, makes the page's numbers add up."""
    risks = list(accumulate((r.risk for r in answer.contributions), initial=answer.typical_risk_5y))
    moving = sum(reason.risk != 0 for reason in answer.contributions)  # They come first.
    totals = [in_100(risk if i < moving else answer.risk_5y) for i, risk in enumerate(risks)]
    pairs = zip(answer.contributions, pairwise(totals), strict=True)
    return [Step(reason, start, end) for reason, (start, end) in pairs]


@dataclass(frozen=True)
class Curve:
    points: str
    area: str
    year_ticks: list[tuple[int, float]]
    percent_ticks: list[tuple[int, float]]
    horizon_x: float
    horizon_y: float
    interval_y: tuple[float, float]


def curve(answer: Answer) -> Curve:
    last_year = answer.curve[-1].years

    def across(years: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * years / last_year, 1)

    def down(share_free: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * share_free, 1)

    points = " ".join(f"{across(p.years)},{down(p.recurrence_free)}" for p in answer.curve)
    low, high = answer.risk_5y_interval
    return Curve(
        points=points,
        area=f"{points} {RIGHT},{BOTTOM} {LEFT},{BOTTOM}",
        year_ticks=[(year, across(year)) for year in range(int(last_year) + 1)],
        percent_ticks=[(share, down(share / 100)) for share in range(0, 101, 25)],
        horizon_x=across(HORIZON_YEARS),
        horizon_y=down(1 - answer.risk_5y),
        interval_y=(down(1 - low), down(1 - high)),
    )
