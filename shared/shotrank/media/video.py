"""A video file as a run of timed frames, from its start or from any moment."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

import av
from av import VideoFrame

from shotrank.errors import UnreadableMediaError
from shotrank.media import dates, decode
from shotrank.media.header import read_header, start_timecode
from shotrank.media.hearing import Ear, clock_of
from shotrank.media.pacing import Pacer
from shotrank.media.pictures import Geometry
from shotrank.media.reading import Reader
from shotrank.media.shots import VideoInfo
from shotrank.media.skimming import Skimmer, Skipped, can_be_skimmed
from shotrank.media.spectrogram import Spectrogram
from shotrank.media.subtitles import text_streams
from shotrank.media.timing import MAX_BROADCAST_GAP_S, TimedFrame, restarts, timed

Progress = Callable[[float], None]

_FORMATS_THAT_STATE_LENGTH = {"mov", "matroska", "avi", "flv", "asf", "mxf"}
_SEEKABLE_FORMATS = {"mov", "matroska", "mpegts", "mxf"}
_CODECS_THAT_RESTART = {"h264", "hevc", "vp8", "vp9", "av1", "mpeg2video", "prores", "dnxhd"}


class Video:
    """One reading of a file: call `frames` or `can_be_shared`, once.

    Args:
        skim_from_px: If its shorter side is this long, frames are left out where that is safe.
    """

    def __init__(self, file: BinaryIO, skim_from_px: float = math.inf) -> None:
        self._reader = reader = Reader(file, hears=True)
        self._container, self._stream, self._format = reader.container, reader.stream, reader.format
        decoder = self._stream.codec_context
        side_px = min(decoder.width, decoder.height)
        # Shrinking hides the block edges, and B-frames pass next to no error on.
        is_rough = decoder.name == "h264" and side_px >= 720
        self._options = {"skip_loop_filter": "bidir"} if is_rough else {}
        decoder.options = {**decoder.options, **self._options}
        self._log = decode.ReadLog()
        self.frame_rate = decode.frame_rate(self._stream)
        self._pacer = Pacer(self.frame_rate)
        self._packets = self._pacer.pictures(reader.packets(self._log))
        head = list(islice(self._packets, 1))
        self._packets = chain(head, self._packets)
        self.is_skimmed = (
            side_px >= skim_from_px
            and self._format in _SEEKABLE_FORMATS
            and reader.tracks.matte is None
            and can_be_skimmed(decoder)
        )
        self._skimmer = Skimmer(self._stream, self._options) if self.is_skimmed else None
        self._batches = self._decode(self._packets)
        self._first_frames = next(filter(None, self._batches), [])
        if not self._first_frames:
            raise UnreadableMediaError(f"no frame of the video ({decoder.name}) can be decoded")
        self._origin_pts = self._first_frames[0].pts
        self._origin_s = self._first_frames[0].time or 0.0
        self._tick_s = float(self._stream.time_base or 0)
        self._time_s = 0.0
        self._faults, self._first_fault_s = 0, 0.0
        self._has_ended = False

        self.geometry = Geometry.of(self._first_frames[0], decode.pixel_aspect(self._stream))
        self.info = VideoInfo(
            self.geometry.width,
            self.geometry.height,
            self.frame_rate,
            start_timecode(reader, file),
            self._container.duration / av.time_base if self._container.duration else None,
            bool(text_streams(self._container)),
            dates.of_video(self._container, decoder.name, b"".join(map(bytes, head))),
            header=read_header(reader),
        )

    def close(self) -> None:
        self._container.close()

    def can_be_shared(self, length_s: float, on_progress: Progress) -> bool:
        """Whether decoding can restart every `length_s` with the same frames at the same times.

        Reads every packet, but decodes none.
        """
        codec = self._reader.codec
        if self._format not in _SEEKABLE_FORMATS or codec not in _CODECS_THAT_RESTART:
            return False
        recent_s, keyframe_s = deque([0.0], maxlen=16), 0.0
        self._pacer.begin(None)
        for packet in self._packets:
            on_progress(0.0)
            if packet.pts is None or self._origin_pts is None or packet.is_corrupt:
                return False
            time_s = (packet.pts - self._origin_pts) * self._tick_s
            is_steady = not restarts(time_s - recent_s[-1], packet.is_keyframe, MAX_BROADCAST_GAP_S)
            if not is_steady or recent_s.count(time_s) > 1 or time_s - keyframe_s > length_s:
                return False
            recent_s.append(time_s)
            keyframe_s = time_s if packet.is_keyframe else keyframe_s
        return not (self._shortfall() or self._reader.inserts)

    def seek(self, time_s: float, lead_frames: int) -> bool:
        """Go to a keyframe at least `lead_frames` before a time. If that fails, open afresh."""
        target_pts = (self._origin_pts or 0) + round(time_s / self._tick_s)
        back_s = 1 + lead_frames / float(self.frame_rate)
        while back_s < time_s:  # Seeks may land late, and frames may be sparse.
            pts = target_pts - round(back_s / self._tick_s)
            self._container.seek(pts, stream=self._stream)
            if self._frames_before(target_pts) > lead_frames:
                self._container.seek(pts, stream=self._stream)
                self._pacer = Pacer(self.frame_rate)
                packets = self._pacer.pictures(self._reader.packets(self._log))
                self._skimmer = self._skimmer and Skimmer(self._stream, self._options)
                self._batches = self._decode(packets)
                self._first_frames = []
                return True
            back_s *= 2
        return False

    def frames(
        self, part: tuple[float, float], on_progress: Progress, sound: Spectrogram | None = None
    ) -> Iterator[TimedFrame[VideoFrame | Skipped]]:
        """Decode onwards, and fill `sound` on the way. Progress and damage count within `part`."""
        self._pacer.begin(self._hearing(sound) if sound else None)
        max_gap_s = self._reader.max_gap_s
        decoded = self._watched_frames(part, on_progress)
        frames = self._skimmer.frames(decoded) if self._skimmer else decoded
        track_end_s = self._track_end_s()
        for frame, start_s, end_s in timed(frames, self.frame_rate, self._origin_pts, max_gap_s):
            if start_s < track_end_s < end_s:
                # With reordered frames, a track's length is only good to about a frame.
                is_reordered = self._stream.codec_context.has_b_frames
                end_s = start_s + float(1 / self.frame_rate) if is_reordered else track_end_s
            self._time_s = self._pacer.decoded_s = end_s
            yield TimedFrame(frame, start_s, end_s)
        self._pacer.finish()  # The shortest videos are read whole before anyone hears.
        self._has_ended = True

    def damage(self) -> str | None:
        """What `frames` found to be undecodable or missing, and what it left out."""
        notes = []
        if self._faults:
            notes.append(
                f"{self._faults} damaged frame(s), the first near {self._first_fault_s:.1f} s"
            )
        if self._has_ended and self._shortfall():
            notes.append(
                f"the file is cut short: it ends at {self._time_s:.1f} s "
                f"of {self._stated_length_s():.1f} s"
            )
        if self._has_ended and self._faults and self._reader.changes_codec():
            notes.append(
                "the codec changes partway, and the rest is not read; split the file there"
            )
        if self._has_ended and (count := self._reader.count_left_out(self._log)):
            notes.append(f"only the main video stream is read; {count} more show(s) other footage")
        sounds = self._container.streams.audio
        if sounds and not any(each.codec_context for each in sounds):
            notes.append("the sound's codec is not known, so it is not heard; convert it to AAC")
        return "; ".join(notes) or None

    def _decode(self, packets: Iterator[av.Packet[Any]]) -> Iterator[list[VideoFrame]]:
        fed = self._skimmer.packets(packets) if self._skimmer else packets
        return self._reader.batches(fed, self._log)

    def _hearing(self, sound: Spectrogram) -> tuple[Ear, Spectrogram] | None:
        streams = self._reader.heard_streams()
        sound.has_track = bool(streams)
        if not (streams or self._format == "mpegts"):  # There, a track may come with a join.
            return None
        # Only a video without joins is ever read from the middle.
        first = self._first_frames[:1]
        clock = clock_of(self._reader, first[0]) if first else self._origin_s
        return Ear(streams, clock, renews=True), sound

    def _watched_frames(
        self, part: tuple[float, float], on_progress: Progress
    ) -> Iterator[VideoFrame]:
        self._time_s = 0.0 if self._first_frames else -math.inf
        seen = 0
        for batch in chain([self._first_frames], self._batches):
            if self._log.faults > seen and part[0] <= self._time_s < part[1]:
                self._first_fault_s = self._first_fault_s if self._faults else self._time_s
                self._faults += self._log.faults - seen
            seen = self._log.faults
            on_progress(min(max(self._time_s, part[0]), part[1]) - part[0])
            yield from batch

    def _frames_before(self, pts: int) -> int:
        """Read on, and count the frames from the next keyframe up to a timestamp."""
        count = 0
        for packet in decode.read_packets(self._container, self._stream, decode.ReadLog()):
            if packet.pts is None or packet.pts >= pts:
                break
            count += bool(count or packet.is_keyframe)
        return count

    def _track_end_s(self) -> float:
        """Where a QuickTime or MP4 track ends, which may be partway through its last frame."""
        if self._format != "mov" or not self._stream.duration:
            return math.inf
        return self._stream.duration * self._tick_s

    def _stated_length_s(self) -> float:
        if self._format == "avi":  # FFmpeg has already scaled the duration to the file's size.
            return self._stream.frames * self._tick_s
        return (self.info.duration_s or 0) if self._format in _FORMATS_THAT_STATE_LENGTH else 0

    def _shortfall(self) -> bool:
        """Having read to the end, whether every stream stopped well before the stated length."""
        slack_s = max(0.5, float(2 / self.frame_rate))
        return max(self._log.ends_s.values(), default=0) < self._stated_length_s() - slack_s
