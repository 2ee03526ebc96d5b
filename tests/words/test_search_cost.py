"""A search of words on SQLite, whose planner has no statistics, by the steps that it takes."""

from itertools import count

from shotrank.store import words, words_search
from shotrank.store.selection import EVERYTHING
from shotrank.words.cues import Cue
from shotrank.words.query import Wording
from tests.query import archive


def steps(store, text):
    counter = count()
    with store.read() as db:
        db.connection.driver_connection.set_progress_handler(lambda: next(counter) < 0, 10)
        hits = words_search.best(
            db, Wording.of(text).readings(), ("speech", "subtitle"), EVERYTHING, 1
        )
    assert hits
    return next(counter)


def test_a_rare_word_takes_no_more_among_ten_times_the_passages(collection, monkeypatch):
    monkeypatch.setattr(words_search, "TRIED_AT_ONCE", 10)
    store = collection.store
    archive.build(store, n_videos=20, most_shots=18)
    first, *others = sorted(video.video_id for video in collection.videos.list())

    def talk(video_id, minutes, line):
        with store.write("exclusive") as db:
            cues = [Cue(60 * at, 60 * at + 1, line) for at in range(minutes)]
            words.replace(db, video_id, "speech", cues)

    taken = []
    talk(first, 1, "zebra drizzle")
    talk(others[0], 20, "drizzle")
    for some in others[1:2], others[2:]:
        for video_id in some:
            talk(video_id, 50, "drizzle")
        taken.append(steps(store, "zebra"))

    assert taken[1] < 1.2 * taken[0]
