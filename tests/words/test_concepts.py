"""A text concept ranks the shots in which its text is said or shown."""

import json

import numpy as np
import pytest

from shotrank.store import concepts, transcriptions, versions
from shotrank.training.holdout import try_version
from shotrank.training.judgements import Examples
from shotrank.words.cues import Cue
from tests.receiver import Receiver
from tests.sql import query, results
from tests.words.films import spoken, write


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


def present(collection, concept="beacon"):
    return [(it.start_s, it.score) for it in collection.top(concept) if it.present]


def scores_as_measured(collection, shot_ids):
    """Those that the hold-out figures would rest on."""
    with collection.store.read() as db:
        model = versions.get_model(db, concepts.find(db, "beacon").active_model_id)
    ids, every = np.array(shot_ids), np.ones(len(shot_ids), bool)
    examples = Examples.of_shots(
        shot_ids=ids, positive=~every, groups=ids, held_out=every, borrowed=~every
    )
    return try_version(collection.store, model, examples).scores.tolist()


def test_words_move_a_ranking_whenever_they_come_and_go(
    without_neural, any_collection, film, receiver
):
    collection = any_collection
    collection.ingest(film)
    write(collection, film, "speech", [spoken(21, "nothing but a light house keeper")])
    write(collection, film, "screen", [Cue(41, 43, "lighthorse")])
    collection.concepts.add("beacon", text="a lighthouse")
    collection.alerts.add("beacon", receiver.url)
    assert present(collection) == [(20, 0.81)]
    before = results(collection)

    for _ in range(2):
        write(collection, film, "subtitle", [Cue(61, 63, "Two lighthouses!")])
        write(collection, film, "screen", [Cue(8, 12, "LIGHTHOUSE")])
    worded = present(collection)

    assert [start_s for start_s, _ in worded] == [20, 60, 0, 10]
    [moment] = [it for it in collection.moments("beacon") if it.shot_id.endswith("_60_69")]
    assert moment.start_s <= 61 < 63 <= moment.end_s
    told = [json.loads(body)["data"] for (body,) in query(collection, "SELECT body FROM alerts")]
    assert sorted(it["start_s"] // 10 for it in told) == [0, 1, 6]

    collection.reindex(everything=True)
    assert present(collection) == worded

    [(cue_id,)] = query(collection, "SELECT id FROM cues WHERE kind = 'screen'")
    with collection.store.write("exclusive") as db:
        transcriptions.prolong(db, cue_id, 35)  # As a stream's caption is, while it stays.
    assert present(collection) == [*worded, (30, worded[-1][1])]

    for kind in "subtitle", "screen":
        write(collection, film, kind, [])
    assert results(collection) == before


def test_a_persons_no_overrules_words_until_it_is_undone(
    without_neural, any_collection, film, receiver, tmp_path
):
    collection = any_collection
    collection.ingest(film)
    cues = [Cue(8, 12, "the lighthouse"), Cue(21, 23, "a lighthouse")]
    write(collection, film, "subtitle", cues)
    for name in "beacon", "tower":
        collection.concepts.add(name, text="lighthouse")
    collection.alerts.add("beacon", receiver.url)
    before = present(collection)
    assert before == [(0, 0.8), (10, 0.8), (20, 0.8)]

    shot_ids = [shot.shot_id for shot in collection.videos.shots(film)]
    label_id = collection.labels.add(shot_ids[1], "beacon", False)
    assert scores_as_measured(collection, shot_ids[:3]) == [0.8] * 3
    assert (present(collection), present(collection, "tower")) == (before[::2], before)
    write(collection, film, "subtitle", cues)
    assert present(collection) == before[::2]

    with (exported := tmp_path / "labels.csv").open("w", newline="") as out:
        collection.labels.export(out)
    collection.labels.undo(label_id)
    assert present(collection) == before
    collection.labels.import_file(exported)
    assert present(collection) == before[::2]
    collection.labels.remove_file(exported)
    assert present(collection) == before
    assert not query(collection, "SELECT body FROM alerts")


@pytest.mark.usefixtures("without_neural")
def test_words_outlast_retraining_and_rollback(trained, clips):
    said = clips / "bounce-0.mp4"
    write(trained, said, "speech", [Cue(0, 1, "it will snow tonight")])
    trained.concepts.add("snow", text="snow")
    [shot] = trained.videos.shots(said)

    def standing():
        [own] = [it for it in trained.top("snow", 100) if it.shot_id == shot.shot_id]
        return own.model_version, own.present

    assert standing() == (2, True)
    trained.train("snow", force=True)
    assert standing() == (3, True)
    write(trained, said, "speech", [])
    assert standing() == (3, False)
    trained.models.rollback("snow")
    assert standing() == (2, False)
