"""The stages of ingest: segment, describe, score.

A video's batches belong to its job until the last transaction publishes them, so that readers
see a video whole and ranked, or not at all.
"""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from shotrank.errors import ChangedError, ShotrankError
from shotrank.evidence.batches import places_in, store_batches
from shotrank.evidence.codes import ensure_codes
from shotrank.evidence.scoring import load_scorer, score_batches
from shotrank.flows import Flow, Ingest, Part, VideoRow
from shotrank.ingest import copies
from shotrank.ingest.reading import reading
from shotrank.jobs.work import Work
from shotrank.media.shots import VIEWS_VERSION, VideoInfo
from shotrank.store import jobs, rankings, tables, verdicts, versions, videos
from shotrank.store.database import Lock, Row, upsert
from shotrank.store.store import Store
from shotrank.store.tables import batches, shots, sources

if TYPE_CHECKING:
    from shotrank.media.segment import Segmenter

_SOURCE = sa.select(sources).where(sources.c.id == sa.bindparam("source_id"))
_VIDEO = sa.select(tables.videos.c.id).where(tables.videos.c.id == sa.bindparam("video_id"))
_STAGED = sa.select(batches.c.id, batches.c.spans).where(
    batches.c.job_id.in_(sa.bindparam("job_ids", expanding=True))
)
_PUBLISH = sa.update(batches).where(batches.c.id == sa.bindparam("batch_id"))


def segment(work: Work[Ingest]) -> None:
    """Identify the video, then find its shots or share it out by time range."""
    from shotrank.media.segment import Segmenter

    store, job = work.store, work.job
    source = _source(store, job.source_id)
    with _read(work, source) as content:
        video_id, sealed = content.video_id, content.seal
        if not job.payload.again and _complete_if_known(work, source, content):
            return
        with Segmenter(content.file) as segmenter:
            video = video_row(video_id, segmenter.info, job.payload.first_frames)
            # Each part of a download, which has no seal, would have to download all of it.
            whole = video["first_frames"] or not sealed
            parts = [] if whole else segmenter.parts(store.settings.part_s, work.pulse)
            found = (
                []
                if len(parts) > 1
                else _cut(work, segmenter, (0.0, math.inf), video["first_frames"])
            )

    children = [
        Part(source_id=source.id, start_s=start_s, end_s=None if end_s == math.inf else end_s)
        for start_s, end_s in (parts if len(parts) > 1 else [])
    ]
    video["damage"] = segmenter.damage
    with store.write(_lock(job, source, video_id)) as db:
        if found:
            db.execute(sa.insert(batches), found)
        if children or versions.models_in_force(db):
            known = replace(job.payload, video=video, seal=sealed, in_parts=bool(children))
            jobs.advance(db, job, known, children)
        else:
            _publish(db, job, source, video, sealed, _staged(db, job), [])


def segment_part(work: Work[Part]) -> None:
    """Find the shots that start in one time range of a long video."""
    from shotrank.media.segment import Segmenter

    store, job = work.store, work.job
    source = _source(store, job.payload.source_id)
    with store.read() as db:
        whole = jobs.get(db, Ingest, job.parent_id)
    if whole is None or whole.video is None:
        raise jobs.LeaseLostError
    video_id, span_s = whole.video["id"], (job.payload.start_s, job.payload.end_s or math.inf)
    try:
        with _read(work, source, (whole.seal, video_id)) as content:
            if content.video_id != video_id:
                raise ChangedError
            with Segmenter(content.file) as segmenter:
                found = _cut(work, segmenter, span_s)
    except ChangedError as error:
        _start_over(work, whole, error)
        return
    with store.write() as db:
        if found:
            db.execute(sa.insert(batches), found)
        jobs.advance(db, job, replace(job.payload, damage=segmenter.damage))


def describe(work: Work[Ingest | Part]) -> None:
    """Compute the features that the models in force have selected."""
    store, job = work.store, work.job
    with store.read() as db:
        model_ids, staged = versions.models_in_force(db), _staged(db, job)
    if model_ids:
        ensure_codes(store, places_in(staged), load_scorer(store, model_ids).features)
    with store.write() as db:
        jobs.advance(db, job)


def score(work: Work[Ingest]) -> None:
    """Score the shots, then publish and rank them."""
    store, job = work.store, work.job
    source, video = _source(store, job.source_id), job.payload.video
    assert video
    with store.read() as db:
        model_ids, staged = versions.models_in_force(db), _staged(db, job)
        if job.payload.in_parts:
            damages = (part.damage for part in jobs.results(db, job.id, Part))
            video["damage"] = " ".join(dict.fromkeys(filter(None, damages))) or None
    scores = score_batches(store, staged, model_ids)
    with store.write(_lock(job, source, video["id"])) as db:
        if not covers_models_in_force(db, model_ids):
            jobs.postpone(db, job)  # A model was nominated meanwhile.
            return
        to_trim = _publish(db, job, source, video, job.payload.seal, staged, scores)
    trim_rankings(store, to_trim)


def covers_models_in_force(db: sa.Connection, model_ids: Sequence[int]) -> bool:
    """Whether shots that these models scored may be shown. Ask under the shared lock."""
    return set(versions.models_in_force(db)) <= set(model_ids)


def trim_rankings(store: Store, concept_ids: Sequence[int]) -> None:
    for concept_id in concept_ids:
        with store.write("shared") as db:
            rankings.trim(db, concept_id)


def _source(store: Store, source_id: int | None) -> Row:
    with store.read() as db:
        return db.execute(_SOURCE, {"source_id": source_id}).one()


