"""A passage's sound, decoded a little ahead of its pictures: mixed to stereo, or every channel."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import av

from shotrank.media.reading import Reader
from shotrank.media.sound import Recording, Track, ZeroAt
from shotrank.media.writing import Sound

_AHEAD_S = 30
"""Decoding so much at a time bounds the memory, and seldom makes a remote file seek."""

_MAX_STRAYS = 50
"""More packets than this, all past a time, are no stray timestamps."""

_MAX_LAG_S = 10
"""A stream that is so far behind another has paused or ended."""

_SURROUND = ("5.1", "5.1(side)", "7.1")


class _Route(NamedTuple):
    """Where a stream's samples go, and the layout that they are brought to. None keeps theirs."""

    channels: slice
    layout: str | None


class Soundtrack(Recording):
    """Read it forwards: what lies before a `get` is forgotten.

    Args:
        readers: That of the main sound, and then those of any inserts.
        apart: Keep every channel of every stream, rather than mix the first sound to stereo.

    Attributes:
        layouts: Those of the tracks that its channels make up. There are none if it is silent.
    """

    def __init__(
        self,
        readers: Sequence[Reader] = (),
        zero_at: ZeroAt = float,
        length_s: float = 0,
        *,
        apart: bool = False,
    ) -> None:
        sounds = [it.every_sound_stream() if apart else it.sound_streams() for it in readers]
        routes, self.layouts = _apart(next(filter(None, sounds), [])) if apart else ([], ["stereo"])
        super().__init__(routes[-1].channels.stop if routes else 2)
        self.layouts = self.layouts if any(sounds) else []
        self._length_s, self._reached_s = length_s, 0.0
        self._packets: Iterator[av.Packet[Any]] = iter(())
        self._tracks: dict[int, Track] = {}
        for reader, streams in reversed(list(zip(readers, sounds, strict=True))):
            self._decode(length_s)  # The main sound has the last word, and only it can wait.
            self._packets = reader.container.demux(tuple(streams)) if streams else iter(())
            self._tracks = {
                each.index: Track(
                    each, self, channels, zero_at, layout=layout, can_be_joined=reader.can_be_joined
                )
                for each, (channels, layout) in zip(
                    streams, routes or _to_stereo(streams), strict=False
                )
            }

    def get(self, first: int, after: int) -> Sound:
        self.reach(after / self.rate)
        samples = super().get(first, after)
        for second in [second for second in self.seconds if second < first // self.rate]:
            del self.seconds[second]
        return samples

    def reach(self, time_s: float) -> None:
        """Have everything up to a time decoded."""
        if time_s > self._reached_s:
            goal_s = min(time_s + _AHEAD_S, self._length_s)
            self._decode(goal_s)
            self._reached_s = goal_s if goal_s < self._length_s else math.inf

    def _decode(self, until_s: float) -> None:
        n_late, n_far = dict.fromkeys(self._tracks, 0), dict.fromkeys(self._tracks, 0)
        with suppress(av.FFmpegError):
            for packet in self._packets:
                if not (track := self._tracks.get(index := packet.stream_index)):
                    continue
                track.add(packet)
                track.flush()
                n_late[index] = n_late[index] + 1 if track.due_s >= until_s else 0
                n_far[index] = n_far[index] + 1 if track.due_s >= until_s + _MAX_LAG_S else 0
                if max(min(n_late.values()), n_far[index]) > _MAX_STRAYS:
                    return


def _to_stereo(streams: Sequence[av.AudioStream]) -> list[_Route]:
    pair = [_Route(slice(0, 1), "mono"), _Route(slice(1, 2), "mono")]
    return pair if len(streams) == 2 else [_Route(slice(0, 2), "stereo")]


def _apart(streams: Sequence[av.AudioStream]) -> tuple[list[_Route], list[str]]:
    """A track for each stream or, where AAC would harm one of its channels, for each channel.

    AAC keeps only the bass of the fourth channel of six, which in a tape's PCM may be anything.
    """
    routes: list[_Route] = []
    layouts, first = [], 0
    for decoder in (each.codec_context for each in streams):
        n_channels, name = decoder.channels, decoder.layout.name
        is_surround = name in _SURROUND and not decoder.name.startswith("pcm_")
        layout = {1: "mono", 2: "stereo"}.get(n_channels, name if is_surround else None)
        routes.append(_Route(slice(first, first := first + n_channels), layout))
        layouts += [layout.removesuffix("(side)")] if layout else ["mono"] * n_channels
    return routes, layouts
