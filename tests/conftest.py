from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def outside():
    """The folder of real footage and reference files beside the checkout, if there is one."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("no outside data beside the checkout")
    return folder
