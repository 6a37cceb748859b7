"""Receiving beside Orthanc, the wait for a report, and the web while 16 senders push."""

import time
from collections.abc import Iterator
from pathlib import Path

from pydicom import dcmread
from pydicom.uid import generate_uid

from benchmarks.harness import SHARED, Row, seconds
from tests.support.fault_runs import sender_run
from tests.support.orthanc import Orthanc
from tests.support.service import Service, storescu, wait_until
from tests.support.tiny_studies import tiny_image, written

_QUIET_SECONDS = 10


def _uncompressed_pair(folder: Path) -> dict[str, list[Path]]:
    study_uid = generate_uid()
    series: dict[str, list[Path]] = {}
    for source in sorted((SHARED / "data/ct/walter-reed-pair").glob("*/*.dcm")):
        image = dcmread(source)
        image.decompress(generate_instance_uid=False)
        image.StudyInstanceUID = study_uid
        series.setdefault(source.parent.name, []).extend(written([image], folder))
    return series


def _push(port: int, files: list[Path], nodelay: bool = True) -> None:
    sender = storescu(port, files, nodelay=nodelay)
    output, _ = sender.communicate()
    assert sender.returncode == 0, output


def _receiving(scratch: Path, work: str, files: list[Path], nodelay: bool = True) -> Row:
    with Orthanc(scratch / "orthanc") as orthanc:
        theirs = seconds(lambda: _push(orthanc.port, files, nodelay))
    with Service(scratch, dicom={"quiet_seconds": _QUIET_SECONDS}) as service:
        ours = seconds(lambda: _push(service.settings.dicom.port, files, nodelay))
    per_slice_ms = 1000 / len(files)
    target = "ratio 0.8; goal 2"
    return Row(work, ours * per_slice_ms, "ms", "Orthanc", theirs * per_slice_ms, target)


def _last_slice_to_report(scratch: Path, files: list[Path]) -> Row:
    study_uid = dcmread(files[0]).StudyInstanceUID
    with Orthanc(scratch / "orthanc") as orthanc:
        dicom = {"quiet_seconds": _QUIET_SECONDS, "second_position_seconds": 600}
        with Service(scratch, dicom=dicom, destinations=[orthanc.destination]) as service:
            service.push(files)
            pushed = time.perf_counter()
            wait_until(lambda: orthanc.http.get("/instances").json())
            study = service.wait_for(study_uid)
            beyond = time.perf_counter() - pushed - _QUIET_SECONDS
    assert (study.state, study.delivery) == ("analyzed", "delivered")
    work = "Last slice of the Walter Reed pair to all reports in Orthanc, beyond the quiet period"
    return Row(work, beyond, target="1 s")


def measure(scratch: Path) -> Iterator[Row]:
    pair = _uncompressed_pair(scratch / "pair")
    series = pair["prone"]
    yield _receiving(scratch / "one", f"Receiving a slice, in a series of {len(series)}", series)
    yield _receiving(
        scratch / "nagle", "The same from storescu as installed (Nagle on)", series[:100], False
    )
    many = written([tiny_image("2.25.1", 1, n, size=128) for n in range(5000)], scratch / "many")
    yield _receiving(scratch / "ten", "Receiving a small slice, in a series of 5,000", many)
    yield _last_slice_to_report(scratch / "latency", pair["supine"] + series)
    times = sender_run(scratch / "senders", senders=16, count=40, size=512)
    yield Row(
        "The worklist while 16 senders push, at worst", 1000 * times[-1], "ms", target="200 ms"
    )
