"""The video that one connection brings: decoded, recorded, and ranked shot by shot."""

import hashlib
import logging
import math
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

import av
import numpy as np
import sqlalchemy as sa

from shotrank.credentials import without_user
from shotrank.errors import (
    ShotrankError,
    SourceUnavailableError,
    UnreadableMediaError,
)
from shotrank.evidence.batches import store_batches
from shotrank.evidence.codes import compute_codes
from shotrank.evidence.scoring import load_scorer, score_batches
from shotrank.ingest import files as ingest
from shotrank.media import decode
from shotrank.media.clock import TICK_S
from shotrank.media.cutting import cut_into_shots, shots_of
from shotrank.media.pictures import Geometry
from shotrank.media.recording import Recorder, Segment
from shotrank.media.shots import Shot, VideoInfo
from shotrank.media.streams import Connection
from shotrank.media.timing import timed
from shotrank.store import streams, tables, versions, videos
from shotrank.store.database import OUTAGES, Now, Row
from shotrank.store.store import Store
from shotrank.store.tables import batches, recordings

if TYPE_CHECKING:
    from shotrank.ingest.live import Follower

log = logging.getLogger(__name__)

_SHORTFALL_S = 2
_KEYFRAMES_REMEMBERED = 128

Event = TypeVar("Event")


