from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from PIL import Image

from shotrank import Query
from shotrank.errors import NotFoundError, ShotrankError, UnreadableMediaError
from shotrank.media.writing import write_video
from shotrank.search import sharding
from shotrank.store import tables
from tests.footage import make_clip


def shot_of(collection, path):
    return collection.videos.shots(path)[0].shot_id


def concepts_of(matches):
    return [Path(match.source).stem.split("-")[0] for match in matches]


def count(collection, table):
    with collection.store.read() as db:
        return db.scalar(sa.select(sa.func.count()).select_from(table))


def test_similar_takes_a_shot_an_image_or_a_clip(unlabelled, clips, tmp_path, without_extra):
    shot_id = shot_of(unlabelled, clips / "snow-0.mp4")
    (tmp_path / "still.jpg").write_bytes(unlabelled.videos.view(shot_id))

    by_shot = unlabelled.similar(shot_id, 4)
    by_image = unlabelled.similar(tmp_path / "still.jpg", 4)
    by_file = unlabelled.similar(str(clips / "snow-0.mp4"), 5)
    by_new_clip = unlabelled.similar(make_clip(tmp_path / "new.mp4", "bounce", seed=99), 3)

    assert concepts_of(by_shot) == ["snow"] * 4
    assert [match.rank for match in by_shot] == [1, 2, 3, 4]
    assert by_image[0].shot_id == by_file[0].shot_id == shot_id
    assert by_file[0].score == pytest.approx(1)
    assert [match.shot_id for match in by_file[1:]] == [match.shot_id for match in by_shot]
    assert concepts_of(by_new_clip) == ["bounce"] * 3
    assert unlabelled.status().videos == 27


def test_search_follows_ingest_and_removal(open_collection, database_url, networks, clips):
    collection = open_collection(database_url=database_url, **networks)
    assert collection.search("snow") == []
    collection.ingest([clips / "snow-0.mp4", clips / "bounce-0.mp4"])
    first = {match.source: match.score for match in collection.search("snow")}

    collection.ingest(clips / "sailboat-0.mp4")
    collection.videos.remove(clips / "bounce-0.mp4")
    second = {match.source: match.score for match in collection.search("snow")}

    assert {Path(source).stem for source in first} == {"snow-0", "bounce-0"}
    assert {Path(source).stem for source in second} == {"snow-0", "sailboat-0"}
    assert first[str(clips / "snow-0.mp4")] == second[str(clips / "snow-0.mp4")]
    assert count(collection, tables.sketches) == 2


def test_matches_are_the_head_of_the_whole_order(embedded):
    everything = embedded.search("a boat", 100)

    assert len(everything) == 27
    assert [m.score for m in everything] == sorted((m.score for m in everything), reverse=True)
    assert embedded.search("A  boat", 5) == everything[:5]
    assert embedded.search("a boat", 0) == []
    assert embedded.search("snow", 100) != everything


def test_shots_are_described_by_one_job_not_by_the_caller(embedded):
    assert embedded.search("snow", wait=False) == []
    [job] = embedded.jobs.list()
    assert embedded.prepare_search() == job.id
    assert count(embedded, tables.feature_packs) == 0

    embedded.jobs.finish(job.id)

    assert embedded.prepare_search() is None
    assert len(embedded.search("snow", 100, wait=False)) == 27


def test_another_network_replaces_the_index(embedded, open_collection, save_network):
    before = embedded.search("snow", 100)
    other = open_collection("unlabelled", text_model=str(save_network(size=64, seed=1)))

    assert len(other.search("snow", 100)) == 27
    assert other.search("snow", 100) != before
    assert count(other, tables.sketches) == 27


def test_similar_uses_embeddings_once_the_collection_has_them(embedded, clips):
    embedded.search("snow")

    assert embedded.prepare_search(for_text=False) is None
    assert embedded.similar(clips / "snow-1.mp4", 1)[0].source == str(clips / "snow-1.mp4")


def test_a_collection_of_photos_is_searchable(collection, tmp_path):
    for at, colour in enumerate(["red", "darkred", "blue"]):
        noise = Image.effect_noise((96, 64), 40).convert("RGB")
        Image.blend(noise, Image.new("RGB", (96, 64), colour), 0.6).save(tmp_path / f"{at}.png")
    collection.ingest([tmp_path / f"{at}.png" for at in range(3)])

    assert len(collection.similar(shot_of(collection, tmp_path / "0.png"))) == 2


