"""Jobs for `build_table` from simulated patients and from polyps implanted in real scans."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from sidelight.imaging.volume import Point, Volume
from sidelight.phantom.implant import AVOID_MM, Host, implant_polyps
from sidelight.phantom.study import simulate_study
from sidelight_training.colon.building import Job
from sidelight_training.colon.labelling import KnownScan, Lesion, Region


def simulated_jobs(seeds: Iterable[int]) -> dict[str, Job]:
    return {f"simulated-{seed}": partial(simulated_scans, seed) for seed in seeds}


def simulated_scans(seed: int) -> Iterator[KnownScan]:
    for view in simulate_study(seed).views:
        lesions = [Lesion.of(polyp) for polyp in view.polyps]
        yield KnownScan(f"simulated-{seed}", view.volume.position.value, view.volume, lesions)


def implanted_scan(
    patient: str,
    name: str,
    host: Volume | Host,
    seed: int,
    count: int,
    real_polyps_lps_mm: Sequence[Point] = (),
) -> KnownScan:
    """One round of implants. All that is made from one real colon must share its `patient`.

    Nothing is implanted near a real polyp, and no candidate near one gets a row.
    """
    volume, polyps = implant_polyps(host, seed, count, real_polyps_lps_mm)
    return KnownScan(
        patient,
        name,
        volume,
        [Lesion.of(polyp, prefix=f"{name}-") for polyp in polyps],
        left_out=[Region(center, AVOID_MM) for center in real_polyps_lps_mm],
    )
