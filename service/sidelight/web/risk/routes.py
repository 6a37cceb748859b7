"""The form, the upload and the API. All three score through the same functions, and store."""

import codecs
import io
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from flask import Blueprint, Response, abort, jsonify, render_template, request
from flask.typing import ResponseReturnValue

from sidelight.errors import UnusableInputError
from sidelight.inference.model import Model
from sidelight.inference.registry import active_model, active_version
from sidelight.prostate.answer import Answer, explain_risk
from sidelight.prostate.batch import ScoredTable, score_table
from sidelight.prostate.catalogue import FEATURES, entries_behind
from sidelight.prostate.facts import MODEL_NAME, calibration_caution, facts_of
from sidelight.prostate.record import ENTRIES, RecordError, Records, read_record
from sidelight.prostate.risk import Risks, estimate_risks
from sidelight.storage import audit
from sidelight.storage.predictions import RiskRequest, store_predictions
from sidelight.tables import write_csv
from sidelight.web.access import Role, actor, requires
from sidelight.web.context import current
from sidelight.web.risk import fhir, pictures
from sidelight.web.risk.openapi import MAX_TABLE_MB, OPENAPI, OPENAPI_SCHEMAS, SUBJECT_PATTERN

__all__ = ["OPENAPI", "OPENAPI_SCHEMAS", "blueprint"]

blueprint = Blueprint(
    "risk",
    __name__,
    template_folder="templates",
    static_folder="static",
    static_url_path="/static/risk",
)


@blueprint.get("/risk")
@requires(Role.CLINICIAN)
def form() -> str:
    return _page(_model())


@blueprint.post("/risk")
@requires(Role.CLINICIAN)
def result() -> ResponseReturnValue:
    """The answer is the reply to the POST, so that no patient value enters a URL."""
    model = _model()
    try:
        answer, stored = _answer(request.form, model, "form")
    except RecordError as error:
        return _page(model, problems=error.problems), 422
    return _page(model, answer=answer, stored=stored)


@blueprint.get("/risk/table")
@requires(Role.CLINICIAN)
def table_form() -> str:
    return render_template("risk/table.html", max_mb=MAX_TABLE_MB)


@blueprint.post("/risk/table")
@requires(Role.CLINICIAN, max_body_mb=MAX_TABLE_MB)
def table_result() -> ResponseReturnValue:
    try:
        return _download(_score_upload("upload"), codecs.BOM_UTF8)  # Excel needs the mark.
    except UnusableInputError as error:
        return render_template("risk/table.html", max_mb=MAX_TABLE_MB, problem=error.message), 422


@blueprint.post("/api/v1/risk")
@requires(Role.CLINICIAN)
def api_risk() -> ResponseReturnValue:
    body = request.get_json()
    if not isinstance(body, dict):
        abort(400, "Send one JSON object. For many men, send a table to /api/v1/risk/table.")
    wanted = request.accept_mimetypes.best_match(["application/json", fhir.MEDIA_TYPE])
    as_fhir = wanted == fhir.MEDIA_TYPE
    if problems := _problems_of_shape(body):
        return _refusal(problems, as_fhir)
    try:
        answer, stored = _answer(body, _model(), "api")
    except RecordError as error:
        return _refusal(error.problems, as_fhir)
    if as_fhir:
        return _fhir(fhir.risk_assessment(answer, stored.id, stored.at, body.get("subject")))
    return {"id": stored.id, **asdict(answer)}


@blueprint.post("/api/v1/risk/table")
@requires(Role.CLINICIAN, max_body_mb=MAX_TABLE_MB)
def api_table() -> Response:
    return _download(_score_upload("api"))


def _model() -> Model:
    return active_model(MODEL_NAME, current().settings.data_dir)


def _answer(entries: Mapping[str, Any], model: Model, interface: str) -> tuple[Answer, RiskRequest]:
    man = read_record(entries)
    risks = estimate_risks(man, model)
    return explain_risk(man, risks, model), _store(man, risks, model, interface)


def _store(men: Records, risks: Risks, model: Model, interface: str) -> RiskRequest:
    with current().database.session() as session:
        stored = store_predictions(session, men, risks, model.card, actor(), interface)
        audit.record(
            session, "risk.estimate", actor(), str(stored.id), f"{len(men)} by {interface}"
        )
    return stored


def _page(model: Model, problems: Mapping[str, str] | None = None, **result: Any) -> str:
    return render_template(
        "risk/form.html",
        typed=request.form,
        problems=problems or {},
        card=model.card,
        slot=active_version(MODEL_NAME, current().settings.data_dir),
        facts=facts_of(model.card),
        caution=calibration_caution(model.card.test),
        used=entries_behind(model.card.features),
        features=FEATURES,
        pictures=pictures,
        **result,
    )


def _problems_of_shape(body: dict[str, Any]) -> dict[str, str]:
    """A misspelt optional field must not be ignored in silence."""
    unknown = [name for name in body if name not in (*ENTRIES, "subject")][:10]
    problems = {name[:40]: f"There is no such field. Use {', '.join(ENTRIES)}." for name in unknown}
    subject = body.get("subject")
    if subject is not None and not re.fullmatch(SUBJECT_PATTERN, str(subject)):
        problems["subject"] = "Give a FHIR reference, such as Patient/123."
    return problems


def _refusal(problems: dict[str, str], as_fhir: bool) -> tuple[Response, int]:
    if as_fhir:
        return _fhir(fhir.operation_outcome(problems)), 422
    error = RecordError(problems)
    return jsonify(error={"code": error.code, "message": error.message, "fields": problems}), 422


def _fhir(resource: dict[str, Any]) -> Response:
    response = jsonify(resource)
    response.mimetype = fhir.MEDIA_TYPE
    return response


def _score_upload(interface: str) -> ScoredTable:
    """From a form's `file`, or from the whole body."""
    model = _model()
    if request.mimetype != "multipart/form-data":
        scored = score_table(io.BytesIO(request.get_data()), model)
    elif upload := request.files.get("file"):
        scored = score_table(upload.stream, model)
    else:
        raise UnusableInputError("no_file", "Choose a CSV or XLSX file, in the field 'file'.")
    _store(scored.men, scored.risks, model, interface)
    return scored


def _download(scored: ScoredTable, prefix: bytes = b"") -> Response:
    content = io.BytesIO()
    write_csv(scored.table, content)
    name = f"risks-{len(scored.men)}-scored-{scored.refused}-refused.csv"
    response = Response(prefix + content.getvalue(), mimetype="text/csv")
    response.headers["Content-Disposition"] = f"attachment; filename={name}"
    response.headers["X-Rows-Refused"] = str(scored.refused)
    return response
