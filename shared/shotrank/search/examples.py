"""The windows that stand for a shot, an image, a clip or a sound when it serves as a query."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO, get_args

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.evidence.batches import Place, StoredViews, place_of
from shotrank.media.kinds import SOUND, why_not_footage
from shotrank.media.shots import Sense, Span, Window
from shotrank.sources.names import Source, locate
from shotrank.sources.opening import open_source
from shotrank.store import windows
from shotrank.store.store import Store

if TYPE_CHECKING:
    from shotrank.arrays import Views

CLIP_WINDOWS = 16
"""A clip is described by its first windows, up to this many."""


def places_of_shot(store: Store, shot_id: str, at_s: float | None) -> list[Place]:
    with store.read() as db:
        own = windows.of_shots(db, [shot_id])
    if not own:
        raise NotFoundError(f"There is no shot {shot_id!r}.")
    return _telling(((it.start_s, it.end_s, Place(it.batch_id, it.position)) for it in own), at_s)


def places_named(store: Store, name: str) -> list[Place]:
    """Those of SHOT, or the one of SHOT@SECONDS, which is the nearest to that time of its video."""
    shot_id, _, time_s = name.partition("@")
    if not re.fullmatch(r"[\w-]+(@\d+(\.\d*)?)?", name, re.ASCII):
        raise ShotrankError(f"{name[:100]!r} is not a shot. Write its id, or ID@SECONDS.")
    return (
        [place_of(store, shot_id, float(time_s))] if time_s else places_of_shot(store, name, None)
    )


def views_of_file(path: Source, at_s: float | None = None) -> list[Views]:
    """As they would come back from storage."""
    from shotrank.media.segment import Segmenter

    with open_source(locate(path)) as file, ExitStack() as stack:
        is_sound = why_not_footage(file) == SOUND
        found = _pieces(file) if is_sound else stack.enter_context(Segmenter(file)).windows()
        some = islice(found, CLIP_WINDOWS if at_s is None else None)
        return _telling(((it.span.start_s, it.span.end_s, StoredViews.of(it)) for it in some), at_s)


def by_sound(asked: Sense | None, views: Sequence[Views]) -> bool:
    """Whether to compare sounds. By default that is only for a file with nothing else."""
    if asked not in (None, *get_args(Sense)):
        raise ShotrankError(f"Cannot match by {asked!r}: choose picture or sound.")
    is_unseen = any("keyframe" not in each for each in views)
    if is_unseen and asked == "picture":
        raise ShotrankError("The example has only sound. Match by sound, or give an image.")
    return is_unseen or asked == "sound"


def _pieces(file: BinaryIO) -> Iterator[Window]:
    """A sound file in windows of four to eight seconds, or as one if it is no longer."""
    from shotrank.media.evidence import KINDS
    from shotrank.media.hearing import RATE, listen_to_sound_file
    from shotrank.media.spectrogram import LONGEST_S, Spectrogram

    sound, start_s, end_s = Spectrogram(has_track=True), 0.0, 0.0

    def piece(until_s: float) -> Window:
        span = Span.of((0, start_s, until_s))
        return Window(span, sound.evidence(span, KINDS))

    for chunk in listen_to_sound_file(file):
        sound.add([chunk])
        end_s = chunk.start_s + len(chunk.samples) / RATE
        if end_s - start_s > LONGEST_S:
            yield piece(start_s + LONGEST_S / 2)
            start_s += LONGEST_S / 2
    if not end_s:
        raise ShotrankError("None of the example's sound can be decoded. Convert it to WAV.")
    yield piece(end_s)


def check_media(path: Source) -> None:
    from shotrank.media.segment import Segmenter

    with open_source(locate(path)) as file, Segmenter(file):
        pass


def _telling[Item](timed: Iterable[tuple[float, float, Item]], at_s: float | None) -> list[Item]:
    """The window at a time. Without a time, all but the long stills, unless there is no other."""
    from shotrank.media.windows import SHORT_TAKE_S

    if at_s is None:
        lengths = [(end_s - start_s, item) for start_s, end_s, item in timed]
        eventful = [item for length_s, item in lengths if length_s <= SHORT_TAKE_S + 1e-6]
        return eventful or [item for _, item in lengths]
    times_s: list[float] = []
    for start_s, end_s, item in timed:
        if start_s <= at_s < end_s:
            return [item]
        times_s += start_s, end_s
    if at_s == times_s[-1]:
        return [item]
    raise ShotrankError(
        f"The example has nothing at {at_s:g} s. "
        f"Name a time of its video from {times_s[0]:g} to {times_s[-1]:g} s."
    )
