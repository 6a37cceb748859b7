import json
import socket
import threading

import pytest
from PIL import Image

from sidelight.errors import SidelightError
from sidelight_training.workbench import projections
from sidelight_training.workbench.server import serving
from tests.support.workbench import TOKEN, mixed_table
from tests.support.workbench_page import WorkbenchPage

MARKUP = "<b>size</b> & <img src=x>"


def selected(page):
    return int(page.text("#selection-count").split()[0])


def test_views_share_one_selection_and_work_survives_a_reload(browser, open_table):
    bench = open_table(mixed_table().rename(columns={"signal": MARKUP}))
    with serving(bench.work) as address:
        page = WorkbenchPage(browser, address)
        page.lasso((0.002, 0.002), (0.998, 0.002), (0.998, 0.998), (0.002, 0.998))
        assert selected(page) == 72
        page.page.locator("#map-legend button").last.click()
        assert selected(page) == bench.table.data.labels.sum()
        page.name_selection("Save group", MARKUP)
        page.page.locator("#scores [value=noise]").uncheck()
        assert not page.page.locator("#features [value=noise]").is_checked()

        page.tab("Classifiers")
        page.run("fisher")
        page.run("gmlvq")
        for area in ("#relevances", "#groups", "#observations thead", "#features"):
            page.wait_for_text(area, MARKUP)
        labels = bench.table.data.labels
        fisher, gmlvq = ([m > 0 for m in bench.call(f"runs/{n}")["margins"]] for n in (1, 2))
        page.page.get_by_title("False negatives").click()
        assert selected(page) == (labels & (labels != gmlvq)).sum()
        page.wait_for_text("#map-legend", f"Missed{selected(page)}")
        wrong_in_both = ((labels != fisher) & (labels != gmlvq)).sum()
        page.wait_for_text("#consensus", f"{wrong_in_both} rows wrong in all 2")
        page.press("Select them")
        page.name_selection("Exclude", "Always wrong")
        page.wait_for_text("#page", f"of {72 - wrong_in_both}")
        with page.page.expect_download() as download:
            page.page.click("#recipe")
        assert "noise" not in json.loads(download.value.path().read_text())["features"]

        page.page.reload()
        page.wait_for_text("#exclusions", "Always wrong")
        page.wait_for_text("#feature-count", "4 of 6")
        page.wait_for_text("#runs-tried", "2 runs tried")
        assert not page.errors
        page.page.close()


def test_a_long_job_shows_progress_leaves_the_page_usable_and_cancels(browser, bench, monkeypatch):
    release = threading.Event()

    def endless(rows, progress):
        progress("Halfway", 1, 2)
        release.wait()
        progress("Never shown", 2, 2)

    monkeypatch.setitem(projections.METHODS, "tsne", projections.Method("t-SNE", endless))
    with serving(bench.work) as address:
        page = WorkbenchPage(browser, address)
        page.page.select_option("#projection", "tsne")
        page.wait_for_text("#map-task", "Halfway")
        page.tab("Classifiers")
        assert "Fisher" in page.run("fisher")[0]
        page.page.locator("#map-task button").click()
        page.wait_for_text("#map-task", "Cancelled")
        release.set()
        page.choose("#projection", "pca")
        assert page.text("#map-task") == ""
        assert not page.errors
        page.page.close()


def test_thumbnails_come_only_from_the_tables_folder_and_training_rows(open_table, tmp_path):
    frame = mixed_table().assign(thumbnail=[f"{row}.png" for row in range(108)])
    for row, name in enumerate(frame.thumbnail):
        Image.new("L", (1, 1), row).save(tmp_path / name)
    bench = open_table(frame)

    def fetch(row):
        return bench.client.get(f"/api/thumbnails/{row}?token={TOKEN}")

    assert bench.call("table")["thumbnails"]
    assert fetch(71).data == (tmp_path / bench.table.frame.thumbnail.iloc[71]).read_bytes()
    assert fetch(72).status_code == 404
    for other in ("table.csv", "../0.png", "", "missing.png"):
        bench = open_table(frame.assign(thumbnail=other))
        assert fetch(0).status_code == 404


def test_a_taken_port_is_named(bench):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with (
            pytest.raises(SidelightError, match=f"Port {port} is taken"),
            serving(bench.work, port),
        ):
            pass
