"""Why a model gave one row its score."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Contribution:
    feature: str
    label: str
    unit: str
    value: float
    log_odds: float


@dataclass(frozen=True)
class Explanation:
    """The baseline plus the contributions, which come strongest first, equals `log_odds`."""

    probability: float
    log_odds: float
    baseline_log_odds: float
    contributions: tuple[Contribution, ...]
