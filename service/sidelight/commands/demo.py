"""`sidelight demo`."""

import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path

import click
from pydicom import Dataset, dcmread
from pydicom.uid import CTImageStorage
from rich.console import Console
from rich.table import Table

from sidelight.commands.serve import keep_running, until_stopped
from sidelight.commands.service import RunningService
from sidelight.errors import SidelightError
from sidelight.logs import configure_logging
from sidelight.pacs.listener import Listener
from sidelight.pacs.sending import open_sender
from sidelight.phantom.dicom import write_study
from sidelight.phantom.study import PhantomStudy, quick_study
from sidelight.reports.result import Mark, StudyResult
from sidelight.reports.wording import score
from sidelight.settings import Destination, DicomSettings, Settings
from sidelight.storage.accounts import one_time_sign_in
from sidelight.storage.files import report_folder
from sidelight.storage.studies import IN_PROGRESS, DeliveryState, Study
from sidelight.studies.worklist import find_study

_LOOPBACK = "127.0.0.1"
_MATCH_MM = 10
_PATIENCE_SECONDS = 600


@click.command()
def command() -> None:
    """Push a simulated prone and supine study through the service, and show its reports.

    The service and a stand-in PACS run on free loopback ports, in a temporary folder. In a
    terminal they keep serving until Ctrl-C.
    """
    # A real site's variables would point the demo at its database and its PACS.
    for name in [name for name in os.environ if name.upper().startswith("SIDELIGHT_")]:
        del os.environ[name]
    configure_logging("warning")
    console = Console(highlight=False, markup=False)
    with until_stopped(), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sidelight-demo-")))
        pacs = DicomSettings(ae_title="PACS", port=0)
        pacs_port, returned = stack.enter_context(_stand_in_pacs(pacs))
        settings = _settings(folder / "data", pacs_port)

        with _step(console, "Starting the service (the first start compiles for about a minute)"):
            service = stack.enter_context(RunningService(settings))
        with _step(console, "Simulating a patient, supine and prone"):
            phantom = quick_study()
            files = write_study(phantom, folder / "scan")
        with _step(console, f"Pushing {len(files)} CT images from the stand-in PACS by C-STORE"):
            _push(pacs, service, files)
        with _step(console, "Waiting for the reports to reach the PACS"):
            study = _await_delivery(service, dcmread(files[0]).StudyInstanceUID)

        assert study.current_report is not None
        result = StudyResult.read(report_folder(settings.data_dir, study.current_report))
        _show(console, phantom, result, returned)
        _invite(service, study)
        if sys.stdout.isatty():
            keep_running(service)


def _settings(data_dir: Path, pacs_port: int) -> Settings:
    return Settings.model_validate(
        {
            "data_dir": data_dir,
            "log_level": "warning",
            "dicom": {"port": 0, "quiet_seconds": 2},
            "web": {"port": 0},
            "storage": {"min_free_mb": 50},
            "destinations": [
                {"name": "pacs", "ae_title": "PACS", "host": _LOOPBACK, "port": pacs_port}
            ],
        }
    )


@contextmanager
def _step(console: Console, doing: str) -> Iterator[None]:
    started = time.monotonic()
    with console.status(doing):
        yield
    console.print(f"{doing}: {time.monotonic() - started:.1f} s", style="dim")


@contextmanager
def _stand_in_pacs(pacs: DicomSettings) -> Iterator[tuple[int, list[Dataset]]]:
    returned: list[Dataset] = []
    listener = Listener(
        pacs,
        store=lambda file, _: returned.append(dcmread(BytesIO(file), stop_before_pixels=True)),
        audit=lambda *_: None,
    )
    listener.start()
    try:
        yield listener.port, returned
    finally:
        listener.stop()


def _push(pacs: DicomSettings, service: RunningService, files: list[Path]) -> None:
    sidelight = Destination(
        name="sidelight", ae_title="SIDELIGHT", host=_LOOPBACK, port=service.dicom_port
    )
    with open_sender(pacs, sidelight, [CTImageStorage]) as send:
        for file in files:
            send(file, CTImageStorage)


def _await_delivery(service: RunningService, study_uid: str) -> Study:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with service.database.session() as session:
            study = find_study(session, study_uid)
        if study and study.state not in IN_PROGRESS:
            if study.mark_count is None:
                raise SidelightError("demo_failed", study.message)
            if study.delivery is DeliveryState.DELIVERED:
                return study
        time.sleep(0.1)
    raise SidelightError("demo_failed", f"No report reached the PACS in {_PATIENCE_SECONDS} s.")


def _show(
    console: Console, phantom: PhantomStudy, result: StudyResult, returned: list[Dataset]
) -> None:
    console.print(f"\nThe PACS received {len(returned)} objects", style="bold")
    descriptions = [report.SeriesDescription for report in returned]
    for description in dict.fromkeys(descriptions):
        console.print(f"  {descriptions.count(description)}  {description}")

    console.print(f"\n{result.headline}", style="bold")
    table = Table("Position", "Known polyp", "Mark", "Off by", "Score", "Main reason", box=None)
    for view in phantom.views:
        position = view.volume.position
        marks = [m for m in result.findings if result.series[m.series_index].position == position]
        for polyp in view.polyps:
            known = f"{polyp.diameter_mm:.1f} mm {polyp.shape}"
            near = [(math.dist(m.center_lps_mm, polyp.center_lps_mm), m.number, m) for m in marks]
            if near and min(near)[0] <= _MATCH_MM:
                distance_mm, _, mark = min(near)
                marks.remove(mark)
                table.add_row(position, known, *_cells(mark, f"{distance_mm:.1f} mm"))
            else:
                table.add_row(position, known, "MISSED")
        for mark in marks:
            table.add_row(position, "none here", *_cells(mark, ""))
    console.print(table)
    console.print("\nThis patient is simulated, with plain polyps: it is no evidence of accuracy.")
    console.print(" ".join(result.notices))


def _cells(mark: Mark, distance: str) -> list[str]:
    reason = max(mark.contributions, key=lambda contribution: contribution.log_odds)
    return [f"{mark.diameter_mm:.1f} mm", distance, score(mark), reason.label]


def _invite(service: RunningService, study: Study) -> None:
    page = f"/studies/{study.id}"
    with service.database.session() as session:
        sign_in = one_time_sign_in(session, "demo", next_path=page)
    if sys.stdout.isatty():
        click.echo("\nServing until Ctrl-C, which also deletes the demo's data.")
    else:
        click.echo("\nThis is not a terminal, so the demo stops here. In one, it keeps serving.")
    click.echo(f"The study:        {service.web_url}{page}")
    click.secho(f"One-time sign-in: {service.web_url}{sign_in}", bold=True)
