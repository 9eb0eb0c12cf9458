"""Pages in a real browser. Any console error, uncaught exception or breach of the policy fails the test."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser import DESKTOP, chromium

PATIENCE = 120_000

_REPORT_VIOLATIONS = """document.addEventListener("securitypolicyviolation",
    (event) => console.error(`The policy blocked ${event.blockedURI}`))"""


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright keeps an event loop running, which other tests would meet."""
    expect.set_options(timeout=PATIENCE)
    with chromium() as launched:
        yield launched


@pytest.fixture
def visitor(browser, embedded):
    """Makes a page in a new profile, signed in with `key`. `refusals` are the statuses that it is meant to meet."""
    contexts, faults = [], []

    def make(key=embedded.key, service=embedded, refusals=(), **options):
        options = {"viewport": DESKTOP, "reduced_motion": "reduce"} | options
        context = browser.new_context(base_url=service.url, **options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE)
        context.add_init_script(_REPORT_VIOLATIONS)
        if key:
            assert context.request.post("/sign-in", data={"key": key}, headers={"Origin": service.url}).ok

        def listen(message):
            status = re.search(r"responded with a status of (\d+)", message.text)
            if message.type == "error" and not (status and int(status[1]) in refusals):
                faults.append(f"{message.text} at {message.location['url']}")

        page = context.new_page()
        page.faults = faults
        page.on("console", listen)
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        return page

    yield make
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(visitor):
    return visitor()
