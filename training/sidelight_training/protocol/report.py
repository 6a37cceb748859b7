"""The validation report: one small HTML file, made from the card alone, with no script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from sidelight.inference.card import Card
from sidelight.notes import RESEARCH_NOTICE
from sidelight_training.protocol.recipe import Criteria
from sidelight_training.protocol.verdict import bounds, figure_label

NOT_MEASURED = "not measured"
RATIOS = ("false_marks_per_volume", "observed_to_expected")
VERDICT_MEANINGS = {
    "untested": "The sealed test set has not been opened for this model, so it cannot be served.",
    "accepted": "The model can be served.",
    "inconclusive": "The model can be served, and is labelled inconclusive.",
    "rejected": "The model cannot be served.",
}


@dataclass(frozen=True)
class Section:
    """The table's first row is its header."""

    title: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Sequence[object]] = ()
    charts: Sequence[Markup] = ()


def with_interval(figures: Mapping[str, Any], name: str, percent: bool = False) -> str:
    """Such as '0.84 (0.76 to 0.91)'."""
    if (value := figures.get(name)) is None:
        return NOT_MEASURED
    form = ".1%" if percent else ".2f" if value > 1 or name in RATIOS else ".3f"
    interval = figures.get(f"{name}_interval")
    span = f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else ""
    return f"{value:{form}}{span}"


def evaluations(card: Card) -> dict[str, dict[str, Any]]:
    """The card's figures under their headings."""
    lopo = card.lopo.model_dump() if card.lopo else {}
    grouped = "grouped" in lopo.get("folds", "")
    named = {"Grouped folds" if grouped else "LOPO": card.lopo, "Nested": card.nested}
    named["Sealed test"] = card.test
    return {title: figures.model_dump() for title, figures in named.items() if figures}


def render_report(card: Card, sections: Sequence[Section]) -> str:
    pages = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return pages.get_template("report.html").render(
        card=card,
        notice=RESEARCH_NOTICE,
        verdict=[*card.extras.get("verdict_reasons", []), VERDICT_MEANINGS[card.verdict]],
        sections=[*sections, _criteria(card), _provenance(card)],
    )


def _criteria(card: Card) -> Section:
    criteria = Criteria.model_validate(card.extras["criteria"])
    rows = [
        [
            figure_label(each.figure),
            bounds(each) or "any",
            "any" if each.margin is None else f"{each.margin:g}",
        ]
        for each in criteria.figures
    ]
    return Section(
        "Criteria, fixed before the test",
        [
            "The nested estimate and the sealed test must both meet each criterion, and agree. "
            f"With fewer than {criteria.min_events} events in the test set the verdict is "
            "inconclusive, unless a whole interval misses its criterion."
        ],
        [["Figure", "Must be", "Largest difference"], *rows],
    )


def _provenance(card: Card) -> Section:
    facts = card.provenance
    rows: list[list[object]] = [
        ["Training", describe_counts(facts["training"])],
        ["Sealed", describe_counts(facts["sealed"])],
        ["Split", facts["split"]],
        ["Seed", facts["seed"]],
        ["Designs tried on this data set", facts["runs_tried"]],
        ["Openings of the test set", card.test_openings],
    ]
    for opening in facts.get("openings", []):
        whose = "this model" if opening["this_model"] else "an earlier test"
        rows.append([f"Opened on {opening['on']}", f"For {whose}. {opening['reason']}"])
    if facts["training_only_patients"]:
        rows.append(["Patients barred from the test set", facts["training_only_patients"]])
    rows += [["Inclusion rule", rule] for rule in facts["inclusion_rules"]]
    rows += [[f"Excluded: {e['rows']} training rows", e["reason"]] for e in facts["exclusions"]]
    rows += [[f"SHA-256 of the {k.replace('_', ' ')}", v] for k, v in facts["sha256"].items()]
    rows.append(["Fitted", f"{facts['fitted_on']}, by Sidelight {facts['sidelight_version']}"])
    paragraphs = [text for text in (facts["credit"], *facts["notes"]) if text]
    return Section("Data and record", paragraphs, [["Item", "Record"], *rows])


def describe_counts(counts: Mapping[str, Any]) -> str:
    names = {"patients": "patients", "events": "events"}
    if "volumes" in counts:
        names |= {"events": "lesions", "volumes": "volumes", "rows": "candidates"}
    return ", ".join(f"{counts[key]:,} {word}" for key, word in names.items())
