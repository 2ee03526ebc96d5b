import json
import random

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from shotrank import ShotrankError
from shotrank.store.bins import Bin
from shotrank_workers.web.app import create_app
from tests.query import archive
from tests.services import shotrank
from tests.sql import query
from tests.words.films import slideshow


def times(picks):
    return [(it.start_s, it.end_s) for it in picks]


@pytest.fixture
def tape(open_collection, tmp_path):
    collection = open_collection(concurrency=0)
    collection.ingest(path := slideshow(tmp_path / "tape.mp4", 4, 3), id="T-1")
    return collection, path, [it.shot_id for it in collection.videos.shots(path)]


def test_a_bin_keeps_the_order_that_a_list_would(any_collection):
    archive.build(any_collection.store, n_videos=3, most_shots=9)
    bins, rng, expected = any_collection.bins, random.Random(0), []
    shots = any_collection.browse.shots()
    bystander = bins.add("other", shots[0].shot_id)
    for _ in range(60):
        place, action = rng.randint(1, len(expected) + 2), rng.random()
        if action < 0.5 or not expected:
            chosen = bins.add("reel", rng.choice(shots).shot_id, place=place).pick_id
        elif action < 0.8:
            chosen = bins.move(rng.choice(expected), place).pick_id
        else:
            chosen = bins.drop(rng.choice(expected)).pick_id
        is_dropped = action >= 0.8 and expected
        expected = [it for it in expected if it != chosen]
        if not is_dropped:
            expected.insert(place - 1, chosen)

        assert [(it.place, it.pick_id) for it in bins.picks("reel")] == [*enumerate(expected, 1)]

    assert bins.picks("OTHER") == [bystander]


def test_erasing_a_video_closes_the_gaps_of_its_picks(tape, tiny):
    collection, path, shots = tape
    collection.ingest(other := tiny("other.mp4"))
    for shot_id in shots[0], collection.videos.shots(other)[0].shot_id, shots[1]:
        collection.bins.add("reel", shot_id)

    collection.videos.remove(path, erase=True)

    assert query(collection, "SELECT place, source FROM picks") == [(1, str(other))]


def test_a_pick_is_trimmed_across_cuts_but_not_past_its_video(tape):
    collection, _, (first, second, _) = tape
    pick = collection.bins.add("Best  of", second)

    trimmed = collection.bins.trim(pick.pick_id, 3, 99)

    assert (times([pick, trimmed]), trimmed.shot_id, pick.keys) == (
        [(4, 8), (3, 12)],
        first,
        ["T-1"],
    )
    assert collection.bins.add("best of", first, 3, 12) == trimmed
    assert collection.bins.list() == [Bin("Best of", 1, 9)]
    with pytest.raises(ShotrankError, match="Nothing lies from 3 s to 2 s"):
        collection.bins.trim(pick.pick_id, end_s=2)


def test_a_pick_outlasts_a_reindex_and_a_removal(tape):
    collection, path, shots = tape
    pick = collection.bins.add("reel", shots[1], 5, 6)
    collection.reindex(everything=True)
    assert collection.bins.picks("reel") == [pick]

    collection.videos.remove(path)
    [absent] = collection.bins.picks("reel")
    collection.ingest(path)

    assert (absent.shot_id, absent.source) == (None, str(path))
    assert [(it.shot_id, it.start_s) for it in collection.bins.picks("reel")] == [(shots[1], 5)]


def test_a_photo_is_picked_whole(collection, tmp_path):
    Image.new("RGB", (64, 48), "red").save(tmp_path / "a.png")
    collection.ingest(tmp_path / "a.png")
    [shot] = collection.browse.shots()

    pick = collection.bins.add("stills", shot.shot_id, 0, 0)

    assert (pick.shot_id, times([pick])) == (shot.shot_id, [(0, 0)])


def test_a_concepts_pick_is_its_peak_and_knows_when_it_is_marked_wrong(collection):
    archive.build(collection.store, n_videos=2, most_shots=18)
    [best] = collection.top("goal", 1, longer=5)
    pick = collection.bins.add("reel", best.shot_id, concept="GOAL")

    label_id = collection.labels.add(best.shot_id, "goal", positive=False)

    assert (times([pick]), pick.concept) == ([(best.peak_start_s, best.peak_end_s)], "goal")
    assert [it.wrong for it in (pick, *collection.bins.picks("reel"))] == [False, True]
    assert collection.top("goal", 1, longer=5, skip_wrong=True)[0].shot_id != best.shot_id
    collection.labels.undo(label_id)
    assert collection.bins.picks("reel") == [pick]


def test_commands_and_routes_share_the_bins(tape):
    collection, _, shots = tape
    client = TestClient(create_app(collection), base_url="http://localhost:8000")

    def run(*arguments):
        return shotrank("bins", *arguments, home=collection.settings.home).stdout

    _, second = json.loads(run("add", "a/b", shots[0], f"{shots[1]}@5-6.5", "--format", "json"))
    client.patch(f"/api/picks/{second['pick_id']}", json={"end_s": 7, "place": 1})
    client.post("/api/picks", json={"bin": "A/B", "shot_id": shots[2]})
    client.post("/api/bins", json={"bin": "taken"})
    refusal = client.patch("/api/bin", json={"bin": "a/b", "new_name": "TAKEN"})
    client.delete("/api/bin", params={"bin": "taken"})

    assert times(collection.bins.picks("a/b")) == [(5, 7), (0, 4), (8, 12)]
    assert "already" in refusal.json()["detail"]
    assert json.loads(run("--format", "json")) == client.get("/api/bins").json()
    assert client.get("/api/bin", params={"bin": "taken"}).status_code == 404
