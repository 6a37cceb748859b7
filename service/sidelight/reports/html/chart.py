"""Why a mark got its score: each value beside the typical ranges, and its effect."""

from dataclasses import dataclass

from sidelight.reports.result import FeatureContribution, Mark

Span = tuple[float, float]  # Start and length, in per cent of the drawing's width.

PADDING_PERCENT = 4


@dataclass(frozen=True)
class ChartRow:
    contribution: FeatureContribution
    value_percent: float | None
    polyps: Span | None
    others: Span | None
    bar: Span

    @property
    def typical_of(self) -> str:
        """The drawing in words."""
        c = self.contribution
        if c.value is None or not (c.positive_range and c.negative_range):
            return "no comparison"
        among = tuple(low <= c.value <= high for low, high in (c.positive_range, c.negative_range))
        return {
            (True, True): "typical of both",
            (True, False): "typical of polyps",
            (False, True): "typical of non-polyps",
            (False, False): "typical of neither",
        }[among[0], among[1]]


def chart_rows(mark: Mark) -> list[ChartRow]:
    strongest = max((abs(c.log_odds) for c in mark.contributions), default=0) or 1
    return [_row(c, strongest) for c in mark.contributions]


def _row(contribution: FeatureContribution, strongest: float) -> ChartRow:
    value, ranges = contribution.value, (contribution.positive_range, contribution.negative_range)
    shown = [end for ends in ranges for end in ends or ()] + ([] if value is None else [value])
    low, high = min(shown, default=0), max(shown, default=0)

    def percent(number: float) -> float:
        share = (number - low) / (high - low) if high > low else 0.5
        return PADDING_PERCENT + share * (100 - 2 * PADDING_PERCENT)

    polyps, others = (
        (percent(ends[0]), max(percent(ends[1]) - percent(ends[0]), 1)) if ends else None
        for ends in ranges
    )
    length = 50 * contribution.log_odds / strongest
    compared = value is not None and any(ranges)
    return ChartRow(
        contribution,
        percent(value) if value is not None and compared else None,
        polyps,
        others,
        (50 + min(length, 0), abs(length)),
    )