class LiveVideo:
    """What one connection brings. Its row appears with its first shot."""

    def __init__(self, follower: "Follower", connection: Connection, stream: Row) -> None:
        self.duration_s = 0.0
        self._follower, self._connection = follower, connection
        self._store, self._lease, self._persist = follower.store, follower.lease, follower.persist
        # A finished playlist is always read from its start, so it is always the same video.
        start = "" if connection.is_finished else time.time_ns()
        digest = hashlib.sha256(os.fsencode(f"{without_user(follower.url)} {start}")).hexdigest()
        self._id: str = (connection.is_finished and stream.playlist_id) or digest[:24]
        self._frames = 0
        self._started_at = 0.0
        self._keyframes = deque(stream.keyframes or [], maxlen=_KEYFRAMES_REMEMBERED)
        self._recorder = None
        if self._store.settings.recording_hours:
            self._recorder = Recorder(connection.video, connection.audio)

    def run(self) -> None:
        connection, rate = self._connection, self._connection.frame_rate
        if connection.is_finished:
            self._persist(self._forget_earlier_reading)
        frames = self._decode()
        if (first := next(frames, None)) is None:
            raise UnreadableMediaError(connection.fault or "No frame of the stream can be decoded.")
        geometry = Geometry.of(first, decode.pixel_aspect(connection.video))
        info = VideoInfo(geometry.width, geometry.height, rate, None, None)
        self._row = {**ingest.video_row(self._id, info, None), "source_id": self._lease.source_id}
        for shot in shots_of(timed(chain([first], frames), rate, origin_pts=0), geometry, rate):
            start = time.perf_counter()
            self._add(shot)
            behind_s = time.time() - connection.clock.origin_at - shot.end_s
            timings = {"seconds": time.perf_counter() - start, "behind_s": behind_s}
            log.info("shot added", extra={"video": self._id, "end_s": shot.end_s} | timings)

    def finish(self) -> None:
        """Note that a finished playlist has been read, and whether all of it was there."""
        length_s = self._connection.length_s
        with self._store.write() as db:
            streams.update(db, self._lease, caught_up=True)
            if self.duration_s < length_s - _SHORTFALL_S:
                damage = f"it is cut short: it ends at {self.duration_s:.1f} s of {length_s:.1f} s"
                db.execute(self._change_video().values(damage=damage))

    def _decode(self) -> Iterator[av.VideoFrame]:
        stream = self._connection.video
        for packet in chain(self._connection.packets(), [None]):
            self._follower.pulse()
            if packet is not None and self._recorder and self._recorder.add(packet):
                self._record(math.inf)
            if packet is None or packet.stream_index == stream.index:  # None drains the decoder.
                with suppress(av.FFmpegError):  # Packets get lost, and the next keyframe heals it.
                    for frame in stream.decode(packet):
                        frame.time_base = TICK_S
                        yield frame

    def _record(self, until_s: float) -> None:
        """Make sure that the recording is stored up to a time."""
        if self._recorder and self._recorder.start_s < until_s:
            segment = self._recorder.take()
            blob = self._persist(lambda: self._store.blobs.put(segment.data))
            self._persist(self._list_segment, segment, blob)

    def _list_segment(self, segment: Segment, blob: str) -> None:
        row = {"start_s": segment.start_s, "keyframe_s": segment.keyframe_s, "blob": blob}
        with self._store.write() as db:
            streams.update(db, self._lease)
            if self._frames and not db.scalar(sa.select(tables.videos.c.id).filter_by(id=self._id)):
                raise SourceUnavailableError("Its video was removed.")
            if not db.scalar(sa.select(recordings.c.id).filter_by(video_id=self._id, **row)):
                db.execute(sa.insert(recordings).values(video_id=self._id, recorded_at=Now()), row)

    def _add(self, shot: Shot) -> None:
        self._record(shot.end_s)
        self._started_at = max(self._started_at, self._connection.clock.origin_at + shot.start_s)
        self._keyframes.extend(mark for _, mark in _take(self._connection.keyframes, shot.end_s))
        [row] = self._persist(lambda: list(store_batches(self._store, [shot])))
        batch = self._persist(self._stage, row)
        while (to_trim := self._persist(self._score_and_publish, shot, batch)) is None:
            pass
        self._frames, self.duration_s = self._frames + shot.frames, shot.end_s
        for start_s, end_s in _take(self._connection.clock.holes, shot.end_s):
            self._persist(self._note_hole, start_s, end_s)
        self._persist(ingest.trim_rankings, self._store, to_trim)

    def _stage(self, row: dict[str, Any]) -> Row:
        """Store a batch, in place of any that a crash left unpublished."""
        with self._store.write() as db:
            if left := streams.update(db, self._lease).batch_id:
                videos.remove_batches(db, batches.c.id == left)
            insert = sa.insert(batches).returning(batches.c.id, batches.c.spans)
            batch = db.execute(insert, row).one()
            streams.update(db, self._lease, batch_id=batch.id)
            return batch

    def _score_and_publish(self, shot: Shot, batch: Row) -> list[int] | None:
        """Returns the rankings to trim, or None if a model was nominated meanwhile."""
        with self._store.read() as db:
            model_ids = versions.models_in_force(db)
        scores = score_batches(self._store, [batch], model_ids)
        start, end = (
            _moment(self._started_at),
            _moment(self._started_at + shot.end_s - shot.start_s),
        )
        with self._store.write("shared") as db:
            stream = streams.update(db, self._lease)
            if stream.batch_id != batch.id:
                return []  # It was published, but the answer to the commit was lost.
            if not ingest.covers_models_in_force(db, model_ids):
                return None
            if self._frames:
                grown = self._change_video().values(duration_s=shot.end_s)
                if not db.scalar(grown.returning(tables.videos.c.id)):
                    raise SourceUnavailableError("Its video was removed.")
            else:
                db.execute(sa.insert(tables.videos), self._row | {"duration_s": shot.end_s})
                if (stream.error or stream.video_id) and not self._connection.is_finished:
                    cause = stream.error or "The watcher was not running."
                    streams.add_gap(db, self._lease, stream.seen_at, start, cause)
            progress = {
                "seen_at": end,
                "caught_up": not self._connection.is_finished,
                "keyframes": list(self._keyframes),
            }
            streams.update(
                db, self._lease, video_id=self._id, batch_id=None, error=None, **progress
            )
            return ingest.show_shots(db, self._id, [batch], scores, self._frames, start)

    def _note_hole(self, start_s: float, end_s: float) -> None:
        start, end = (_moment(self._connection.clock.origin_at + at) for at in (start_s, end_s))
        with self._store.write() as db:
            streams.add_gap(db, self._lease, start, end, "Frames are missing from the stream.")

    def _forget_earlier_reading(self) -> None:
        with self._store.write("exclusive") as db:
            streams.update(db, self._lease)
            videos.remove(db, self._id)

    def _change_video(self) -> sa.Update:
        return sa.update(tables.videos).where(tables.videos.c.id == self._id)


def warm_up(store: Store) -> None:
    """Take a made-up shot through every step, so that the first real one waits for no loading."""
    noise = np.random.default_rng(0).integers(256, size=(8, 96, 160, 3), dtype=np.uint8)
    frames = (av.VideoFrame.from_ndarray(image, format="rgb24") for image in noise)
    views = [shot.views for shot in cut_into_shots(frames, Fraction(25))]
    with suppress(ShotrankError, *OUTAGES):  # The first shot will meet the fault, and report it.
        with store.read() as db:
            model_ids = versions.models_in_force(db)
        if model_ids:
            scorer = load_scorer(store, model_ids)
            scorer.score(compute_codes(store, views, scorer.features))


def _take(timeline: deque[tuple[float, Event]], until_s: float) -> Iterator[tuple[float, Event]]:
    while timeline and timeline[0][0] <= until_s:
        yield timeline.popleft()


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
