"""The pixels that outlive a purge: each series' silhouette, and a cube around each mark."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sidelight.colon.findings import Silhouette
from sidelight.imaging.volume import Volume
from sidelight.reports.result import Mark, SeriesResult, StudyResult

FORMAT_VERSION = 1


def encode_arrays(silhouette: Silhouette | None, cubes: Mapping[int, Volume]) -> bytes:
    """The .npz of one series. `cubes` is keyed by mark number."""
    arrays: dict[str, NDArray[np.generic]] = {"format_version": np.array(FORMAT_VERSION)}
    if silhouette is not None:
        arrays["silhouette"] = silhouette.depth_mm
    for number, cube in cubes.items():
        arrays[f"cube_{number}"] = cube.hu
        arrays[f"scanned_{number}"] = cube.scanned
    content = BytesIO()
    np.savez(content, allow_pickle=False, **arrays)
    return content.getvalue()


def load_silhouette(folder: Path, series: SeriesResult) -> Silhouette | None:
    if series.silhouette is None or series.arrays_file is None:
        return None
    with np.load(folder / series.arrays_file) as arrays:
        depth_mm = arrays["silhouette"]
    return Silhouette(depth_mm, series.silhouette.origin_xz_mm, series.silhouette.spacing_xz_mm)


def load_cube(folder: Path, result: StudyResult, mark: Mark) -> Volume:
    series = result.series[mark.series_index]
    with np.load(folder / str(series.arrays_file)) as arrays:
        return Volume(
            hu=arrays[f"cube_{mark.number}"],
            origin_lps_mm=mark.cube.origin_lps_mm,
            spacing_zyx_mm=mark.cube.spacing_zyx_mm,
            scanned=arrays[f"scanned_{mark.number}"],
            slice_thickness_mm=series.slice_thickness_mm or mark.cube.spacing_zyx_mm[0],
            position=series.position,
        )
