import pytest

from shotrank.transcribing import extra as transcribing
from tests.conftest import DEMAND_EVERYTHING
from tests.transcribing.talks import write_talk


@pytest.fixture(scope="session")
def extra():
    if not transcribing.is_installed() and not DEMAND_EVERYTHING:
        pytest.skip("the transcribe extra is not installed")


@pytest.fixture(scope="session")
def talk(extra, tmp_path_factory):
    """Read-only."""
    return write_talk(tmp_path_factory.mktemp("talk") / "talk.mp4")
