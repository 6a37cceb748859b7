"""Starting, receiving beside Orthanc, the wait for a report, and the web while 16 senders push."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from pydicom import dcmread

from benchmarks.harness import PAIR, Row, seconds, uncompressed_pair
from tests.support.fault_runs import sender_run
from tests.support.orthanc import Orthanc
from tests.support.service import Service, push, wait_until
from tests.support.tiny_studies import tiny_image, written

_QUIET_SECONDS = 10
_DEFAULT_WAITS = {"quiet_seconds": _QUIET_SECONDS, "second_position_seconds": 600}


def _starting(scratch: Path) -> Iterator[Row]:
    command = [sys.executable, "-m", "sidelight", "--help"]
    helped = seconds(lambda: subprocess.run(command, check=True, capture_output=True), 5)
    yield Row("`sidelight --help`", helped, target="0.3 s")
    with Service(scratch) as service:  # Its first start may have had to compile.
        service.stop()
        yield Row("`sidelight serve` until /healthz answers, once compiled", seconds(service.start))


def _receiving(scratch: Path, work: str, files: list[Path], nodelay: bool = True) -> Row:
    def ms_per_slice(port: int) -> float:
        os.sync()  # Or the first flush would pay for the files that were just made.
        return 1000 * seconds(lambda: push(port, files, nodelay=nodelay)) / len(files)

    with Orthanc(scratch / "orthanc") as orthanc:
        theirs = ms_per_slice(orthanc.port)
    with Service(scratch, dicom=_DEFAULT_WAITS) as service:
        ours = ms_per_slice(service.settings.dicom.port)
    return Row(work, ours, "ms", "Orthanc", theirs, "must 0.8, goal 2")


def _after_the_last_slice(scratch: Path, files: list[Path], *options: str) -> tuple[float, float]:
    """Seconds until the analysis has ended, and until every report is in Orthanc."""
    study_uid = dcmread(files[0]).StudyInstanceUID

    def is_analysed() -> bool:
        return any(
            report.instance_count == len(files) for report in service.study(study_uid).reports
        )

    with (
        Orthanc(scratch / "orthanc") as orthanc,
        Service(scratch, dicom=_DEFAULT_WAITS, destinations=[orthanc.destination]) as service,
    ):
        service.push(files, *options)
        pushed = time.perf_counter()
        wait_until(is_analysed)
        analysed = time.perf_counter()
        study = service.wait_for(study_uid)
        delivered = time.perf_counter()
        assert len(orthanc.reports(study_uid)) == len(study.current_report.objects)
    assert study.current_report.position_count == 2 and study.mark_count is not None
    return analysed - pushed, delivered - pushed


def _latency(scratch: Path, plain: list[Path]) -> Iterator[Row]:
    """Each is the first study after a start, and is pushed as fast as it is taken."""
    compressed = sorted(PAIR.rglob("*.dcm"))
    results = {
        "uncompressed": _after_the_last_slice(scratch / "plain", plain),
        "JPEG-LS": _after_the_last_slice(scratch / "jls", compressed, "--propose-jls-lossy"),
    }
    for name, (analysed, delivered) in results.items():
        work = f"Walter Reed pair, {name}: last slice to"
        yield Row(f"{work} the end of its analysis", analysed, target="within the quiet period")
        yield Row(f"{work} all reports in Orthanc", delivered, target=f"{_QUIET_SECONDS} s + 1 s")


def measure(scratch: Path) -> Iterator[Row]:
    yield from _starting(scratch / "start")
    pair = uncompressed_pair(scratch / "pair")
    series = [file for file in pair if file.parent.name == "prone"]
    work = f"Receiving a slice, in a series of {len(series)}; the median ratio of five"
    tries = [_receiving(scratch / f"try-{number}", work, series) for number in range(5)]
    yield sorted(tries, key=lambda row: row.theirs / row.ours)[2]
    yield _receiving(
        scratch / "nagle", "The same from storescu as installed (Nagle on)", series[:50], False
    )
    many = written([tiny_image("2.25.1", 1, n, size=128) for n in range(5000)], scratch / "many")
    yield _receiving(scratch / "ten", "Receiving a small slice, in a series of 5,000", many)
    yield from _latency(scratch, pair)
    _, times = sender_run(scratch / "senders", senders=16)
    yield Row("A page while 16 senders push, at worst", 1000 * times[-1], "ms", target="200 ms")
