import io
import shutil
import threading

import pytest

from shotrank import ShotrankError
from shotrank.evidence.scoring import load_model
from shotrank.flows import Train
from shotrank.jobs.runner import Runner
from shotrank.store import jobs
from tests.footage import CONCEPTS, make_clip, read_rows, write_rows
from tests.sql import query, results, run_until


def scrambled(clips, path):
    """Labels that call each training clip the concept after its own."""
    rows = [
        {"path": row["path"], "concept": name, "label": name == CONCEPTS[wrong], "split": "train"}
        for row in read_rows(clips / "labels.csv")
        if row["split"] == "train"
        for wrong in [(CONCEPTS.index(row["concept"]) + 1) % 3]
        for name in CONCEPTS
    ]
    return write_rows(path, rows)


def scheduled(collection, mode):
    with collection.store.write() as db:
        job_id = jobs.enqueue(db, Train(mode=mode))
    collection.jobs.finish(job_id)
    return collection.training(job_id).models


def test_each_concept_ranks_its_own_clips_first(trained):
    for concept in CONCEPTS:
        assert sum(f"/{concept}-" in shot.source for shot in trained.top(concept, 9)) >= 8
    assert [result.ap for result in trained.evaluate()] == [
        model.holdout_ap for model in trained.models.list()
    ]


def test_training_is_repeatable_and_ignores_test_rows(trained, open_collection, clips, tmp_path):
    """Without the test clips, every other shot gets the very same scores."""
    rows = [row for row in read_rows(clips / "labels.csv") if row["split"] == "train"]
    other = open_collection("other")
    other.ingest([row["path"] for row in reversed(rows)])
    other.labels.import_file(write_rows(tmp_path / "train.csv", rows))

    training = other.train()

    assert [model.holdout_ap for model in training.models] == [None] * 3
    assert set(results(other)["shot_scores"]) < set(results(trained)["shot_scores"])


def test_one_positive_trains_and_a_concept_with_none_is_skipped(trained, clips):
    [shot] = trained.videos.shots(clips / "snow-0.mp4")
    trained.labels.add(shot.shot_id, "blizzard")
    trained.labels.add(shot.shot_id, "heatwave", positive=False)

    training = trained.train("blizzard", "heatwave")

    assert [(it.concept, it.positives, it.scenes) for it in training.models] == [("blizzard", 1, 1)]
    assert all("snow" in it.source for it in trained.top("blizzard", 5))
    assert "needs a positive label" in training.skipped["heatwave"]


def test_training_waits_for_labelled_footage_that_is_still_queued(collection, clips):
    collection.ingest(clips, wait=False)
    assert collection.labels.import_file(clips / "labels.csv").not_ingested == 0
    job_id = collection.train(wait=False).job_id

    Runner(collection.store).run_stage(job_id, "plan")

    assert collection.jobs.get(job_id).stage == "plan"


def test_trainings_of_one_concept_take_turns(trained):
    first, second, other = (trained.train(name, wait=False) for name in ("snow", "snow", "bounce"))

    for training in (second, other):
        Runner(trained.store).run_stage(training.job_id, "plan")

    assert [trained.jobs.get(each.job_id).stage for each in (second, other)] == ["plan", "prepare"]
    trained.jobs.wait([first.job_id, second.job_id])
    assert trained.models.show("snow").version == 3


def test_a_worse_model_is_kept_aside_with_the_reason(trained, clips, tmp_path):
    before = results(trained)
    trained.labels.import_file(scrambled(clips, tmp_path / "wrong.csv"))

    models = trained.train().models

    assert {model.state for model in models} == {"rejected"}
    assert all("on 9 shots that neither trained on" in model.reason for model in models)
    assert results(trained) == before


def test_rollback_goes_back_through_the_models_that_were_active(trained):
    first = trained.top("snow", 100)
    trained.train("snow", selection="none", force=True)
    second = trained.top("snow", 100)
    trained.train("snow", keep=1, selection="genetic", force=True)

    trained.models.rollback("snow")
    assert trained.top("snow", 100) == second != first
    trained.models.rollback("snow")
    assert trained.top("snow", 100) == first
    with pytest.raises(ShotrankError, match="before this one"):
        trained.models.rollback("snow")


def test_rescoring_needs_no_source(open_collection, clips, tmp_path):
    collection = open_collection()
    rows = [row | {"path": row["path"].split("/")[-1]} for row in read_rows(clips / "labels.csv")]
    folder = shutil.copytree(clips, tmp_path / "copy")
    make_clip(folder / "unlabelled.mp4", "snow", seed=950)
    collection.ingest(folder)
    collection.labels.import_file(write_rows(folder / "labels.csv", rows))
    shutil.rmtree(folder)

    collection.train(detectors="A13", selection="none")

    assert len(collection.top("snow", 100)) == 28


def test_a_video_that_arrives_during_a_promotion_is_in_the_new_ranking(trained, tmp_path):
    [early] = trained.ingest(make_clip(tmp_path / "a.mp4", "snow", seed=951), wait=False).job_ids
    runner = Runner(trained.store)
    runner.run_stage(early, "segment")
    runner.run_stage(early, "describe")
    job_id = trained.train("snow", selection="none", force=True, wait=False).job_id
    while trained.jobs.get(job_id).stage != "promote":
        runner.run_next(["training"])
    trained.ingest(make_clip(tmp_path / "b.mp4", "snow", seed=952), wait=False)
    while runner.run_next(["ingest"]):
        pass
    assert {shot.model_version for shot in trained.top("snow", 100)} == {1}

    trained.jobs.finish(job_id)

    assert [shot.model_version for shot in trained.top("snow", 100)] == [2] * 29


