"""Promotions on PostgreSQL, while other connections publish shots."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import sqlalchemy as sa

from benchmarks import generated
from shotrank.evidence.batches import places_in
from shotrank.evidence.codes import store_codes
from shotrank.ingest.publishing import publish
from shotrank.store import batches, rankings, sources, tables, videos

DEPTH, SHOTS = 30, 6
SCORED = """
    SELECT score, shot_id FROM video_shots LEFT JOIN shot_scores USING (shot_id)
    ORDER BY score DESC NULLS FIRST, shot_id LIMIT :n
"""
RANKED = "SELECT score, shot_id FROM ranked_shots ORDER BY rank LIMIT :n"


def publish_video(store, rng):
    video_id = rng.bytes(12).hex()
    with store.write() as db:
        sources.register(db, [sources.Request(f"/{video_id}")])
        source_id = db.scalar(sa.select(tables.sources.c.id).filter_by(name=f"/{video_id}"))
        spans = [(1, at, at + 1) for at in range(SHOTS)]
        staged = batches.stage(db, [{"spans": spans, "blob": "", "contents": {}}], None)
    codes = {key: generated.random_codes(SHOTS, key, rng) for key in generated.KEYS.values()}
    store_codes(store, places_in(staged), codes)

    def show(db):
        row = {"id": video_id, "source_id": source_id, "duration_s": SHOTS, "views_version": 1}
        videos.add(db, row | {"width": 1, "height": 1})
        videos.add_shots(db, video_id, staged)
        return True

    while not publish(store, staged, "shared", show):
        pass


def test_every_shot_is_ranked_by_the_active_model_at_all_times(
    open_collection, postgres, monkeypatch
):
    monkeypatch.setattr(rankings, "DEPTH", DEPTH)
    monkeypatch.setattr(rankings, "KEPT", DEPTH + 2)
    monkeypatch.setattr(rankings, "_MERGES_PER_TRIM", 2)
    collection = open_collection(database_url=postgres.new_database())
    store, rng, over = collection.store, np.random.default_rng(0), threading.Event()
    generated.add_vocabularies(store)
    generated.add_concepts(store, 1)
    for _ in range(10):
        publish_video(store, rng)

    def check():
        with store.snapshot() as db:
            ranked, scored = (
                db.execute(sa.text(it), {"n": DEPTH}).all() for it in (RANKED, SCORED)
            )
        assert ranked == scored
        return ranked

    def keep_publishing(seed):
        own = np.random.default_rng(seed)
        while not over.is_set():
            publish_video(store, own)
            check()

    with ThreadPoolExecutor() as threads:
        publishers = [threads.submit(keep_publishing, seed) for seed in (1, 2)]
        try:
            for _ in range(2):
                version = generated.add_model(store, "concept 0", rng).version
                collection.models.promote("concept 0", version)
                for _, shot_id in check()[:3]:
                    with store.write("exclusive") as db:
                        videos.remove(db, shot_id.partition("_")[0])
                collection.models.rollback("concept 0")
        finally:
            over.set()
        for publisher in publishers:
            publisher.result()

    assert len(check()) == DEPTH
    assert [it.state for it in collection.models.list("concept 0")] == ["active", *["inactive"] * 2]
