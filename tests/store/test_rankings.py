"""Rankings against a full sort, with made-up scores that tie often."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import sqlalchemy as sa

from shotrank.store import (
    concepts,
    rankings,
    sources,
    tables,
    versions,
    videos,
    words,
    words_scores,
)
from shotrank.words.cues import Cue
from tests.sql import query

NAMES = ("a", "b")


class World:
    """Writes to the store as the pipeline does, without any footage."""

    def __init__(self, store, seed):
        self.store, self.rng = store, np.random.default_rng(seed)
        self.sizes = {}  # Of each video's batch, by video and batch id.

    def scores(self, batch_id, size, model_ids):
        values = self.rng.integers(0, 40, (size, len(model_ids))) / 39
        return rankings.score_rows(batch_id, model_ids, values)

    def ingest(self):
        video_id, size = self.rng.bytes(12).hex(), int(self.rng.integers(1, 900))
        spans = [(1, at, at + 1) for at in range(size)]
        with self.store.write("shared") as db:
            sources.register(db, [sources.Request(f"/{video_id}")])
            source_id = db.scalar(sa.select(sa.func.max(tables.sources.c.id)))
            video = {"id": video_id, "source_id": source_id, "duration_s": size}
            db.execute(sa.insert(tables.videos), dict(video, width=1, height=1, views_version=1))
            batch = {"video_id": video_id, "spans": [], "blob": "", "contents": {}}
            batch_id = db.scalar(sa.insert(tables.batches).returning(tables.batches.c.id), batch)
            videos.add_shots(db, video_id, [SimpleNamespace(id=batch_id, spans=spans)])
            rankings.add_scores(db, self.scores(batch_id, size, versions.models_in_force(db)))
            for concept_id in rankings.merge(db, [batch_id]):
                rankings.trim(db, concept_id)
        self.sizes[video_id, batch_id] = size

    def remove(self):
        if self.sizes:
            key = list(self.sizes)[self.rng.integers(len(self.sizes))]
            del self.sizes[key]
            with self.store.write("exclusive") as db:
                videos.remove(db, key[0])

    def say(self):
        """Words come, or go, and with them the scores of many shots."""
        for video_id, _ in list(self.sizes)[-1:]:
            cues = [Cue(0, int(self.rng.integers(900)), "ahoy")] * int(self.rng.integers(2))
            with self.store.write("exclusive") as db:
                words.replace(db, video_id, "speech", cues)

    def promote(self):
        with self.store.write("exclusive") as db:
            concept = concepts.ensure(db, str(self.rng.choice(NAMES)))
            empty = {"blob": "", "detectors": [], "vocabularies": {}, "method": {}}
            model = versions.add_model(db, concept.id, text="ahoy", threshold=1, **empty)
            versions.nominate(db, model, job_id=1)
            for (_, batch_id), size in self.sizes.items():
                rankings.add_scores(db, self.scores(batch_id, size, [model.id]))
                words_scores.apply(db, [batch_id], [model.id])
            versions.switch(db, model.id, job_id=1, rollback=False)


@pytest.mark.parametrize("seed", range(2))
def test_rankings_equal_a_full_sort_after_any_order_of_changes(any_collection, seed):
    random.seed(seed)
    world = World(any_collection.store, seed)
    longest = 0
    changes = [world.ingest, world.remove, world.promote, world.say]
    for change in random.choices(changes, [7, 3, 2, 4], k=50):
        change()

        for name in NAMES:
            own = f"WHERE concept = '{name}'"
            scored = query(any_collection, f"SELECT score, shot_id FROM shot_scores {own}")
            ranked = query(any_collection, f"SELECT rank, score, shot_id FROM ranked_shots {own}")
            best = sorted(scored, key=lambda row: (-row[0], row[1]))[:2000]
            assert sorted(ranked) == [(rank, *row) for rank, row in enumerate(best, 1)]
            longest = max(longest, len(scored))
    assert longest > rankings.KEPT


def test_scores_keep_nine_decimals_within_zero_and_one():
    [row] = rankings.score_rows(1, [2], np.array([[0.0], [0.1234567894], [1.0]]))

    assert row["digits"] == "000000000" + "123456789" + "999999999"