def test_a_reader_never_sees_an_empty_partial_or_mixed_ranking(any_collection, clips):
    collection = any_collection
    collection.ingest(clips)
    collection.labels.import_file(clips / "labels.csv")
    sql = "SELECT * FROM ranked_shots WHERE concept = 'snow' ORDER BY rank"
    whole, seen, stop = set(), set(), threading.Event()
    for keep in (1, 3):
        collection.train("snow", keep=keep, force=True)
        whole.add(tuple(query(collection, sql)))

    def poll():
        while not stop.is_set():
            seen.add(tuple(query(collection, sql)))

    (reader := threading.Thread(target=poll)).start()
    for _ in range(8):
        collection.models.rollback("snow")
        collection.models.promote("snow", 2)
    stop.set()
    reader.join()

    assert seen == whole
    assert len(whole) == 2


def test_schedules_train_only_what_changed(trained, clips):
    assert scheduled(trained, "retrain") == scheduled(trained, "reselect") == []
    selected = trained.models.show("snow").detectors
    trained.labels.add(trained.videos.shots(clips / "bounce-0.mp4")[0].shot_id, "snow")

    [refitted] = scheduled(trained, "retrain")
    assert (refitted.concept, set(refitted.detectors)) == ("snow", set(selected))
    assert scheduled(trained, "retrain") == []
    assert [model.version for model in scheduled(trained, "reselect")] == [3]
    assert scheduled(trained, "reselect") == []


@pytest.mark.parametrize("selection", ["gradient-ascent", "regression", "genetic-a"])
def test_the_schedule_keeps_the_method(trained, clips, selection):
    def design():
        [(model_id,)] = query(trained, "SELECT active_model_id FROM concepts WHERE name = 'snow'")
        model = load_model(trained.store, model_id)
        weights = {own.feature: (own.share, own.slope > 0) for own in model.detectors if own.share}
        return model.fusion, model.calibration, trained.models.show("snow").method, weights

    trained.train("snow", selection=selection, force=True)
    before, refits = design(), len(trained.models.show("snow").detectors) < 12
    trained.labels.add(trained.videos.shots(clips / "bounce-0.mp4")[0].shot_id, "snow")

    [model] = scheduled(trained, "retrain")
    trained.models.promote("snow", model.version)

    assert design()[:3] == before[:3]
    assert not refits or design() == before


def test_keeping_the_mean_gives_every_concept_as_many_detectors(trained):
    trained.train(keep="mean", force=True)

    active = query(trained, "SELECT active_model_id FROM concepts")
    models = [load_model(trained.store, model_id) for (model_id,) in active]
    assert len({sum(each.share > 0 for each in model.detectors) for model in models}) == 1


def test_new_vocabularies_do_not_disturb_older_models(trained, open_collection, tmp_path):
    trained.ingest(make_clip(tmp_path / "more.mp4", *CONCEPTS, seed=953))
    trained.labels.add(trained.videos.shots(tmp_path / "more.mp4")[2].shot_id, "snow")
    trained.models.export("bounce", tmp_path / "bounce.npz")
    trained.train("snow", new_vocabularies=True, force=True)
    used = query(trained, "SELECT DISTINCT name, count(*) FROM vocabularies GROUP BY name")
    assert max(count for _, count in used) == 2

    trained.ingest(late := make_clip(tmp_path / "late.mp4", "bounce", seed=954))

    alone = open_collection("alone")
    alone.ingest(late)
    alone.models.import_file(tmp_path / "bounce.npz")
    assert set(results(alone)["shot_scores"]) < set(results(trained)["shot_scores"])


def test_removing_a_video_or_a_concept_keeps_their_labels(trained, clips):
    trained.labels.export(before := io.StringIO())

    trained.videos.remove(clips / "snow-0.mp4")
    trained.concepts.remove("bounce")

    assert [shot.rank for shot in trained.top("snow", 100)] == list(range(1, 27))
    assert {row[0] for row in results(trained)["ranked_shots"]} == {"sailboat", "snow"}
    trained.labels.export(after := io.StringIO())
    assert after.getvalue() == before.getvalue()


def test_renaming_a_concept_keeps_its_ranking(trained):
    best = trained.top("snow")[0].shot_id

    trained.concepts.rename("snow", "Winter's  day; --")

    assert trained.top("winter's day; --")[0].shot_id == best
    with pytest.raises(ShotrankError, match="another concept"):
        trained.concepts.rename("bounce", "SAILBOAT")


def test_cleanup_collects_only_what_is_superseded(trained, open_collection, clips):
    trained.videos.remove(clips / "snow-0.mp4")
    first = trained.top("snow", 100)
    trained.train(new_vocabularies=True, force=True)

    def stored():
        tables = ("scores", "feature_packs", "labels")
        counts = [query(trained, f"SELECT count(*) FROM {name}")[0][0] for name in tables]
        return [*counts, len(list(trained.store.blobs.names()))]

    before, shown = stored(), results(trained)
    for _ in range(2):
        trained.cleanup()
    assert stored() == before

    impatient = open_collection("trained", retention_days=0)
    for _ in range(2):
        impatient.cleanup()

    scores, packs, labels, blobs = stored()
    assert (scores, labels) == (26 * 3, 27)
    assert packs < before[1]
    assert blobs < before[3]
    assert results(trained) == shown
    trained.models.rollback("snow")
    assert trained.top("snow", 100) == first


def test_a_cancelled_training_promotes_nothing(trained):
    job_id = trained.train(selection="none", force=True, wait=False).job_id
    run_until(trained, "promote")

    trained.jobs.cancel([job_id])

    assert {model.version for model in trained.models.list() if model.state != "inactive"} == {1}
