"""Follows docs/workbench.md in Chromium, from the command line to a frozen model."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sidelight.inference.model import load_model
from sidelight.notes import RESEARCH_NOTICE
from tests.support.needs import shared
from tests.support.workbench_page import WorkbenchPage

GUIDE = Path(__file__).parents[3] / "docs" / "workbench.md"
TRAIN = [sys.executable, "-m", "sidelight_training"]


@pytest.fixture
def address(tmp_path):
    cohorts = [shared("data/prostate/taylor-2010.csv"), shared("data/prostate/hieronymus-2014")]
    with (tmp_path / "cohorts.csv").open("w") as table:
        subprocess.run([*TRAIN, "prostate", "table", *cohorts], stdout=table, check=True)
    explore = [*TRAIN, "explore", "cohorts.csv", "--label", "recurred_5y"]
    with subprocess.Popen(explore, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[1] for line in process.stdout if line.startswith("Open "))
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0


def look_at_the_men(page):
    for projection in ("lsp", "lamp", "idmap", "sammon", "tsne", "gmlvq", "pca"):
        page.choose("#projection", projection)
        assert 0.6 < float(page.text("#trustworthiness")) <= 1
    page.lasso((0.45, 0.01), (0.99, 0.01), (0.99, 0.99), (0.45, 0.99))
    selected = int(page.text("#selection-count").split()[0])
    assert 5 < selected < 50
    assert page.page.locator("#observations tr.chosen").count() == min(selected, 24)
    assert page.text("#side-chosen") == "selection"
    assert page.text("#scores label >> nth=0").split()[0] != "age"
    page.press("Clear")
    page.choose("#score", "consensus")
    assert page.text("#side-chosen") == "Positive"


def compare_classifiers(page):
    """Each run's line, in the order of the guide's table."""
    published = ["knn", "forest", "rbf-svm", "linear-svm"]
    page.tab("Classifiers")
    page.choose("[name=balancing]", "subsample")
    lines = [page.run(name) for name in [*published, "dummy"]]
    for alpha, beta in [(100, 1), (3, 1), (1, 0), (0, 0), (10, 1)]:
        page.type("#alpha", alpha)
        page.type("#beta", beta)
        if alpha != 10:
            lines.append(page.run("knn"))
    page.choose("#distance", "cosine")
    lines += [page.run(name) for name in published]
    page.choose("#distance", "euclidean")
    page.choose("[name=kind]", "splits")
    return lines + [page.run("gmlvq", prototypes_per_class=count) for count in (4, 1)]


def test_the_guide_leads_to_a_frozen_model_with_the_figures_it_prints(browser, address, tmp_path):
    page = WorkbenchPage(browser, address)
    assert address.startswith("http://127.0.0.1:")
    assert RESEARCH_NOTICE in page.text("footer")
    look_at_the_men(page)
    lines = compare_classifiers(page)

    printed = re.findall(r"^\| \d+ \|[^|]+\| (\d\.\d+) \|", GUIDE.read_text(), re.MULTILINE)
    aurocs = [float(line[1].split()[0]) for line in lines]
    np.testing.assert_allclose(aurocs, np.array(printed, dtype=float), atol=0.02)
    page.wait_for_text("#learning", "Validation")
    page.wait_for_text("#relevances", "psa")

    page.page.fill("#evidence", "Measured on real patients.")
    page.press("Freeze model")
    page.wait_for_text("#frozen", "leave-one-patient-out")
    model = load_model(tmp_path / page.text("#frozen-command").split()[-1])
    assert model.card.classifier == "gmlvq"
    assert model.card.evidence == "Measured on real patients."
    assert model.card.provenance["runs_tried"] == len(lines) == 15
    low, high = model.predict(np.array([[60, 4, 3, 3, 3], [60, 30, 4, 5, 20]]))
    assert low < high
    with page.page.expect_popup() as report:
        page.page.click("#frozen-report")
    assert RESEARCH_NOTICE in report.value.inner_text("body")
    assert not page.errors
