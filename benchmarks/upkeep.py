"""The removals, expiries and clean-up that `scale` times on PostgreSQL, in its collection."""

from functools import partial

import sqlalchemy as sa

from benchmarks import bulk
from shotrank.store import rankings, tables, watches
from shotrank.upkeep.expiring import expire_footage

FIRST = 2001
"""The first video that is used. Those before it may have labels."""

FEWEST_SHOTS = 100_000
A_DAY, LONG, LIVE = 200, 400, 1500
"""In generated videos: a day's files; those that are joined into ten hours; and into a stream."""


def execute(store, *statements, **values):
    with store.write("exclusive") as db:
        for statement in statements:
            db.execute(sa.text(statement), values)


def join(store, first, count, *, live=False):
    """Make one video of some, each of which then lasts 88 s. A live one ends now."""
    with store.read() as db:
        video_id = db.scalar(sa.select(tables.videos.c.id).filter_by(source_id=first))
    own = "BETWEEN :first AND :first + :count - 1"
    times = "video_id = :video, start_s = {0} + position * 4, end_s = {0} + (position + {1}) * 4"
    start = "(batch_id - :first) * 88"
    began = f"now() + make_interval(secs => {start} - :count * 88)" if live else "NULL"
    execute(
        store,
        f"UPDATE batches SET video_id = :video WHERE id {own}",
        f"UPDATE windows SET {times.format(start, 1)} WHERE batch_id {own}",
        f"UPDATE shots SET {times.format(start, 'n_windows')}, started_at = {began}"
        f" WHERE batch_id {own}",
        f"DELETE FROM videos WHERE source_id {own} AND id <> :video",
        f"DELETE FROM sources WHERE id {own} AND id <> :first",
        "UPDATE videos SET duration_s = :count * 88 WHERE id = :video",
        video=video_id,
        first=first,
        count=count,
    )
    return video_id


def make_stream(store, first):
    video_id = join(store, first, LIVE, live=True)
    with store.write() as db:
        key = watches.declare(db, "rtsp://camera", None)
    execute(
        store,
        "UPDATE sources SET video_id = NULL, watch = :key WHERE id = :first",
        "INSERT INTO streams (source_id, due_at, video_id, seen_at, caught_up)"
        " VALUES (:first, 0, :video, now(), TRUE)",
        key=key,
        first=first,
        video=video_id,
    )
    return video_id


def put_on_top(store, first):
    """Ten batches then lead every ranking, which loses more than its reserve with them."""
    best = "UPDATE scores SET digits = repeat('9', length(digits)), best = 999999999"
    execute(store, f"{best} WHERE batch_id BETWEEN :first AND :first + 9", first=first)
    with store.write("exclusive") as db:
        rankings.revise(db, range(first, first + 10))


def age_files(store, numbers):
    """Give some files a watch of their own, under which they have had their time."""
    with store.write() as db:
        key = watches.declare(db, "/generated", 30)
    execute(
        store,
        "UPDATE sources SET watch = :key, held_since = date_part('epoch', now())"
        " - 86400 * CASE WHEN id BETWEEN :first AND :last THEN 31 ELSE 1 END WHERE watch = ''",
        key=key,
        first=numbers[0],
        last=numbers[-1],
    )


def add_finished_jobs(store):
    execute(
        store,
        "INSERT INTO jobs (kind, stage, state, queue, priority, source_id, payload, attempts,"
        " strikes, created_at, due_at) SELECT 'ingest', 'score', 'done', 'ingest', 1, id,"
        " json_build_object('video', json_build_object('id', video_id)), 1, 0, 0, 0"
        " FROM sources WHERE video_id IS NOT NULL ON CONFLICT DO NOTHING",
    )


def works(collection):
    """Prepare the collection, and return what is to be done to it, in order, by its title."""
    store, remove = collection.store, collection.videos.remove
    long, leading = (join(store, first, LONG) for first in (FIRST + 300, FIRST + 300 + LONG))
    put_on_top(store, FIRST + 300 + LONG)
    live = make_stream(store, FIRST + 300 + 2 * LONG)
    age_files(store, range(FIRST + 1, FIRST + 1 + A_DAY))
    add_finished_jobs(store)
    execute(store, "ANALYZE sources, videos, jobs, streams")

    def expire_a_day_of_the_stream():
        with store.write() as db:
            watches.declare(db, "rtsp://camera", LIVE * 88 / 86_400 - 1)
        expire_footage(store)

    def clean_up():
        with store.write() as db:
            db.execute(sa.update(tables.concepts).filter_by(id=1).values(active_model_id=None))
        collection.cleanup()

    return {
        "Erasing a video": partial(remove, bulk.source(FIRST), erase=True),
        "Removing a video of ten hours, 8,000 shots": partial(remove, long),
        "The same, if it leads every ranking": partial(remove, leading),
        f"Expiring a day of files: {A_DAY} of 20 shots": partial(expire_footage, store),
        "Expiring a day of a stream: 19,600 shots": expire_a_day_of_the_stream,
        "Expiry with nothing due": partial(expire_footage, store),
        "Erasing the stream's other 10,400 shots": partial(remove, live, erase=True),
        "Cleaning up a model's scores, and a job for each video": clean_up,
    }
