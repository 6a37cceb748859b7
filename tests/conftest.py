import os

import pytest
from hypothesis import settings

from tests.support.needs import program

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _ledgers_of_shared_fixtures(tmp_path_factory):
    os.environ["SIDELIGHT_LEDGER_DIR"] = str(tmp_path_factory.mktemp("ledgers"))


@pytest.fixture(autouse=True)
def _ledgers_of_one_test(tmp_path_factory, monkeypatch):
    """No test may touch the user's own ledgers."""
    monkeypatch.setenv("SIDELIGHT_LEDGER_DIR", str(tmp_path_factory.mktemp("ledgers")))


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, headless."""
    from playwright.sync_api import sync_playwright

    executable = program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])
        yield chromium
        chromium.close()
