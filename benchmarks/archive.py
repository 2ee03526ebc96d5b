"""A large made-up archive on PostgreSQL, whose embeddings are clustered as real ones are.

A video's pictures lie around a centre of its own. Centres and pictures are both mixed from real
embeddings and some noise, so they keep the real ones' mean, their main directions and their
distance from texts. Videos repeat a few transcripts, of 40 words a minute. A shot has one window.
"""

from datetime import UTC, datetime, timedelta

import numpy as np
import sqlalchemy as sa

from benchmarks.words import VOCABULARY, vocabulary
from shotrank.features.describe import quantise
from shotrank.store import catalogue, concepts, tables, versions, words, words_index
from shotrank.store.sources import source_key
from shotrank.words.cues import Cue

SHOTS_A_BATCH, BATCHES_A_VIDEO = 50, 4
SHOTS_A_VIDEO = SHOTS_A_BATCH * BATCHES_A_VIDEO
LENGTHS_S = np.array([40.0, *np.tile([2.0, 3, 4, 6], 50)[1:]])
"""Of a video's shots."""
ENDS_S = LENGTHS_S.cumsum()
EPOCH, DAYS = datetime(2020, 1, 1, tzinfo=UTC), 1000
PRESENT = {"indoors": 0.3, "goal": 0.01}
"""The share of shots in which each concept is present."""
REELS, TRANSCRIPTS, WORDS_A_CUE, CUE_S = 100, 200, 8, 12.0

_BULK = "shots", "windows", "cues", "passages", words_index.NAME
_MIXES = 2**15


