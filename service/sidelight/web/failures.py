"""The one place where an exception becomes an answer: JSON for programs, a page for people."""

import logging
import secrets

from flask import (
    Flask,
    Response,
    jsonify,
    make_response,
    redirect,
    render_template,
    request,
    url_for,
)
from flask_wtf.csrf import CSRFError
from sqlalchemy.exc import DataError, OperationalError
from werkzeug.exceptions import HTTPException, NotFound, RequestEntityTooLarge
from werkzeug.http import HTTP_STATUS_CODES
from werkzeug.wrappers import Response as AnyResponse

from sidelight.errors import SidelightError, TemporaryError
from sidelight.storage.passwords import WINDOW_MINUTES, ThrottledError
from sidelight.web.identity import BACKGROUND_HEADER, bearer_token

PROGRAM_PATHS = ("/api/", "/dicom-web/", "/metrics", "/healthz")
SERVICE_FAULTS = {"bundle_damaged", "bundle_too_new", "registry_damaged", "features_changed"}
TITLES = {
    400: "That request can't be used",
    401: "You are signed out",
    403: "You don't have access to this",
    404: "There is no such page",
    413: "That is too large",
    422: "That can't be done",
    429: "Too many requests",
    500: "Something went wrong",
    503: "Sidelight is not available just now",
}

log = logging.getLogger(__name__)


def register(app: Flask) -> None:
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(SidelightError, _expected)
    app.register_error_handler(DataError, _unstorable)
    app.register_error_handler(OperationalError, _no_database)
    app.register_error_handler(Exception, _unexpected)


def failure(status: int, code: str, message: str) -> Response:
    if _is_for_program():
        return make_response(jsonify(error={"code": code, "message": message}), status)
    title = TITLES.get(status, HTTP_STATUS_CODES[status])
    return make_response(render_template("error.html", title=title, message=message), status)


def _is_for_program() -> bool:
    return (
        request.path.startswith(PROGRAM_PATHS)
        or request.is_json
        or bearer_token() is not None
        or request.accept_mimetypes.best == "application/json"
    )


def _refused(error: HTTPException) -> AnyResponse:
    status = error.code or 500
    is_navigation = request.headers.get("Sec-Fetch-Mode", "navigate") == "navigate"
    is_page = is_navigation and not _is_for_program() and BACKGROUND_HEADER not in request.headers
    if status == 401 and is_page:
        # Not the query, which may hold a patient's name.
        back = request.path if request.method == "GET" and request.path != "/" else None
        return redirect(url_for("account.sign_in", next=back))
    code = "csrf_failed" if isinstance(error, CSRFError) else error.name.lower().replace(" ", "_")
    message = error.description or error.name
    if message == RequestEntityTooLarge.description:
        limit_mb = (request.max_content_length or 0) >> 20
        message = f"The request is over the limit of {limit_mb} MB, or has too many or long fields."
    elif message == NotFound.description:
        message = "Nothing is at this address."
    response = failure(status, "too_large" if status == 413 else code, message)
    response.headers.extend(each for each in error.get_headers() if each[0] != "Content-Type")
    return response


def _expected(error: SidelightError) -> Response:
    if isinstance(error, ThrottledError):
        response = failure(429, error.code, error.message)
        response.headers["Retry-After"] = str(WINDOW_MINUTES * 60)
        return response
    if isinstance(error, TemporaryError) or error.code in SERVICE_FAULTS:
        return failure(503, error.code, error.message)
    return failure(413 if error.code.endswith("too_large") else 422, error.code, error.message)


def _unstorable(error: DataError) -> Response:
    return failure(400, "bad_request", "The request holds a value that cannot be stored.")


def _no_database(error: OperationalError) -> Response:
    log.error("the database does not answer", exc_info=error)
    return failure(503, "no_database", "The database does not answer. Try again shortly.")


def _unexpected(error: Exception) -> Response:
    reference = secrets.token_hex(4)
    fields = {"endpoint": request.endpoint, "reference": reference}
    log.error("request failed", exc_info=error, extra=fields)
    message = f"The fault is in the log, under the reference {reference}."
    return failure(500, "internal_error", message)
