"""The views over windows, against the same rules written out plainly."""

from dataclasses import astuple

import numpy as np
import pytest
import sqlalchemy as sa

from shotrank.media.shots import Span, runs
from shotrank.store import batches, concepts, rankings, sources, tables, versions, videos
from shotrank.store.moments import in_batches
from tests.sql import query

MODEL = {"blob": "", "detectors": [], "vocabularies": {}, "method": {}, "threshold": 0.5}


def add_video(db, video_id, model_ids, rng):
    """Returns each window's span, with its score under each model."""
    sources.register(db, [sources.Request(f"/{video_id}")])
    row = {"id": video_id, "source_id": db.scalar(sa.select(sa.func.max(tables.sources.c.id)))}
    videos.add(db, row | {"duration_s": 80, "width": 1, "height": 1, "views_version": 1})
    breaks = [2, *rng.choice(3, 39, p=[0.7, 0.15, 0.15]).tolist()]
    spans = [
        Span(50, 2 * at, 2 * at + 2, 2 * at - 0.5, 2 * at + 2.5, kind > 0, kind > 1)
        for at, kind in enumerate(breaks)
    ]
    values = rng.integers(0, 10, (len(spans), len(model_ids))) / 10
    shots = list(runs(range(len(spans)), lambda at: spans[at].starts_shot))
    for some in filter(None, (sum(shots[:3], []), sum(shots[3:], []))):  # noqa: RUF017
        batch = {"spans": [spans[at] for at in some], "blob": "", "contents": {}}
        [staged] = batches.stage(db, [batch], None)
        videos.add_shots(db, video_id, [staged], 50 * some[0])
        rankings.add_scores(db, rankings.score_rows(staged.id, model_ids, values[some]))
        rankings.merge(db, [staged.id])
    return list(zip(spans, values.tolist(), strict=True))


def as_alerts_see_them(collection, models, video_ids):
    concept_ids = [model.concept_id for model in models]
    with collection.store.read() as db:
        for key in video_ids:
            own = db.scalars(sa.select(tables.batches.c.id).filter_by(video_id=key)).all()
            yield from map(astuple, in_batches(db, own, concept_ids, f"/{key}"))


@pytest.mark.parametrize("seed", range(2))
def test_moments_and_peaks_follow_from_the_scores(any_collection, seed):
    rng, names = np.random.default_rng(seed), ["ant", "bee"]
    with any_collection.store.write("exclusive") as db:
        made = [versions.add_model(db, concepts.ensure(db, name).id, **MODEL) for name in names]
        for model in made:
            own = sa.update(tables.concepts).filter_by(id=model.concept_id)
            db.execute(own.values(active_model_id=model.id))
        scored = {key: add_video(db, key, [it.id for it in made], rng) for key in ("a", "b")}

    for threshold in (0, 0.3, 0.9, 1):
        with any_collection.store.write() as db:
            db.execute(sa.update(tables.models).values(threshold=threshold))
        moments, ranked = [], []
        for column, name in enumerate(names):
            for key, windows in scored.items():
                own, shot_ids = [(span, scores[column]) for span, scores in windows], {}
                for shot in runs(own, lambda it: it[0].starts_shot):
                    start, end = shot[0][0].start_s, shot[-1][0].end_s
                    shot_ids |= {it: f"{key}_{25 * start}_{25 * end - 1}" for it, _ in shot}
                    span, score = max(shot, key=lambda it: it[1])
                    peak = max(span.peak_start_s, start), min(span.peak_end_s, end)
                    ranked.append((name, shot_ids[span], score, *peak, score >= threshold))
                for take in runs(own, lambda it: it[0].starts_take):
                    for run in runs(take, lambda it, least=threshold: it[1] < least):
                        if run := [it for it in run if it[1] >= threshold]:
                            span, score = max(run, key=lambda it: it[1])
                            times = run[0][0].start_s, run[-1][0].end_s
                            moments.append((name, score, shot_ids[span], key, f"/{key}", *times, 1))

        columns = "concept, shot_id, score, peak_start_s, peak_end_s, present"
        assert sorted(query(any_collection, "SELECT * FROM moments")) == sorted(moments)
        assert sorted(as_alerts_see_them(any_collection, made, scored)) == sorted(moments)
        assert sorted(query(any_collection, f"SELECT {columns} FROM ranked_shots")) == sorted(
            ranked
        )
    assert sorted(query(any_collection, "SELECT * FROM shot_scores")) == sorted(
        entry[:3] for entry in ranked
    )
