"""What a recurrence model may take as input. All of it is known before surgery."""

from sidelight.inference.feature import Feature

FEATURES = {
    "age": Feature("Age", "years"),
    "prostate_volume": Feature("Prostate volume", "mL"),
    "psa": Feature("PSA", "ng/mL"),
    "cores_total": Feature("Biopsy cores taken"),
    "cores_positive": Feature("Cores with cancer"),
    "percent_positive": Feature("Share of cores with cancer", "%"),
    "gleason_primary": Feature("Primary Gleason pattern"),
    "gleason_secondary": Feature("Secondary Gleason pattern"),
    # The two patterns in one order, in which 3+5 ranks above 4+3.
    "grade_group": Feature("Biopsy grade group"),
    # `Stage.scored.encode()`.
    "clinical_stage": Feature("Clinical stage"),
}

# The entries from which the derived features are worked out.
SOURCES = {
    "percent_positive": ("cores_total", "cores_positive"),
    "grade_group": ("gleason_primary", "gleason_secondary"),
}


def entries_behind(features: list[str]) -> set[str]:
    """The entries of a record that a model with these features depends on."""
    return {entry for feature in features for entry in SOURCES.get(feature, (feature,))}
