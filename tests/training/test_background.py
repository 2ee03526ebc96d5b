"""Windows and unlabelled footage, through a collection."""

import sqlalchemy as sa

from shotrank.demo import FRAME_RATE, render_shot
from shotrank.flows import Train
from shotrank.media.writing import write_video
from shotrank.store import background, concepts, jobs, tables
from shotrank.store.windows import shot_of
from shotrank.training.judgements import is_held_out_by_lot
from shotrank.training.syllabus import Syllabus
from tests.footage import make_clip, write_rows
from tests.shelf import Shelf


def tick(collection):
    with collection.store.write() as db:
        job_id = jobs.enqueue(db, Train(mode="retrain"))
    collection.jobs.finish(job_id)
    return collection.training(job_id).models


def examples(collection, name):
    with collection.store.read() as db:
        concept = concepts.find(db, name)
        return Syllabus(db, [concept]).examples(concept.id)


def test_the_schedule_takes_up_new_footage_once_and_keeps_to_a_rollback(trained, tmp_path):
    trained.ingest(late := make_clip(tmp_path / "late.mp4", "snow", "bounce", "sailboat", seed=70))

    assert [(it.state, it.background) for it in tick(trained)] == [("active", 3)] * 3
    [found] = trained.moments("snow", video=late)
    assert found.start_s == 0
    assert tick(trained) == []

    trained.ingest(make_clip(tmp_path / "later.mp4", "snow", "bounce", seed=71))
    trained.models.rollback("snow")
    assert [it.concept for it in tick(trained)] == ["bounce", "sailboat"]
    assert trained.models.show("snow").version == 1
    erased = trained.videos.remove(late, erase=True)
    assert {it.version for it in erased.models if it.concept == "snow"} == {2}


def test_older_models_are_named_until_the_schedule_has_renewed_them(trained):
    with trained.store.write() as db:
        snow = concepts.find(db, "snow")
        db.execute(sa.update(tables.models).filter_by(concept_id=snow.id).values(background=None))
        db.execute(sa.update(tables.concepts).filter_by(id=snow.id).values(footage=None))
    assert trained.status().outdated_models == ["snow"]

    assert [(it.concept, it.state) for it in tick(trained)] == [("snow", "active")]

    assert trained.status().outdated_models == tick(trained) == []


def test_three_brief_yeses_in_long_takes_are_enough_to_find_a_fourth(collection, tmp_path):
    rows = []
    for seed in range(4):
        event, before = list(render_shot("bounce", seed, 3)), (2 + seed) * FRAME_RATE
        frames = [event[0]] * before + event + [event[-1]] * 4 * FRAME_RATE
        write_video(path := tmp_path / f"{seed}.mp4", frames, FRAME_RATE)
        rows.append(
            {
                "path": path,
                "concept": "bounce",
                "start": 2 + seed,
                "end": 5 + seed,
                "split": "train",
            }
        )
    collection.ingest([row["path"] for row in rows])
    collection.labels.import_file(write_rows(tmp_path / "labels.csv", rows[:3]))

    collection.train()

    own = examples(collection, "bounce")
    assert len({shot_of(it) for it in own.shot_ids[own.positive]}) == own.positive.sum() == 3
    found = sorted((it.source, round(it.start_s)) for it in collection.moments("bounce"))
    assert found == [(str(row["path"]), row["start"]) for row in rows]

    rows[0] |= {"start": 0, "end": 1.5}  # The shot's verdict stays, but not its windows'.
    collection.labels.import_file(write_rows(tmp_path / "more.csv", rows[:1]))
    assert len(tick(collection)) == 1


def test_footage_that_measures_or_may_is_never_background(any_collection):
    shelf, names = Shelf(any_collection), [f"v{at}" for at in range(30)]
    for name in names:
        shelf.add(name, 2)
    spared = [name for name in names if is_held_out_by_lot(name)]
    taught = [name for name in names if name not in spared]
    shelf.label(*((name, "cat", True, 0, 100) for name in [*taught[:3], spared[0]]))
    shelf.label(*((name, "dog", True, 0, 100, None, "train") for name in taught[3:6]))
    shelf.label((taught[6], "dog", True, 0, 100, "g", "test"))

    cat, dog = (examples(any_collection, name) for name in ("cat", "dog"))

    assert {it[:-1] for it in cat.shot_ids[cat.borrowed]} == set(taught) - {taught[6]}
    assert {it[:-1] for it in dog.shot_ids[dog.borrowed]} == set(names) - {taught[6]}


def test_a_small_kind_of_footage_is_sampled_whole(any_collection):
    shelf = Shelf(any_collection)
    for name, n_shots in (("camera", 400), ("clip", 20), ("news", 8)):
        shelf.add(name, n_shots)
    with any_collection.store.write() as db:
        rate = {"rate_numerator": 30000, "rate_denominator": 1001}
        db.execute(sa.update(tables.videos).filter_by(id="news").values(rate))

        drawn = background.sample(db, 40)

        assert background.census(db)["windows"] == {"photo": 420, "1x1@30": 8}
    assert sum(it.startswith("news") for it in drawn) == 8
    assert any(it.startswith("clip") for it in drawn)
