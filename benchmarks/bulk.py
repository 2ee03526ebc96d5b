"""A large collection, loaded in bulk.

Every video has 20 shots, the last of which has three windows, and every hundredth is live. Scores
are clustered: most of their spread is between videos, and within one they drift from window to
window. Concepts are present in 0.1% to 10% of the windows.
"""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import numpy as np
import sqlalchemy as sa

from benchmarks import generated
from shotrank.evidence.batches import Place
from shotrank.evidence.codes import store_codes
from shotrank.media.evidence import KINDS, forms, marks
from shotrank.media.shots import CUTS_VERSION, WINDOWS_VERSION, Span
from shotrank.store import catalogue, rankings, tables, videos
from shotrank.store.points import DIGITS, POINTS
from shotrank.store.sources import source_key
from tests.services import Postgres

SHOTS, WINDOWS = 20, 22
SPANS = [
    Span(100, 4.0 * at, 4.0 * at + 4, 4.0 * at, 4.0 * at + 4, at < SHOTS, at < SHOTS, not in_long)
    for at in range(WINDOWS)
    for in_long in [SHOTS - 1 <= at < WINDOWS - 1]
]
SHARES = 0.001, 0.003, 0.01, 0.03, 0.1
"""Of the windows, those in which each concept in turn is present."""
METADATA = {"series": 3, "reel": 50, "tape": 1000}
"""How many values each key takes, from "0" up."""
EPOCH, DAYS = datetime(2024, 1, 1, tzinfo=UTC), 1000
PACKS = 1000
"""Batches take turns at so many blobs of features, which is far more than a processor caches."""
POSITIVE_ONE_IN = 50

_LAYOUT = sa.Table(
    "layout",
    sa.MetaData(),
    *(sa.Column(name, sa.Integer) for name in ("position", "shot", "n_windows", "first", "last")),
    prefixes=["TEMPORARY"],
)


class RoomyPostgres(Postgres):
    """With the settings of docker-compose.yml."""

    def command(self):
        return [*super().command(), "-c", "shared_buffers=1GB"]


def source(number):
    return f"/generated/{number % 100}/{number}.mp4"


def fill(store, n_shots):
    """Give a collection that has only models its footage, with every model's scores."""
    rng, n_videos = np.random.default_rng(0), n_shots // SHOTS
    with store.write() as db:
        if db.dialect.name == "postgresql":
            db.exec_driver_sql("SET LOCAL work_mem = '1GB'; SET LOCAL maintenance_work_mem = '1GB'")
        _add_videos(db, rng, n_videos)
        _add_shots(db)
        _add_scores(db, rng, n_videos)
    _add_features(store, rng, n_videos)
    if store.engine.dialect.name == "postgresql":  # As its autovacuum would have.
        with store.read() as db:
            db.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")
    with store.write("exclusive") as db:
        for concept_id in db.scalars(sa.select(tables.concepts.c.id)).all():
            rankings.rebuild(db, concept_id)
        if db.dialect.name == "postgresql":
            db.exec_driver_sql("ANALYZE rankings; CHECKPOINT")


