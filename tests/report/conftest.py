"""One headless Chromium for all the tests of a worker."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.conftest import program

_ASK_OFTEN = """{
  const later = setTimeout;
  window.setTimeout = (act, ms, ...rest) => later(act, ms === 1000 ? 300 : ms, ...rest);
}"""
"""The live page rests for a second between requests, which every step of a test would wait for."""


@pytest.fixture(scope="package")
def browse():
    """`browse(url, look, **device)` calls `look(page)`, and checks that the page kept to itself.

    Playwright runs an event loop of its own, so it is given a thread of its own.
    """
    chromium, api = program("chromium"), pytest.importorskip("playwright.sync_api")
    api.expect.set_options(timeout=60_000)
    with ThreadPoolExecutor(1) as thread:
        driver = thread.submit(lambda: api.sync_playwright().start()).result()
        browser = thread.submit(driver.chromium.launch, executable_path=chromium).result()

        def visit(url, look, may_fetch=(), **device):
            with (
                browser.new_context(**device) as context,
                _kept_to_itself(context, (url, *may_fetch)) as page,
            ):
                page.add_init_script(_ASK_OFTEN)
                page.goto(url)
                look(page)

        yield lambda *arguments, **device: thread.submit(visit, *arguments, **device).result()
        thread.submit(browser.close).result()
        thread.submit(driver.stop).result()


@contextmanager
def _kept_to_itself(context, urls):
    page, errors, requests = context.new_page(), [], []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    # The browser itself reports each try to reach a server that has stopped, or refuses it.
    assert [each for each in errors if not each.startswith("Failed to load resource")] == []
    assert [each for each in requests if not each.startswith(urls)] == []
