import shutil

import pytest
from browsing import WINDOWS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")  # Playwright's event loop must not outlast these tests
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def tab(browser):
    """One for all the tests of a file, since a new one costs more than most tests do."""
    return browser.new_page()


@pytest.fixture
def page(tab, request):
    """The tab, in which no script may fail, and which may fetch nothing but the test's pages."""
    errors, urls = [], []
    listeners = {
        "pageerror": lambda one: errors.append(one),
        "request": lambda one: urls.append(one.url),
    }
    tab.set_viewport_size(WINDOWS[getattr(request, "param", "phone")])
    tab.emulate_media(media="screen")
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not errors
    assert all(url.startswith("file:") and url.endswith(".html") for url in urls)