class Archive:
    """What is known of each shot, in the order in which they were made."""

    def __init__(self, n_shots):
        self.rng = rng = np.random.default_rng(0)
        self.n_videos = n_videos = n_shots // SHOTS_A_VIDEO
        self.video_ids = [rng.bytes(12).hex() for _ in range(n_videos)]
        self.videos = np.repeat(np.arange(n_videos), SHOTS_A_VIDEO)
        self.lengths_s = np.tile(LENGTHS_S, n_videos)
        self.scores = {}
        for name, share in PRESENT.items():
            levels = rng.normal(size=n_videos)[self.videos] + rng.normal(size=len(self.videos))
            self.scores[name] = 1 / (1 + np.exp(np.quantile(levels, 1 - share) - levels))
        self.words = vocabulary(rng)
        """The commonest first."""

    def shot_id(self, row):
        video, at = divmod(int(row), SHOTS_A_VIDEO)
        return f"{self.video_ids[video]}_{at}_{at}"

    def pictures(self, real):
        """The codes of some videos' shots at a time, given real unit embeddings."""
        rng, mean = self.rng, real.mean(axis=0)
        shares = rng.dirichlet([0.7] * 3, _MIXES).astype(np.float32) ** 0.5
        mixes = 0.44 * real.std(axis=0) * rng.standard_normal((_MIXES, len(mean)), np.float32)
        for share in shares.T:
            mixes += 0.9 * share[:, None] * (real - mean)[rng.integers(len(real), size=_MIXES)]
        centres, mixes = mean + 0.75 * mixes, 0.66 * 0.5**0.5 * mixes
        for _ in range(self.n_videos):
            first, second = mixes[rng.integers(_MIXES, size=(2, SHOTS_A_VIDEO))]
            yield quantise(centres[rng.integers(_MIXES)] + first + second)

    def store(self, store):
        """All but the sketches. Batches are numbered from 1, so the collection must be empty."""
        with store.write("exclusive") as db:
            self._add_videos(db)
            self._add_scores(db)
            remakes = _without_indexes(db)
            self._add_shots(db)
            self._add_words(db)
            for statement in remakes:
                db.exec_driver_sql(statement)

    def _add_videos(self, db):
        sources, videos, values, batches = [], [], [], []
        for at, video_id in enumerate(self.video_ids):
            name = f"/tapes/{at}.mp4"
            sources.append((at + 1, *[source_key(name)] * 2, name.encode(), name, True, video_id))
            videos.append((video_id, at + 1, 1, 1, ENDS_S[-1], 1, EPOCH + timedelta(at % DAYS)))
            for place, (key, value) in enumerate({"series": at % 3, "reel": at % REELS}.items()):
                values.append((video_id, place, key, value, catalogue.term(key, str(value))))
            first = at * BATCHES_A_VIDEO + 1
            batches += [(first + it, video_id, "[]", "", "{}") for it in range(BATCHES_A_VIDEO)]
        copy(db, "sources (id, key, name_key, location, name, follow_redirects, video_id)", sources)
        columns = "id, source_id, width, height, duration_s, views_version, ingested_at"
        copy(db, f"videos ({columns})", videos)
        copy(db, "metadata_values", values)
        copy(db, "batches (id, video_id, spans, blob, contents)", batches)

    def _add_scores(self, db):
        for name, scores in self.scores.items():
            empty = {"blob": "", "detectors": [], "vocabularies": {}, "method": {}}
            concept_id = concepts.ensure(db, name).id
            model = versions.add_model(db, concept_id, threshold=0.5, **empty)
            db.execute(
                sa.update(tables.concepts).filter_by(id=concept_id), {"active_model_id": model.id}
            )
            points = (scores * 1e9).astype(int).reshape(-1, SHOTS_A_BATCH).tolist()
            rows = (
                (at + 1, model.id, "%09d" * len(own) % tuple(own), max(own))
                for at, own in enumerate(points)
            )
            copy(db, "scores (batch_id, model_id, digits, best)", rows)

    def _add_shots(self, db):
        db.exec_driver_sql("CREATE TEMP TABLE cut (at int, start_s float8, end_s float8)")
        copy(db, "cut", zip(range(SHOTS_A_VIDEO), ENDS_S - LENGTHS_S, ENDS_S, strict=True))
        db.exec_driver_sql(f"""
            INSERT INTO shots (
                id, video_id, batch_id, position, first_frame, last_frame, start_s, end_s, draw
            ) SELECT concat_ws('_', video_id, at, at), video_id, id, mod(at, {SHOTS_A_BATCH}), at,
                at, start_s, end_s, hashint8extended(id, at)
            FROM batches, LATERAL (
                SELECT * FROM cut
                WHERE at / {SHOTS_A_BATCH} = mod(id - 1, {BATCHES_A_VIDEO}) OFFSET 0
            ) own;
            INSERT INTO windows SELECT batch_id, position, id, video_id, start_s, end_s, start_s,
                end_s, TRUE FROM shots
        """)

    def _add_words(self, db):
        """The first videos get theirs as any video does, and the others get copies."""
        chances = 1 / np.arange(1, VOCABULARY + 1)
        starts_s = np.arange(0, ENDS_S[-1] - CUE_S, CUE_S).tolist()
        shape = min(TRANSCRIPTS, self.n_videos), len(starts_s), WORDS_A_CUE
        self.said = self.rng.choice(VOCABULARY, shape, p=chances / chances.sum())
        for video_id, lines in zip(self.video_ids, self.words[self.said].tolist(), strict=False):
            cues = (Cue(at, at + 3, " ".join(it)) for at, it in zip(starts_s, lines, strict=True))
            words.replace(db, video_id, "subtitle", cues)
        count = db.scalar(sa.select(sa.func.max(tables.passages.c.id)))
        db.exec_driver_sql(f"""
            CREATE TEMP TABLE twins AS SELECT own.id, first.id AS first_id,
                (own.source_id - 1) / {TRANSCRIPTS} * {count} AS shift
            FROM videos own JOIN videos first
                ON first.source_id = mod(own.source_id - 1, {TRANSCRIPTS}) + 1
            WHERE own.source_id > {TRANSCRIPTS};
            ANALYZE twins, cues, passages, {words_index.NAME};
            INSERT INTO cues (video_id, kind, track, start_s, end_s, text)
            SELECT twins.id, kind, track, start_s, end_s, text
            FROM twins JOIN cues ON video_id = first_id ORDER BY 1, start_s;
            INSERT INTO {words_index.NAME} SELECT rowid + shift, terms
            FROM twins JOIN passages ON video_id = first_id
                JOIN {words_index.NAME} ON rowid = passages.id;
            INSERT INTO passages SELECT passages.id + shift, twins.id, kind, track, minute, text
            FROM twins JOIN passages ON video_id = first_id ORDER BY 1
        """)


def copy(db, target, rows, types=None):
    """In binary, if the columns' `types` are given."""
    statement = f"COPY {target} FROM STDIN {'(FORMAT BINARY)' if types else ''}"
    with db.connection.cursor() as cursor, cursor.copy(statement) as sink:
        if types:
            sink.set_types(types)
        for row in rows:
            sink.write_row(row)


def _without_indexes(db):
    """Drop those of the large tables that are not keys. Returns what makes them again."""
    own = sa.text(
        "SELECT indexname, indexdef FROM pg_indexes"
        " WHERE tablename = ANY(:names) AND indexname NOT LIKE '%pkey'"
    )
    found = db.execute(own, {"names": list(_BULK)}).all()
    for name, _ in found:
        db.exec_driver_sql(f"DROP INDEX {name}")
    return [statement for _, statement in found]
