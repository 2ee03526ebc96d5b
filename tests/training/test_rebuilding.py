"""Whatever training derived can be lost from the blob store, and built again."""

import pytest

from shotrank import ShotrankError
from shotrank.flows import Train
from shotrank.store import jobs
from shotrank.store.tables import feature_packs
from tests.footage import CONCEPTS, make_clip
from tests.sql import query, results


@pytest.fixture
def lose(trained, open_collection):
    """Deletes the blobs of some tables, or cuts them short. Returns the collection, reopened."""

    def lose(*tables, keep_bytes=None, where="1 = 1"):
        if "feature_packs" in tables:  # Those of these short clips are kept in their rows.
            for key, codes in query(trained, "SELECT id, codes FROM feature_packs"):
                row = {"blob": trained.store.blobs.put(codes), "codes": None}
                with trained.store.write() as db:
                    db.execute(feature_packs.update().filter_by(id=key), row)
        for table in tables:
            for (blob,) in query(trained, f"SELECT blob FROM {table} WHERE {where}"):
                [path] = trained.settings.home.glob(f"blobs/*/{blob}")
                if keep_bytes is None:
                    path.unlink()
                else:
                    path.write_bytes(path.read_bytes()[:keep_bytes])
        return open_collection("trained")

    return lose


def tick(collection):
    with collection.store.write() as db:
        job_id = jobs.enqueue(db, Train(mode="retrain"))
    collection.jobs.wait([job_id])
    return collection.training(job_id).models


@pytest.mark.parametrize(
    ("tables", "keep_bytes"),
    [
        (["vocabularies"], None),
        (["models"], 0),
        (["vocabularies", "models", "feature_packs"], None),
        (["vocabularies", "models", "feature_packs"], 100),
    ],
)
def test_the_schedule_builds_the_same_models_again(trained, lose, tmp_path, tables, keep_bytes):
    before = results(trained)["shot_scores"]
    collection = lose(*tables, keep_bytes=keep_bytes)

    assert [(model.concept, model.state) for model in tick(collection)] == [
        (concept, "active") for concept in CONCEPTS
    ]

    assert results(collection)["shot_scores"] == before
    assert (tick(collection), collection.jobs.list()) == ([], [])
    assert not collection.ingest(make_clip(tmp_path / "new.mp4", "snow", seed=960)).failed


def test_what_arrives_while_a_model_is_lost_is_ranked_once_it_is_rebuilt(lose, tmp_path):
    collection = lose("models")
    ingestion = collection.ingest(make_clip(tmp_path / "new.mp4", "snow", seed=961))
    assert "Run `shotrank train`" in ingestion.failed[str(tmp_path / "new.mp4")]

    tick(collection)

    assert collection.jobs.wait(ingestion.job_ids) == []
    assert len(collection.top("snow", 100)) == 28


def test_new_vocabularies_replace_lost_ones_that_are_still_in_memory(trained, lose):
    trained.evaluate()
    reopened = lose("vocabularies")

    trained.train("snow", new_vocabularies=True, force=True)

    reopened.models.rollback("snow")
    assert reopened.models.show("snow").version == 1


def test_lost_features_are_computed_when_they_are_read(trained, lose):
    before = trained.evaluate()

    assert lose("feature_packs").evaluate() == before


def test_a_search_learns_lost_vocabularies_again(trained, lose, clips):
    before = trained.similar(clips / "snow-0.mp4")

    assert lose("vocabularies").similar(clips / "snow-0.mp4") == before


def test_a_lost_version_is_not_promoted(trained, lose):
    trained.train("snow", force=True)
    collection = lose("models", where="version = 1")

    with pytest.raises(ShotrankError, match=r"has lost version 1 .* `shotrank train`"):
        collection.models.rollback("snow")
    assert collection.jobs.list() == []


def test_importing_a_model_again_brings_its_vocabularies_back(trained, lose, tmp_path):
    trained.models.export("snow", tmp_path / "snow.npz")
    collection = lose("vocabularies")

    collection.models.import_file(tmp_path / "snow.npz")

    collection.models.rollback("snow")
    assert collection.models.show("snow").version == 1


def test_a_lasting_fault_leaves_one_failed_job_however_many_ticks(lose):
    collection = lose("models", "feature_packs", "batches")

    for _ in range(3):
        tick(collection)

    [failed] = collection.jobs.list()
    assert "shotrank reindex --all" in failed.error