def test_bad_queries_queue_nothing(embedded, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")

    for text in ["", " ?! ", "x" * 1001, "a\0b"]:
        with pytest.raises(ShotrankError, match="write some words"):
            embedded.search(text)
    for example in ["no-such-shot", "x" * 5000, "a\0b", tmp_path]:
        with pytest.raises(NotFoundError, match="neither a shot's id nor a file"):
            embedded.similar(example)
    with pytest.raises(UnreadableMediaError):
        embedded.similar(tmp_path / "notes.mp4")
    with pytest.raises(ShotrankError, match="Ask for up to"):
        embedded.search("snow", -1)
    assert embedded.jobs.list() == []


def test_without_the_extra_calls_say_how_to_install_it(trained, without_extra):
    for call in [
        lambda: trained.search("snow"),
        lambda: trained.concepts.add("winter", text="snow"),
        lambda: trained.train(detectors="neural"),
    ]:
        with pytest.raises(ShotrankError, match=r"pip install '\.\[neural\]'"):
            call()
    assert trained.jobs.list() == []
    assert len(trained.concepts.list()) == 3


@pytest.fixture(scope="session")
def camera(tmp_path_factory):
    """20 s of a noisy, fixed view, which a bright square crosses from 9 to 12 s."""
    rng = np.random.default_rng(0)
    scene = np.kron(rng.integers(30, 120, (6, 8, 3)), np.ones((16, 16, 1), int))

    def frames():
        for frame in range(200):
            picture = scene + rng.integers(-3, 4, scene.shape)
            right = max(6 * (frame - 90), 0)
            picture[24:72, max(right - 48, 0) : right] = 250, 200, 10
            yield picture.astype(np.uint8)

    write_video(path := tmp_path_factory.mktemp("camera") / "camera.mp4", frames(), 10)
    return path


def test_search_gives_each_shot_once_at_its_best_window_as_top_does(
    open_collection, database_url, networks, clips, camera
):
    collection = open_collection(database_url=database_url, **networks)
    collection.ingest([camera, clips / "snow-0.mp4", clips / "bounce-0.mp4"])
    # These networks know no meanings, but some word of theirs will favour the square.
    texts = ["snow", "boat", "ball", "video", "photo", "of"]
    found = {text: collection.search(text, 3) for text in texts}
    own = {text: it for text in texts for it in found[text] if it.source == str(camera)}
    text = next(text for text in texts if own[text].peak_end_s - own[text].peak_start_s < 5)
    collection.concepts.add("it", text=text)

    assert (own[text].start_s, own[text].end_s) == (0, 20)
    assert (own[text].peak_start_s, own[text].peak_end_s) == pytest.approx((9, 12), abs=0.75)
    assert all(len({match.shot_id for match in some}) == 3 for some in found.values())
    assert all(collection.search(each, 2) == found[each][:2] for each in texts)
    assert [astuple(it)[:9] for it in found[text]] == [
        astuple(it)[:9] for it in collection.find(Query(concept="it"))
    ]
    asked = [*collection.labels.suggest("it"), *collection.labels.suggest("it", holdout=True)]
    assert {astuple(match)[1:9] for match in asked} == {astuple(it)[1:9] for it in found[text]}


def test_a_long_example_stands_for_what_happens_in_it_or_for_a_time(collection, camera, tmp_path):
    collection.ingest(camera)
    shot_id = shot_of(collection, camera)
    for name, at_s in {"empty": 3, "square": 10.5}.items():
        (tmp_path / f"{name}.jpg").write_bytes(collection.videos.view(shot_id, at_s=at_s))
    collection.ingest([tmp_path / "empty.jpg", tmp_path / "square.jpg"])

    [by_photo] = collection.similar(shot_of(collection, tmp_path / "square.jpg"), 1)
    [by_time] = collection.similar(camera, 1, at_s=20)

    assert concepts_of(collection.similar(shot_id)) == ["square", "empty"]
    assert concepts_of(collection.similar(shot_id, at_s=3)) == ["empty", "square"]
    assert (by_time.peak_end_s, by_time.score, by_time.present) == (20, pytest.approx(1), None)
    assert (by_photo.shot_id, by_photo.peak_start_s) == (shot_id, pytest.approx(9, abs=0.75))
    for example in shot_id, camera:
        with pytest.raises(ShotrankError, match=r"nothing at 21 s.* from 0 to 20 s"):
            collection.similar(example, at_s=21)


def test_a_search_seals_a_long_tail_and_finds_the_same(
    embedded, open_collection, save_network, tiny, monkeypatch
):
    before = embedded.search("snow", 100)
    monkeypatch.setattr(sharding, "LONGEST_TAIL", 10)
    here = open_collection("unlabelled", text_model=embedded.settings.text_model, concurrency=0)

    assert here.search("snow", 100) == embedded.search("snow", 100) == before
    here.ingest(tiny("new.mp4"))
    assert len(here.search("snow", 100)) == 28
    assert count(here, tables.shards) == 1

    network = str(save_network(size=64, seed=1))
    assert (
        len(open_collection("unlabelled", text_model=network, concurrency=0).search("snow", 100))
        == 28
    )
    assert count(here, tables.shards) == 1
