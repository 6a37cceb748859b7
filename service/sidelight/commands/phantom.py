"""`sidelight phantom`."""

from pathlib import Path

import click
import pandas as pd

from sidelight.errors import UnusableInputError
from sidelight.notes import RESEARCH_NOTICE
from sidelight.phantom import other_scans
from sidelight.phantom.dicom import Identity, write_series, write_study
from sidelight.phantom.study import QUICK_POLYPS, PhantomStudy, quick_study, simulate_study
from sidelight.tables import write_csv

OTHER_SCANS = {
    "chest": (other_scans.chest, "SIMULATED CHEST"),
    "head": (other_scans.head, "SIMULATED HEAD"),
    "abdomen": (other_scans.unprepared_abdomen, "SIMULATED ABDOMEN"),
    "deflated": (other_scans.deflated_colonography, "SIMULATED CT COLONOGRAPHY"),
}
COLUMNS = (
    *("patient", "lesion", "position", "x_lps_mm", "y_lps_mm", "z_lps_mm", "diameter_mm"),
    *("hidden", "shape", "segment", "distance_from_anus_mm", "under_fluid", "on_fold"),
)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)
@click.option(
    "--kind",
    type=click.Choice(["varied", "quick", *OTHER_SCANS]),
    default="varied",
    show_default=True,
    help="A full-size patient, a small and clean one, or a scan that must get no marks.",
)
@click.option("--polyps", type=click.IntRange(0, 20), help="The most to grow. [default: by seed]")
def command(folder: Path, seed: int, kind: str, polyps: int | None) -> None:
    """Write a simulated study into the new FOLDER, with its polyps in polyps.csv."""
    if kind in OTHER_SCANS and polyps:
        raise click.UsageError(f"A scan of the kind '{kind}' has no polyps.")
    if folder.exists() and any(folder.iterdir()):
        raise UnusableInputError("folder_not_empty", f"{folder} is not empty. Name a new folder.")
    if kind in OTHER_SCANS:
        make, description = OTHER_SCANS[kind]
        volume = make(seed)
        paths = write_series(volume, folder, Identity.of(seed, volume), description=description)
    else:
        if kind == "quick":
            study = quick_study(seed, polyp_count=len(QUICK_POLYPS) if polyps is None else polyps)
        else:
            study = simulate_study(seed, polyp_count=polyps)
        paths = write_study(study, folder)
        table = _polyp_table(study)
        write_csv(table, folder / "polyps.csv")
        shown = table[["lesion", "position", "diameter_mm", "shape", "segment", "hidden"]]
        click.echo(shown.to_string(index=False) if len(table) else "No polyps.")
    click.echo(f"Wrote {len(paths)} simulated images into {folder}. {RESEARCH_NOTICE}")


def _polyp_table(study: PhantomStudy) -> pd.DataFrame:
    rows = [
        vars(polyp)
        | dict(zip(("x_lps_mm", "y_lps_mm", "z_lps_mm"), polyp.center_lps_mm, strict=True))
        | {"patient": Identity.of(study.seed).patient_id, "position": view.volume.position}
        for view in study.views
        for polyp in view.polyps
    ]
    return pd.DataFrame(rows, columns=COLUMNS).sort_values("lesion", kind="stable").round(1)
