"""Real files and reports around made-up readings, for tests of all but the detector."""

from unittest.mock import patch

import numpy as np

from sidelight.analysis.study import analyze_study
from sidelight.colon.findings import Distension, Finding, Segment, Silhouette, ViewReading
from sidelight.inference.explanation import Contribution, Explanation
from sidelight.inference.registry import active_model
from sidelight.notes import Note
from tests.support.ct_files import ct_series, save, two_positions

CENTER_LPS_MM = (2.0, -3.0, 5.0)
EXPLANATION = Explanation(
    probability=0.9,
    log_odds=2.2,
    baseline_log_odds=-4.0,
    contributions=(
        Contribution("sphericity", "Roundness", "", 0.91, 5.0),
        Contribution("angle_with_a_long_name", "Angle to the wall " * 5, "°", 49.0, 1.5),
        Contribution("unmeasured", "Volume", "mm³", float("nan"), -0.3),
    ),
)
POLYP = Finding(
    center_lps_mm=CENTER_LPS_MM,
    diameter_mm=7.0,
    diameter_ends_lps_mm=((-1.5, -3.0, 5.0), (5.5, -3.0, 5.0)),
    toward_lumen_lps=(0.0, 1.0, 0.0),
    under_fluid=False,
    explanation=EXPLANATION,
    distance_from_anus_mm=250.0,
    segment=Segment.SIGMOID,
)


def view(*findings, **fields):
    line = np.linspace((0, 0, -200), (0, 0, 200), 201)
    silhouette = Silhouette(np.full((6, 7), 30, np.uint8), (-6.0, 0.0), (2.0, 2.0))
    return ViewReading(
        Distension.DISTENDED,
        findings=findings,
        centreline_lps_mm=line,
        silhouette=silhouette,
        **fields,
    )


def unread(distension, **fields):
    return ViewReading(distension, notes=(Note(distension.value, "No colon to read."),), **fields)


def readings(*views):
    """Stands in for the detector: the views in turn, or the only one every time."""
    answers = {"return_value": views[0]} if len(views) == 1 else {"side_effect": views}
    return patch("sidelight.colon.reading.read_view", **answers)


def analyze(folder, images, *views, **options):
    """Saves `images` in folder/in, and reports in folder/out."""
    with readings(*views or [view()]):
        files = save(images, folder / "in")
        return analyze_study(files, active_model("colon"), folder / "out", **options)


def four_outcomes(folder):
    """The report folders of a positive, a negative, a partial and a failed study."""
    studies = {
        "positive": (two_positions(), view(POLYP)),
        "negative": (two_positions(), view()),
        "partial": (ct_series([*range(10), *range(20, 30)]), view()),
        "failed": (two_positions(), unread(Distension.TOO_LITTLE_GAS)),
    }
    for name, (images, reading) in studies.items():
        analyze(folder / name, images, reading)
    return {name: folder / name / "out" for name in studies}


def items(tree, code_value):
    """Every content item with this concept name, at any depth."""
    found = []
    for item in tree.get("ContentSequence", []):
        names = item.get("ConceptNameCodeSequence", [])
        if code_value in [name.get("CodeValue") or name.LongCodeValue for name in names]:
            found.append(item)
        found += items(item, code_value)
    return found


def numeric(item):
    return float(item.MeasuredValueSequence[0].NumericValue)
