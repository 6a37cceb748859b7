"""Builds a candidate table from jobs, in parallel, and resumes where it stopped.

Beside `name.csv` go `name.inventory.csv`, `name.thumbnails/` and `name.parts/`. The parts are only
a cache: they are not used once the code that made them has changed.
"""

import hashlib
import io
import json
import logging
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from PIL import Image
from scipy import ndimage

from sidelight.colon.reading import measure_view
from sidelight.disk import replace_file
from sidelight.errors import TemporaryError, UnusableInputError
from sidelight.imaging.volume import Point, Volume
from sidelight.tables import write_csv
from sidelight_training.colon.labelling import (
    CANDIDATE_COLUMNS,
    INVENTORY_COLUMNS,
    KnownScan,
    Row,
    candidate_rows,
    inventory_rows,
)
from sidelight_training.protocol.method import Progress

Job = Callable[[], Iterable[KnownScan]]

BYTES_A_WORKER = 2 * 2**30
THUMBNAIL_PIXELS = 64
THUMBNAIL_REACH_MM = 20.0
THUMBNAIL_WINDOW_HU = (-950, 550)
_PACKAGES_THAT_MAKE_PARTS = (
    *("sidelight.imaging", "sidelight.colon", "sidelight.phantom"),
    "sidelight_training.colon",
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Built:
    candidates: pd.DataFrame
    inventory: pd.DataFrame
    refused: dict[str, str]  # Why a job gave no rows, by its name.
    reused: int


def build_table(
    jobs: Mapping[str, Job],
    table: Path,
    *,
    workers: int = 1,
    thumbnails: bool = True,
    progress: Progress | None = None,
) -> Built:
    """Run each job whose part is missing, and write the table in the order of `jobs`.

    A job's name must change whenever its scans would. With several workers, jobs must be
    functions of a module, or partials of them. A job that fails is left out, with its reason.
    """
    folder = table.with_suffix(".parts")
    folder.mkdir(parents=True, exist_ok=True)
    pictures = table.with_suffix(".thumbnails") if thumbnails else None
    parts = {
        name: folder / f"{digest(_code_digest(), name, str(thumbnails))}.json" for name in jobs
    }
    waiting = {name: job for name, job in jobs.items() if not parts[name].exists()}
    reused, refused = len(jobs) - len(waiting), {}
    report = progress or (lambda stage, done, total: None)
    report("Measuring candidates", reused, len(jobs))
    for done, (name, why) in enumerate(_run(waiting, parts, pictures, workers), start=reused + 1):
        if why:
            refused[name] = why
        report("Measuring candidates", done, len(jobs))

    candidates, inventory = _gather(path for name, path in parts.items() if name not in refused)
    if len(inventory):
        save_csv(inventory, table.with_suffix(".inventory.csv"))
        save_csv(candidates, table)
    return Built(candidates, inventory, refused, reused)


def affordable_workers() -> int:
    return max(min(os.cpu_count() or 1, psutil.virtual_memory().available // BYTES_A_WORKER), 1)


def as_csv(frame: pd.DataFrame) -> bytes:
    text = io.StringIO()
    write_csv(frame, text)
    return text.getvalue().encode()


def save_csv(frame: pd.DataFrame, path: Path) -> None:
    replace_file(path, as_csv(frame))


def thumbnail(volume: Volume, center_lps_mm: Point) -> Image.Image:
    """The axial slice through a point, as a radiologist hangs it."""
    z, y, x = volume.to_index_zyx(center_lps_mm)
    offsets_mm = np.linspace(-THUMBNAIL_REACH_MM, THUMBNAIL_REACH_MM, THUMBNAIL_PIXELS)
    _, row_mm, column_mm = volume.spacing_zyx_mm
    places = np.meshgrid(y + offsets_mm / row_mm, x + offsets_mm / column_mm, indexing="ij")
    image = volume.hu[int(np.clip(round(z), 0, len(volume.hu) - 1))]
    hu = ndimage.map_coordinates(image, places, order=1, cval=-1024)
    return Image.fromarray(np.interp(hu, THUMBNAIL_WINDOW_HU, (0, 255)).astype(np.uint8))


def _run(
    jobs: Mapping[str, Job], parts: Mapping[str, Path], pictures: Path | None, workers: int
) -> Iterator[tuple[str, str]]:
    if min(workers, len(jobs)) <= 1:
        yield from ((name, _make_part(job, parts[name], pictures)) for name, job in jobs.items())
        return
    pool = ProcessPoolExecutor(min(workers, len(jobs)), multiprocessing.get_context("spawn"))
    try:
        names = {
            pool.submit(_make_part, job, parts[name], pictures): name for name, job in jobs.items()
        }
        yield from ((names[future], future.result()) for future in as_completed(names))
    except BrokenProcessPool as error:
        raise TemporaryError(
            "worker_died",
            "A worker stopped, perhaps for lack of memory. What was finished is kept: "
            "run the command again, with fewer workers.",
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _make_part(job: Job, part: Path, pictures: Path | None) -> str:
    """Returns why the job was refused, or nothing."""
    scans = []
    try:
        for scan in job():
            rows = candidate_rows(scan, measure_view(scan.volume))
            if pictures:
                _add_thumbnails(rows, scan, pictures)
            scans.append({"candidates": rows, "inventory": inventory_rows(scan)})
    except UnusableInputError as error:
        return error.message
    except (MemoryError, OSError):
        raise  # The machine's trouble, not the scan's.
    except Exception as error:  # One odd scan must not stop every run at the same place.
        _log.exception("Measuring a scan failed")
        return f"The analysis stopped on a fault ({type(error).__name__})."
    replace_file(part, json.dumps(scans).encode())
    return ""


def _add_thumbnails(rows: list[Row], scan: KnownScan, pictures: Path) -> None:
    folder = pictures / scan.volume.fingerprint
    folder.mkdir(parents=True, exist_ok=True)
    for row in rows:
        center = row["x_lps_mm"], row["y_lps_mm"], row["z_lps_mm"]
        path = folder / f"{digest(repr(center))}.png"
        thumbnail(scan.volume, center).save(path, compress_level=1)
        row["thumbnail"] = path.relative_to(pictures.parent).as_posix()


def _gather(parts: Iterable[Path]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A scan that several jobs gave, as from two copies of its files, is taken once."""
    frames, inventory, seen = [], [], set()
    for path in parts:
        for scan in json.loads(path.read_bytes()):
            key = scan["inventory"][0]["patient"], scan["inventory"][0]["volume"]
            if key not in seen:
                seen.add(key)
                inventory += scan["inventory"]
                if scan["candidates"]:
                    frames.append(_frame(scan["candidates"], CANDIDATE_COLUMNS))
    candidates = pd.concat(frames or [_frame([], CANDIDATE_COLUMNS)], ignore_index=True)
    return candidates, _frame(inventory, INVENTORY_COLUMNS)


def _frame(rows: list[Row], first_columns: tuple[str, ...]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=list(dict.fromkeys([*first_columns, *frame])))


def digest(*texts: str) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:20]


@cache
def _code_digest() -> str:
    folders = [Path(str(files(package))) for package in _PACKAGES_THAT_MAKE_PARTS]
    sources = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return digest(*(path.read_text("utf-8") for path in sources))
