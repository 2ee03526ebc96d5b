"""The video network, which watches a window's three keyframes as one short film.

It is the one network that a collection can do without. Its place is then held by a pin with no
weights, under which every window abstains.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from shotrank.arrays import Arrays, Floats
from shotrank.errors import SourceUnavailableError
from shotrank.features.encoder import Concepts
from shotrank.features.hub import located
from shotrank.features.neural import NetworkEncoder, embed_films, pin
from shotrank.settings import Settings

DEFAULT_MODEL = "microsoft/xclip-base-patch32"
AUTO, NONE = "auto", "none"

LEAST_STEP = 0.1
"""Stands beside the step, so that a still window has a direction other than its noise's."""


@dataclass(frozen=True)
class VideoEncoder(NetworkEncoder):
    """A photo lacks its first input, and abstains.

    Attributes:
        is_arrow: Whether it gives how the last frame differs from the first, in place of what
            the film shows. That tells sitting down from standing up, in any room.
    """

    is_arrow: bool = False

    def fit(self, shots: Sequence[Arrays], concepts: Concepts, settings: Settings) -> Arrays:
        if model := self._chosen(settings):
            try:
                return pin(model, for_text=False, for_video=True)
            except SourceUnavailableError:
                if settings.video_model != AUTO:
                    raise
        return {"absent": np.array([model]), "size": np.array([1])}

    def encode(self, shots: Sequence[Arrays], vocabulary: Arrays) -> Floats:
        return self.encode_together(shots, [(self, vocabulary)])[0]

    @classmethod
    def encode_together(
        cls, shots: Sequence[Arrays], fitted: Sequence[tuple[Self, Arrays]]
    ) -> list[Floats]:
        """One pass of a network serves both of its features."""
        from shotrank.features.film import close_up

        watched: dict[bytes, Floats] = {}

        def values(encoder: Self, pinned: Arrays) -> Floats:
            if is_absent(pinned):
                return np.zeros((len(shots), encoder.size_with(pinned)), np.float32)
            if (key := pinned["weights"].tobytes()) not in watched:
                films = ([shot.get(it, shot["early"]) for it in encoder.inputs] for shot in shots)
                watched[key] = embed_films(pinned, [close_up(film) for film in films])
            wholes, steps = watched[key].swapaxes(0, 1)
            if encoder.is_arrow:
                return np.pad(steps, [(0, 0), (0, 1)], constant_values=LEAST_STEP)
            return np.asarray(wholes)

        return [values(*each) for each in fitted]

    def size_with(self, vocabulary: Arrays) -> int:
        return super().size_with(vocabulary) + self.is_arrow

    def is_stale(self, vocabulary: Arrays, settings: Settings, *, for_training: bool) -> bool:
        """A download that failed is tried again by the next training, but not by every search."""
        if not is_absent(vocabulary):
            return super().is_stale(vocabulary, settings, for_training=for_training)
        model = self._chosen(settings)
        is_due = for_training or settings.video_model != AUTO or model not in vocabulary["absent"]
        return bool(model) and is_due

    def _chosen(self, settings: Settings) -> str:
        """Whoever keeps the text network in a folder may have no hub, so none is asked."""
        if settings.video_model == AUTO:
            return "" if Path(located(settings.text_model)).is_absolute() else DEFAULT_MODEL
        return "" if settings.video_model == NONE else located(settings.video_model)


def is_absent(pinned: Arrays) -> bool:
    return "absent" in pinned


def why_left_out(pinned: Arrays, settings: Settings) -> tuple[str, ...]:
    """What to tell a user who has not asked for that."""
    if not is_absent(pinned) or settings.video_model == NONE:
        return ()
    why = "it could not be downloaded" if pinned["absent"].item() else "`text_model` is a folder"
    return (
        f"The video network was left out, since {why}. To use it, set `video_model` to "
        f"{DEFAULT_MODEL} or to a folder that holds it. To do without, set it to {NONE}.",
    )
