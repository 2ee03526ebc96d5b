"""The contract of every encoder, built in or not. docs/encoders.md states it in full."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

import numpy as np

from shotrank.arrays import Arrays, Floats
from shotrank.settings import Settings

Concepts = Sequence[frozenset[str]]
"""The concepts that each shot is labelled with."""

DEAR_MS = 50
"""An encoder that takes so long over a shot is worth sharing, among workers and among concepts."""


@dataclass(frozen=True)
class Encoder(ABC):
    """The recipe of one feature. It holds parameters alone: what it learns, `fit` returns.

    Attributes:
        inputs: The evidence that it reads. A shot needs the first, and may lack the others.
        size: Values a shot. Zero leaves it to the vocabulary's array "size".
        version: Raised whenever the same evidence would give other values.
        cost_ms: Roughly, the CPU time of one shot.
        learns: A name for the vocabulary that `fit` returns. Encoders may share one.
        shots: The most training shots that `fit` has a use for.
        trained_on: The feature whose detector scores this one, which then has none of its own.
        promise: By how many standard deviations its detector usually sets a concept apart. It
            stands in for validation while labels are few. The built-in ones have about 1 to 6.
        scene_free: Whether it is much the same for an action wherever that is filmed.
    """

    dtype_kinds: ClassVar[str] = "biufU"
    """The kinds of array that its vocabulary may hold, which model files are checked for."""

    name: str
    inputs: tuple[str, ...]
    size: int
    _: KW_ONLY
    version: int = 1
    cost_ms: float = 2
    learns: str | None = None
    shots: int = 0
    trained_on: str | None = None
    promise: float = 2
    scene_free: bool = False

    @property
    def feature(self) -> str:
        """The name in stored codes and models. It holds the version, so that two never mix."""
        return self._versioned(self.name)

    @property
    def vocabulary(self) -> str | None:
        return self.learns and self._versioned(self.learns)

    @property
    def is_dear(self) -> bool:
        return self.cost_ms >= DEAR_MS

    def fit(self, shots: Sequence[Arrays], concepts: Concepts, settings: Settings) -> Arrays:
        """Learn the vocabulary from shots, which have a keyframe but may lack the inputs."""
        return {}

    @abstractmethod
    def encode(self, shots: Sequence[Arrays], vocabulary: Arrays) -> Floats:
        """Shape (n_shots, size). Only a row's direction counts, and a row of zeros abstains."""

    @classmethod
    def encode_together(
        cls, shots: Sequence[Arrays], fitted: Sequence[tuple[Self, Arrays]]
    ) -> list[Floats]:
        """`encode` for several encoders with the same inputs, which may share their work."""
        return [encoder.encode(shots, vocabulary) for encoder, vocabulary in fitted]

    def example(self, rng: np.random.Generator) -> Arrays:
        """A made-up shot to try it on. Encoders that read anything but pictures give their own."""
        return {name: rng.integers(0, 256, (64, 64, 3), np.uint8) for name in self.inputs}

    def require(self) -> None:  # noqa: B027 (most need nothing)
        """Raise UnfitWorkerError if this machine lacks something that it needs."""

    def is_stale(self, vocabulary: Arrays, settings: Settings, *, for_training: bool) -> bool:
        """Whether to fit again, although the footage gives no reason."""
        return False

    def is_coarse(self, vocabulary: Arrays) -> bool:
        """Whether its codes have 2 bits a value and not 8, which costs long vectors little."""
        return False

    def size_with(self, vocabulary: Arrays) -> int:
        return self.size or int(vocabulary["size"].item())

    def _versioned(self, name: str) -> str:
        return name if self.version == 1 else f"{name}~{self.version}"


@dataclass(frozen=True)
class DetectorSet:
    """Features, and how their detectors are combined unless the user says otherwise.

    With a `fusion`, they are selected and fused as in the papers. Without, they are weighed.
    """

    encoders: tuple[Encoder, ...]
    selection: str = "genetic"
    fusion: str | None = None
    calibration: str = "platt"

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(encoder.feature for encoder in self.encoders)
