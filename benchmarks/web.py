"""Receiving by STOW-RS beside Orthanc, the admin pages, tables and explanations."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from openpyxl import Workbook
from sqlalchemy import insert

from benchmarks.harness import Row, seconds
from sidelight.inference.registry import active_model
from sidelight.storage.audit import AuditEvent
from sidelight.tables import read_table
from tests.support.orthanc import Orthanc
from tests.support.service import Service
from tests.support.stow import CONTENT_TYPE, OPENING, instance, multipart
from tests.support.web import bearer

_SLICE_BYTES = 512 * 512 * 2


def _stow_ms_per_slice(url: str, files: list[bytes], headers: dict[str, str]) -> float:
    def send() -> None:
        body = chain((OPENING + file + b"\r\n" for file in files), [multipart()])
        kinds = {"Content-Type": CONTENT_TYPE, "Accept": "application/dicom+json"}
        answer = httpx.post(
            f"{url}/dicom-web/studies", content=body, headers=headers | kinds, timeout=300
        )
        assert len(answer.json()["00081199"]["Value"]) == len(files)

    return seconds(send) * 1000 / len(files)


def _receiving(service: Service, scratch: Path) -> Iterator[Row]:
    with Orthanc(scratch / "orthanc") as orthanc:
        for count in (100, 1000):
            files = [instance(n, f"2.25.{count}", pixel_bytes=_SLICE_BYTES) for n in range(count)]
            theirs = _stow_ms_per_slice(orthanc.url, files, {})
            ours = _stow_ms_per_slice(service.url, files, bearer(service.database))
            work = f"STOW-RS, one request of {count:,} slices, each safely on disk"
            yield Row(work, ours, "ms", "Orthanc", theirs)


def _pages(service: Service) -> Iterator[Row]:
    with httpx.Client(base_url=service.url, headers=bearer(service.database, "admin")) as client:

        def ms(path: str) -> float:
            return 1000 * seconds(lambda: client.get(path).raise_for_status(), repeats=9)

        yield Row("The models page", ms("/models"), "ms")
        event = {"action": "study.view", "actor": "reader", "detail": ""}
        for added, total in ((30_000, 30_000), (270_000, 300_000)):
            with service.database.engine.begin() as connection:
                rows = [event | {"subject": f"2.25.{n // 10}"} for n in range(added)]
                connection.execute(insert(AuditEvent), rows)
            work = f"The audit page for one study, among {total:,} events"
            yield Row(work, ms("/audit?subject=2.25.7"), "ms")


def _tables(scratch: Path) -> Iterator[Row]:
    for count in (10_000, 100_000):
        values = np.random.default_rng(0).uniform(1, 90, (count, 8)).round(2)
        table = pd.DataFrame(values, columns=list("abcdefgh"))
        table.to_csv(scratch / "table.csv", index=False)
        book = Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [list(table), *values.tolist()]:
            sheet.append(row)
        book.save(scratch / "table.xlsx")
        peers = {"csv": pd.read_csv, "xlsx": partial(pd.read_excel, engine="openpyxl")}
        for kind, peer in peers.items():
            path = scratch / f"table.{kind}"
            ours, theirs = (
                seconds(partial(f, path)) for f in (read_table, partial(peer, dtype=str))
            )
            yield Row(f"Reading {count:,} rows of {kind.upper()}", ours, "s", "pandas", theirs)


def _explanations() -> Iterator[Row]:
    for name in ("colon", "prostate"):
        model = active_model(name)
        row = [model.card.detail(feature).high for feature in model.card.features]
        ms = 1000 * seconds(partial(model.explain, row), repeats=9)
        yield Row(f"One explanation by the {name} model, {len(row)} features", ms, "ms")


def measure(scratch: Path) -> Iterator[Row]:
    with Service(scratch, dicom={"quiet_seconds": 3600}) as service:
        yield from _pages(service)
        yield from _receiving(service, scratch)
    yield from _tables(scratch)
    yield from _explanations()
