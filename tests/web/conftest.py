import shutil

import numpy as np
import pytest
from fastapi.testclient import TestClient

from shotrank import Collection
from shotrank.features import neural
from shotrank_workers.web.app import create_app
from tests.footage import make_take
from tests.serving import chromium
from tests.web.user import NUMBERS, TOKEN, User, running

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


@pytest.fixture(scope="session")
def take(tmp_path_factory):
    """Two shots. A ball crosses twice in the first, and once over the split between them."""
    return make_take(tmp_path_factory.mktemp("take") / "yard.mp4", 12, 30, 58.5, seconds=70)


@pytest.fixture(scope="session")
def yard_home(trained_home, take, tmp_path_factory):
    home = shutil.copytree(trained_home, tmp_path_factory.mktemp("yard") / "home")
    with Collection(home, concurrency=0) as collection:
        collection.ingest(take)
        timeline = collection.browse.timeline(str(take))
        busy = np.array([end_s - start_s < 5 for start_s, end_s in timeline.windows])
        curves = {track.concept: np.array(track.curve) for track in timeline.tracks}
        gaps = {name: (it[~busy].max(), it[busy].min()) for name, it in curves.items()}
        # Whichever concept the ball raises most will do, and spares a training.
        name = max(gaps, key=lambda name: gaps[name][1] - gaps[name][0])
        collection.concepts.set(name, threshold=float(np.mean(gaps[name])))
        collection.concepts.rename(name, "ball")
        assert len(collection.moments("ball", video=take)) == 3
    return home


@pytest.fixture
def yard(yard_home, open_collection, tmp_path):
    """A copy of `trained` with the `take`, in which the concept "ball" has three moments."""
    shutil.copytree(yard_home, tmp_path / "yard")
    return open_collection("yard")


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


@pytest.fixture(scope="module")
def site(trained_home, tmp_path_factory):
    """A server that does no jobs. A test does them when it wants one to end."""
    home = shutil.copytree(trained_home, tmp_path_factory.mktemp("site") / "home")
    allowed = tmp_path_factory.mktemp("allowed")
    with (
        Collection(home, token=TOKEN, ingest_folders=[str(allowed)], concurrency=0) as collection,
        running(collection) as url,
    ):
        yield collection, url


@pytest.fixture
def user(page, site, without_neural):
    collection, url = site
    page.request.post(f"{url}/api/session", data={"token": TOKEN})
    yield User(page, collection, url)
    collection.jobs.cancel()
    for job in collection.jobs.list("failed"):
        collection.jobs.dismiss(job.id)


@pytest.fixture
def fresh():
    """A name that no concept has."""
    return f"fresh{next(NUMBERS)}"
