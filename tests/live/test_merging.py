"""Live shots arrive in a batch each. Merging those changes nothing that a user sees."""

import pytest

from shotrank.evidence import codes, merging
from shotrank.evidence.scoring import load_scorer
from shotrank.store import sketches, versions
from tests.live.test_streams import follower
from tests.sql import query, results, run_until


@pytest.fixture
def watching(trained, any_collection, tmp_path, monkeypatch):
    """An empty collection with one concept, whose batches hold three windows."""
    trained.models.export("snow", tmp_path / "snow.npz")
    any_collection.models.import_file(tmp_path / "snow.npz")
    monkeypatch.setattr(merging, "BATCH_WINDOWS", 3)
    return any_collection


@pytest.fixture
def unmerged(watching, programme, web, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(merging.Merger, "merge", lambda *_, **__: None)
        follower(watching, web.add_playlist(programme)).to_the_end()
    assert sizes(watching) == [1, 1, 1, 1]
    return watching


def sizes(collection):
    own = "SELECT count(*) FROM windows GROUP BY batch_id ORDER BY min(start_s)"
    return [count for (count,) in query(collection, own)]


def batch_ids(collection):
    return [key for (key,) in query(collection, "SELECT id FROM batches ORDER BY id")]


def seen(collection):
    store, shots = collection.store, collection.browse.shots(order="recent")
    with store.read() as db:
        keys = load_scorer(store, versions.models_in_force(db)).features
    places = [codes.Place(*row) for row in query(collection, _PLACES)]
    return results(collection) | {
        "order": [it.shot_id for it in shots],
        "top": list(collection.top("snow")),
        "views": [collection.videos.view(it.shot_id, "ch") for it in shots],
        "codes": {key: it.tobytes() for key, it in codes.load_codes(store, places, keys).items()},
    }


_PLACES = "SELECT batch_id, position FROM windows ORDER BY start_s"


def test_a_stream_merges_its_batches_as_they_fill_one(watching, programme, web):
    follower(watching, web.add_playlist(programme)).to_the_end()
    assert sizes(watching) == [3, 1]

    watching.videos.remove(watching.videos.list()[0].video_id, erase=True)

    assert (
        query(watching, "SELECT id FROM feature_packs UNION SELECT id FROM inherited_packs") == []
    )
    kept = query(watching, "SELECT blob FROM models UNION SELECT blob FROM vocabularies")
    assert set(watching.store.blobs.names()) == {name for (name,) in kept}


def test_merging_changes_nothing_and_computes_nothing(unmerged, monkeypatch):
    before, (first, second, third, fourth) = seen(unmerged), batch_ids(unmerged)
    monkeypatch.delattr(codes, "compute_codes")
    with unmerged.store.write() as db:
        for at, batch_id in enumerate([first, second, third, fourth]):
            sketches.add(
                db, [{"space": "", "batch_id": batch_id, "shots": 1, "codes": bytes([at])}]
            )

    for small in ([first, second, third], [first, second, third], [fourth, fourth + 1]):
        assert merging.merge(unmerged.store, small)
    unmerged.cleanup()

    assert sizes(unmerged) == [4]
    assert seen(unmerged) == before
    assert query(unmerged, "SELECT shots, codes FROM sketches") == [(4, bytes(range(4)))]


def test_shots_that_are_being_rescored_are_merged_afterwards(unmerged, tmp_path):
    before, small = seen(unmerged), batch_ids(unmerged)
    job_id = unmerged.models.import_file(tmp_path / "snow.npz", wait=False)
    run_until(unmerged, "backfill_scores")

    assert not merging.merge(unmerged.store, small)
    run_until(unmerged, "promote")
    assert merging.merge(unmerged.store, small)
    assert unmerged.jobs.wait([job_id]) == []

    assert unmerged.models.show("snow").version == 2
    assert results(unmerged)["shot_scores"] == before["shot_scores"]
    unmerged.models.rollback("snow")
    assert seen(unmerged) == before


def test_a_video_that_is_removed_while_it_is_merged_stays_removed(unmerged, monkeypatch):
    gather, small = merging._gather, batch_ids(unmerged)

    def remove_first(*arguments):
        unmerged.videos.remove(unmerged.videos.list()[0].video_id)
        return gather(*arguments)

    monkeypatch.setattr(merging, "_gather", remove_first)

    assert not merging.merge(unmerged.store, small)
    assert merging.merge(unmerged.store, small)
    assert batch_ids(unmerged) == []
