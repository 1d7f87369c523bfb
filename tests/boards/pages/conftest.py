import httpx
import pytest
from playwright.sync_api import expect

from tests.clients.conftest import proxy  # noqa: F401
from tests.console.conftest import chromium, open_console, quick_passwords, sign_in  # noqa: F401

expect.set_options(timeout=15_000)


@pytest.fixture
def stranger(service):
    with httpx.Client(base_url=service.url, timeout=30, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def visit(chromium, service):  # noqa: F811
    """Opens a page. The test fails on a script error, a breach of its policy or another host."""
    contexts, faults = [], []

    def visit(path, url=service.url, script="", **options):
        contexts.append(chromium.new_context(base_url=url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("request", lambda asked: asked.url.startswith(url) or faults.append(asked.url))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.add_init_script(script)
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
