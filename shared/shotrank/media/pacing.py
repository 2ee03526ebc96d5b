"""Hearing a file in the pass that reads its pictures, and staying ahead of them."""

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import av

from shotrank.media.hearing import Ear
from shotrank.media.spectrogram import Spectrogram

LAG_S = 1.5
"""Sound may be this far behind the decoder, which looks further ahead than that for cuts."""

MOST_HELD_S, MOST_HELD_BYTES = 12, 64 << 20
"""Pictures wait for sound that is stored later than they are, within these limits."""

_MOST_EARLY = 3000


class Pacer:
    """Takes the sound out of a demuxer's packets.

    Attributes:
        decoded_s: How far the pictures have come, which their decoder keeps up to date.
    """

    def __init__(self, frame_rate: Fraction) -> None:
        self.decoded_s = 0.0
        self._most_held = MOST_HELD_S * float(frame_rate)
        self._hearing: tuple[Ear, Spectrogram] | None = None
        # An ear has no clock until a frame has been decoded.
        self._early: deque[av.Packet[Any]] = deque(maxlen=_MOST_EARLY)

    def begin(self, hearing: tuple[Ear, Spectrogram] | None) -> None:
        """Say who hears, from the first packet on, or that nobody does."""
        early, self._early, self._hearing = self._early, deque(maxlen=0), hearing
        for packet in early:
            self._hear(packet)

    def pictures(self, packets: Iterable[av.Packet[Any]]) -> Iterator[av.Packet[Any]]:
        held: deque[av.Packet[Any]] = deque()
        held_bytes = 0
        for packet in packets:
            self._hear(packet)
            if not isinstance(packet.stream, av.AudioStream):
                held.append(packet)
                held_bytes += packet.size
            while held and (
                not self._lags() or len(held) > self._most_held or held_bytes > MOST_HELD_BYTES
            ):
                held_bytes -= held[0].size
                yield held.popleft()
        self.finish()
        while held:
            yield held.popleft()

    def finish(self) -> None:
        if self._hearing:
            ear, sound = self._hearing
            sound.add(ear.finish())

    def _hear(self, packet: av.Packet[Any]) -> None:
        if self._hearing:
            ear, sound = self._hearing
            sound.add(ear.hear(packet))
        else:
            self._early.append(packet)

    def _lags(self) -> bool:
        if not self._hearing:
            return False
        ear, sound = self._hearing
        return sound.has_track and self.decoded_s - ear.until_s > LAG_S
