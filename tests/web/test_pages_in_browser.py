from playwright.sync_api import expect

from sidelight.storage import accounts
from tests.support.pages import accessibility_faults, watched_page
from tests.support.web import Site

PASSWORD = "plainly a test phrase"


def test_an_admin_signs_in_by_keyboard_and_reads_every_page_on_a_phone(tmp_path, browser):
    with Site(tmp_path) as site, site.live() as url, watched_page(browser, url) as (page, _):
        with site.database.session() as session:
            user = accounts.add_user(session, "admin1", "admin", "test")
            user.password_hash = accounts.hash_password(PASSWORD, user.name)
        page.set_viewport_size({"width": 360, "height": 720})
        page.goto(url + "/models")
        assert accessibility_faults(page) == []
        expect(page.get_by_label("User name")).to_be_focused()
        page.keyboard.type("admin1")
        page.keyboard.press("Tab")
        page.keyboard.type(PASSWORD + "\n")
        expect(page.get_by_role("heading", name="Polyp marks")).to_be_visible()
        page.get_by_text("Each feature beside").first.click()
        for path in (None, "/audit", "/account", "/no/such/page"):
            if path:
                page.goto(url + path)
            assert accessibility_faults(page) == []
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
