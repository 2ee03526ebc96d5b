import pytest

from tests.receiver import Receiver


@pytest.fixture(autouse=True)
def _work_in_this_process(monkeypatch):
    """Asking for `monkeypatch` is enough, and spares each test the start of a worker."""


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
