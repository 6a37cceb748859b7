import re
import shutil

import pytest
from playwright.sync_api import expect

from sidelight.reports.html.report import write_html
from sidelight.storage.base import utc_now
from sidelight.storage.files import image_folder
from sidelight.studies.states import TWO_PATIENTS
from tests.support.pages import accessibility_faults, watched_page
from tests.support.phantoms import small_study_files
from tests.support.review import HIGH, add_report, add_study, write_result

AXIAL = "#main-view [data-plane=axial]"
MARKUP = "</bdi><script>onerror()</script>'\"^ÅÉ模型"


@pytest.fixture
def page(site, browser):
    with site.live() as url, watched_page(browser, url) as (page, asked):
        site.sign_in(page, url, "admin", "/studies")
        page.open = lambda path: page.goto(url + path)
        page.asked = asked
        yield page


def heading(page):
    return page.locator(".judge h2:visible")


def shows_slice(page, index):
    expect(page.locator(AXIAL)).to_have_attribute("data-slice", str(index))


def test_a_reader_scrolls_judges_and_corrects_by_keyboard(site, page):
    add_report(site, add_study(site))
    page.open("/studies/1")
    shows_slice(page, 15)
    expect(page.locator("#partner-view .position").first).to_have_text("Prone")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("PageUp")
    shows_slice(page, 26)
    expect(page.locator(f"{AXIAL} .ring")).to_have_count(0)
    with page.expect_response(re.compile(r"axial/26\.png\?window=soft")):
        page.keyboard.press("w")
    page.keyboard.press("Shift+ArrowRight")
    expect(page.locator("#main-view .lumen")).to_have_attribute("data-angle", "yaw=15&pitch=0")

    page.keyboard.down("a")
    expect(heading(page)).to_have_text("Lesion 1, prone")
    page.keyboard.down("a")  # Held down, it must not judge the next mark too.
    page.keyboard.up("a")
    page.keyboard.press("F")
    expect(heading(page)).to_have_text("Lesion 2, supine")
    expect(page.locator("#no-partner")).to_be_visible()
    expect(page.locator(".decision")).to_have_text(["✓ polyp", "✕ fold", "open"])

    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Backspace")
    expect(page.locator(".decision")).to_have_text(["✓ polyp", "open", "open"])

    add_report(site, 1, marks=[(1, 1, HIGH)])
    page.keyboard.press("a")
    expect(page.locator("#said")).to_contain_text("Not saved. This report was replaced")
    expect(page.locator("#changed")).to_be_visible()


def test_a_drag_adds_a_polyp_of_that_size_at_that_place(site, page):
    add_report(site, add_study(site), marks=[])
    page.open("/studies/1")
    shows_slice(page, 0)
    page.keyboard.press("PageUp")
    shows_slice(page, 10)
    page.get_by_role("button", name="Colonoscopy").click()
    page.keyboard.press("m")
    box = page.locator(AXIAL).bounding_box()
    for step, x_mm in ((page.mouse.down, 6), (page.mouse.up, 14)):  # The tile is 72 mm wide.
        page.mouse.move(
            *(box[k] + box["width"] * (mm + 36.5) / 72 for k, mm in (("x", x_mm), ("y", -9)))
        )
        step()
    page.get_by_role("button", name="Add", exact=True).click()
    expect(heading(page)).to_have_text("Lesion 1, supine")
    expect(page.get_by_role("button", name="Colonoscopy")).to_have_attribute("aria-pressed", "true")

    [entry] = site.api().get("/api/v1/reports/1/verdicts").json["entries"]
    assert entry["center_lps_mm"] == pytest.approx([10, -9, -180], abs=0.3)
    assert entry["diameter_mm"] == pytest.approx(8, abs=0.3)
    assert entry["verdicts"][0]["source"] == "colonoscopy"


def test_a_purged_study_still_scrolls_around_its_marks(site, page):
    add_report(site, add_study(site, purged_at=utc_now()))
    shutil.rmtree(image_folder(site.settings.data_dir, "2.25.1"))
    page.open("/studies/1#mark-3")
    shows_slice(page, 45)
    page.keyboard.press("ArrowDown")
    shows_slice(page, 44)
    expect(page.locator("#add")).to_be_disabled()


def test_the_worklist_is_live_and_names_stay_text_and_out_of_addresses(site, page):
    expect(page.get_by_text("No study has come yet")).to_be_visible()
    add_study(site, "2.25.1", MARKUP, MARKUP)
    expect(page.locator("[data-cell=state]")).to_contain_text("Receiving")
    add_report(site, 1)
    expect(page.locator("[data-cell=marks]")).to_have_text("3")

    page.get_by_role("button", name="Upload").click()
    page.locator("#upload-files").set_input_files([*small_study_files()[:4], __file__])
    expect(page.locator("#upload [role=status]")).to_have_text("CT images stored: 4; 1 not CT.")
    page.keyboard.press("Escape")
    expect(page.locator("tr[data-study]")).to_have_count(2)

    page.get_by_role("searchbox").fill("onerror ae模型")
    expect(page.locator("tr[data-study]")).to_have_count(1)
    page.get_by_role("link", name="onerror").click()
    expect(page.locator("h1")).to_have_text(MARKUP.replace("^", ", "))
    assert "onerror" not in page.title()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("onerror ae模型")
    expect(page.locator("tr[data-study]")).to_have_count(1)
    assert not [address for address in page.asked if "onerror" in address]


def test_no_page_of_the_service_has_an_accessibility_fault(site, page):
    add_report(site, add_study(site, "2.25.1"), "partial")
    add_report(site, add_study(site, "2.25.2"), marks=[])
    add_report(site, add_study(site, "2.25.3"), "failed")
    add_study(site, "2.25.4", state="held", message=TWO_PATIENTS)
    faults = []

    page.open("/studies/1")
    page.keyboard.press("s")
    expect(heading(page)).to_have_text("Lesion 1, prone")
    page.keyboard.press("ArrowLeft")
    faults += accessibility_faults(page)
    page.get_by_role("button", name="Withdraw…").click()
    faults += accessibility_faults(page)
    for path in ("/studies/2", "/studies/3", "/studies/4", "/studies/9", "/account"):
        page.open(path)
        faults += accessibility_faults(page)
    for path in [link.get_attribute("href") for link in page.locator("header nav a").all()]:
        assert page.open(path).ok
        faults += accessibility_faults(page)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    faults += accessibility_faults(page)
    assert faults == []


def test_the_saved_report_needs_no_other_file_and_has_no_accessibility_fault(browser, tmp_path):
    write_result(tmp_path, status="partial", name=MARKUP)
    url = write_html(tmp_path).as_uri()
    with watched_page(browser, url) as (page, _):
        page.goto(url)
        expect(page.locator("h1")).to_have_text(MARKUP.replace("^", ", "))
        assert accessibility_faults(page) == []
