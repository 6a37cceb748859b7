"""The C-RADS size category that a set of marks would mean, if a reader confirmed them all."""

from collections.abc import Iterable

from sidelight.colon.findings import Finding

# Sizes are rounded half up, so that 9.5 mm is a large polyp.
LARGE_MM, MASS_MM = 9.5, 29.5


def size_category(findings: Iterable[Finding]) -> str | None:
    """None without marks: C1 also asserts an adequate study, which only a reader can do.

    A mark that measures just under 6 mm is shown because it may be 6 mm, and so it counts.
    """
    lesions_mm: dict[int, float] = {}
    for finding in findings:
        lesions_mm[finding.lesion] = max(finding.diameter_mm, lesions_mm.get(finding.lesion, 0))
    if not lesions_mm:
        return None
    largest_mm = max(lesions_mm.values())
    if largest_mm >= MASS_MM:
        return "C4"
    return "C3" if largest_mm >= LARGE_MM or len(lesions_mm) >= 3 else "C2"
