"""A browser page that fails its test on a script error or a request to another host."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@contextmanager
def watched_page(browser, url):
    """Yields the page, and the addresses that it has asked for."""
    with browser.new_context(viewport={"width": 1440, "height": 860}) as context:
        context.set_default_timeout(60_000)
        page, asked, errors = context.new_page(), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda m: "Content Security" in m.text and errors.append(m.text))
        yield page, asked
    assert errors == []
    assert [address for address in asked if not address.startswith((url, "data:", "blob:"))] == []


def accessibility_faults(page):
    """What axe-core finds, of any gravity."""
    return [
        f"{page.url}: {fault['impact']} {fault['id']} at {node['target']}"
        for fault in Axe().run(page).response["violations"]
        for node in fault["nodes"]
    ]
