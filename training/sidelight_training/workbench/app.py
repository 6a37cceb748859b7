"""The workbench's page and the JSON behind it. All but the static files need the token."""

import json
import secrets
from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeVar

from flask import Flask, Response, abort, render_template, request, send_file
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException

from sidelight.errors import SidelightError, TemporaryError
from sidelight.notes import RESEARCH_NOTICE
from sidelight_training.protocol.method import Progress
from sidelight_training.workbench import choices, freezing, observations, runs, views
from sidelight_training.workbench.jobs import Jobs
from sidelight_training.workbench.thumbnails import thumbnail_png
from sidelight_training.workbench.work import Kind, Work, as_json

LARGEST_REQUEST_BYTES = 16 * 2**20
# A quick job answers in its first request. A slow one answers this often, with its progress.
WAIT_SECONDS = 0.3
BORROWED_FILES = {
    "base.css": ("sidelight.web", "static/base.css"),
    "components.css": ("sidelight.web", "static/components.css"),
    "icon.svg": ("sidelight.web", "static/icon.svg"),
    "plotly.js": ("plotly", "package_data/plotly.min.js"),
}
HEADERS = {
    # Plotly and the validation report set styles inline.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

Body = TypeVar("Body", bound=BaseModel)


def create_app(work: Work, jobs: Jobs, token: str) -> Flask:
    app = Flask(__name__)
    app.config.update(
        TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=LARGEST_REQUEST_BYTES
    )
    _guard(app, token)
    _add_page(app, work)
    _add_views(app, work)
    _add_work(app, work)
    _add_jobs(app, work, jobs)
    return app


def _answer(value: Any, status: int = 200) -> Response:
    return Response(as_json(value), status, mimetype="application/json")


def _body(kind: type[Body]) -> Body:
    return kind.model_validate_json(request.get_data())


def _guard(app: Flask, token: str) -> None:
    @app.before_request
    def require_token() -> None:
        # No cookie: browsers send those to every port of this machine.
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        given = request.args.get("token", bearer)
        is_public = request.endpoint in ("static", "borrowed_file")
        if not is_public and not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the whole address that sidelight-train explore printed.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        if request.endpoint not in ("static", "borrowed_file"):
            response.headers["Cache-Control"] = "no-store"
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        return _answer({"error": error.description}, error.code or 500)

    @app.errorhandler(SidelightError)
    def explain(error: SidelightError) -> Response:
        return _answer({"error": error.message}, 503 if isinstance(error, TemporaryError) else 422)

    @app.errorhandler(OSError)
    def explain_disk(error: OSError) -> Response:
        return _answer({"error": f"The work folder failed: {error}"}, 500)

    @app.errorhandler(ValidationError)
    def explain_field(error: ValidationError) -> Response:
        first = error.errors()[0]
        return _answer({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 422)


def _add_page(app: Flask, work: Work) -> None:
    @app.get("/")
    def page() -> str:
        table = work.table
        return render_template(
            "workbench.html",
            name=table.sources.table.name,
            provenance=table.sealed.provenance,
            by_patient="patient" in table.roles,
            folder=work.folder,
            notice=RESEARCH_NOTICE,
        )

    @app.get(f"/<any{tuple(BORROWED_FILES)}:name>")
    def borrowed_file(name: str) -> Response:
        package, path = BORROWED_FILES[name]
        return send_file(str(files(package) / path))


def _add_views(app: Flask, work: Work) -> None:
    @app.get("/api/table")
    def table() -> Response:
        return _answer(observations.describe(work.table))

    @app.post("/api/observations")
    def rows() -> Response:
        return _answer(observations.list_rows(work, _body(choices.Listing)))

    @app.post("/api/column")
    def column() -> Response:
        return _answer(observations.column_values(work, _body(choices.ColumnRequest)))

    @app.get("/api/thumbnails/<int:row>")
    def thumbnail(row: int) -> Response:
        return Response(thumbnail_png(work.table, row) or abort(404), mimetype="image/png")


def _saved(work: Work) -> dict[str, Any]:
    return work.saved.model_dump() | {"runs_tried": work.table.sealed.ledger.runs_tried}


def _add_work(app: Flask, work: Work) -> None:
    @app.get("/api/work")
    def saved() -> Response:
        return _answer(_saved(work))

    @app.put("/api/view")
    def save_view() -> Response:
        with work.changing() as edited:
            edited.view = _body(choices.View)
        return _answer({})

    @app.route("/api/<any(groups, exclusions):kind>", methods=["POST", "DELETE"])
    def named_rows(kind: Kind) -> Response:
        entry = _body(choices.NamedRows)
        if request.method == "POST":
            work.add(kind, entry)
        else:
            work.remove(kind, entry.name)
        return _answer(_saved(work))

    @app.before_request
    def require_run() -> None:
        run = (request.view_args or {}).get("run")
        if run is not None and not 1 <= run <= len(work.saved.runs):
            abort(404, "There is no such run.")

    @app.get("/api/runs/<int:run>")
    def run_details(run: int) -> Response:
        commands = {
            "fit_command": freezing.command_to_fit(work, run),
            "test_command": freezing.command_to_test(work, run),
        }
        return _answer(json.loads(work.run_file(run).read_bytes()) | commands | {"number": run})

    @app.get("/api/runs/<int:run>/recipe")
    def recipe(run: int) -> Response:
        return send_file(work.recipe_file(run).resolve(), download_name=f"run-{run}.recipe.json")

    @app.get("/api/runs/<int:run>/report")
    def report(run: int) -> Response:
        return send_file(work.model_folder(run).resolve() / "report.html")


def _add_jobs(app: Flask, work: Work, jobs: Jobs) -> None:
    def run(work: Work, asked: choices.RunRequest, progress: Progress) -> dict[str, Any]:
        return {"number": runs.run(work, asked, progress), "work": _saved(work)}

    def freeze(work: Work, asked: choices.FreezeRequest, progress: Progress) -> dict[str, Any]:
        freezing.freeze(work, asked.run, asked.evidence.strip(), progress)
        return _saved(work)

    kinds: dict[str, tuple[type[BaseModel], Callable[[Work, Any, Progress], Any]]] = {
        "projection": (choices.View, views.observation_map),
        "scores": (choices.Comparison, views.feature_scores),
        "feature-map": (choices.View, views.feature_map),
        "run": (choices.RunRequest, run),
        "freeze": (choices.FreezeRequest, freeze),
    }

    @app.post("/api/jobs/<kind>")
    def start_job(kind: str) -> Response:
        model, compute = kinds.get(kind) or abort(404)
        asked = _body(model)
        job = jobs.start(kind, lambda progress: compute(work, asked, progress))
        return _answer(job.status(WAIT_SECONDS))

    @app.route("/api/jobs/<job_id>", methods=["GET", "DELETE"])
    def job_status(job_id: str) -> Response:
        job = jobs.find(job_id) or abort(404, "There is no such job.")
        if request.method == "DELETE":
            job.cancel()
        return _answer(job.status(WAIT_SECONDS))
