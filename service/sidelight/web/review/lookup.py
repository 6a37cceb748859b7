"""From the numbers in an address, and the fields of a request, to checked objects."""

from typing import Any, TypeVar

from flask import abort, request
from pydantic import BaseModel, ValidationError
from sqlalchemy.orm import Session

from sidelight.errors import UnusableInputError
from sidelight.storage.studies import Report, Study
from sidelight.studies.worklist import find_study

Fields = TypeVar("Fields", bound=BaseModel)


def study_or_404(session: Session, study_id: int) -> Study:
    """With its reports and deliveries."""
    row = session.get(Study, study_id)
    return (row and find_study(session, row.study_uid)) or abort(404, "There is no such study.")


def report_or_404(session: Session, report_id: int) -> Report:
    report = session.get(Report, report_id)
    if report is None or not report.issued_at:
        abort(404, "There is no such report.")
    if report.withdrawn_at:
        abort(410, "This report was withdrawn.")
    return report


def checked(model: type[Fields], fields: Any) -> Fields:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problems = (
            ": ".join([*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")])
            for problem in error.errors()[:5]
        )
        raise UnusableInputError("bad_request", "; ".join(problems) + ".") from None


def json_body(model: type[Fields]) -> Fields:
    return checked(model, request.get_json() if request.get_data() else {})


def filled(fields: dict[str, str]) -> dict[str, str]:
    """A form's fields without the empty ones and the CSRF token."""
    return {name: text for name, text in fields.items() if text and name != "csrf_token"}
