import pytest
from playwright.sync_api import expect, sync_playwright
from support.outside import program


@pytest.fixture
def tab():
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"))
        expect.set_options(timeout=60_000)
        tab, errors = browser.new_page(ignore_https_errors=True), []
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
        assert tab.evaluate("window.owned") is None and not errors
        browser.close()
