"""A made-up archive, written to the store without any footage. Its scores tie often."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import sqlalchemy as sa

from shotrank.media.shots import Span
from shotrank.search.indexing import Space
from shotrank.store import catalogue, concepts, rankings, sketches, tables, versions, videos, words
from shotrank.store.sources import source_key
from shotrank.words.cues import Cue

CONCEPTS = "goal", "crowd", "rain"
FOLDERS = "/tapes", "/tapes/1987", "/Tapes", "/tapes2", "/50%_off"
METADATA = {"series": ["news", "sport", "l'été"], "reel": ["007", "7"]}
EPOCH = datetime(2026, 5, 1, tzinfo=UTC)
SPACE = Space("neural", ("made-up",))


def build(store, n_videos=30, most_shots=180, size=8, levels=40):
    """Every fifth video is live, and every third has a copy. Scores take so many `levels`."""
    rng = np.random.default_rng(0)
    blob = store.blobs.put_arrays({})
    with store.write("exclusive") as db:
        for name in CONCEPTS:
            empty = {"blob": blob, "detectors": [], "vocabularies": {}, "method": {}}
            model = versions.add_model(db, concepts.ensure(db, name).id, threshold=0.5, **empty)
            versions.nominate(db, model, job_id=1)
            versions.switch(db, model.id, job_id=1, rollback=False)
        for number in range(n_videos):
            video_id = _add_video(db, rng, number)
            is_live, n_shots = number % 5 == 4, rng.integers(most_shots // 9, most_shots)
            _add_shots(db, rng, video_id, is_live, n_shots, size, levels)
        for concept in concepts.every(db):
            rankings.rebuild(db, concept.id)


def _add_video(db, rng, number):
    video_id, is_live = rng.bytes(12).hex(), number % 5 == 4
    files = [
        f"{folder}/{number}.mp4" for folder in rng.permutation(FOLDERS)[: 1 + (number % 3 == 0)]
    ]
    for name in reversed([f"rtsp://camera/{number}"] if is_live else files):
        row = {"location": name.encode(), "name": name, "follow_redirects": True}
        row |= dict.fromkeys(["key", "name_key"], source_key(name))
        row |= {"video_id": None if is_live else video_id}
        source_id = db.scalar(sa.insert(tables.sources).returning(tables.sources.c.id), row)
    db.execute(sa.insert(tables.catalogue_keys), {"source_id": source_id, "key": f"K-{number}"})
    dates = {"ingested_at": _some_time(rng), "recorded_at": _some_time(rng) if number % 2 else None}
    video = {"id": video_id, "source_id": source_id, "duration_s": 1e6, **dates}
    db.execute(sa.insert(tables.videos), dict(video, width=1, height=1, views_version=1))
    for place, (key, values) in enumerate(METADATA.items()):
        if rng.random() < 0.8:
            row = {"video_id": video_id, "place": place, "key": key, "value": rng.choice(values)}
            db.execute(
                sa.insert(tables.metadata_values), row | {"term": catalogue.term(key, row["value"])}
            )
    return video_id


def _add_shots(db, rng, video_id, is_live, n_shots, size, levels):
    spans, end_s = [], 0.0
    for count in rng.choice([1, 1, 1, 3], n_shots).tolist():
        for at in range(count):
            times_s = end_s, (end_s := end_s + int(rng.integers(1, 5)))
            spans.append(Span(1, *times_s, *times_s, at == 0, at == 0, at == count - 1))
    batch = {"video_id": video_id, "spans": [], "blob": "", "contents": {}}
    batch_id = db.scalar(sa.insert(tables.batches).returning(tables.batches.c.id), batch)
    started_at = _some_time(rng) if is_live else None
    videos.add_shots(db, video_id, [SimpleNamespace(id=batch_id, spans=spans)], 0, started_at)
    values = rng.integers(0, levels, (len(spans), len(CONCEPTS))) / levels
    rankings.add_scores(db, rankings.score_rows(batch_id, versions.models_in_force(db), values))
    codes = rng.integers(-127, 128, (len(spans), size), dtype=np.int8).tobytes()
    sketches.add(
        db, [{"space": SPACE.id, "batch_id": batch_id, "shots": len(spans), "codes": codes}]
    )
    said = rng.choice(["the harbour", "harbours", "a harbor in fog", "fog"], 4)
    starts_s = np.sort(rng.uniform(0, end_s - 1, 4)).tolist()
    cues = [Cue(it, it + 0.5, str(text)) for it, text in zip(starts_s, said, strict=True)]
    words.replace(db, video_id, "speech", cues)


def _some_time(rng):
    return EPOCH + timedelta(hours=6 * int(rng.integers(40)))
