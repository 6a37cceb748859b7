"""The active models, their evidence, and how they fare in use."""

from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, render_template
from flask.typing import ResponseReturnValue

from sidelight.inference import bundle, registry
from sidelight.inference.card import Card
from sidelight.inference.drift import MIN_CASES, FeatureDrift
from sidelight.prostate.risk import spell
from sidelight.storage.bundles import CATALOGUES
from sidelight.web.access import requires
from sidelight.web.context import current
from sidelight.web.models.status import ModelsAnswer, all_models

# A report comes with a bundle from elsewhere. It may style itself, and do nothing more.
REPORT_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)
BAR_WIDTH = 160
BAR_MARGIN = 5

blueprint = Blueprint(
    "models",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/models/static",
)


@blueprint.get("/models")
@requires()
def page() -> ResponseReturnValue:
    return render_template(
        "models/page.html",
        models=all_models().models,
        min_cases=MIN_CASES,
        bar_width=BAR_WIDTH,
        bar_positions=_bar_positions,
        spelled=_spelled,
    )


@blueprint.get("/api/v1/models")
@requires()
def as_json() -> ResponseReturnValue:
    return all_models().model_dump(mode="json")


@blueprint.get("/api/v1/models/<name>/<slot>")
@requires()
def card(name: str, slot: str) -> ResponseReturnValue:
    return bundle.read_card(_folder(name, slot)).model_dump(mode="json")


@blueprint.get("/models/<name>/<slot>/report")
@requires()
def report(name: str, slot: str) -> Response:
    folder = _folder(name, slot)
    stored = bundle.read_card(folder)
    if not bundle.has_report(folder, stored):
        abort(404, "This bundle came without a validation report.")
    html = bundle.read_file(folder, bundle.REPORT_FILE, stored)
    return Response(html, mimetype="text/html", headers={"Content-Security-Policy": REPORT_POLICY})


def _folder(name: str, slot: str) -> Path:
    data_dir = current().settings.data_dir
    if name not in CATALOGUES or slot not in registry.installed_versions(name, data_dir):
        abort(404, "No such model is installed.")
    return registry.bundle_folder(name, slot, data_dir)


def _bar_positions(drift: FeatureDrift) -> dict[str, list[float]]:
    """Where the two spreads lie on one scale, in pixels."""
    both = {"training": drift.training, "recent": drift.recent}
    spreads = {kind: [s.low, s.median, s.high] for kind, s in both.items() if s}
    values = [value for spread in spreads.values() for value in spread]
    low, high = min(values, default=0), max(values, default=0)

    def place(value: float) -> float:
        share = (value - low) / (high - low) if high > low else 0.5
        return round(BAR_MARGIN + share * (BAR_WIDTH - 2 * BAR_MARGIN), 1)

    return {kind: [place(value) for value in spread] for kind, spread in spreads.items()}


def _spelled(model: str, feature: str, value: float) -> str:
    return spell(feature, value) if model == "prostate" else f"{float(f'{value:.3g}'):g}"


def _json_answer(text: str, schema: str) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
    return {"200": {"description": text, "content": content}}


def _schemas() -> dict[str, Any]:
    schemas: dict[str, Any] = {}
    for model in (ModelsAnswer, Card):
        schema = model.model_json_schema(ref_template="#/components/schemas/Models.{model}")
        schemas |= schema.pop("$defs") | {model.__name__: schema}
    return {f"Models.{name}": schema for name, schema in schemas.items()}


OPENAPI_SCHEMAS = _schemas()
OPENAPI: dict[str, Any] = {
    "/api/v1/models": {
        "get": {
            "summary": "Each model's bundles, readers' acceptance and drift",
            "responses": _json_answer("Both models.", "Models.ModelsAnswer"),
        }
    },
    "/api/v1/models/{name}/{slot}": {
        "get": {
            "summary": "A bundle's card",
            "parameters": [
                {"name": "name", "in": "path", "required": True, "schema": {"enum": [*CATALOGUES]}},
                {
                    "name": "slot",
                    "in": "path",
                    "required": True,
                    "description": 'An installed version, or "shipped".',
                    "schema": {"type": "string"},
                },
            ],
            "responses": _json_answer("card.json.", "Models.Card"),
        }
    },
}
