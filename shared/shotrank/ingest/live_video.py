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
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import av
import numpy as np

from shotrank.arrays import Codes
from shotrank.credentials import without_user
from shotrank.errors import ShotrankError, SourceUnavailableError, UnreadableMediaError
from shotrank.evidence.batches import compressed, places_in, store_batch
from shotrank.evidence.codes import compute_codes, store_codes
from shotrank.evidence.merging import Merger
from shotrank.evidence.scoring import load_scorer
from shotrank.ingest.files import video_row
from shotrank.ingest.lookout import Lookout
from shotrank.ingest.publishing import publish
from shotrank.media import decode
from shotrank.media.activity import Activity
from shotrank.media.clock import TICK_S
from shotrank.media.cutting import cut_into_shots, mark, windows_of
from shotrank.media.evidence import KINDS
from shotrank.media.hearing import Ear
from shotrank.media.pictures import Geometry, Picture
from shotrank.media.recording import Recorder, Segment
from shotrank.media.shots import Span, VideoInfo, Window
from shotrank.media.spectrogram import Spectrogram
from shotrank.media.streams import Connection
from shotrank.media.timing import timed
from shotrank.store import (
    alerts,
    database,
    metadata,
    public,
    streams,
    transcriptions,
    versions,
    videos,
    windows,
)
from shotrank.store.database import OUTAGES, Row
from shotrank.store.store import Store

if TYPE_CHECKING:
    from shotrank.ingest.live import Follower

log = logging.getLogger(__name__)

_BATCH_S = 0.1
_SHORTFALL_S = 2
_KEYFRAMES_REMEMBERED = 128


