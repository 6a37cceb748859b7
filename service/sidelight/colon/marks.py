"""Stage 4's last step: from scored candidates to one mark a lesion."""

import numpy as np

from sidelight.colon.grid import Floats, Integers

# Lesions that round to 6 mm are shown, and measuring may be 1 mm short.
SMALLEST_SHOWN_MM = 4.5
SAME_LESION_MARGIN_MM = 2.0
WHOLE_LESION_SHARE = (
    0.9  # Of the best score: a larger outline scoring this well is the whole lesion.
)


def choose_marks(
    centres_mm: Floats, diameters_mm: Floats, scores: Floats, threshold: float
) -> Integers:
    """The candidates to show, best first. Of several on one lesion, one stands for it."""
    waiting = (scores >= threshold) & (diameters_mm >= SMALLEST_SHOWN_MM)
    chosen = []
    while waiting.any():
        best = int(np.argmax(np.where(waiting, scores, -1)))
        apart_mm = np.linalg.norm(centres_mm - centres_mm[best], axis=1)
        around = (
            waiting & (apart_mm < diameters_mm / 2) & (scores >= WHOLE_LESION_SHARE * scores[best])
        )
        lobed = around & (diameters_mm > 1.4 * diameters_mm[best])
        whole = int(np.argmax(diameters_mm * lobed)) if lobed.any() else best
        chosen.append(whole)
        apart_mm = np.linalg.norm(centres_mm - centres_mm[whole], axis=1)
        waiting &= (
            apart_mm > np.maximum(diameters_mm, diameters_mm[whole]) / 2 + SAME_LESION_MARGIN_MM
        )
        waiting[best] = False
    return np.array(chosen, np.int64)
