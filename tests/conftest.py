import gc
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from shotrank import Collection
from shotrank.media.writing import write_video
from tests.footage import make_labelled_clips
from tests.media.cameras import teach_crossings
from tests.services import MissingProgramError, Postgres, Redis

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# CI installs every program and extra, so there a missing one is a fault, not a reason to skip.
DEMAND_EVERYTHING = bool(os.environ.get("TESTS_DEMAND_EVERYTHING"))
_IN_PROCESS = {"formats", "labelling", "neural", "query", "research", "training", "web", "words"}
_IN_PROCESS |= {"test_identity", "test_metadata"}

for name in [name for name in os.environ if name.startswith("SHOTRANK_")]:
    del os.environ[name]  # Never touch the collection of whoever runs the tests.
threadpool_limits(1)


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no process is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("manual", "workers"))
    gc.freeze()  # All that was imported would be searched for cycles again and again.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(MissingProgramError) and not DEMAND_EVERYTHING:
        report.outcome, report.longrepr = "skipped", (__file__, 0, str(call.excinfo.value))
    return report


@pytest.fixture(scope="session")
def outside():
    """The folder of real footage and reference files beside the checkout, if there is one."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("no outside data beside the checkout")
    return folder


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None


@pytest.fixture
def open_collection(tmp_path):
    """Opens collections in folders of the test's own, and closes them afterwards."""
    with ExitStack() as stack:
        yield lambda name="home", **settings: stack.enter_context(
            Collection(tmp_path / name, **settings)
        )


@pytest.fixture
def collection(open_collection):
    """An empty collection on SQLite."""
    return open_collection()


@pytest.fixture
def any_collection(open_collection, database_url):
    """An empty collection, on each database in turn."""
    return open_collection(database_url=database_url)


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """A folder of 27 one-second clips of three concepts, and their labels.csv. Read-only."""
    return make_labelled_clips(tmp_path_factory.mktemp("clips")).parent


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory, clips):
    with Collection(tmp_path_factory.mktemp("trained")) as original:
        original.ingest(clips)
        original.labels.import_file(clips / "labels.csv")
        original.train()
    return original.settings.home


@pytest.fixture
def trained(trained_home, open_collection, tmp_path):
    """A copy of a collection with `clips` ingested, labelled and trained."""
    shutil.copytree(trained_home, tmp_path / "trained")
    return open_collection("trained")


@pytest.fixture(scope="session")
def crossings_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crossings")
    with Collection(folder / "home", concurrency=0) as original:
        teach_crossings(original, folder / "clips")
    return original.settings.home


@pytest.fixture
def crossings(crossings_home, open_collection, tmp_path):
    """A copy of a collection that knows when something crosses a fixed camera."""
    shutil.copytree(crossings_home, tmp_path / "crossings")
    return open_collection("crossings", concurrency=0)


@pytest.fixture
def tiny(tmp_path):
    """Writes a clip of a few frames, whose content depends on the seed alone."""

    def write(name, seed=0, frames=4):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image = np.random.default_rng(seed).integers(256, size=(48, 64, 3), dtype=np.uint8)
        write_video(draft := tmp_path / ".draft.mp4", [image] * frames, 2)
        path.write_bytes(draft.read_bytes())
        draft.unlink()
        return path

    return write


@pytest.fixture(autouse=True)
def _jobs_in_this_process(request):
    """A patch holds only in this process, so a test that makes one has its jobs done here.

    So do the tests of what stages compute. Each call that waits would start its processes anew.
    """
    with pytest.MonkeyPatch.context() as patch:
        is_listed = {request.path.parent.name, request.path.stem} & _IN_PROCESS
        if is_listed or "monkeypatch" in request.fixturenames:
            patch.setenv("SHOTRANK_CONCURRENCY", "0")
        yield
