"""From a PACS's push to a table for the next model, with the real service and the real model."""

import math
import subprocess
import sys

import pandas as pd
from playwright.sync_api import expect

from sidelight.storage import accounts
from tests.support.pages import watched_page
from tests.support.phantoms import small_study, small_study_files, small_study_folder
from tests.support.service import Service

PASSWORD = "a long enough passphrase"


def test_a_pushed_study_is_read_and_becomes_training_data(tmp_path, browser):
    known = [view.polyps for view in small_study().views]
    export, table = tmp_path / "verdicts.csv", tmp_path / "candidates.csv"
    with Service(tmp_path) as service, watched_page(browser, service.url) as (page, _):
        with service.database.session() as session:
            user = accounts.add_user(session, "reader", "clinician", "test")
            accounts.set_password(session, user, accounts.hash_password(PASSWORD, "reader"), "test")
        service.push(small_study_files())

        page.goto(service.url)
        page.get_by_label("User name").fill("reader")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.get_by_role("searchbox").fill("phantom")
        expect(page.locator("[data-cell=state]")).to_contain_text("xamined", timeout=300_000)
        page.get_by_role("link", name="PHANTOM").click()
        expect(page.locator("#add")).to_be_enabled()  # The whole series can be scrolled.

        entries = page.request.get(f"{service.url}/api/v1/studies/1").json()["report"]["entries"]
        for entry in entries:
            expect(page.locator("button.chosen")).to_have_attribute("data-key", entry["key"])
            expect(page.locator("#main-view :is([data-slice], [data-angle])")).to_have_count(4)
            entry["is_polyp"] = any(
                math.dist(polyp.center_lps_mm, entry["center_lps_mm"]) < 6
                for polyp in known[entry["series_index"]]
            )
            page.keyboard.press("a" if entry["is_polyp"] else "o")
        page.get_by_role("button", name="Sign off…").click()
        page.keyboard.press("Enter")
        expect(page.locator("#tally")).to_contain_text("Signed off (reader, reader")

        page.get_by_role("link", name="Studies").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Export verdicts").click()
        download.value.save_as(export)
        assert "PHANTOM" not in export.read_text() + service.log.read_text()

    command = ["candidates", small_study_folder(), "--verdicts", export, "--out", table]
    subprocess.run([sys.executable, "-m", "sidelight_training", *command], check=True)

    candidates, accepted = pd.read_csv(table), [entry for entry in entries if entry["is_polyp"]]
    polyps = candidates[candidates.label == 1]
    assert polyps.lesion.nunique() == len({entry["lesion"] for entry in accepted}) >= 2
    assert len(candidates) > len(polyps) >= len(accepted)
    assert set(candidates.patient) == set(pd.read_csv(export).patient)
    assert candidates.training_only.all()
