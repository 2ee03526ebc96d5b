"""The stages of ingest: segment, describe, score.

A video's batches belong to its job until the last transaction publishes them, so that readers
see a video whole and ranked, or not at all.
"""

import math
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from shotrank.errors import ChangedError, ShotrankError
from shotrank.evidence.batches import places_in, store_batches
from shotrank.evidence.codes import ensure_codes
from shotrank.evidence.scoring import load_scorer
from shotrank.flows import Flow, Ingest, Part, VideoRow
from shotrank.ingest import copies
from shotrank.ingest.publishing import publish
from shotrank.ingest.reading import reading
from shotrank.ingest.words import subtitles_mark
from shotrank.jobs.work import Work
from shotrank.media.shots import CUTS_VERSION, WINDOWS_VERSION, VideoInfo
from shotrank.store import (
    alerts,
    batches,
    downloads,
    jobs,
    metadata,
    public,
    sources,
    transcriptions,
    versions,
    videos,
    workers,
)
from shotrank.store.database import Connection, Lock, Row
from shotrank.store.store import Store

if TYPE_CHECKING:
    from shotrank.media.segment import Segmenter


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
            job = _with_words(work, source, video_id, segmenter.info)
            video = video_row(video_id, segmenter.info, job.payload.first_frames)
            kept = _stored_cuts(store, video_id) if job.payload.keeps_shots else None
            cuts = kept or job.payload.first_frames
            # Without a seal, each part would have to download and hash all of it.
            whole = cuts or not sealed
            parts = [] if whole else segmenter.parts(store.settings.part_s, work.pulse)
            parts = parts if len(parts) > 1 else []
            found = [] if parts else _cut(work, segmenter, (0.0, math.inf), cuts)
        is_read_again = parts or job.payload.words or segmenter.info.has_subtitles
        is_kept = is_read_again and downloads.keep(
            store, content.file, video_id, job.id, work.pulse
        )

    children = [
        Part(source_id=source.id, start_s=start_s, end_s=None if end_s == math.inf else end_s)
        for start_s, end_s in parts
    ]
    video["damage"] = segmenter.damage
    known = replace(job.payload, video=video, seal=sealed, in_parts=bool(parts))
    with store.write(_lock(job, source, video_id)) as db:
        staged = batches.stage(db, found, job.id)
        if parts or versions.models_in_force(db):
            jobs.advance(db, job, known, children)
            if is_kept:
                workers.keep_children_here(db, job, work.worker)
        elif _show(replace(job, payload=known), source, staged, db):  # There is nothing to score.
            _announce(job, video_id, db)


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
        batches.stage(db, found, job.id)
        jobs.advance(db, job, replace(job.payload, damage=segmenter.damage))


def describe(work: Work[Ingest | Part]) -> None:
    """Compute the features that the models in force have selected."""
    store, job = work.store, work.job
    in_parts = isinstance(job.payload, Ingest) and job.payload.in_parts
    with store.read() as db:
        model_ids = versions.models_in_force(db)
        staged = batches.staged(db, job.id, in_parts=in_parts)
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
        staged = batches.staged(db, job.id, in_parts=job.payload.in_parts)
        is_recut = job.payload.again and videos.exists(db, video["id"])
        if job.payload.in_parts:
            damages = (part.damage for part in jobs.results(db, job.id, Part))
            video["damage"] = " ".join(dict.fromkeys(filter(None, damages))) or None
    lock = _lock(job, source, video["id"])
    announce = partial(_announce, job, video["id"], new=() if is_recut else staged)
    if not publish(store, staged, lock, partial(_show, job, source, staged), announce):
        with store.write() as db:
            jobs.postpone(db, job)


def _with_words(
    work: Work[Ingest], source: Row, video_id: str, info: VideoInfo | None = None
) -> jobs.Job[Ingest]:
    """The job, knowing which words are to follow it. A video that is stored needs no `info`."""
    store, job, sidecars = work.store, work.job, None
    if not (_is_reindex(job) or (info and info.frame_rate is None)):
        location, within = os.fsdecode(source.location), bool(info and info.has_subtitles)
        sidecars = subtitles_mark(store, location, video_id, within=within)
    words = list(dict.fromkeys([*job.payload.words, *store.settings.transcribed]))
    return replace(job, payload=replace(job.payload, words=words, sidecars=sidecars))


