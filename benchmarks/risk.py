"""Recurrence risk: one man by form, API and command line, and large tables."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, seconds
from tests.support.prostate import MAN, simulate_cohort
from tests.support.web import Site

COMMAND = [sys.executable, "-m", "sidelight", "risk"]
TARGETS = {1: "1.5 s", 100_000: "5 s", 1_000_000: "in step with the rows"}


def measure(scratch: Path) -> Iterator[Row]:
    men = simulate_cohort(max(TARGETS), seed=0).drop(columns=["months", "recurrence", "true_risk"])
    for count, target in TARGETS.items():
        table = scratch / f"{count}.csv"
        men[:count].to_csv(table, index=False)
        taken = seconds(partial(_score, table), repeats=5 if count == 1 else 1)
        yield Row(f"`sidelight risk` on a CSV of {count:,}, whole process", taken, target=target)
    men[:100_000].to_excel(scratch / "men.xlsx", index=False)
    yield Row(
        "`sidelight risk`, 100,000 rows of XLSX", seconds(partial(_score, scratch / "men.xlsx"))
    )

    with Site(scratch / "data") as site:
        api, browser = site.api(), site.client()
        calls = {
            "API": lambda: api.post("/api/v1/risk", json=MAN),
            "result page": lambda: browser.post("/risk", data=MAN),
        }
        for name, call in calls.items():
            assert call().status_code == 200
            work = f"One explained and stored answer on the server, {name}"
            yield Row(work, 1000 * seconds(call, repeats=101), "ms", target="20 ms")
        body = (scratch / "100000.csv").read_bytes()

        def upload() -> None:
            response = api.post("/api/v1/risk/table", data=body, content_type="text/csv")
            assert response.headers["X-Rows-Refused"] == "0"

        yield Row("100,000 rows by upload, each stored", seconds(upload), target="5 s")


def _score(table: Path) -> None:
    subprocess.run([*COMMAND, table], cwd=table.parent, stdout=subprocess.DEVNULL, check=True)
