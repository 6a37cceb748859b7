"""How the shipped colon model is made: its table and its recipe."""

from pathlib import Path

import numpy as np
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight_training.colon.building import Job, build_table, save_csv
from sidelight_training.colon.real_colons import real_jobs
from sidelight_training.colon.synthetic import simulated_jobs
from sidelight_training.protocol.method import Progress
from sidelight_training.protocol.recipe import Recipe

SIMULATED_SEEDS = range(1, 151)
# A candidate on the rim or on one lobe counts as finding a polyp, but is a poor example of one.
POOR_MATCH_WEIGHT = 0.02
# The real colons give most rows, but only simulated patients bring stool and metal.
SIMULATED_WEIGHT = 2.0
# Where an implant lies, and the grain of its noise and its edge, say nothing about real polyps.
CHOSEN_BY_THE_IMPLANTER = ("lumen_radius", "from_rectal_end", "from_cecal_end")
FINE_TEXTURE = (
    *("entropy", "graininess", "density_spread", "density_skew", "density_kurtosis"),
    *("surface_roughness", "edge_sharpness", "edge_evenness"),
)

RECIPE = Recipe(
    name="colon",
    patient="patient",
    label="label",
    lesion="lesion",
    volume="volume",
    weight="weight",
    exclude=[*CHOSEN_BY_THE_IMPLANTER, *FINE_TEXTURE],
    inclusion_rules=[
        "Each real colon, with all that is made from it, is one patient, and is never sealed: both "
        "guided the design, so their figures are development results.",
        "Nothing within 25 mm of the two known real polyps is used.",
        "Four places in the real scans that look like polyps (model-labelled, unconfirmed) count "
        "neither way.",
    ],
    evidence=(
        "The model learned from simulated polyps and has not been validated on patients. It was "
        "tested on simulated patients; its training also used polyps implanted in two real colons."
    ),
    credit=(
        "Real colons: patient 0518 of TCIA's CT COLONOGRAPHY (ACRIN 6664; Smith et al. 2015, "
        "doi:10.7937/K9/TCIA.2015.NWTESAY1; CC BY 3.0), and the Walter Reed pair in the test data "
        "of the Wake Forest and Virginia Tech CTC software (BSD 3-clause)."
    ),
).changed(
    design={"classifier": "mlp", "parameters": {"hidden_layer_sizes": [24], "alpha": 20}},
    # Two patients hold most rows, so a standard error over patients would stop at a few features.
    selection={"wrapper": "quadratic", "criterion": "froc", "standard_errors": 0},
    operating_point={"false_marks": 2, "lowest": 0.3},
    criteria={
        "figures": [
            {"figure": "sensitivity", "at_least": 0.95, "margin": 0.05},
            {"figure": "false_marks_per_volume", "at_most": 2},
            {"figure": "auroc", "at_least": 0.7, "margin": 0.1},
        ]
    },
)


def shipped_jobs(real_colons: Path) -> dict[str, Job]:
    return real_jobs(real_colons) | simulated_jobs(SIMULATED_SEEDS)


def make_table(
    jobs: dict[str, Job], table: Path, workers: int = 1, progress: Progress | None = None
) -> None:
    built = build_table(jobs, table, workers=workers, progress=progress)
    for why in built.refused.values():
        raise UnusableInputError("table_incomplete", why)
    save_csv(built.candidates.assign(weight=_weights(built.candidates, built.inventory)), table)


def _weights(candidates: pd.DataFrame, inventory: pd.DataFrame) -> np.ndarray:
    keys = ["patient", "volume", "lesion"]
    true_mm = candidates[keys].merge(inventory, how="left", on=keys)["diameter_mm"]
    central = candidates["distance_to_polyp_mm"].astype(float) < true_mm / 4 + 1.5
    whole = candidates["diameter"] > true_mm / 2
    weights = np.where((candidates["label"] == 0) | (central & whole), 1, POOR_MATCH_WEIGHT)
    return weights * np.where(candidates["training_only"], 1, SIMULATED_WEIGHT)
