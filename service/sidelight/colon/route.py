"""Which pieces of lumen are colon, and in what order from the rectum to the cecum."""

from dataclasses import dataclass

import numpy as np

from sidelight.colon.centreline import Piece
from sidelight.colon.grid import Floats, is_scanned
from sidelight.imaging.volume import Volume

LONGEST_LINK_MM = 220
BEAM = 24
COLON_RADIUS_MM, SMALLEST_RADIUS_MM = 13, 5
STRAY_COLON_RADIUS_MM = 10
LONGEST_STOMACH_MM, LONGEST_STOMACH_RADII = 300, 16  # A slimmer piece is transverse colon.


@dataclass(frozen=True)
class _Chain:
    score: float
    ends: tuple[int, ...]  # The end by which each piece is entered: 2 * piece, or that plus 1.


def choose_route(
    volume: Volume, pieces: list[Piece], midline_mm: float
) -> tuple[list[Piece], list[Piece]]:
    """The colon's pieces in order, and the pieces off that route that are as wide as a colon."""
    lowest_mm = min(piece.line_mm[:, 0].min() for piece in pieces)
    highest_mm = max(piece.line_mm[:, 0].max() for piece in pieces)
    stomach = [
        n > 0 and _may_be_stomach(piece, midline_mm, highest_mm) for n, piece in enumerate(pieces)
    ]
    # A possible stomach earns less, so it joins only where it helps to bridge a break.
    worth = np.array([_worth(piece) for piece in pieces]) * np.where(stomach, 0.4, 1)
    # From the rectum onwards, the colon crosses the upper abdomen from left to right.
    leftwards_mm = np.array([_upper_crossing_mm(p, (lowest_mm + highest_mm) / 2) for p in pieces])
    worth_by_end = (worth[:, None] - np.maximum(np.outer(leftwards_mm, (1, -1)), 0)).ravel()
    ends_mm = np.concatenate([piece.line_mm[[0, -1]] for piece in pieces])
    from_rectum_mm = np.hypot(ends_mm[:, 0] - lowest_mm, ends_mm[:, 2] - midline_mm)
    chain = _best_chain(worth_by_end, _link_costs(volume, ends_mm), from_rectum_mm)

    route = [pieces[end // 2].reversed() if end % 2 else pieces[end // 2] for end in chain.ends]
    on_route = {end // 2 for end in chain.ends}
    others = [
        piece
        for n, piece in enumerate(pieces)
        if n not in on_route and not stomach[n] and piece.radius_mm.max() > STRAY_COLON_RADIUS_MM
    ]
    return route, others


def _worth(piece: Piece) -> float:
    """A piece's length, discounted where it is as narrow as small bowel."""
    wider_mm = np.quantile(piece.radius_mm, 0.8) - SMALLEST_RADIUS_MM
    calibre = np.clip(wider_mm / (COLON_RADIUS_MM - SMALLEST_RADIUS_MM), 0.1, 1.5)
    return float(piece.length_mm * calibre)


def _upper_crossing_mm(piece: Piece, middle_mm: float) -> float:
    return float(np.diff(piece.line_mm[:, 2])[piece.line_mm[1:, 0] > middle_mm].sum())


def _may_be_stomach(piece: Piece, midline_mm: float, highest_mm: float) -> bool:
    z_mm, _, x_mm = piece.line_mm.mean(0)
    central = -40 < x_mm - midline_mm < 75
    longest_mm = min(LONGEST_STOMACH_MM, LONGEST_STOMACH_RADII * piece.radius_mm.max())
    return central and highest_mm - z_mm < 110 and piece.length_mm < longest_mm


def _link_costs(volume: Volume, ends_mm: Floats) -> Floats:
    """Collapse is the less likely the longer it is; a link through missing slices needs none."""
    links_mm = np.linspace(ends_mm[:, None], ends_mm[None], 12)
    seen = 0.15 + 0.85 * is_scanned(volume, links_mm).mean(0)
    link_mm = np.linalg.norm(links_mm[-1] - links_mm[0], axis=-1) * seen
    return np.where(link_mm < LONGEST_LINK_MM, 0.6 * link_mm + link_mm**2 / 200, np.inf)


def _best_chain(worth: Floats, link_cost: Floats, from_rectum_mm: Floats) -> _Chain:
    chains = [_Chain(worth[e] - 2 * from_rectum_mm[e], (e,)) for e in range(len(link_cost))]
    best = chains[0]
    while chains:
        chains = sorted(chains, key=lambda chain: -chain.score)[:BEAM]
        best = max(best, chains[0], key=lambda chain: chain.score)
        longer = []
        for chain in chains:
            leaving, used = chain.ends[-1] ^ 1, {end // 2 for end in chain.ends}
            for end in np.flatnonzero(np.isfinite(link_cost[leaving])).tolist():
                if end // 2 not in used:
                    score = chain.score + worth[end] - link_cost[leaving, end]
                    longer.append(_Chain(score, (*chain.ends, end)))
        chains = longer
    return best
