import shutil
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from shotrank.errors import ShotrankError
from shotrank.flows import ListSource
from shotrank.formats import fields
from shotrank.store import jobs, tables
from shotrank.store.sources import Request
from tests.media.test_dates import MORNING, write_tagged
from tests.sql import query

TAGGED_AT = datetime.fromisoformat(MORNING)


@pytest.fixture
def archive(open_collection, database_url):
    return open_collection(database_url=database_url, concurrency=0)


@pytest.fixture
def tape(tmp_path):
    return write_tagged(tmp_path / "tape.mp4", creation_time=MORNING)


def said(collection, video):
    entry = collection.metadata.show(video)
    sql = "SELECT key, value FROM video_metadata WHERE video_id = :id"
    assert dict(query(collection, sql, id=collection.videos.get(video).video_id)) == entry.metadata
    return entry.metadata


def test_metadata_reaches_a_video_whatever_became_of_its_file(archive, tiny, tmp_path):
    first = tiny("a.mp4")
    archive.ingest(first, meta={"Camera": "north"}, wait=False)
    archive.ingest(first, meta={"reel": 7})
    assert said(archive, first) == {"Camera": "north", "reel": "7"}

    assert archive.ingest(first, meta={"CAMERA": "south"}).job_ids == []
    archive.ingest(copy := shutil.copy(first, tmp_path / "copy.mp4"), meta={"copy": "yes"})
    archive.ingest(moved := first.rename(tmp_path / "moved.mp4"), meta={"reel": ""})
    assert said(archive, moved) == {"CAMERA": "south", "copy": "yes"}

    tiny("moved.mp4", seed=1)
    archive.ingest(moved, meta={"copy": "no"})
    archive.reindex(everything=True)
    assert said(archive, moved) == {"CAMERA": "south", "copy": "no"}
    assert said(archive, copy) == {"CAMERA": "south", "copy": "yes"}


def test_a_file_that_becomes_a_copy_gives_the_original_nothing(archive, tiny):
    archive.ingest(one := tiny("one.mp4"), meta={"title": "One"})
    archive.ingest(other := tiny("other.mp4", seed=1))

    archive.ingest(shutil.copy(other, one))

    assert said(archive, other) == {}


def test_new_footage_in_the_place_of_a_moved_file_starts_afresh(archive, tiny, tmp_path):
    archive.ingest(card := tiny("GOPR0001.mp4"), meta={"title": "One"})
    archive.ingest(kept := card.rename(tmp_path / "kept.mp4"))

    archive.ingest(tiny("GOPR0001.mp4", seed=1))

    assert [said(archive, it) for it in (kept, card)] == [{"title": "One"}, {}]


def test_what_was_changed_by_hand_is_not_put_back(archive, tiny):
    archive.ingest(path := tiny("a.mp4"), meta={"camera": "north", "reel": "7"})
    archive.metadata.set(path, {"camera": "south"})
    for _ in range(2):
        archive.metadata.unset(path, ["REEL", "reel"])

    path.touch()
    archive.ingest(path)
    watched = Request(str(path), meta={"camera": "north", "site": "quay"})
    archive.enqueue([watched], only_new=True)

    assert said(archive, path) == {"camera": "south", "site": "quay"}


def test_metadata_outlasts_a_removal_but_not_erasing(archive, tiny):
    archive.ingest(path := tiny("a.mp4"), meta={"donor": "A. Private", "date": "1987-06-14"})
    archive.videos.remove(path)
    assert (query(archive, "SELECT * FROM video_metadata"), archive.metadata.list()) == ([], [])
    archive.ingest(path)
    assert archive.videos.get(path).recorded_at.year == 1987

    archive.videos.remove(path, erase=True)

    everything = [query(archive, f"SELECT * FROM {name}") for name in tables.metadata.tables]
    assert "Private" not in repr(everything)


