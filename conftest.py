import pytest


@pytest.fixture(autouse=True)
def _patches_reach_the_stages(request):
    """A patch holds only in this process, so a test that makes one has its jobs done here."""
    with pytest.MonkeyPatch.context() as patch:
        if "monkeypatch" in request.fixturenames:
            patch.setenv("SHOTRANK_CONCURRENCY", "0")
        yield