def _is_reindex(job: jobs.Job[Flow]) -> bool:
    """Whether a job is for a stored video, rather than for whatever its source holds now."""
    return job.queue == "training"


def _read(
    work: Work[Flow],
    source: Row,
    vouched: tuple[str | None, str | None] = (None, None),
) -> AbstractContextManager[copies.Reading]:
    if _is_reindex(work.job):
        return copies.read_video(work.store, source.video_id, partial(reading, work), work.pulse)
    return copies.read_source(source, partial(reading, work), work.pulse, vouched)


def _start_over(work: Work[Part], whole: Ingest, error: ChangedError) -> None:
    """The parts of a video that changed do not fit together, so its whole job runs again."""
    tries, parent_id = whole.tries, work.job.parent_id
    if parent_id is None or tries >= work.store.settings.source_tries:
        raise ShotrankError(str(error))
    with work.store.write("exclusive") as db:
        jobs.renew(db, work.job, 0)  # Only if the job is still ours.
        jobs.restart(db, parent_id, replace(whole, tries=tries + 1), error=str(error))


def _cut(
    work: Work[Flow],
    segmenter: "Segmenter",
    part: tuple[float, float],
    first_frames: Sequence[int] | None = None,
) -> list[dict[str, Any]]:
    found = segmenter.shots(part, first_frames=first_frames, on_progress=work.pulse)
    return [row | {"job_id": work.job.id} for row in store_batches(work.store, found)]


def video_row(video_id: str, info: VideoInfo, first_frames: Sequence[int] | None) -> VideoRow:
    return {
        "id": video_id,
        "width": info.width,
        "height": info.height,
        "rate_numerator": info.frame_rate.numerator if info.frame_rate else None,
        "rate_denominator": info.frame_rate.denominator if info.frame_rate else None,
        "start_timecode": info.start_timecode,
        "first_frames": first_frames,
        "views_version": VIEWS_VERSION,
    }


def _lock(job: jobs.Job[Ingest], source: Row, video_id: str) -> Lock:
    takes_shots_away = job.payload.again or source.video_id not in (None, video_id)
    return "exclusive" if takes_shots_away else "shared"


def _complete_if_known(work: Work[Ingest], source: Row, content: copies.Reading) -> bool:
    """The same content is stored once: a copy only gives the video one more source."""
    video_id = content.video_id
    with work.store.read() as db:
        if not db.scalar(_VIDEO, {"video_id": video_id}):
            return False
    content.check()
    with work.store.write(_lock(work.job, source, video_id)) as db:
        if not db.scalar(_VIDEO, {"video_id": video_id}):
            return False
        videos.attach(db, source, video_id, content.seal)
        videos.welcome(db, source.id, video_id)
        jobs.complete(db, work.job)
    return True


def _staged(db: sa.Connection, job: jobs.Job[Flow]) -> list[Row]:
    """The batches of the job and of its parts, in order of time."""
    job_ids = [job.id]
    if isinstance(job.payload, Ingest) and job.payload.in_parts:
        job_ids += db.scalars(sa.select(tables.jobs.c.id).where(tables.jobs.c.parent_id == job.id))
    return sorted(db.execute(_STAGED, {"job_ids": job_ids}), key=lambda row: row.spans[0][1])


def _publish(
    db: sa.Connection,
    job: jobs.Job[Ingest],
    source: Row,
    video: VideoRow,
    sealed: str | None,
    staged: Sequence[Row],
    scores: Sequence[dict[str, Any]],
) -> list[int]:
    """Complete the job and show its video. Returns the rankings to trim."""
    jobs.complete(db, job)
    video_id, batch_ids = video["id"], [batch.id for batch in staged]
    row = {**video, "source_id": source.id, "duration_s": staged[-1].spans[-1][2]}
    insert = upsert(db, tables.videos).on_conflict_do_nothing().returning(tables.videos.c.id)
    is_new = db.scalar(insert, row)
    if not _is_reindex(job):
        videos.attach(db, source, video_id, sealed)
    if not is_new:
        if job.payload.again:
            videos.remove_shots(db, video_id)
            db.execute(sa.update(tables.videos).where(tables.videos.c.id == video_id), row)
            videos.choose_first_source(db, video_id)
        else:  # A copy was ingested at the same time.
            videos.welcome(db, source.id, video_id)
            db.execute(
                sa.update(batches).where(batches.c.id.in_(batch_ids)), {"video_id": video_id}
            )
            videos.remove_batches(db, batches.c.id.in_(batch_ids))
            return []
    return show_shots(db, video_id, staged, scores)


def show_shots(
    db: sa.Connection,
    video_id: str,
    staged: Sequence[Row],
    scores: Sequence[dict[str, Any]],
    first_frame: int = 0,
    started_at: datetime | None = None,
) -> list[int]:
    """Add consecutive batches to a video, and rank them. Returns the rankings to trim.

    Args:
        started_at: The wall-clock time of a live shot, which comes in a batch of its own.
    """
    batch_ids = [batch.id for batch in staged]
    rows: list[dict[str, Any]] = []
    for batch in staged:
        rows += videos.shot_rows(video_id, batch.id, batch.spans, first_frame)
        first_frame = rows[-1]["last_frame"] + 1
    db.execute(sa.insert(shots), [row | {"started_at": started_at} for row in rows])
    db.execute(
        _PUBLISH, [{"batch_id": key, "video_id": video_id, "job_id": None} for key in batch_ids]
    )
    rankings.add_scores(db, scores)
    verdicts.refresh(db, [video_id])
    return rankings.merge(db, batch_ids) if scores else []
