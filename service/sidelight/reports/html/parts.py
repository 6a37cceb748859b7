"""The markup and styles that the study page and the stand-alone report share."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from sidelight.reports import wording
from sidelight.reports.html.chart import chart_rows

FOLDER = Path(__file__).with_name("templates")
STYLESHEET = FOLDER / "parts.css"


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.globals.update(chart_rows=chart_rows, wording=wording)
    jinja.filters.update(person_name=person_name, iso_date=iso_date)
    return jinja


def parts() -> Any:
    """The macros of parts.html, as functions that return markup."""
    return environment().get_template("parts.html").module


def person_name(dicom_name: str) -> str:
    """The family name, a comma and the rest; then the same in any other script."""
    scripts = (
        script.strip("^ ").replace("^", ", ", 1).split("^") for script in dicom_name.split("=")
    )
    return (
        " \N{MIDDLE DOT} ".join(filter(None, (" ".join(words).strip(", ") for words in scripts)))
        or "No name"
    )


def iso_date(dicom_date: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", dicom_date)
