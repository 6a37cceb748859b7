"""An answer as a FHIR R4 RiskAssessment."""

from datetime import datetime
from typing import Any

from sidelight.prostate.answer import Answer
from sidelight.prostate.catalogue import FEATURES

MEDIA_TYPE = "application/fhir+json"
OUTCOME = "Biochemical recurrence within five years of radical prostatectomy"


def risk_assessment(
    answer: Answer, number: int, at: datetime, subject: str | None
) -> dict[str, Any]:
    """FHIR gives probabilities in percent, as a value or as a range, so there is one of each."""
    low, high = (
        {"value": _percent(end), "unit": "%", "system": "http://unitsofmeasure.org", "code": "%"}
        for end in answer.risk_5y_interval
    )
    reasons = "; ".join(
        f"{reason.label} {reason.value}: {100 * reason.risk:+.1f} points"
        for reason in answer.contributions
    )
    typical = f"A typical man's risk is {_percent(answer.typical_risk_5y):g}%."
    notes = [*(note.message for note in answer.notes), answer.model.evidence, answer.notice]
    return {
        "resourceType": "RiskAssessment",
        "id": str(number),
        "status": "final",
        "method": {"text": f"Sidelight model {answer.model.name} {answer.model.version}"},
        "subject": {"reference": subject} if subject else {"display": "Not identified"},
        "occurrenceDateTime": at.isoformat(timespec="seconds"),
        "basis": [
            {"display": f"{FEATURES[entry].label}: {value} {FEATURES[entry].unit}".strip()}
            for entry, value in answer.record.items()
            if entry not in answer.not_used
        ],
        "prediction": [
            {
                "outcome": {"text": OUTCOME},
                "probabilityDecimal": _percent(answer.risk_5y),
                "rationale": f"{typical} {reasons}.",
            },
            {
                "outcome": {"text": OUTCOME},
                "probabilityRange": {"low": low, "high": high},
                "rationale": "The 95% interval of the estimate above.",
            },
        ],
        "note": [{"text": text} for text in notes if text],
    }


def operation_outcome(problems: dict[str, str]) -> dict[str, Any]:
    issues = [
        {"severity": "error", "code": "invalid", "diagnostics": f"{entry}: {sentence}"}
        for entry, sentence in problems.items()
    ]
    return {"resourceType": "OperationOutcome", "issue": issues}


def _percent(share: float) -> float:
    return round(100 * share, 2)
