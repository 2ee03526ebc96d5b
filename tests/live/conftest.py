import pytest

from tests.live.broadcast import Programme, WebServer


@pytest.fixture(scope="session")
def programme():
    """Four shots in eight seconds. No cut falls on a keyframe."""
    return Programme([2.3, 1.9, 2.25, 1.55])


@pytest.fixture
def web():
    with WebServer() as server:
        yield server
