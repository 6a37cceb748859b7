"""An evaluation's tallies, as the tables of docs/validation.md."""

from collections.abc import Sequence

import pandas as pd

from sidelight.phantom.polyps import Shape
from sidelight_training.colon.evaluation import AS_SCANNED, CONDITIONS, Tally

Table = list[list[str]]

# Sizes are rounded to the millimetre, as readers report them.
GROUPS = {
    "6 mm or more": "diameter_mm >= 5.5",
    "6 to 9 mm": "diameter_mm < 9.5",
    "10 mm or more": "diameter_mm >= 9.5",
    **{shape.value.capitalize(): f"shape == '{shape.value}'" for shape in Shape},
    "On a fold": "on_fold",
    "Under tagged fluid": "under_fluid",
    "Coated with contrast": "coated",
}


def by_kind_of_polyp(tallies: dict[str, Tally]) -> Table:
    polyps = [_polyps(tally, AS_SCANNED) for tally in tallies.values()]
    measured = [each.query("diameter_mm < 15.5")["error_mm"] for each in polyps]
    return [
        ["Polyps found, counted per series", *tallies],
        *([name, *(_found(each.query(rule)) for each in polyps)] for name, rule in GROUPS.items()),
        ["Other marks a series", *(_other_marks(each, AS_SCANNED) for each in tallies.values())],
        [
            "Marks a polyp found",
            *(f"{each.query('marks > 0').marks.mean():.2f}" for each in polyps),
        ],
        ["Mean size error, 6 to 15 mm", *(f"{each.abs().mean():.2f} mm" for each in measured)],
    ]


def by_condition(tallies: dict[str, Tally]) -> Table:
    def cell(tally: Tally, condition: str) -> str:
        polyps = _polyps(tally, condition)
        found = (polyps.query(GROUPS[size]).marks > 0 for size in ("6 mm or more", "10 mm or more"))
        return " / ".join(
            [*(f"{each.mean():.1%}" for each in found), _other_marks(tally, condition)]
        )

    return [
        ["6 mm or more / 10 mm or more / other marks", *tallies],
        *([name, *(cell(tally, name) for tally in tallies.values())] for name in CONDITIONS),
    ]


def unconfirmed_marks(tallies: dict[str, Tally]) -> Table:
    return [
        ["Unconfirmed mark", "Centre, LPS mm", "Size", "Score"],
        *(
            [
                f"{scan['patient']} {scan['scan']}, {mark.segment or 'segment unknown'}",
                ", ".join(f"{mm:.0f}" for mm in mark.center_lps_mm),
                f"{mark.diameter_mm:.1f} mm",
                f"{mark.explanation.probability:.2f}",
            ]
            for tally in tallies.values()
            for scan in tally.scans
            if scan["condition"] == AS_SCANNED and not scan["touched"]
            for mark in scan["marks"]
        ),
    ]


def pairing(tally: Tally, pairs_right: Sequence[bool]) -> Table:
    views = _polyps(tally, AS_SCANNED).query("marks > 0").groupby(["patient", "lesion"]).marked_as
    paired = views.nunique()[views.size() == 2] == 1
    return [
        ["Pairing, simulated patients", ""],
        ["Polyps marked in both positions that are paired", _share(paired)],
        ["Pairs with a polyp that join it to something else", _share(~pd.Series(pairs_right))],
    ]


def _polyps(tally: Tally, condition: str) -> pd.DataFrame:
    polyps = pd.DataFrame(tally.polyps)
    return polyps[polyps["condition"] == condition]


def _other_marks(tally: Tally, condition: str) -> str:
    """Real scans are judged untouched: implants would cover some of their wall."""
    scans = [scan for scan in tally.scans if scan["condition"] == condition]
    counted = [scan for scan in scans if not (tally.implanted and scan["touched"])]
    return f"{sum(len(scan['marks']) for scan in counted) / len(counted):.1f}"


def _found(polyps: pd.DataFrame) -> str:
    return _share(polyps["marks"] > 0)


def _share(holds: pd.Series) -> str:
    return f"{holds.mean():.1%} ({holds.sum()}/{len(holds)})" if len(holds) else "none"
