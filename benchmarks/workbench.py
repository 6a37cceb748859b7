"""The workbench in Chromium, from a click or a lasso to the finished views."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright
from sklearn.datasets import make_classification

from benchmarks.harness import Row
from sidelight_training.classifiers.catalogue import CLASSIFIERS
from sidelight_training.protocol.recipe import Recipe
from sidelight_training.protocol.sealing import Sources
from sidelight_training.workbench.server import serving
from sidelight_training.workbench.table import Table
from sidelight_training.workbench.work import Work
from tests.support.workbench_page import WorkbenchPage

ROWS = 20_000
FEATURES = 20

# The page times itself: from the event to the first frame after no view is busy.
STOPWATCH = """event => {
  window.elapsed = new Promise((resolve) => addEventListener(event, ({ timeStamp }) => {
    const check = () => document.querySelector("[aria-busy=true]")
      ? requestAnimationFrame(check)
      : setTimeout(() => resolve((performance.now() - timeStamp) / 1000));
    requestAnimationFrame(check);
  }, { once: true }));
}"""


def measure(scratch: Path) -> Iterator[Row]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield from _measure_table(browser, scratch, ROWS)
        yield from _measure_table(browser, scratch, 10 * ROWS)


def _write_table(path: Path, rows: int) -> None:
    """Half as many again as are shown, since a third is sealed."""
    count = rows * 3 // 2
    values, labels = make_classification(
        count, FEATURES, n_informative=6, weights=[0.8], random_state=0
    )
    frame = pd.DataFrame(values.round(5)).add_prefix("f")
    frame.assign(patient=np.arange(count) // 50, label=labels).to_csv(path, index=False)


def _measure_table(browser: Browser, scratch: Path, rows: int) -> Iterator[Row]:
    path, size = scratch / f"{rows}.csv", f"{rows:,} x {FEATURES}"
    _write_table(path, rows)
    start = time.perf_counter()
    table = Table.open(
        Sources(path, ledger=path.with_suffix(".jsonl")), Recipe(patient="patient", label="label")
    )
    yield Row(f"Read and seal, {size}", time.perf_counter() - start)

    with closing(Work(table, scratch / f"work-{rows}")) as work, serving(work) as address:
        start = time.perf_counter()
        page = WorkbenchPage(browser, address)
        yield Row(f"Open the page, with all views, {size}", time.perf_counter() - start)

        def timed(event: str, act: Callable[[], object]) -> float:
            page.page.evaluate(STOPWATCH, event)
            act()
            return page.page.evaluate("elapsed")

        def row(step: str, took: float, default: bool) -> Row:
            limit = "2 s" if default else "10 s"
            return Row(f"{step}, {size}", took, target=limit if rows == ROWS else "")

        lassos = [
            timed(
                "pointerup", partial(page.lasso, (x, 0.02), (0.98, 0.02), (0.98, 0.98), (x, 0.98))
            )
            for x in np.linspace(0.4, 0.6, 7)
        ]
        target = "200 ms" if rows == ROWS else ""
        yield Row(
            f"A lasso shows in all views, {size}", 1000 * np.median(lassos), "ms", target=target
        )
        page.press("Clear")

        for menu, kind in (("#projection", "Projection"), ("#score", "Score")):
            options = page.page.locator(f"{menu} option").all()
            # The default comes last, so that choosing it is a change.
            for option in [*(options[1:] if rows == ROWS else []), options[0]]:
                took = timed("change", partial(page.choose, menu, option.get_attribute("value")))
                yield row(f"{kind}: {option.text_content()}", took, option is options[0])

        page.tab("Classifiers")
        for name in CLASSIFIERS if rows == ROWS else ["fisher"]:
            took = timed("submit", partial(page.run, name))
            yield row(f"Five folds: {CLASSIFIERS[name].title}", took, name == "fisher")
        page.page.close()
