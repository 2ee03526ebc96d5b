from pathlib import Path

import pytest
import sqlalchemy as sa

from shotrank.errors import NotFoundError, ShotrankError, UnfitWorkerError, UnreadableMediaError
from shotrank.features import neural
from shotrank.features.catalogue import LANGUAGE
from shotrank.flows import Train
from shotrank.jobs.work import Work
from shotrank.store import concepts, jobs, tables
from shotrank.training import fitting, planning
from shotrank.training.judgements import Judgements, is_held_out_by_lot
from tests.footage import make_clip, read_rows
from tests.sql import run_until


def shot_of(collection, path):
    return collection.videos.shots(path)[0].shot_id


def kinds(shots):
    return [Path(shot.source).stem.split("-")[0] for shot in shots]


def retrain_on_schedule(collection):
    with collection.store.write() as db:
        job_id = jobs.enqueue(db, Train(mode="retrain"))
    collection.jobs.finish(job_id)
    return collection.training(job_id)


def test_a_text_concept_is_a_live_ranking_in_the_order_of_search(embedded, tmp_path):
    embedded.concepts.add("Boats", text="a boat")
    embedded.ingest(make_clip(tmp_path / "later.mp4", "sailboat", seed=77))

    ranked = embedded.top("boats", 100)

    assert len(ranked) == 28
    assert embedded.concepts.get("boats").text == "a boat"
    assert embedded.models.show("boats").detectors == [LANGUAGE]
    assert {s.shot_id for s in ranked[:5]} <= {m.shot_id for m in embedded.search("a boat", 7)}
    assert retrain_on_schedule(embedded).models == []


def test_a_text_concept_may_come_before_any_footage(open_collection, database_url, networks, clips):
    collection = open_collection(database_url=database_url, **networks)
    collection.concepts.add("winter", text="snow")
    collection.ingest(clips / "snow-0.mp4")

    [shot] = collection.top("winter")
    assert 0 < shot.score < 1


def test_a_text_concept_is_measured_on_all_later_test_rows(embedded, clips):
    embedded.concepts.add("snow", text="snow")
    embedded.labels.import_file(clips / "labels.csv")

    [result] = embedded.evaluate("snow")

    assert (result.positives, result.shots) == (3, 9)


def test_labels_turn_a_text_concept_into_a_trained_one(embedded, clips):
    embedded.concepts.add("snow", text="a ball")  # These networks understand neither word.
    embedded.labels.add(shot_of(embedded, clips / "snow-0.mp4"), "snow")
    embedded.labels.add(shot_of(embedded, clips / "bounce-0.mp4"), "snow", positive=False)

    [second] = retrain_on_schedule(embedded).models
    assert second.state == "active"
    assert (second.positives, second.scenes) == (1, 1)
    assert second.validation_ap is None
    ranks = {Path(shot.source).stem: shot.rank for shot in embedded.top("snow", 27)}
    assert ranks["snow-0"] <= 9 < ranks["bounce-0"]

    embedded.labels.import_file(clips / "labels.csv")
    [third] = embedded.train("snow").models
    assert third.state == "active"
    assert third.validation_ap is not None
    assert kinds(embedded.top("snow", 9)) == ["snow"] * 9


def test_a_model_brings_its_text_back(embedded, tmp_path):
    embedded.concepts.add("winter", text="snow")
    embedded.models.export("winter", tmp_path / "winter.npz")
    with embedded.store.write() as db:
        db.execute(sa.update(tables.concepts).values(text="a boat"))
    assert [model.text for model in retrain_on_schedule(embedded).models] == ["a boat"]

    embedded.models.rollback("winter")
    assert embedded.concepts.get("winter").text == "snow"
    assert retrain_on_schedule(embedded).models == []

    embedded.models.promote("winter", 2)
    embedded.models.import_file(tmp_path / "winter.npz", "copy")
    assert [concept.text for concept in embedded.concepts.list()] == ["snow", "a boat"]


@pytest.mark.parametrize("stage", [planning.plan, fitting.fit_concept])
def test_a_worker_without_the_extra_skips_no_concept(embedded, request, stage):
    embedded.concepts.add("winter", text="snow", wait=False)
    run_until(embedded, stage.__name__)
    with embedded.store.write() as db:
        job = jobs.claim_next(db, "training", "unfit", lease_s=60)
    request.getfixturevalue("without_extra")
    neural._network.cache_clear()

    with pytest.raises(UnfitWorkerError, match="`neural` extra"):
        stage(Work(embedded.store, job, lambda: None))


