"""The stages that give a stored video's shots the kinds of evidence that they lack.

The shots keep their ids, their other evidence and their ranks until one transaction switches.
"""

from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate, islice
from typing import BinaryIO

from shotrank.errors import ShotrankError
from shotrank.evidence.batches import store_batch
from shotrank.features.catalogue import encoder_of
from shotrank.flows import Refill
from shotrank.ingest.copies import read_video
from shotrank.ingest.publishing import publish
from shotrank.ingest.reading import reading
from shotrank.jobs.work import Work
from shotrank.media.evidence import KINDS, Kind, forms
from shotrank.media.shots import Span, Window
from shotrank.store import batches, jobs, metadata, rankings, renewal, sources, versions, videos
from shotrank.store.database import Connection
from shotrank.store.store import Store


def make_evidence(work: Work[Refill]) -> None:
    """Stage a successor to each of the video's batches, unless it lacks only its date."""
    store, job = work.store, work.job
    with store.read() as db:
        video_id = sources.get(db, job.source_id).video_id
        stored = renewal.batches_of(db, video_id)
        lacks_date = renewal.lacks_date(db, video_id)
    kinds = [kind for kind in KINDS if any(kind.mark not in it.kinds.split() for it in stored)]
    spans = (span for batch in stored for span in batch.spans)
    bare = [Window(Span.of(span), {}) for span in spans]
    with read_video(store, video_id, partial(reading, work), work.pulse) as content:
        if lacks_date:
            _read_date(store, video_id, content.file)
        with closing(_filled(work, bare, content.file, kinds)) as made:
            rows = [
                store_batch(store, islice(made, len(it.spans)), kinds, it.kinds)
                for it in (stored if kinds else ())
            ]
    if not kinds:
        with store.write() as db:
            jobs.complete(db, job)
        return
    order = Refill(video_id=video_id, batch_ids=[it.id for it in stored], arrays=list(forms(kinds)))
    with store.write("shared") as db:
        for old, new in zip(stored, batches.stage(db, rows, job.id), strict=True):
            renewal.inherit(db, old.id, new.id, order.arrays, partial(_reads, order.arrays))
        jobs.advance(db, job, order)


def adopt_evidence(work: Work[Refill]) -> None:
    """Switch to the staged batches, with new scores if a model in force reads what is new."""
    store, job, order = work.store, work.job, work.job.payload
    is_stale = partial(_reads, order.arrays)

    def switch(db: Connection, *, is_rescored: bool = True) -> bool:
        if [it.id for it in renewal.batches_of(db, order.video_id)] != order.batch_ids:
            jobs.renew(db, job, 0)  # Only if the job is still ours.
            jobs.restart(db, job.id)  # The video has been cut anew from another of its sources.
            return False
        jobs.complete(db, job)
        kept = renewal.unaffected_models(db, order.batch_ids, is_stale)
        kept.difference_update(versions.models_in_force(db) if is_rescored else ())
        shot_ids: list[str] = []
        for old_id, new in zip(order.batch_ids, staged, strict=True):
            shot_ids += renewal.hand_over(db, order.video_id, old_id, new, kept, is_stale)
        if is_rescored:
            rankings.withdraw(db, shot_ids)
        return True

    with store.write("exclusive") as db:
        staged = batches.staged(db, job.id)
        unaffected = renewal.unaffected_models(db, order.batch_ids, is_stale)
        if unaffected.issuperset(versions.models_in_force(db)):
            switch(db, is_rescored=False)
            return
    if not publish(store, staged, "exclusive", switch):
        with store.write() as db:
            jobs.postpone(db, job)


def _read_date(store: Store, video_id: str, file: BinaryIO) -> None:
    from shotrank.media.segment import Segmenter

    with Segmenter(file) as segmenter, store.write("shared") as db:
        videos.change(db, video_id, **videos.dated(segmenter.info.recorded_at))
        metadata.apply(db, video_id)


def _filled(
    work: Work[Refill], bare: Sequence[Window], file: BinaryIO, kinds: Sequence[Kind]
) -> Generator[Window]:
    """The stored windows with some kinds of evidence. Pictures are decoded only if need be."""
    from shotrank.media.segment import Segmenter
    from shotrank.media.spectrogram import heard

    if not any(kind.from_pictures for kind in kinds):
        for window in heard(file, (span for span, _ in bare), kinds):
            work.pulse()
            yield window
        return
    firsts = accumulate((span.frames for span, _ in bare), initial=0)
    cuts = [first for (span, _), first in zip(bare, firsts, strict=False) if span.starts_shot]
    with Segmenter(file) as segmenter:
        found = segmenter.windows(first_frames=cuts, kinds=kinds, on_progress=work.pulse)
        for span, _ in bare:
            if (again := next(found, None)) is None or again.span.frames != span.frames:
                raise ShotrankError(
                    "It no longer decodes to the frames of its stored shots. "
                    "Run `shotrank reindex --all` to cut it anew."
                )
            yield Window(span, again.views)


def _reads(arrays: Collection[str], feature: str) -> bool:
    try:
        return any(name in arrays for name in encoder_of(feature).inputs)
    except ShotrankError:  # Its package is not installed here, so it may.
        return True
