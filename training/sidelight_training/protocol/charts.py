"""Line charts as inline SVG, which need no script and no style sheet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

WIDTH, PLOT_HEIGHT = 420, 250
LEFT, RIGHT, TOP = 54, 14, 32
AXIS_HEIGHT, LEGEND_ROW = 48, 18
# Told apart with any colour vision, and by their dashes in print.
COLOURS = ("#0072b2", "#d55e00", "#007a5a", "#8b4f9e", "#8a6d00", "#555555")
DASHES = ("none", "6 3", "none", "2 3", "8 3 2 3", "1 3")
INK, GRID = "#24303c", "#e2e7ec"


@dataclass(frozen=True)
class Line:
    """`band` is the low and the high values of an interval at each x."""

    name: str
    x: ArrayLike
    y: ArrayLike
    band: tuple[ArrayLike, ArrayLike] | None = None
    dots: bool = False


def line_chart(
    title: str,
    x_label: str,
    y_label: str,
    lines: Sequence[Line],
    x_range: tuple[float, float] | None = None,
    y_range: tuple[float, float] | None = None,
    diagonal: bool = False,
) -> Markup:
    """Values beyond a given range are drawn at its edge."""
    x_range = x_range or _span([line.x for line in lines])
    y_range = y_range or _span([each for line in lines for each in line.band or [line.y]])
    right, bottom = WIDTH - RIGHT, TOP + PLOT_HEIGHT

    def across(x: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(x, float), x_range, (LEFT, right)).round(1)

    def down(y: ArrayLike) -> np.ndarray:
        return np.interp(np.asarray(y, float), y_range, (bottom, TOP)).round(1)

    def points(x: ArrayLike, y: ArrayLike) -> list[str]:
        pairs = zip(across(x), down(y), strict=True)
        return [f"{left:g},{top:g}" for left, top in pairs if np.isfinite(left + top)]

    parts = [_text(LEFT, 18, title, 'font-weight="600" font-size="14"')]
    for tick in _ticks(*x_range):
        parts.append(f'<path d="M{across(tick):g} {TOP}V{bottom}" stroke="{GRID}"/>')
        parts.append(_text(float(across(tick)), bottom + 16, f"{tick:g}", 'text-anchor="middle"'))
    for tick in _ticks(*y_range):
        parts.append(f'<path d="M{LEFT} {down(tick):g}H{right}" stroke="{GRID}"/>')
        parts.append(_text(LEFT - 6, float(down(tick)) + 4, f"{tick:g}", 'text-anchor="end"'))
    parts.append(f'<path d="M{LEFT} {TOP}V{bottom}H{right}" stroke="#8793a0" fill="none"/>')
    parts.append(_text((LEFT + right) / 2, bottom + 34, x_label, 'text-anchor="middle"'))
    upright = 'text-anchor="middle" transform="rotate(-90)"'
    parts.append(_text(-(TOP + bottom) / 2, 13, y_label, upright))
    if diagonal:
        ends = (max(x_range[0], y_range[0]), min(x_range[1], y_range[1]))
        parts.append(f'<path d="M{" ".join(points(ends, ends))}" stroke="#aab4be"/>')

    for index, line in enumerate(lines):
        colour = COLOURS[index % len(COLOURS)]
        pen = f'fill="none" stroke="{colour}" stroke-width="2" '
        pen += f'stroke-dasharray="{DASHES[index % len(DASHES)]}"'
        if line.band is not None:
            outline = points(line.x, line.band[0]) + points(line.x, line.band[1])[::-1]
            parts.append(f'<polygon points="{" ".join(outline)}" fill="{colour}" opacity=".12"/>')
        path = points(line.x, line.y)
        parts.append(f'<polyline points="{" ".join(path)}" {pen}/>')
        left = LEFT + index % 2 * (right - LEFT) // 2
        top = bottom + AXIS_HEIGHT + index // 2 * LEGEND_ROW + 6
        if len(path) > 1:
            parts.append(f'<path d="M{left} {top}h20" {pen}/>')
        if line.dots:
            dots = "".join(f"M{point}h0" for point in [*path, f"{left + 10},{top}"])
            size = f'stroke-width="{6 if len(path) > 1 else 11}" stroke-linecap="round"'
            parts.append(f'<path d="{dots}" stroke="{colour}" {size}/>')
        parts.append(_text(left + 26, top + 4, line.name))

    height = bottom + AXIS_HEIGHT + (len(lines) + 1) // 2 * LEGEND_ROW + 4
    return Markup(
        '<svg viewBox="0 0 {0} {1}" width="{0}" role="img" aria-label="{2}" font-size="12" '
        'fill="{3}">{4}</svg>'
    ).format(WIDTH, height, f"{title}: {y_label} against {x_label}", INK, Markup("".join(parts)))


def _text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{Markup.escape(words)}</text>'


def _span(series: Sequence[ArrayLike]) -> tuple[float, float]:
    values = np.concatenate([np.asarray(each, float) for each in series])
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return (low, high) if high > low else (low - 1, high + 1)


def _ticks(low: float, high: float) -> np.ndarray:
    power = 10 ** np.floor(np.log10((high - low) / 8))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 8)
    return np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step + 0.0
