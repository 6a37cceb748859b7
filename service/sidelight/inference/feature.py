"""What a model's input means."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Feature:
    """Raise `revision` when the way of measuring changes: older bundles can't be activated then."""

    label: str
    unit: str = ""
    revision: int = 1
