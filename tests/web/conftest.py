import pytest
from fastapi.testclient import TestClient

from shotrank.features import neural
from shotrank_workers.web.app import create_app
from tests.serving import chromium

PATIENCE_MS = 120_000


@pytest.fixture
def without_neural(monkeypatch):
    monkeypatch.setattr(neural, "is_installed", lambda: False)


@pytest.fixture
def connect(without_neural):
    """Gives a client of a collection's app, in this process."""
    return lambda collection: TestClient(create_app(collection), base_url="http://localhost:8000")


@pytest.fixture
def client(connect, trained):
    return connect(trained)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page on which any script error, or breach of the content policy, fails the test."""
    page, faults = browser.new_page(viewport={"width": 1100, "height": 700}), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
    yield page
    page.close()
    assert not faults
