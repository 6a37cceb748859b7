"""From scored candidates to one mark a lesion."""

from dataclasses import dataclass

import numpy as np

from sidelight.colon.grid import Floats

# Lesions that round to 6 mm are shown, and measuring may be 1 mm short.
SMALLEST_SHOWN_MM = 4.5
SAME_LESION_MARGIN_MM = 2.0
LOBE_SCORE_SHARE = 0.9  # A candidate that overlaps the best one and scores this well is a lobe.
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
    centres_mm = ends_mm.mean(1)
    diameters_mm = np.linalg.norm(ends_mm[:, 1] - ends_mm[:, 0], axis=1)
    waiting = (scores >= threshold) & (diameters_mm >= SMALLEST_SHOWN_MM)
    marks = []
    while waiting.any():
        best = int(np.argmax(np.where(waiting, scores, -1)))
        strong = np.flatnonzero(waiting & (scores >= LOBE_SCORE_SHARE * scores[best]))
        lobes = [best]
        for _ in range(2):
            for n in strong[np.argsort(-scores[strong], kind="stable")]:
                apart_mm = np.linalg.norm(centres_mm[lobes] - centres_mm[n], axis=1)
                mean_mm = (diameters_mm[lobes] + diameters_mm[n]) / 2
                if (apart_mm < 0.9 * mean_mm).any() and (apart_mm > LOBES_APART * mean_mm).all():
                    lobes.append(int(n))
        points_mm = ends_mm[lobes].reshape(-1, 3)
        spans_mm = np.linalg.norm(points_mm[:, None] - points_mm, axis=-1)
        mark = Mark(best, points_mm[list(np.unravel_index(spans_mm.argmax(), spans_mm.shape))])
        marks.append(mark)
        reach_mm = np.maximum(diameters_mm, mark.diameter_mm) / 2 + SAME_LESION_MARGIN_MM
        waiting &= np.linalg.norm(centres_mm - mark.centre_mm, axis=1) > reach_mm
        waiting[lobes] = False
    return marks
