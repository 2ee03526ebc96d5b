"""Follow a live stream: each connection is a video, to which shots are added as they close.

This bypasses the job queue, so no backlog delays a live shot. While the database or the blob
store is away, each step waits for it, and packets gather in the connection's buffer.
"""

import hashlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import Any, ParamSpec, TypeVar

import av
import sqlalchemy as sa

from shotrank.errors import (
    ShotrankError,
    SourceUnavailableError,
    StorageUnavailableError,
    UnreadableMediaError,
)
from shotrank.media import decode
from shotrank.media.clock import TICK_S
from shotrank.media.cutting import shots_of
from shotrank.media.pictures import Geometry
from shotrank.media.recording import Recorder, Segment
from shotrank.media.shots import Shot, VideoInfo
from shotrank.media.streams import Connection
from shotrank.media.timing import timed
from shotrank.pipeline import ingest
from shotrank.pipeline.batches import store_batches
from shotrank.pipeline.scoring import score_batches
from shotrank.sources import public_name
from shotrank.store import concepts, streams, tables, videos
from shotrank.store.database import OUTAGES, Now, Row
from shotrank.store.store import Store
from shotrank.store.tables import batches, recordings

log = logging.getLogger(__name__)

FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 0.5, 30
STEADY_AFTER_S = 10
"""A connection that brought this much footage was sound, so the backoff starts afresh."""

_SHORTFALL_S = 2
_KEYFRAMES_REMEMBERED = 128

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Follower:
    """Follows one stream, for as long as it holds the lease.

    Attributes:
        pulse: Called whenever there is progress, or a wait that is no hang.
    """

    store: Store
    url: str
    lease: streams.Lease
    stop: threading.Event
    pulse: Callable[[], None] = lambda: None

    def forever(self) -> None:
        """Reconnect until stopped. A finished playlist is read once, but may go live again."""
        failures = 0
        while not self.stop.is_set():
            footage_s, _ = self._connect()
            failures = 0 if footage_s >= STEADY_AFTER_S else failures + 1
            self._back_off(failures)

    def to_the_end(self) -> None:
        """Reconnect only after a fault, and only while the stream keeps coming back."""
        self.persist(self._write, streams.update, caught_up=False)
        total_s, failures = 0.0, 0
        while not self.stop.is_set() and failures < self.store.settings.source_tries:
            footage_s, has_ended = self._connect()
            total_s += footage_s
            if has_ended or not total_s:
                return
            failures = 0 if footage_s else failures + 1
            self._back_off(failures)

    def persist(
        self, step: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Run a step, as often as it takes to outlast an outage."""
        while True:
            self.pulse()
            try:
                return step(*args, **kwargs)
            except (*OUTAGES, StorageUnavailableError) as error:
                log.warning("service unavailable", extra={"cause": getattr(error, "orig", error)})
                time.sleep(1)

    def _connect(self) -> tuple[float, bool]:
        """Follow one connection. Returns the seconds gained, and whether the stream is over."""
        details = {"source": public_name(self.url)}
        stream = self.persist(self._write, streams.update)
        known = stream.keyframes or []
        video, cause, has_ended = None, None, True
        try:
            with Connection(self.url, self.stop, known) as connection:
                if not (connection.is_finished and stream.caught_up):
                    log.info("stream connected", extra=details)
                    video = _LiveVideo(self, connection, known)
                    video.run()
                    if connection.is_finished and not self.stop.is_set():
                        self.persist(video.finish)
                    else:
                        cause = connection.fault or "The stream ended."
                        # A playlist ends in the same way when its server goes away.
                        has_ended = not (connection.fault or connection.is_playlist)
        except ShotrankError as error:
            cause, has_ended = str(error), False
        if cause and self.stop.is_set():
            cause = stream.error if video is None and stream.error else streams.STOPPED
        elif cause:
            log.warning("stream interrupted", extra=details | {"cause": cause})
        self.persist(self._write, streams.interrupt, cause)
        return video.duration_s if video else 0.0, has_ended

    def _write(self, change: Callable[..., Result], *args: Any, **values: Any) -> Result:
        with self.store.write() as db:
            return change(db, self.lease, *args, **values)

    def _back_off(self, failures: int) -> None:
        until = time.monotonic() + min(FIRST_BACKOFF_S * 2 ** min(failures, 10), LONGEST_BACKOFF_S)
        while time.monotonic() < until and not self.stop.wait(0.25):
            self.pulse()


class _LiveVideo:
    """What one connection brings. Its row appears with its first shot."""

    def __init__(self, follower: Follower, connection: Connection, known: list[int]) -> None:
        self.duration_s = 0.0
        self._follower, self._connection = follower, connection
        self._store, self._lease, self._persist = follower.store, follower.lease, follower.persist
        # A finished playlist is always read from its start, so it is always the same video.
        start = "" if connection.is_finished else time.time_ns()
        self._id = hashlib.sha256(f"{public_name(follower.url)} {start}".encode()).hexdigest()[:24]
        self._frames = 0
        self._started_at = 0.0
        self._keyframes = deque(known, maxlen=_KEYFRAMES_REMEMBERED)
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
        self._row = ingest.video_row(self._id, info, None) | {"source_id": self._lease.source_id}
        for shot in shots_of(timed(chain([first], frames), rate, origin_pts=0), geometry, rate):
            self._add(shot)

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
            model_ids = concepts.models_in_force(db)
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


def _take(timeline: deque[tuple[float, Result]], until_s: float) -> Iterator[tuple[float, Result]]:
    while timeline and timeline[0][0] <= until_s:
        yield timeline.popleft()


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