def test_a_users_date_beats_the_files_and_a_reindex_keeps_both(archive, tape):
    before = datetime.now(UTC)
    archive.ingest(tape)
    first = archive.videos.get(tape)
    assert first.recorded_at == TAGGED_AT
    assert before <= first.ingested_at <= datetime.now(UTC)

    archive.metadata.set(tape, {"Date": "unknown", "recorded_at": "1987-06-14T18:30+02:00"})
    archive.reindex(everything=True)
    second = archive.videos.get(tape)
    assert second.recorded_at == datetime(1987, 6, 14, 16, 30, tzinfo=UTC)
    assert second.ingested_at == first.ingested_at

    assert archive.metadata.unset(tape, "Recorded_At").recorded_at == TAGGED_AT


def test_reindex_dates_an_older_video_and_cuts_nothing(archive, tape):
    archive.ingest(tape)
    with archive.store.write() as db:
        db.execute(
            sa.text("UPDATE videos SET recorded_at = NULL, tagged_at = NULL, tags_read = NULL")
        )
    batches = query(archive, "SELECT id FROM batches")

    assert archive.reindex().failed == {}

    assert archive.videos.get(tape).recorded_at == TAGGED_AT
    assert query(archive, "SELECT id FROM batches") == batches
    assert archive.reindex().job_ids == []


def test_keys_in_use_are_counted_without_case(archive, tiny):
    for seed, meta in enumerate([{"Site": "Quay"}, {"Site": "Quay", "n": "1"}, {"SITE": "mill"}]):
        archive.ingest(tiny(f"{seed}.mp4", seed), meta=meta)

    site, n = archive.metadata.list()

    assert (site.key, site.videos, site.distinct, n.key) == ("Site", 3, 2, "n")
    assert [(it.value, it.videos) for it in site.values] == [("Quay", 2), ("mill", 1)]
    assert [it.values for it in archive.metadata.list("site", 1)] == [site.values[:1]]


@pytest.mark.parametrize(
    ("meta", "cause"),
    [
        ({" ": "a"}, "key is some text"),
        ({"a=b": "c"}, "holds '='"),
        ({"k" * (fields.MAX_KEY_LENGTH + 1): "a"}, "over 100 characters"),
        ({"a": "v" * (fields.MAX_VALUE_LENGTH + 1)}, "limit is 10,000"),
        ({f"k{n}": "a" for n in range(fields.MAX_KEYS + 1)}, "limit is 100"),
        ({"a": "\0"}, "not printable"),
        ({"a": "\udc80"}, "not printable"),
        ({"a": ["b"]}, "must be text"),
        ({"a": "b", "A": "c"}, "given twice"),
        ({"recorded_at": "soon"}, "no date"),
        ({"Date": "03/05/1987"}, "day may be its month"),
        ("a=b", "maps keys to values"),
    ],
)
def test_bad_metadata_is_refused_before_anything_is_queued(collection, tiny, meta, cause):
    with pytest.raises(ShotrankError, match=cause):
        collection.ingest(tiny("a.mp4"), meta=meta)
    assert collection.videos.list() == []


def test_keys_cannot_be_piled_up_past_the_limit(archive, tiny):
    archive.ingest(path := tiny("a.mp4"), meta={f"k{n}": "a" for n in range(fields.MAX_KEYS)})

    with pytest.raises(ShotrankError, match="limit is 100"):
        archive.metadata.set(path, {"more": "a"})


def test_a_message_with_bad_metadata_fails_where_its_sender_can_see(archive, tiny):
    archive.ingest(stored := tiny("stored.mp4"))
    with archive.store.write() as db:
        orders = (
            ListSource(location=str(it), meta={"a": []}) for it in (stored, tiny("new.mp4", 1))
        )
        job_ids = [jobs.enqueue(db, order, "ingest") for order in orders]

    archive.jobs.wait(job_ids)

    assert ["must be text" in job.error for job in archive.jobs.list("failed")] == [True, True]
