"""The worklist, the study page and its pictures, from a running service with a real study."""

import itertools
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from playwright.sync_api import sync_playwright
from sqlalchemy import insert

from benchmarks.harness import Row, seconds, uncompressed_pair
from sidelight.reports.html.report import write_html
from sidelight.reports.html.slices import PLANES
from sidelight.storage.base import utc_now
from sidelight.storage.files import report_folder, volume_folder
from sidelight.storage.studies import Study
from sidelight.storage.volumes import open_volume, save_volume
from sidelight.studies.worklist import searchable
from tests.support.needs import program
from tests.support.service import Service, wait_until
from tests.support.web import bearer, sign_in_path

REPORT = "/api/v1/reports/1"


def measure(scratch: Path) -> Iterator[Row]:
    archive = _zipped_pair(scratch)
    with (
        Service(scratch / "service", dicom={"quiet_seconds": 60}) as service,
        httpx.Client(
            base_url=service.url,
            headers=bearer(service.database),
            timeout=600,
            trust_env=False,
            event_hooks={"response": [httpx.Response.raise_for_status]},
        ) as client,
    ):
        with archive.open("rb") as file:
            upload = partial(client.post, "/api/v1/uploads", content=file)
            yield Row("Upload the Walter Reed pair as a ZIP, safely on disk", seconds(upload))
        study = service.wait_for(client.get("/api/v1/studies/1").json()["study_uid"])
        wait_until(lambda: not client.get(f"{REPORT}/layout").json()["preparing"])

        yield from _study_page(service)
        yield from _slices(client, "Walter Reed")
        if marks := study.mark_count:
            yield _request(client, "A lumen view", f"{REPORT}/marks/1/lumen.png")
            judge = partial(client.put, f"{REPORT}/verdicts/mark-1", json={"decision": "unsure"})
            yield Row("Store a verdict", 1000 * seconds(judge, 11), "ms")
        folder = report_folder(service.settings.data_dir, study.current_report)
        yield Row(f"The HTML report, {marks} marks", seconds(partial(write_html, folder), 5))

        _enlarge_first_series(service, client, study)
        yield from _slices(client, "1024 matrix and 0.5 mm slices")
        for first, count in ((1, 10_000), (10_000, 100_000)):
            _add_studies(service, range(first, count))
            yield from _worklist(client, count)


def _zipped_pair(scratch: Path) -> Path:
    with zipfile.ZipFile(scratch / "pair.zip", "w") as archive:
        for path in uncompressed_pair(scratch / "pair"):
            archive.write(path, path.relative_to(scratch))
    return scratch / "pair.zip"


def _study_page(service: Service) -> Iterator[Row]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        page.goto(service.url + sign_in_path(service.database, next_path="/studies"))

        def open_study() -> None:
            page.goto("about:blank")
            page.goto(f"{service.url}/studies/1")
            page.evaluate(_UNTIL_DRAWN)

        what = "Study page in Chromium, until every picture is drawn"
        yield Row(f"{what}, first after a start", seconds(open_study), target="under 1 s")
        yield Row(what, seconds(open_study, 5), target="under 1 s")
        browser.close()


_UNTIL_DRAWN = """async () => {
  const waiting = ".viewer:not([hidden]) .tile:not([data-slice], [data-angle])";
  while (document.querySelector(waiting)) await new Promise(requestAnimationFrame);
}"""


def _request(client: httpx.Client, work: str, path: str, target: str = "") -> Row:
    return Row(work, 1000 * seconds(partial(client.get, path), 11), "ms", target=target)


def _slices(client: httpx.Client, size: str) -> Iterator[Row]:
    def median_ms(plane: str) -> float:
        paths = (f"{REPORT}/series/0/{plane}/{index}.png" for index in itertools.count(100, 13))
        return 1000 * seconds(lambda: client.get(next(paths)), 21)

    slowest = max(map(median_ms, PLANES))
    yield Row(f"A slice, slowest plane: {size}", slowest, "ms", target="under 50 ms")


def _enlarge_first_series(service: Service, client: httpx.Client, study: Study) -> None:
    name = client.get("/api/v1/studies/1").json()["report"]["result"]["series"][0]["stack_id"]
    folder = volume_folder(service.settings.data_dir, study.current_report)
    volume = open_volume(folder, name)
    hu = np.stack([volume.hu[z, :, :] for z in range(volume.hu.shape[0])])
    hu = hu.repeat(2, 2).repeat(2, 1).repeat(2, 0)
    save_volume(replace(volume, hu=hu, scanned=volume.scanned.repeat(2)), folder, name)


def _add_studies(service: Service, numbers: range) -> None:
    rows = [
        {
            "study_uid": f"2.25.{number}",
            "patient_name": f"PHANTOM^SEED{number}",
            "search_text": searchable(f"PHANTOM^SEED{number} PHANTOM-{number} SIM{number:010}"),
            "study_date": date(2020, 1, 1) + timedelta(days=number // 50),
            "state": "analyzed",
            "mark_count": number % 3,
            "purged_at": utc_now(),
        }
        for number in numbers
    ]
    with service.database.session() as session:
        session.execute(insert(Study), rows)


def _worklist(client: httpx.Client, count: int) -> Iterator[Row]:
    target = "under 200 ms"
    yield _request(client, f"Worklist, {count:,} studies", "/studies", target)
    queries = (
        {"search": "phantom seed77"},
        {"search": "nobody"},
        {"with_marks": "on", "since": "2020-02-01"},
        {"page": count // 50},
    )
    slowest = max(seconds(partial(client.post, "/studies", data=query), 5) for query in queries)
    work = f"Slowest of search, filter and last page, {count:,} studies"
    yield Row(work, 1000 * slowest, "ms", target=target)
