"""The markup and styles that the study page and the stand-alone report share."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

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
    jinja.globals["chart_rows"] = chart_rows
    jinja.filters["figure"] = figure
    return jinja


def parts() -> Any:
    """The macros of parts.html, as functions that return markup."""
    return environment().get_template("parts.html").module


def figure(number: float) -> str:
    """About three digits, and no exponent for the sizes that features have."""
    return (f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}").replace(
        "-", "\N{MINUS SIGN}"
    )
