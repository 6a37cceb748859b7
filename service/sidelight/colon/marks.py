"""From scored candidates to one mark a lesion."""

from dataclasses import dataclass

import numpy as np

from sidelight.colon.grid import Floats

# Lesions that round to 6 mm are shown, and measuring may be 1 mm short.
SMALLEST_SHOWN_MM = 4.5
SAME_LESION_MARGIN_MM = 2.0
# A candidate that overlaps the best one is a lobe if it scores nearly as well. The lobes of a mass
# hide each other's rims, and may score less.
LOBE_OVERLAP, LOBE_SCORE_SHARE = 0.9, 0.9
MASS_LOBE_MM, MASS_LOBE_SCORE_SHARE = 12.0, 0.5
LARGEST_LOBE = 2.0  # Times the best candidate. Anything larger is the bend that a polyp sits on.
LOBES_APART = 0.4  # Closer than this share of their size, two candidates are one lobe seen twice.


@dataclass(frozen=True, eq=False)
class Mark:
    """`candidate` gives the score and its reasons; the ends span the lesion with all its lobes."""

    candidate: int
    ends_mm: Floats

    @property
    def centre_mm(self) -> Floats:
        return self.ends_mm.mean(0)

    @property
    def diameter_mm(self) -> float:
        return float(np.linalg.norm(self.ends_mm[1] - self.ends_mm[0]))


def choose_marks(ends_mm: Floats, scores: Floats, threshold: float) -> list[Mark]:
    """`ends_mm` holds the two ends of each candidate's diameter. The best mark comes first."""
    diameters_mm = np.linalg.norm(ends_mm[:, 1] - ends_mm[:, 0], axis=1)
    shown = np.flatnonzero((scores >= threshold) & (diameters_mm >= SMALLEST_SHOWN_MM))
    shown = shown[np.argsort(-scores[shown], kind="stable")]
    centres_mm, diameters_mm, scores = ends_mm[shown].mean(1), diameters_mm[shown], scores[shown]
    touching_mm = (diameters_mm[:, None] + diameters_mm) / 2
    apart = np.linalg.norm(centres_mm[:, None] - centres_mm, axis=-1) / touching_mm
    of_mass = touching_mm > MASS_LOBE_MM
    overlap = apart < np.where(of_mass, 1, LOBE_OVERLAP)
    least_share = np.where(of_mass, MASS_LOBE_SCORE_SHARE, LOBE_SCORE_SHARE)

    waiting, marks = np.ones(len(shown), np.bool_), []
    while waiting.any():
        best = int(waiting.argmax())
        joins = overlap & (scores >= least_share * scores[best]) & waiting
        joins &= diameters_mm < LARGEST_LOBE * diameters_mm[best]
        lobes = [best]
        while (fresh := joins[lobes].any(0) & (apart[lobes] > LOBES_APART).all(0)).any():
            lobes.append(int(fresh.argmax()))
        mark = Mark(int(shown[best]), _furthest_two(ends_mm[shown[lobes]].reshape(-1, 3)))
        marks.append(mark)
        reach_mm = np.maximum(diameters_mm, mark.diameter_mm) / 2 + SAME_LESION_MARGIN_MM
        waiting &= np.linalg.norm(centres_mm - mark.centre_mm, axis=1) > reach_mm
        waiting &= (apart[lobes] > 1).all(0)
    return marks


def _furthest_two(points_mm: Floats) -> Floats:
    spans_mm = np.linalg.norm(points_mm[:, None] - points_mm, axis=-1)
    return points_mm[list(np.unravel_index(spans_mm.argmax(), spans_mm.shape))]
