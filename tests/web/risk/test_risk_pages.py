import re

import pytest
from playwright.sync_api import expect

from sidelight.notes import RESEARCH_NOTICE
from tests.support.prostate import MAN
from tests.support.web import Site

# As many cautions as one man can get.
EXTREME = {"age": "91", "psa": "400", "gleason_primary": "5+5", "clinical_stage": "T3"}


@pytest.fixture
def open_form(browser, tmp_path):
    with Site(tmp_path / "data") as site, site.live() as url:
        pages = []

        def open_page(**options):
            pages.append(browser.new_page(**options))
            site.sign_in(pages[-1], url, "clinician", "/risk")
            return pages[-1]

        yield open_page
        for page in pages:
            page.close()


def submit(page, entries):
    for name, text in entries.items():
        page.fill(f"#{name}", text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_by_keyboard_alone_without_javascript(open_form):
    page = open_form(java_script_enabled=False)
    expect(page.locator("#age")).to_be_focused()
    with page.expect_navigation():
        for text in ("64", "8,2", "3+4", "", "ct2"):
            page.keyboard.type(text)
            page.keyboard.press("Enter" if text == "ct2" else "Tab")
    assert page.url.endswith("/risk")
    expect(page.locator("#risk")).to_have_text(re.compile(r"\d\d%"))
    expect(page.locator(".hundred use")).to_have_count(100)
    expect(page.locator(".notes")).to_contain_text("T2 has no letter, and was scored as T2b")
    expect(page.locator(".scores")).to_contain_text("3 to 4 of 10")
    expect(page.locator("#not-used")).to_have_text("Not used by this model: age.")
    with page.context.expect_page() as evidence:
        page.get_by_role("link", name="See the model's evidence").click()
    expect(evidence.value.locator("body")).to_contain_text("Sealed test")


def test_errors_stand_by_their_fields_and_nothing_typed_is_lost(open_form):
    page = open_form()
    wrong = {"psa": "-3", "clinical_stage": "pT3", "cores_positive": "9", "cores_total": "6"}
    submit(page, MAN | wrong)
    expect(page.locator("#psa")).to_be_focused()
    expect(page.locator("[aria-invalid=true]")).to_have_count(3)
    expect(page.locator("#clinical_stage")).to_have_accessible_description(re.compile("patholog"))
    expect(page.locator("#cores_positive")).to_have_value("9")
    expect(page.locator("#risk")).to_have_count(0)

    submit(page, MAN | {"cores_total": "12"})
    expect(page.locator("#stale")).to_be_hidden()
    page.fill("#psa", "20")
    expect(page.locator("#stale")).to_be_visible()

    page.go_back()
    expect(page.locator("#psa")).to_have_value("")


def test_fits_a_phone_and_one_sheet_of_paper(open_form):
    page = open_form(viewport={"width": 320, "height": 640})
    submit(page, EXTREME | {"prostate_volume": "55"})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    expect(page.locator("#risk")).to_be_in_viewport()
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
    page.emulate_media(media="print")
    expect(page.get_by_text(RESEARCH_NOTICE)).to_be_visible()


def test_a_table_is_uploaded_and_comes_back(open_form, tmp_path):
    page, table = open_form(), tmp_path / "men.csv"
    page.get_by_role("link", name="Score a whole table").click()
    table.write_text("age,psa\n64,8\n")
    page.set_input_files("#file", table)
    page.get_by_role("button", name="Score and download").click()
    expect(page.locator("#file-error")).to_contain_text("no column 'gleason_primary'")

    table.write_text(f"{','.join(MAN)}\n{','.join(MAN.values())}\n")
    page.set_input_files("#file", table)
    expect(page.locator("#file-error")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("button", name="Score and download").click()
    assert download.value.suggested_filename == "risks-1-scored-0-refused.csv"
    assert "risk_5y" in download.value.path().read_text()