def _load(db, table, names, rows):
    if db.dialect.name == "sqlite":
        db.execute(sa.insert(table), [dict(zip(names, row, strict=True)) for row in rows])
        return
    with db.connection.cursor().copy(f"COPY {table} ({', '.join(names)}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


@contextmanager
def _unindexed(db, table):
    for index in table.indexes:
        index.drop(db)
    yield
    for index in table.indexes:
        index.create(db)


def _add_videos(db, rng, n_videos):
    """Sources and batches are numbered alike, from 1. Shots of a video have one length."""
    ids = dict(enumerate((rng.bytes(12).hex() for _ in range(n_videos)), 1))
    places = ((source(number), video_id) for number, video_id in ids.items())
    _load(
        db,
        tables.sources,
        ["key", "name_key", "location", "name", "follow_redirects", "video_id"],
        ((*[source_key(at)] * 2, at.encode(), at, True, video_id) for at, video_id in places),
    )
    lengths_s = (rng.lognormal(1, 0.5, n_videos) * WINDOWS).tolist()
    alike = {"width": 1280, "height": 720, "rate_numerator": 25, "rate_denominator": 1}
    alike |= {"views_version": CUTS_VERSION, "windows_version": WINDOWS_VERSION, "tags_read": True}
    _load(
        db,
        tables.videos,
        ["id", "source_id", "duration_s", "ingested_at", *alike],
        (
            (
                video_id,
                number,
                length_s,
                EPOCH + timedelta(DAYS * number / n_videos),
                *alike.values(),
            )
            for (number, video_id), length_s in zip(ids.items(), lengths_s, strict=True)
        ),
    )
    values = rng.integers(list(METADATA.values()), size=(n_videos, len(METADATA))).astype(str)
    _load(
        db,
        tables.metadata_values,
        ["video_id", "place", "key", "value", "term"],
        (
            (video_id, place, key, value, catalogue.term(key, value))
            for video_id, own in zip(ids.values(), values.tolist(), strict=True)
            for place, (key, value) in enumerate(zip(METADATA, own, strict=True))
        ),
    )
    names = [f"{at}/{name}" for at in range(WINDOWS) for name in forms()]
    edges = rng.integers(10_000, size=len(names) + 1).cumsum().tolist()
    contents = {name: edges[at : at + 2] for at, name in enumerate(names)}
    batch = {"spans": SPANS, "blob": "", "contents": contents, "kinds": marks(KINDS)}
    db.execute(sa.insert(tables.batches), batch | {"video_id": ids[1]})
    rest = sa.select(tables.videos.c.id, *tables.batches.c[*batch]).select_from(
        tables.videos.join(tables.batches, tables.videos.c.source_id > 1)
    )
    db.execute(
        sa.insert(tables.batches).from_select(
            ["video_id", *batch], rest.order_by(tables.videos.c.source_id)
        )
    )


def _add_shots(db):
    _LAYOUT.create(db)
    layout = [
        (
            shot["position"] + at,
            *map(shot.get, ("position", "n_windows", "first_frame", "last_frame")),
        )
        for shot in videos.shot_rows("", 0, SPANS, 0)
        for at in range(shot["n_windows"])
    ]
    _load(db, _LAYOUT, _LAYOUT.c.keys(), layout)
    video, part = tables.videos.c, _LAYOUT.c
    shot_id = video.id + "_" + sa.cast(part.first, sa.Text) + "_" + sa.cast(part.last, sa.Text)
    start_s = video.duration_s / WINDOWS * part.position
    end_s = video.duration_s / WINDOWS * (part.position + 1)
    shared = {"video_id": video.id, "batch_id": video.source_id, "position": part.position}
    shots = {
        "id": shot_id,
        "first_frame": part.first,
        "last_frame": part.last,
        "n_windows": part.n_windows,
        "end_s": video.duration_s / WINDOWS * (part.position + part.n_windows),
        "started_at": sa.case((video.source_id % 100 == 0, video.ingested_at)),
        "draw": (video.source_id * WINDOWS + part.position) * 2_654_435_761 % 2**32,
    }
    windows = {"shot_id": shot_id, "starts_take": part.position == part.shot}
    windows |= {"end_s": end_s, "peak_start_s": start_s, "peak_end_s": end_s}
    for table, own, which in (
        (tables.shots, shots, part.position == part.shot),
        (tables.windows, windows, sa.true()),
    ):
        columns = shared | {"start_s": start_s} | own
        rows = sa.select(*(it.label(name) for name, it in columns.items()))
        rows = rows.select_from(tables.videos.join(_LAYOUT, which))
        rows = rows.order_by(video.source_id, part.position)
        with _unindexed(db, table):
            db.execute(sa.insert(table).from_select(list(columns), rows))
    _LAYOUT.drop(db)


def _add_scores(db, rng, n_videos):
    """Models of one share have the same rows of scores, but each for other videos."""
    models = db.execute(sa.select(*tables.models.c["id", "concept_id"]).order_by("id")).all()
    pools = np.stack([_score_fields(rng, n_videos, share) for share in SHARES])
    model_ids, concept_ids = np.transpose(models)
    shifts = rng.integers(n_videos, size=len(models))
    db.execute(sa.update(tables.models).values(threshold=0.5))
    names = "batch_id, model_id, digits, best"
    with _unindexed(db, tables.scores):
        for numbers in np.array_split(np.arange(1, n_videos + 1), n_videos // 1000 + 1):
            own = pools[(concept_ids - 1) % len(SHARES), (numbers[:, None] + shifts) % n_videos]
            keys = (
                _field(it[..., None]) for it in np.broadcast_arrays(numbers[:, None], model_ids)
            )
            text = np.concatenate([*keys, own], axis=-1).tobytes()
            if db.dialect.name == "sqlite":
                rows = [tuple(line.split()) for line in text.decode().splitlines()]
                db.exec_driver_sql(f"INSERT INTO scores ({names}) VALUES (?, ?, ?, ?)", rows)
            else:
                with db.connection.cursor().copy(f"COPY scores ({names}) FROM STDIN") as copy:
                    copy.write(text)


def _score_fields(rng, n_videos, share):
    logits = rng.normal(size=(n_videos, WINDOWS))
    for at in range(1, WINDOWS):
        logits[:, at] = 0.8 * logits[:, at - 1] + 0.6 * logits[:, at]
    logits = 1.2 * logits + 1.6 * rng.normal(size=(n_videos, 1))
    points = (POINTS / (1 + np.exp(np.quantile(logits, 1 - share) - logits))).astype(np.int32)
    return np.hstack([_field(points), _field(points.max(axis=1, keepdims=True), "\n")])


def _field(numbers, end="\t"):
    """The numbers along the last axis, as one field of text."""
    powers = 10 ** np.arange(DIGITS - 1, -1, -1, dtype=np.int32)
    digits = (numbers[..., None].astype(np.int32) // powers % 10 + ord("0")).astype(np.uint8)
    digits = digits.reshape(*numbers.shape[:-1], -1)
    return np.concatenate([digits, np.full_like(digits[..., :1], ord(end))], axis=-1)


def _add_features(store, rng, n_videos):
    """Every 50th shot has a faint pattern in its features, for retraining to find."""
    patterns = {key: generated.random_codes(1, key, rng) for key in generated.KEYS.values()}
    for number in range(1, min(PACKS, n_videos) + 1):
        marked = (number * SHOTS + np.arange(WINDOWS).clip(0, SHOTS - 1)) % POSITIVE_ONE_IN == 0
        codes = {key: generated.random_codes(WINDOWS, key, rng) for key in patterns}
        for key, values in codes.items():
            values[marked, ::20] = patterns[key][:, ::20]
        store_codes(store, [Place(number, at) for at in range(WINDOWS)], codes)
    pack, batch = tables.feature_packs.c, tables.batches.c
    shared = [column for column in pack if column.name not in ("id", "batch_id")]
    rest = sa.select(batch.id, *shared).where(
        batch.id > PACKS, pack.batch_id == (batch.id - 1) % PACKS + 1
    )
    with store.write() as db:
        copies = rest.order_by(batch.id)
        db.execute(sa.insert(tables.feature_packs).from_select([pack.batch_id, *shared], copies))