class LiveVideo:
    """What one connection brings. Its row appears with its first shot."""

    def __init__(self, follower: Follower, connection: Connection, stream: Row) -> None:
        self.duration_s = 0.0
        self._follower, self._connection = follower, connection
        self._store, self._lease = follower.store, follower.lease
        self._persist, self._write = follower.persist, follower.write
        # A finished playlist is always read from its start, so it is always the same video.
        start = "" if connection.is_finished else time.time_ns()
        digest = hashlib.sha256(os.fsencode(f"{without_user(follower.url)} {start}")).hexdigest()
        self._id: str = (connection.is_finished and stream.playlist_id) or digest[:24]
        self._frames = 0
        self._started_at = self._told_until_s = 0.0
        self._shot_ids = deque[str](maxlen=2)
        self._merger = Merger(self._store)
        self._keyframes = deque(stream.keyframes or [], maxlen=_KEYFRAMES_REMEMBERED)
        self._recorder = None
        if self._store.settings.recording_hours:
            self._recorder = Recorder(connection.video, connection.audio)

    def run(self) -> None:
        connection, rate = self._connection, self._connection.frame_rate
        if connection.is_finished:
            self._persist(self._forget_earlier_reading)
        sound = Spectrogram(has_track=connection.audio is not None)
        frames = self._decode(sound)
        if (first := next(frames, None)) is None:
            raise UnreadableMediaError(connection.fault or "No frame of the stream can be decoded.")
        geometry = Geometry.of(first, decode.pixel_aspect(connection.video))
        info = VideoInfo(geometry.width, geometry.height, rate, None, None)
        self._row = {**video_row(self._id, info, None), "source_id": self._lease.source_id}
        clocked = timed(chain([first], frames), rate, origin_pts=0)
        lookout, own, is_live = Lookout(self._store), list[Window](), not connection.is_finished
        for window in windows_of(mark(clocked, geometry, rate, batch_s=_BATCH_S), sound=sound):
            start = time.perf_counter()
            own.append(compressed(window))
            if window.span.ends_shot or (is_live and self._persist(lookout.has_news, own[-1])):
                self._add(own, lookout.hand_over())
                behind_s = time.time() - connection.clock.origin_at - self.duration_s
                timings = {"seconds": time.perf_counter() - start, "behind_s": behind_s}
                log.info(
                    "shot added", extra={"video": self._id, "end_s": self.duration_s} | timings
                )
                own = []
        self._persist(self._merger.merge, is_over=True)

    def finish(self) -> None:
        """Note that a finished playlist has been read, and whether all of it was there."""
        length_s = self._connection.length_s
        with self._store.write() as db:
            streams.update(db, self._lease, caught_up=True)
            if self.duration_s < length_s - _SHORTFALL_S:
                damage = f"it is cut short: it ends at {self.duration_s:.1f} s of {length_s:.1f} s"
                videos.change(db, self._id, damage=damage)
            if videos.exists(db, self._id):
                alerts.announce(db, self._lease.source_id, done=self._id)

    def _decode(self, sound: Spectrogram) -> Iterator[av.VideoFrame]:
        stream, audio = self._connection.video, self._connection.audio
        ear = Ear([audio] if audio else [], clock=0.0, batch_s=2 * _BATCH_S)
        for packet in chain(self._connection.packets(), [None]):
            self._follower.pulse()
            if packet is not None and self._recorder and self._recorder.add(packet):
                self._record(math.inf)
            sound.add(ear.finish() if packet is None else ear.hear(packet))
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
        with self._store.write() as db:
            streams.update(db, self._lease)
            if self._frames and not videos.exists(db, self._id):
                raise SourceUnavailableError("Its video was removed.")
            streams.add_segment(db, self._id, segment.start_s, segment.keyframe_s, blob)

    def _add(self, own: list[Window], codes: dict[str, Codes]) -> None:
        """Publish windows as one shot, given the features of the first of them."""
        own[0] = own[0]._replace(span=own[0].span._replace(starts_shot=True))
        shot = Span.of_shot([window.span for window in own])
        self._record(shot.end_s)
        self._started_at = max(self._started_at, self._connection.clock.origin_at + shot.start_s)
        self._keyframes.extend(seen for _, seen in _take(self._connection.keyframes, shot.end_s))
        row = self._persist(store_batch, self._store, own, KINDS)
        batch = self._write(streams.stage, row)
        if codes:
            described = places_in([batch])[: len(next(iter(codes.values())))]
            self._persist(store_codes, self._store, described, codes)
        show = partial(self._show, shot, batch)
        [shown] = videos.shot_rows(self._id, batch.id, batch.spans, self._frames)
        self._shot_ids.append(shown["id"])
        announce = partial(self._announce, shot)
        while not self._persist(publish, self._store, [batch], "shared", show, announce):
            pass
        self._frames, self.duration_s = self._frames + shot.frames, shot.end_s
        for hole in _take(self._connection.clock.holes, shot.end_s):
            start, end = (_moment(self._connection.clock.origin_at + at) for at in hole)
            self._write(streams.add_gap, start, end, "Frames are missing from the stream.")
        self._merger.add(batch)
        self._persist(self._merger.merge)

    def _show(self, shot: Span, batch: Row, db: database.Connection) -> bool:
        stream = streams.update(db, self._lease)
        if stream.batch_id != batch.id:
            return False  # It was published, but the answer to the commit was lost.
        start, is_live = _moment(self._started_at), not self._connection.is_finished
        if not self._frames:
            began = videos.dated(start if is_live else None)
            videos.add(db, self._row | began | {"duration_s": shot.end_s})
            if self._follower.meta:
                metadata.give(db, self._id, self._follower.meta)
            transcriptions.request(db, self._id, self._store.settings.transcribed, follows=True)
            if is_live and (stream.error or stream.video_id):
                cause = stream.error or "The watcher was not running."
                streams.add_gap(db, self._lease, stream.seen_at, start, cause)
        elif not videos.change(db, self._id, duration_s=shot.end_s):
            raise SourceUnavailableError("Its video was removed.")
        end = _moment(self._started_at + shot.end_s - shot.start_s)
        progress = {"seen_at": end, "caught_up": is_live, "keyframes": list(self._keyframes)}
        streams.update(db, self._lease, video_id=self._id, batch_id=None, error=None, **progress)
        videos.add_shots(db, self._id, [batch], self._frames, start)
        return True

    def _announce(self, shot: Span, db: database.Connection) -> None:
        """A moment that reaches back into the shot before has been told of already."""
        since_s = max(shot.start_s, self._told_until_s)
        batch_ids = [batch_id for _, batch_id, _ in windows.places(db, self._shot_ids)]
        alerts.announce(db, self._lease.source_id, batch_ids, since_s=since_s)

    def _forget_earlier_reading(self) -> None:
        with self._store.write("exclusive") as db:
            streams.update(db, self._lease)
            if videos.exists(db, self._id):  # Its moments so far are no news.
                self._told_until_s = public.video(db, self._id).duration_s or 0
            videos.remove(db, self._id)


def warm_up(store: Store) -> None:
    """Take a made-up shot through every step, so that the first real one waits for no loading."""
    noise = np.random.default_rng(0).integers(256, size=(8, 96, 160, 3), dtype=np.uint8)
    frames = (av.VideoFrame.from_ndarray(image, format="rgb24") for image in noise)
    views = [shot.views for shot in cut_into_shots(frames, Fraction(25))]
    frame = av.VideoFrame.from_ndarray(noise[0], format="rgb24")
    Activity().sees_movement(Picture.of(frame, Geometry.of(frame)), afresh=True)
    with suppress(ShotrankError, *OUTAGES):  # The first shot will meet the fault, and report it.
        with store.read() as db:
            model_ids = versions.models_in_force(db)
        if model_ids:
            scorer = load_scorer(store, model_ids)
            scorer.score(compute_codes(store, views, scorer.features))


def _take[Event](
    timeline: deque[tuple[float, Event]], until_s: float
) -> Iterator[tuple[float, Event]]:
    while timeline and timeline[0][0] <= until_s:
        yield timeline.popleft()


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
