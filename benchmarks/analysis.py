"""From files to all reports, beside a textbook candidate generator."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from pydicom import dcmread

from benchmarks.harness import PAIR, SHARED, Row, seconds, uncompressed_pair
from sidelight.analysis.cache import ReadingCache
from sidelight.analysis.study import analyze_study, warm_up
from sidelight.imaging.assembly import load_series
from sidelight.imaging.volume import as_point
from sidelight.inference.registry import active_model
from sidelight.phantom.dicom import write_series, write_study
from sidelight.phantom.study import quick_study

BASELINE = SHARED / "baselines/textbook_cad.py"
POSITIONS = ("supine", "prone")
PEER = "textbook CAD, candidates only"


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_gb: float
    output: str


def measure(scratch: Path) -> Iterator[Row]:
    model, out = active_model("colon"), scratch / "out"
    warm_up(model)
    compressed = sorted(PAIR.rglob("*.dcm"))
    plain = uncompressed_pair(scratch / "pair")

    def analyze(files: list[Path], cache: ReadingCache | None = None) -> None:
        result = analyze_study(files, model, out, cache=cache)
        assert result.status.examined, result.notes

    peers = [_run(BASELINE, scratch / "pair" / position) for position in POSITIONS]
    yield Row(
        "Walter Reed pair, uncompressed files to all reports, warm worker",
        seconds(lambda: analyze(plain), 3),
        peer=PEER,
        theirs=sum(json.loads(run.output)["seconds"] for run in peers),
        target="must 5 times, goal 10",
    )
    runs = [_analyze_command(scratch / "pair", out) for _ in range(3)]
    yield Row(
        "The same by `sidelight analyze`, whole process",
        sorted(run.seconds for run in runs)[1],
        peer=PEER,
        theirs=sum(run.seconds for run in peers),
        target="must 3.5 times, goal 6",
    )
    yield Row(
        "Its peak memory, over all processes",
        max(run.peak_gb for run in runs),
        "GB",
        PEER,
        max(run.peak_gb for run in peers),
        "must 1.2 GB, goal 0.8",
    )
    sample = compressed[::10]
    decoding = seconds(lambda: [dcmread(path).pixel_array.max() for path in sample])
    cache = ReadingCache()
    yield Row(
        "The same pair as JPEG-LS, warm worker",
        seconds(lambda: analyze(compressed, cache)),
        peer="pydicom's default decoder alone, on one core, from every tenth slice",
        theirs=decoding * len(compressed) / len(sample),
        target="both cores decode",
    )
    yield Row(
        "The same, once both positions are in the cache",
        seconds(lambda: analyze(compressed, cache)),
    )
    small = write_study(quick_study(), scratch / "small")
    yield Row("A small simulated pair, warm worker", seconds(lambda: analyze(small), 3))
    yield from _eight_times_the_voxels(scratch)


def _eight_times_the_voxels(scratch: Path) -> Iterator[Row]:
    volume = load_series((scratch / "pair/supine").iterdir())
    fine = replace(
        volume,
        hu=volume.hu.repeat(2, axis=2).repeat(2, axis=1).repeat(2, axis=0),
        spacing_zyx_mm=as_point([mm / 2 for mm in volume.spacing_zyx_mm]),
        scanned=volume.scanned.repeat(2),
    )
    write_series(fine, scratch / "fine")
    del fine
    usual, large = (
        _analyze_command(scratch / name, scratch / "out") for name in ("pair/supine", "fine")
    )
    work, peer = "One series at 0.5 mm and 1024 x 1024", "the same at 1 mm and 512 x 512"
    target = "at most 8 times as much"
    yield Row(f"{work}, whole process", large.seconds, "s", peer, usual.seconds, target)
    yield Row(f"{work}, peak memory", large.peak_gb, "GB", peer, usual.peak_gb, target)


def _analyze_command(folder: Path, out: Path) -> Run:
    return _run("-m", "sidelight", "analyze", folder, "--out", out)


def _run(*arguments: str | Path) -> Run:
    """Python in a new process. Memory is the resident size of it and its children, every 20 ms."""
    start, peak_bytes = time.perf_counter(), 0
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        psutil.Popen([sys.executable, *arguments], text=True, **pipes) as process,
        ThreadPoolExecutor(1) as reader,
    ):
        output = reader.submit(process.stdout.read)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(one.memory_info().rss for one in family))
            time.sleep(0.02)
    assert process.returncode == 0, output.result()
    return Run(time.perf_counter() - start, peak_bytes / 1e9, output.result())
