"""Words come and go with their video."""

import subprocess

from shotrank.store import words
from shotrank.words.cues import Cue, Word
from tests.sql import query
from tests.words.films import write

TEXT = "SELECT kind, start_s, text FROM video_text ORDER BY kind, start_s"


def test_cues_are_replaced_by_kind_and_range_and_go_with_their_video(
    open_collection, database_url, tiny
):
    collection = open_collection(database_url=database_url, concurrency=0)
    collection.ingest(path := tiny("a.mp4"))
    timed = Cue(0, 1, "one two", (Word(0, 0.5, "one"), Word(0.5, 1, " two")))
    write(collection, path, "speech", [timed, Cue(70, 71, "old"), Cue(140, 141, "...")])
    write(collection, path, "screen", [Cue(70, 71, "shown")])
    video_id = write(
        collection, path, "speech", [Cue(61, 62, " n\0ew "), Cue(63, 64, " ")], 60, 140
    )
    collection.reindex(everything=True)

    assert query(collection, TEXT) == [
        ("screen", 70, "shown"),
        ("speech", 0, "one two"),
        ("speech", 61, "new"),
        ("speech", 140, "..."),
    ]
    with collection.store.read() as db:
        assert words.of_video(db, video_id, "speech", 0, 60) == [timed]

    collection.videos.remove(path)
    with collection.store.write("exclusive") as db:
        assert not words.replace(db, video_id, "speech", [timed])
    assert query(collection, "SELECT id FROM cues UNION SELECT id FROM passages") == []


def test_erasing_leaves_no_word_in_the_file(open_collection, tiny):
    collection = open_collection(concurrency=0)
    for seed, text in enumerate(["qzxjvk wombat", "kept wombat"]):
        collection.ingest(path := tiny(f"{seed}.mp4", seed))
        write(collection, path, "speech", [Cue(0, 1, f"earlier {text}s")])
        write(collection, path, "speech", [Cue(0, 1, text)])

    collection.videos.remove(path.with_name("0.mp4"), erase=True)

    # Closing a descriptor of the database would drop this process's locks on it.
    content = subprocess.check_output(["cat", *collection.settings.home.glob("shotrank.db*")])
    assert b"kept wombat" in content
    assert b"jvk" not in content
