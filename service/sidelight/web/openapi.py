"""One OpenAPI description, joined from the `OPENAPI` paths that stand beside each part's views."""

import re
from collections.abc import Iterable
from copy import deepcopy
from types import ModuleType
from typing import Any

from flask import Blueprint, Flask, current_app

from sidelight import __version__
from sidelight.notes import RESEARCH_NOTICE
from sidelight.web.access import Role, requires, rule_of

METHODS = ("get", "put", "post", "patch", "delete")
ERROR = {"$ref": "#/components/responses/Error"}

blueprint = Blueprint("openapi", __name__)

OPENAPI: dict[str, Any] = {
    "/api/v1/openapi.json": {
        "get": {
            "summary": "This description",
            "responses": {
                "200": {"description": "OpenAPI 3.1.", "content": {"application/json": {}}}
            },
        }
    }
}
OPENAPI_SCHEMAS: dict[str, Any] = {
    "Error": {
        "type": "object",
        "required": ["error"],
        "properties": {
            "error": {
                "type": "object",
                "required": ["code", "message"],
                "properties": {
                    "code": {"type": "string", "description": "Stable, for programs."},
                    "message": {"type": "string", "description": "The cause, for people."},
                },
            }
        },
    }
}


@blueprint.get("/api/v1/openapi.json")
@requires()
def description() -> dict[str, Any]:
    return current_app.extensions["openapi"]


def describe(app: Flask, parts: Iterable[ModuleType]) -> dict[str, Any]:
    """Who may call each operation is read from its view, so the two cannot disagree."""
    endpoints = {
        (path_shape(rule.rule), method.lower()): rule.endpoint
        for rule in app.url_map.iter_rules()
        for method in rule.methods or ()
    }
    paths: dict[str, Any] = {}
    schemas: dict[str, Any] = {}
    for part in parts:
        schemas |= getattr(part, "OPENAPI_SCHEMAS", {})
        for path, item in getattr(part, "OPENAPI", {}).items():
            paths[path] = item = deepcopy(item)
            for method in item.keys() & METHODS:
                item[method].setdefault("tags", [part.blueprint.name])
                _add_access(item[method], rule_of(app, endpoints[path_shape(path), method]).roles)
    error = {
        "description": "A refusal or a failure, with its cause.",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
    }
    token = {"type": "http", "scheme": "bearer", "description": "From `sidelight users token`."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Sidelight", "version": __version__, "description": RESEARCH_NOTICE},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": {"Error": error},
            "securitySchemes": {"token": token},
        },
    }


def path_shape(path: str) -> str:
    """The same for Flask's spelling of a path and OpenAPI's."""
    return re.sub(r"<[^>]+>|\{[^}]+\}", "*", path)


def _add_access(operation: dict[str, Any], roles: frozenset[Role] | None) -> None:
    if roles is None:
        operation["security"] = []
        return
    operation["x-roles"] = [role.value for role in Role if role in roles]
    refusals = ["401", "429", "default"] + ["403"] * (len(roles) < len(Role))
    operation["responses"] = dict.fromkeys(refusals, ERROR) | operation["responses"]
