"""The sentences that the DICOM reports, the key images and the terminal share."""

from sidelight.reports.result import FeatureContribution, Mark, StudyResult


def study_remarks(result: StudyResult) -> list[str]:
    """All that a reader is told about the study, but for the marks."""
    category = [result.size_category_sentence] if result.size_category_sentence else []
    return [result.headline, *category, *(note.message for note in result.notes), *result.caveats]


def place(mark: Mark) -> str:
    parts = [mark.segment.words] if mark.segment else []
    if mark.distance_from_anus_mm is not None:
        parts.append(f"{mark.distance_from_anus_mm / 10:.0f} cm from the anus")
    if mark.under_fluid:
        parts.append("under fluid")
    return ", ".join(parts) or "place along the colon not known"


def score(mark: Mark) -> str:
    """Never 1.00, which would read as certainty."""
    return f"{min(mark.probability, 0.99):.2f}"


def measured(contribution: FeatureContribution) -> str:
    if (value := contribution.value) is None:
        return "not measured"
    digits = f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{digits} {contribution.unit}".strip()
