"""The risk API's part of the OpenAPI description."""

from typing import Any

from pydantic import TypeAdapter

from sidelight.prostate.answer import Answer
from sidelight.prostate.catalogue import FEATURES
from sidelight.prostate.record import ENTRIES, QUANTITIES, REQUIRED
from sidelight.web.openapi import ERROR
from sidelight.web.risk.fhir import MEDIA_TYPE

MAX_TABLE_MB = 64
SUBJECT_PATTERN = r"^(Patient|Group)/[A-Za-z0-9.-]{1,64}$"

_SCHEMAS = "#/components/schemas/"
_FILE = {"type": "string", "contentMediaType": "application/octet-stream"}


def _entry(name: str) -> dict[str, Any]:
    feature = FEATURES[name]
    if name not in QUANTITIES:
        return {"type": "string", "description": f"{feature.label}, such as T1c or cT2a."}
    return {
        "type": ["number", "string", "null"],
        "minimum": QUANTITIES[name].low,
        "maximum": QUANTITIES[name].high,
        "description": f"{feature.label}{feature.unit and ', in ' + feature.unit}.",
    }


def _answer_schemas() -> dict[str, Any]:
    answer = TypeAdapter(Answer).json_schema(ref_template=_SCHEMAS + "Risk{model}")
    answer["properties"]["id"] = {"type": "integer", "description": "Of the stored prediction."}
    parts = {f"Risk{name}": schema for name, schema in answer.pop("$defs").items()}
    return {"RiskAnswer": answer, **parts}


OPENAPI_SCHEMAS = {
    "RiskRecord": {
        "type": "object",
        "description": "What is known before surgery. Text is read as on the form: '6,5' is 6.5, "
        "and gleason_primary '3+4' stands for both patterns.",
        "properties": {
            **{name: _entry(name) for name in ENTRIES},
            "subject": {
                "type": "string",
                "pattern": SUBJECT_PATTERN,
                "description": "Copied to a FHIR answer, and not stored.",
            },
        },
        "required": [name for name in REQUIRED if name != "gleason_secondary"],
        "additionalProperties": False,
        "examples": [dict(zip(REQUIRED, (64, 8.2, 3, 4, "T2a"), strict=True))],
    },
    **_answer_schemas(),
}

OPENAPI = {
    "/api/v1/risk": {
        "post": {
            "operationId": "estimateRisk",
            "summary": "One man's five-year risk of biochemical recurrence, with its reasons",
            "requestBody": {
                "required": True,
                "content": {"application/json": {"schema": {"$ref": _SCHEMAS + "RiskRecord"}}},
            },
            "responses": {
                "200": {
                    "description": f"Risks from 0 to 1 or, with 'Accept: {MEDIA_TYPE}', a FHIR R4 "
                    "RiskAssessment, whose probabilities are percentages.",
                    "content": {
                        "application/json": {"schema": {"$ref": _SCHEMAS + "RiskAnswer"}},
                        MEDIA_TYPE: {"schema": {"type": "object"}},
                    },
                },
                "400": ERROR,
                "422": ERROR
                | {"description": "`error.fields` names each refused field; in FHIR, the issues."},
            },
        }
    },
    "/api/v1/risk/table": {
        "post": {
            "operationId": "scoreTable",
            "summary": f"A CSV or XLSX table of up to {MAX_TABLE_MB} MB, with risks added",
            "requestBody": {
                "required": True,
                "content": {
                    "application/octet-stream": {"schema": _FILE},
                    "multipart/form-data": {
                        "schema": {"type": "object", "properties": {"file": _FILE}}
                    },
                },
            },
            "responses": {
                "200": {
                    "description": "As from `sidelight risk`: a refused row has its own `error`.",
                    "headers": {"X-Rows-Refused": {"schema": {"type": "integer"}}},
                    "content": {"text/csv": {"schema": {"type": "string"}}},
                },
                "413": ERROR,
                "422": ERROR,
            },
        }
    },
}
