"""The two public colons that the shipped model learns from, as hosts for implants."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from sidelight.errors import UnusableInputError
from sidelight.imaging.assembly import load_series
from sidelight.imaging.volume import Point, as_point
from sidelight.phantom.implant import AVOID_MM, Host, study_host
from sidelight.tables import read_table, require_column, to_numbers
from sidelight_training.colon.building import Job
from sidelight_training.colon.labelling import KnownScan, Region
from sidelight_training.colon.synthetic import implanted_scan
from sidelight_training.colon.variations import (
    stretched,
    with_noise,
    with_soft_kernel,
    with_thick_slices,
)

IMPLANTS_A_ROUND = 60
DOUBT_MM = 10.0
MOST_STRETCH = 1.15
SOFT_SHARE, BLUR_MM = 0.4, (0.4, 0.8)
NOISY_SHARE, NOISE_HU = 0.5, (10, 50)
THICK_SHARE, THICK_MM = 0.25, (1.6, 2.0, 2.5, 3.0, 3.0, 5.0)


@dataclass(frozen=True)
class RealScan:
    """`doubtful_lps_mm` is model-labelled: what looks like a polyp, and nobody has confirmed."""

    patient: str
    position: str
    rounds: int
    scales: tuple[float, float]
    doubtful_lps_mm: tuple[Point, ...]
    has_polyp_list: bool = False

    def host(self, folder: Path) -> Host:
        return _host(folder / self.patient / self.position)

    def real_polyps_lps_mm(self, folder: Path) -> list[Point]:
        if not self.has_polyp_list:
            return []
        table = read_table(folder / self.patient / "polyps.csv")
        columns = [to_numbers(table[require_column(table, f"{axis}_lps_mm")]) for axis in "xyz"]
        return [as_point(row) for row in np.column_stack(columns)]


# The wide colon is mostly made smaller, and the narrow one larger.
REAL_SCANS = (
    RealScan("walter-reed-pair", "supine", 20, (0.68, 1.15), ((-78, -7, -119), (121, -14, -325))),
    RealScan("walter-reed-pair", "prone", 20, (0.68, 1.15), ((-95, -17, -153),)),
    RealScan("acrin-0518", "supine", 40, (0.88, 1.35), ((49, -22, -385),), has_polyp_list=True),
)


def real_jobs(folder: Path, scans: Iterable[RealScan] = REAL_SCANS) -> dict[str, Job]:
    return {
        f"{folder.resolve()} {scan} {seed}": partial(_one_round, folder, scan, seed)
        for number, scan in enumerate(scans, start=1)
        for seed in range(1000 * number, 1000 * number + scan.rounds)
    }


def varied_round(folder: Path, scan: RealScan, seed: int) -> KnownScan:
    """Implants in the scan as another patient and another scanner might have given it."""
    rng, host = np.random.default_rng(seed), scan.host(folder)
    factors = rng.uniform(*scan.scales) * MOST_STRETCH ** rng.uniform(-1, 1, 3)
    volume = stretched(host.volume, as_point(factors))

    def moved(point: Point) -> Point:
        return as_point(volume.to_lps_mm(host.volume.to_index_zyx(point)))

    real = [moved(point) for point in scan.real_polyps_lps_mm(folder)]
    doubtful = [moved(point) for point in scan.doubtful_lps_mm]
    grown = Host(volume, host.sites, host.blur_zyx_mm * factors)
    name = f"{scan.position}-{seed}"
    known = implanted_scan(scan.patient, name, grown, seed, IMPLANTS_A_ROUND, real + doubtful)
    volume = known.volume
    if rng.random() < THICK_SHARE:
        volume = with_thick_slices(volume, rng.choice(THICK_MM))
    elif rng.random() < SOFT_SHARE:
        volume = with_soft_kernel(volume, rng.uniform(*BLUR_MM))
    if rng.random() < NOISY_SHARE:
        volume = with_noise(volume, rng.uniform(*NOISE_HU), rng)
    left_out = [Region(point, AVOID_MM * max(*factors, 1)) for point in real]
    left_out += [Region(point, DOUBT_MM) for point in doubtful]
    return replace(known, volume=volume, left_out=left_out, training_only=True)


def _one_round(folder: Path, scan: RealScan, seed: int) -> Iterator[KnownScan]:
    yield varied_round(folder, scan, seed)


@lru_cache(maxsize=1)
def _host(series: Path) -> Host:
    if not series.is_dir():
        raise UnusableInputError("host_missing", f"There is no folder {series}.")
    return study_host(load_series(series.iterdir()))
