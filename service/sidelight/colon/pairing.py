"""Which marks in different positions are one lesion."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, count

import numpy as np

from sidelight.colon.centreline import distances_along
from sidelight.colon.findings import ViewReading
from sidelight.colon.grid import Floats, unit

# How far two views of one lesion typically differ, and how many such differences add up to "no".
ALONG_MM, SIZE_SHARE, SIZE_MM, FACING = 22.0, 0.12, 0.8, 0.8
MOST_UNLIKE = 14.0
POINTS_APART = 4


def pair_lesions(views: Sequence[ViewReading]) -> list[ViewReading]:
    """Number the lesions from 1, from the anus upwards. A lesion has at most one mark in a view."""
    lesion = {(v, n): {(v, n)} for v, view in enumerate(views) for n in range(len(view.findings))}
    pairs = [
        (unlike, (a, int(i)), (b, int(j)))
        for a, b in combinations(range(len(views)), 2)
        if views[a].findings and views[b].findings
        for (i, j), unlike in np.ndenumerate(_unlikeness(views[a], views[b]))
        if unlike < MOST_UNLIKE
    ]
    for _, one, other in sorted(pairs):
        joined = lesion[one] | lesion[other]
        if len({view for view, _ in joined}) == len(joined):
            lesion.update(dict.fromkeys(joined, joined))

    numbers, next_number = {}, count(1)
    for v, n in sorted(lesion, key=lambda m: views[m[0]].findings[m[1]].distance_from_anus_mm or 0):
        if (v, n) not in numbers:
            numbers.update(dict.fromkeys(lesion[v, n], next(next_number)))
    return [
        replace(
            view,
            findings=tuple(replace(f, lesion=numbers[v, n]) for n, f in enumerate(view.findings)),
        )
        for v, view in enumerate(views)
    ]


def _unlikeness(one: ViewReading, other: ViewReading) -> Floats:
    """For each pair of marks, the squared differences in place, size and the way that they face."""
    lines = [view.centreline_lps_mm[::POINTS_APART] for view in (one, other)]
    if min(map(len, lines)) < 2:
        return np.full((len(one.findings), len(other.findings)), np.inf)
    progress_mm = _common_progress_mm(*lines)
    along, size, facing = [], [], []
    for view, line, progress in zip((one, other), lines, progress_mm, strict=True):
        centres = np.array([finding.center_lps_mm for finding in view.findings])
        stations = np.linalg.norm(centres[:, None] - line, axis=-1).argmin(1)
        along.append(progress[stations])
        size.append(np.array([finding.diameter_mm for finding in view.findings]))
        facing.append(unit(centres - line[stations]))
    size_error_mm = SIZE_MM + SIZE_SHARE * np.maximum.outer(*size)
    return (
        (np.subtract.outer(*along) / ALONG_MM) ** 2
        + (np.subtract.outer(*size) / size_error_mm) ** 2
        + ((facing[0][:, None] - facing[1]) ** 2).sum(-1) / FACING**2
    )


def _common_progress_mm(one: Floats, other: Floats) -> tuple[Floats, Floats]:
    """Warp two centrelines onto each other, and give each point its distance along their mean."""
    # The table's origin changes between scans, and turning over moves the colon front to back.
    moved = other + (one.min(0) + one.max(0) - other.min(0) - other.max(0)) / 2
    cost = np.linalg.norm((one[:, None] - moved) * (1, 0.5, 1), axis=-1)
    headings = [unit(np.gradient(line, axis=0)) for line in (one, other)]
    cost += 25 * (1 - headings[0] @ headings[1].T)

    total = np.empty_like(cost)
    total[0] = cost[0].cumsum()
    for i in range(1, len(cost)):
        from_above = np.minimum(total[i - 1], np.r_[np.inf, total[i - 1, :-1]]) + cost[i]
        run = cost[i].cumsum()
        total[i] = np.minimum.accumulate(from_above - run) + run
    path = [(len(one) - 1, len(other) - 1)]
    while path[-1] != (0, 0):
        i, j = path[-1]
        moves = [move for move in ((i - 1, j - 1), (i - 1, j), (i, j - 1)) if min(move) >= 0]
        path.append(min(moves, key=lambda move: total[move]))
    first, second = np.array(path[::-1]).T
    mean_mm = (distances_along(one)[first] + distances_along(other)[second]) / 2
    return (
        np.bincount(first, mean_mm) / np.bincount(first),
        np.bincount(second, mean_mm) / np.bincount(second),
    )