def test_a_stored_model_keeps_its_network(embedded, open_collection, save_network, tmp_path):
    embedded.concepts.add("old", text="snow")
    before = {shot.shot_id: shot.score for shot in embedded.top("old", 100)}
    embedded.models.export("old", tmp_path / "old.npz")
    changed = open_collection("unlabelled", text_model=str(save_network(size=64, seed=1)))

    changed.concepts.add("new", text="snow")
    changed.models.import_file(tmp_path / "old.npz", "copy")
    changed.ingest(make_clip(tmp_path / "later.mp4", "snow", seed=78))

    old, new, copy = (
        {shot.shot_id: shot.score for shot in changed.top(name, 100)}
        for name in ("old", "new", "copy")
    )
    assert len(old) == len(new) == 28
    assert before.items() < old.items()
    assert copy == old != new


def test_one_example_starts_a_concept_without_the_extra(unlabelled, clips, tmp_path, without_extra):
    unlabelled.concepts.add("snow", examples=[shot_of(unlabelled, clips / "snow-0.mp4")])
    unlabelled.concepts.add(
        "ball", examples=[make_clip(tmp_path / "bounce-x.mp4", "bounce", seed=5)]
    )

    assert kinds(unlabelled.top("snow", 4)) == ["snow"] * 4
    assert kinds(unlabelled.top("ball", 4)) == ["bounce"] * 4
    assert unlabelled.concepts.get("ball").positives == 1


def test_a_lone_example_waits_for_more_footage(collection, clips):
    with pytest.raises(ShotrankError, match="other footage to tell it from"):
        collection.concepts.add("snow", examples=[clips / "snow-0.mp4"])
    collection.ingest([clips / f"bounce-{number}.mp4" for number in range(3)])

    assert [model.state for model in retrain_on_schedule(collection).models] == ["active"]


def test_a_bad_start_changes_nothing(embedded, clips, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    good = shot_of(embedded, clips / "snow-0.mp4")

    with pytest.raises(ShotrankError, match="Give a text or an example"):
        embedded.concepts.add("snow")
    with pytest.raises(ShotrankError, match="write some words"):
        embedded.concepts.add("snow", text=" ", examples=[good])
    with pytest.raises(NotFoundError):
        embedded.concepts.add("snow", examples=[good, "nothing"])
    with pytest.raises(UnreadableMediaError):
        embedded.concepts.add("snow", examples=[good, tmp_path / "notes.mp4"])
    assert embedded.concepts.list() == embedded.jobs.list() == []


def test_suggestions_never_reach_the_holdout_set(any_collection, networks, clips, open_collection):
    collection = open_collection(database_url=any_collection.settings.database_url, **networks)
    collection.ingest(clips)
    collection.concepts.add("snow", text="snow")
    by_lot = {
        video.source for video in collection.videos.list() if is_held_out_by_lot(video.video_id)
    }

    suggested = collection.labels.suggest("snow", 100)
    drawn = collection.labels.suggest("snow", 100, holdout=True)
    assert {match.source for match in drawn} == by_lot != set()
    assert len(suggested) == 27 - len(by_lot)
    assert collection.labels.suggest("snow", 3) == suggested[:3]

    for match, kind in zip(suggested, kinds(suggested), strict=True):
        collection.labels.add(match.shot_id, "snow", kind == "snow")
    with collection.store.read() as db:
        examples = Judgements(db).examples(concepts.find(db, "snow").id)
    assert not examples.held_out.any()
    assert collection.labels.suggest("snow") == []


def test_suggestions_avoid_test_rows_and_need_no_model(unlabelled, clips):
    unlabelled.labels.import_file(clips / "labels.csv")
    first = shot_of(unlabelled, clips / "snow-0.mp4")
    unlabelled.labels.add(first, "winter")
    train = {row["path"] for row in read_rows(clips / "labels.csv") if row["split"] == "train"}

    suggested = unlabelled.labels.suggest("winter", 100)

    assert {match.source for match in suggested} == train - {str(clips / "snow-0.mp4")}
