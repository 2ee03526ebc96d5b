"""Which of a file's streams are its footage."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from shotrank.arrays import Floats
from shotrank.errors import UnreadableMediaError
from shotrank.media import decode

_SURVEY_PACKETS = 400
_ALIKE = 0.9
"""Two renditions of one picture correlate at least this well."""


class Tracks(NamedTuple):
    """Indexes of the main video stream, those that move alongside it, and its transparency."""

    main: int
    others: tuple[int, ...] = ()
    matte: int | None = None


def survey(container: InputContainer, ignored_ids: Collection[int]) -> Tracks:
    """Choose by the first packets, since headers do not tell a poster from a video.

    Of the streams that are about as long as any, the main one is the default, or else the first.
    """
    streams = [each for each in decode.picture_streams(container) if each.id not in ignored_ids]
    times_s: dict[int, list[float]] = defaultdict(list)
    places = []
    with suppress(av.FFmpegError):
        for packet in islice(container.demux(*streams) if streams else (), _SURVEY_PACKETS):
            if packet.size:
                stamp = packet.pts or packet.dts or 0
                times_s[packet.stream_index].append(stamp * float(packet.time_base or 0))
                places += [(packet.pos, packet.stream_index)] if packet.pos else []
    if not times_s:
        raise UnreadableMediaError("the file's video streams are empty")
    most = max(map(len, times_s.values()))
    moving = [each for each in streams if len(times_s[each.index]) >= min(most, 2)]

    if container.format.name == "mpegts" and places:
        # Here streams may also follow one another, and then they seldom take turns.
        indexes = {each.index for each in moving}
        turns = [key for key, _ in groupby(at for _, at in sorted(places) if at in indexes)]
        n_turns = Counter(turns)
        together = [each for each in moving if n_turns[each.index] > max(3, len(turns) / 50)]
        if turns and (len(together) < 2 or container.streams[turns[0]] not in together):
            return Tracks(turns[0])
        moving = together or moving

    def length_s(stream: VideoStream) -> float:
        if stream.duration and stream.frames:
            return stream.duration * float(stream.time_base)
        return max(times_s[stream.index], default=0) - min(times_s[stream.index], default=0)

    moving = [each for each in moving if len(times_s[each.index]) >= most / 20] or moving
    longest_s = max(map(length_s, moving))
    main = max(
        (each for each in moving if length_s(each) >= longest_s / 2),
        key=lambda each: (bool(each.codec_context), Disposition.default in each.disposition),
    )
    others = tuple(each.index for each in moving if each is not main)
    if others and container.metadata.get("major_brand") in ("avis", "msf1", "hevc"):
        return Tracks(main.index, matte=_grey_one(moving, others))
    return Tracks(main.index, others)


def _grey_one(streams: list[VideoStream], indexes: tuple[int, ...]) -> int | None:
    """An image sequence's further streams are previews, or its transparency."""
    decoders = {each.index: each.codec_context for each in streams if each.codec_context}
    return next(
        (at for at in indexes if at in decoders and "gray" in str(decoders[at].pix_fmt)), None
    )


def count_different(container: InputContainer, tracks: Tracks) -> int:
    """How many of the other streams show something else than the main one, a second in."""
    indexes = tracks.main, *tracks.others
    streams = [each for each in container.streams.video if each.index in indexes]
    starts_s: dict[int, float] = {}
    looks: dict[int, Floats] = {}
    done = set()
    with suppress(av.FFmpegError, UnreadableMediaError):
        readable = [
            decode.main_stream(container, each.index) for each in streams if each.codec_context
        ]
        for packet in islice(container.demux(*readable), _SURVEY_PACKETS):
            if (index := packet.stream_index) in done:
                continue
            frames: list[Any] = []
            with suppress(av.FFmpegError):  # A recording may start between keyframes.
                frames = packet.decode()
            for frame in frames:
                looks[index] = frame.reformat(16, 16, "gray", interpolation="AREA").to_ndarray() / 1
                if (frame.time or 0) >= starts_s.setdefault(index, frame.time or 0) + 1:
                    done.add(index)
            if len(done) == len(readable):
                break
    return sum(not _are_alike(looks.get(tracks.main), looks.get(each)) for each in tracks.others)


def _are_alike(one: Floats | None, other: Floats | None) -> bool:
    if one is None or other is None or not (one.std() and other.std()):
        return False
    return bool(np.corrcoef(one.ravel(), other.ravel())[0, 1] > _ALIKE)


def sound_streams(
    container: InputContainer, video: VideoStream, ignored_ids: Collection[int]
) -> list[av.AudioStream]:
    """Those of the video's programme that can be decoded."""
    programmes = ({each.index for each in programme.streams} for programme in container.programs)
    own = next((indexes for indexes in programmes if video.index in indexes), None)
    return [
        each
        for each in container.streams.audio
        if each.codec_context and each.id not in ignored_ids and (own is None or each.index in own)
    ]


def for_playing(streams: list[av.AudioStream]) -> list[av.AudioStream]:
    """The first sound: one stream, or a left and a right one."""
    pair = streams[:2]
    # Broadcast and camera formats give each channel an uncompressed stream of its own.
    is_stereo = len({each.language for each in pair}) == 1 and all(
        each.codec_context.name.startswith("pcm_") and each.codec_context.channels == 1
        for each in pair
    )
    return pair if is_stereo else streams[:1]


def for_hearing(streams: Sequence[av.AudioStream]) -> list[av.AudioStream]:
    """The first sound. If that is mono, so may its other channels be, each in a stream."""
    monos = [each for each in streams if each.codec_context.channels == 1]
    if not monos or monos[0] is not streams[0]:
        return list(streams[:1])
    return [each for each in monos if each.language == streams[0].language]
