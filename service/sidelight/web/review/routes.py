"""Every address of the worklist and the study page. One table makes the API and its description."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flask import Blueprint
from pydantic import BaseModel

from sidelight.reports.html.parts import iso_date, person_name
from sidelight.studies.verdicts import Evidence, Judgement, MissedPolyp
from sidelight.web.review import actions, pictures, study, verdicts, worklist

JSON, PNG, BYTES = "application/json", "image/png", "application/octet-stream"
VARIABLE = re.compile(r"<(int:)?(\w+)>")


@dataclass(frozen=True)
class Operation:
    """The view's docstring is its summary."""

    method: str
    path: str
    view: Callable[..., Any]
    body: type[BaseModel] | str | None = None
    query: type[BaseModel] | None = None
    answer: str = JSON
    status: int = 200


STUDY, REPORT = "/studies/<int:study_id>", "/reports/<int:report_id>"
SERIES, MARK = f"{REPORT}/series/<int:series_index>", f"{REPORT}/marks/<int:number>"
SLICE = "<plane>/<int:index>.png"
API = (
    Operation("GET", "/studies", worklist.list_studies, query=worklist.Filters),
    Operation("POST", "/studies/search", worklist.search_studies, worklist.Search),
    Operation("GET", STUDY, study.get_study),
    Operation("POST", f"{STUDY}/<action>", actions.act, actions.ActionOptions),
    Operation("GET", "/fetches", actions.list_fetches),
    Operation("POST", "/fetches", actions.fetch, actions.FetchOptions, status=202),
    Operation("POST", "/uploads", actions.upload, BYTES, actions.UploadQuery),
    Operation("POST", "/uploads/complete", actions.complete_upload, actions.Uploaded),
    Operation("GET", f"{REPORT}/report.html", study.html_report, answer="text/html"),
    Operation("GET", f"{REPORT}/layout", pictures.layout),
    Operation("GET", f"{SERIES}/{SLICE}", pictures.series_slice, None, pictures.SliceQuery, PNG),
    Operation("GET", f"{MARK}/{SLICE}", pictures.mark_slice, None, pictures.SliceQuery, PNG),
    Operation("GET", f"{MARK}/lumen.png", pictures.mark_lumen, None, pictures.LumenQuery, PNG),
    Operation("GET", f"{REPORT}/verdicts", verdicts.list_verdicts),
    Operation("PUT", f"{REPORT}/verdicts/<key>", verdicts.give_verdict, Judgement),
    Operation("DELETE", f"{REPORT}/verdicts/<key>", verdicts.retract_verdict, Evidence),
    Operation("POST", f"{REPORT}/polyps", verdicts.add_polyp, MissedPolyp, status=201),
    Operation("PUT", f"{REPORT}/sign-off", verdicts.sign_off, Evidence),
    Operation("DELETE", f"{REPORT}/sign-off", verdicts.retract_sign_off, Evidence),
    Operation("GET", "/verdicts.csv", verdicts.export, answer="text/csv"),
)

blueprint = Blueprint(
    "review",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/studies/static",
)
blueprint.add_app_template_filter(person_name)
blueprint.add_app_template_filter(iso_date)
blueprint.add_url_rule("/studies", view_func=worklist.worklist, methods=["GET", "POST"])
blueprint.add_url_rule("/studies/progress", view_func=worklist.progress)
blueprint.add_url_rule("/studies/fetch", view_func=actions.fetch_by_form, methods=["POST"])
blueprint.add_url_rule("/studies/parts.css", view_func=study.shared_styles)
blueprint.add_url_rule(STUDY, view_func=study.study)
blueprint.add_url_rule(f"{STUDY}/<action>", view_func=actions.act_by_form, methods=["POST"])

OPENAPI: dict[str, dict[str, Any]] = defaultdict(dict)
OPENAPI_SCHEMAS: dict[str, Any] = {}


def _schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    OPENAPI_SCHEMAS.update(schema.pop("$defs", {}))
    return schema


def _describe(operation: Operation) -> dict[str, Any]:
    in_query = _schema(operation.query)["properties"] if operation.query else {}
    described: dict[str, Any] = {
        "tags": ["Colonography"],
        "operationId": operation.view.__name__,
        "summary": operation.view.__doc__,
        "parameters": [
            {
                "name": name,
                "in": "path",
                "required": True,
                "schema": {"type": "integer" if whole else "string"},
            }
            for whole, name in VARIABLE.findall(operation.path)
        ]
        + [{"name": name, "in": "query", "schema": schema} for name, schema in in_query.items()],
        "responses": {
            str(operation.status): {"description": "Done.", "content": {operation.answer: {}}},
        },
    }
    if isinstance(operation.body, str):
        described["requestBody"] = {"content": {operation.body: {}}}
    elif operation.body:
        described["requestBody"] = {"content": {JSON: {"schema": _schema(operation.body)}}}
    return described


for _operation in API:
    _path = f"/api/v1{_operation.path}"
    blueprint.add_url_rule(_path, view_func=_operation.view, methods=[_operation.method])
    OPENAPI[VARIABLE.sub(r"{\2}", _path)][_operation.method.lower()] = _describe(_operation)
