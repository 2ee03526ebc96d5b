"""The best shots, read batch by batch, against a full sort."""

from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank import Collection
from shotrank.store import best_first
from shotrank.store.points import POINTS
from tests.query import archive
from tests.sql import query

LEVELS = 12


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def tied(request, tmp_path_factory):
    """A collection of small batches, and its first model's shots in order."""
    url = request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None
    with Collection(tmp_path_factory.mktemp("tied"), database_url=url) as collection:
        archive.build(collection.store, n_videos=40, most_shots=9, levels=LEVELS)
        rows = query(collection, "SELECT score, shot_id FROM shot_scores WHERE concept = 'goal'")
        in_order = sorted((-round(score * POINTS), shot_id) for score, shot_id in rows)
        yield collection.store, [(-points, shot_id) for points, shot_id in in_order]


@given(n=st.integers(1, 60), skipped=st.integers(0, 200))
def test_any_page_equals_that_of_a_full_sort(tied, n, skipped):
    store, every = tied
    after = every[:skipped][-1] if skipped else None

    with store.read() as db, patch.multiple(best_first, _FIRST_OPENED=2, _MOST_OPENED=4):
        found = best_first.entries(db, 1, n, after)

    assert [entry[:2] for entry in found] == every[skipped : skipped + n]


def test_the_best_shot_is_found_in_the_first_batch_that_is_opened(tied):
    store, every = tied
    opened = []

    with store.read() as db, patch.object(best_first, "_FIRST_OPENED", 1):
        execute = db.execute
        with patch.object(
            db, "execute", lambda it, *rest: opened.extend(rest) or execute(it, *rest)
        ):
            [found] = best_first.entries(db, 1, 1)

    assert found[:2] == every[0]
    assert opened == [{"batch_ids": [found.batch_id]}]
