"""Chromium, for the pages' tests and their benchmark."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.servers import require

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}


@contextmanager
def chromium():
    executable = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=_QUIET)


def settle(page):
    """Waits until no part of the page is loading."""
    page.locator("[aria-busy=true]").first.wait_for(state="detached")


def drop(page, name, content):
    """Drops a file on the page, as from a file manager."""
    carried = page.evaluate_handle(
        """([name, bytes]) => {
            const carried = new DataTransfer();
            carried.items.add(new File([Uint8Array.from(bytes)], name));
            return carried;
        }""",
        [name, list(content)],
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": carried})
