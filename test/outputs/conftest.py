"""A real browser, for the tests of the page."""

import shutil

import pytest
from browsing import DESKTOP, Visitor
from support import need

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def launch():
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    need("browser", program, "there is no Chromium on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield lambda option: playwright.chromium.launch(executable_path=program, args=[option])


@pytest.fixture(scope="module")
def browser(launch):
    return launch("--enable-unsafe-swiftshader")


@pytest.fixture
def open_page(browser):
    """The test fails if the page has an error, or asks for anything that is not under its own address."""
    contexts, faults = [], []

    def open_address(url, address="", device=DESKTOP, browser=browser, motion="reduce"):
        options = {
            "offline": url.startswith("file:"),
            "locale": "en-GB",
            "timezone_id": "UTC",
            "reduced_motion": motion,
        }
        contexts.append(browser.new_context(**device, **options, permissions=["clipboard-read", "clipboard-write"]))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)

        def on_console(message):
            is_refusal = url.startswith("http:") and message.text.startswith("Failed to load")  # The page shows those.
            if message.type == "error" and not is_refusal:
                faults.append(message.text)

        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", on_console)
        page.on("request", lambda sent: sent.url.startswith((url, "data:")) or faults.append(sent.url))
        page.goto(url + address)
        visitor = Visitor(page)
        visitor.settle()
        return visitor

    yield open_address
    for context in contexts:
        context.close()
    assert not faults
