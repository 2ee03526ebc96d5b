"""A small collection, rendered from nothing: labelled reels, their catalogue, and a long take."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path

import av
import numpy as np
from numpy.random import Generator

from shotrank.arrays import Floats, Image
from shotrank.demo.pictures import (
    CONCEPTS,
    FRAME_RATE,
    HEIGHT_PX,
    WIDTH_PX,
    render_reel,
    render_shot,
    render_take,
)
from shotrank.demo.sounds import SAMPLE_RATE, SOUNDS, render_track
from shotrank.formats.labels import Label, write_labels
from shotrank.formats.tables import write_csv
from shotrank.media.writing import PictureTrack, create_mp4

__all__ = ["CONCEPTS", "EVENTS_S", "FRAME_RATE", "TAKE_S", "render_demo", "render_shot"]

_SEEN, _HEARD = "bounce", "bell"

TAKE_S = 30
EVENTS_S = {_SEEN: (10.0, 13.0), _HEARD: (20.0, 23.0)}
"""What happens in the long take, and when. No label says so."""

_N_REELS, _N_TEST_REELS = 8, 2
_SHOWN = (*CONCEPTS, *CONCEPTS, None)
_PLACES = "Kiel", "Bergen", "Brest"


def render_demo(folder: Path, seed: int = 0) -> None:
    """Write `reels/`, their `labels.csv` and `catalogue.csv`, and the long take, `hills.mp4`."""
    (folder / "reels").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    labels: list[Label] = []
    catalogue = []
    for number in range(1, _N_REELS + 1):
        name = f"reels/reel-{number}.mp4"
        labels += _write_reel(folder, name, number > _N_REELS - _N_TEST_REELS, rng)
        place, rights = _PLACES[number % len(_PLACES)], "cleared" if number % 4 else "unknown"
        catalogue.append({"file": name, "date": 1980 + number, "place": place, "rights": rights})
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as out:
        write_labels(labels, out)
    with (folder / "catalogue.csv").open("w", encoding="utf-8", newline="") as out:
        write_csv(catalogue, list(catalogue[0]), out)

    frames = render_take(_SEEN, EVENTS_S[_SEEN], TAKE_S, rng)
    _write(folder / "hills.mp4", frames, render_track([(_HEARD, *EVENTS_S[_HEARD])], TAKE_S, rng))


def _write_reel(folder: Path, name: str, is_test: bool, rng: Generator) -> Iterator[Label]:
    """What a shot shows and what is heard in it are drawn apart, so neither tells of the other."""
    shown = [_SHOWN[at] for at in rng.permutation(len(_SHOWN))]
    heard = [(*SOUNDS, None)[at % (len(SOUNDS) + 1)] for at in rng.permutation(len(_SHOWN))]
    lengths = [round(rng.uniform(1.5, 2.0) * FRAME_RATE) for _ in shown]
    times_s = list(pairwise(frame / FRAME_RATE for frame in accumulate(lengths, initial=0)))
    events = [(sound, *own_s) for sound, own_s in zip(heard, times_s, strict=True) if sound]
    track = render_track(events, times_s[-1][1], rng)
    _write(folder / name, render_reel(shown, lengths, rng), track)
    return (
        Label(name, concept, concept in there, *own_s, name, "test" if is_test else "train")
        for own_s, *there in zip(times_s, shown, heard, strict=True)
        for concept in (*CONCEPTS, _HEARD)
    )


def _write(path: Path, frames: Iterable[Image], track: Floats) -> None:
    rate, n_samples = Fraction(FRAME_RATE), SAMPLE_RATE // FRAME_RATE
    with create_mp4(path) as mp4:
        pictures = PictureTrack(mp4, (WIDTH_PX, HEIGHT_PX), rate, 1 / rate, fast=True)
        # A `SoundTrack` has an editor's quality, and would take longer than the pictures.
        sound = mp4.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono")
        for frame, samples in zip(frames, track.reshape(-1, 1, n_samples), strict=True):
            pictures.add(frame)
            piece = av.AudioFrame.from_ndarray(samples.astype(np.float32), "fltp", "mono")
            piece.sample_rate = SAMPLE_RATE
            mp4.mux(sound.encode(piece))
        pictures.finish()
        mp4.mux(sound.encode(None))