def _source(store: Store, source_id: int | None) -> Row:
    with store.read() as db:
        return sources.get(db, source_id)


def _stored_cuts(store: Store, video_id: str) -> list[int]:
    with store.read() as db:
        return [shot.first_frame for shot in public.shots_of(db, video_id)]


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
    return copies.read_source(work.store, source, partial(reading, work), work.pulse, vouched)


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
    segmenter: Segmenter,
    part: tuple[float, float],
    first_frames: Sequence[int] | None = None,
) -> list[dict[str, Any]]:
    found = segmenter.windows(part, first_frames=first_frames, on_progress=work.pulse)
    return store_batches(work.store, found)


def video_row(video_id: str, info: VideoInfo, first_frames: Sequence[int] | None) -> VideoRow:
    return {
        "id": video_id,
        "width": info.width,
        "height": info.height,
        "rate_numerator": info.frame_rate.numerator if info.frame_rate else None,
        "rate_denominator": info.frame_rate.denominator if info.frame_rate else None,
        "start_timecode": info.start_timecode,
        "header": info.header,
        "first_frames": first_frames,
        "views_version": CUTS_VERSION,
        "windows_version": WINDOWS_VERSION,
        "tagged_at": info.recorded_at.isoformat() if info.recorded_at else None,
    }


def _lock(job: jobs.Job[Ingest], source: Row, video_id: str) -> Lock:
    takes_shots_away = job.payload.again or source.video_id not in (None, video_id)
    return "exclusive" if takes_shots_away else "shared"


def _complete_if_known(work: Work[Ingest], source: Row, content: copies.Reading) -> bool:
    """The same content is stored once: a copy only gives the video one more source."""
    video_id = content.video_id
    with work.store.read() as db:
        if not videos.exists(db, video_id):
            return False
    content.check()
    job = _with_words(work, source, video_id)
    with work.store.write(_lock(work.job, source, video_id)) as db:
        if not videos.exists(db, video_id):
            return False
        videos.attach(db, source, video_id, content.seal)
        sources.welcome(db, source.id, video_id)
        jobs.complete(db, work.job)
        _announce(job, video_id, db)
    return True


def _announce(
    job: jobs.Job[Ingest], video_id: str, db: Connection, new: Sequence[Row] = ()
) -> None:
    """Tell of a video that is ingested, and queue its words."""
    if job.source_id and not _is_reindex(job):
        alerts.announce(db, job.source_id, [batch.id for batch in new], done=video_id)
        if (sidecars := job.payload.sidecars) is not None:
            transcriptions.request(db, video_id, ["subtitle"], sidecars=sidecars)
        transcriptions.request(db, video_id, job.payload.words)


def _show(job: jobs.Job[Ingest], source: Row, staged: Sequence[Row], db: Connection) -> bool:
    """Complete the job and show its video. Returns False if a copy of it came first."""
    jobs.complete(db, job)
    video = job.payload.video
    assert video
    video_id = video["id"]
    row = {**video, "source_id": source.id, "duration_s": staged[-1].spans[-1][2]}
    if "tagged_at" in video:  # A job from before an upgrade has not looked.
        text = video["tagged_at"]
        row |= videos.dated(datetime.fromisoformat(text) if text else None)
    is_new = videos.add(db, row)
    if not _is_reindex(job):
        videos.attach(db, source, video_id, job.payload.seal)
    if not (is_new or job.payload.again):
        sources.welcome(db, source.id, video_id)
        batches.publish(db, video_id, staged)  # So that erasing the video finds their blobs.
        batches.discard(db, [batch.id for batch in staged])
        _announce(job, video_id, db)
        return False
    if not is_new:
        videos.remove_shots(db, video_id)
        videos.change(db, video_id, **row)
        metadata.apply(db, video_id)
        sources.choose_first_source(db, video_id)
    videos.add_shots(db, video_id, staged)
    return True
