"""What monitoring calls."""

import time
from typing import Any

from flask import Blueprint, Response, g, request
from flask.typing import ResponseReturnValue
from prometheus_client import Counter, Histogram
from sqlalchemy import select

from sidelight.studies.metrics import CONTENT_TYPE, render_metrics
from sidelight.web.access import Role, public, requires
from sidelight.web.context import current

blueprint = Blueprint("operations", __name__)

# Labelled by view and never by path, which could name a patient.
ANSWERS = Counter("sidelight_http_requests", "Answers of this process.", ["endpoint", "status"])
DURATIONS = Histogram(
    "sidelight_http_request_seconds",
    "Time to answer in this process.",
    ["endpoint"],
    buckets=(0.02, 0.05, 0.2, 1, 5, 30),
)


@blueprint.get("/healthz")
@public
def health() -> ResponseReturnValue:
    context = current()
    if not context.ready():
        return {"status": "not ready"}, 503
    with context.database.session() as session:
        session.execute(select(1))
    return {"status": "ready"}


@blueprint.get("/metrics")
@requires(Role.ENGINEER)
def metrics() -> Response:
    context = current()
    return Response(render_metrics(context.settings, context.database), content_type=CONTENT_TYPE)


def start_timing() -> None:
    g.started = time.perf_counter()


def count_answer(response: Response) -> Response:
    endpoint = request.endpoint or "none"
    ANSWERS.labels(endpoint, response.status_code).inc()
    if "started" in g:
        DURATIONS.labels(endpoint).observe(time.perf_counter() - g.started)
    return response


OPENAPI: dict[str, Any] = {
    "/healthz": {
        "get": {
            "summary": "Whether the service can take work",
            "responses": {
                "200": {"description": "It is ready."},
                "503": {"description": "It is starting or stopping, or has no database."},
            },
        }
    },
    "/metrics": {
        "get": {
            "summary": "Prometheus metrics",
            "responses": {
                "200": {"description": "The text format.", "content": {"text/plain": {}}}
            },
        }
    },
}
