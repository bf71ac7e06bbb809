import shutil

import pytest
from playwright.sync_api import sync_playwright

PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
# Playwright's own Firefox is patched. The channel makes it drive a stock one, by WebDriver BiDi.
OPTIONS = {"chromium": {"args": ["--disable-background-networking"]}, "firefox": {"channel": "moz-firefox"}}


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """A function that gives a browser, which is started once, and the folder that it downloads to."""
    started = {}

    def browser(name):
        if not (program := next(filter(None, map(shutil.which, PROGRAMS[name])), None)):
            pytest.skip(f"needs {name} on the PATH")
        if name not in started:
            downloads = tmp_path_factory.mktemp("downloads")
            options = OPTIONS[name] | {"executable_path": program, "downloads_path": downloads}
            started[name] = getattr(playwright, name).launch(**options), downloads
        return started[name]

    with sync_playwright() as playwright:
        yield browser
        for one, _ in started.values():
            one.close()


@pytest.fixture
def page(launch, request):
    """In Chromium, or in each browser for a test that is marked ``in_both``."""
    browser, downloads = launch(getattr(request, "param", "chromium"))
    context, faults = browser.new_context(offline=True, viewport={"width": 1440, "height": 900}), []
    context.set_default_timeout(15_000)
    page = context.new_page()
    page.downloads = downloads
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url),
    )
    yield page
    context.close()
    assert not faults
