import pytest_asyncio
from playwright.async_api import expect

from devkit.browser import launched

# Generous, for a loaded machine. A test that passes waits no longer than it must.
TIMEOUT_MS = 60_000


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    async with launched() as running:
        yield running


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """Fails the test if a script throws, the policy blocks something, or a request leaves loopback."""
    problems = []
    page = await browser.new_page(viewport={"width": 1280, "height": 1000})
    page.set_default_timeout(TIMEOUT_MS)
    page.on("pageerror", problems.append)
    page.on("console", lambda line: "Failed to load resource" in line.text or problems.append(line.text))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or problems.append(sent.url))
    yield page
    await page.close()
    assert problems == []
