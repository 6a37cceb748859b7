"""A study's report as one HTML file that needs nothing else."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sidelight.disk import PRIVATE, replace_file
from sidelight.reports.arrays import load_cube, load_silhouette
from sidelight.reports.folder import HTML_FILE
from sidelight.reports.html.lumen import lumen_picture
from sidelight.reports.html.overview import Box, overview
from sidelight.reports.html.parts import environment
from sidelight.reports.html.slices import PLANES, WINDOWS, Plane, data_uri, slice_picture
from sidelight.reports.result import Mark, StudyResult


@dataclass(frozen=True)
class Tile:
    name: str
    plane: Plane
    picture_uri: str
    extent_mm: Box


def write_html(folder: Path) -> Path:
    """Add report.html to the folder that an analysis wrote."""
    path = folder / HTML_FILE
    replace_file(path, render_html(folder).encode(), PRIVATE)
    return path


def render_html(folder: Path) -> str:
    result = StudyResult.read(folder)
    with ThreadPoolExecutor(2) as pool:
        pictures = pool.map(partial(_pictures, folder, result), result.findings)
        template = environment().get_template("report.html")
        return template.render(
            result=result,
            overviews=[overview(s, load_silhouette(folder, s)) for s in result.series],
            pictures=dict(zip((mark.number for mark in result.findings), pictures, strict=True)),
            window=WINDOWS["polyp"],
        )


def _pictures(folder: Path, result: StudyResult, mark: Mark) -> tuple[list[Tile], str]:
    cube = load_cube(folder, result, mark)
    tiles = []
    for name, plane in PLANES.items():
        index = plane.index_at(cube, mark.center_lps_mm)
        picture = slice_picture(cube, plane, index, WINDOWS["polyp"])
        tiles.append(Tile(name, plane, data_uri(picture), plane.extent_mm(cube)))
    lumen = lumen_picture(cube, mark.center_lps_mm, mark.toward_lumen_lps, mark.diameter_mm)
    return tiles, data_uri(lumen)
