"""What a user asks of training."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from shotrank.features.catalogue import detector_set
from shotrank.learning.recipe import Recipe


@dataclass(frozen=True)
class Method:
    """How a concept is trained. What is left as None is the detector set's own choice.

    Attributes:
        keep: How many detectors selection keeps: a number, "mean" for the paper's mean over
            the concepts, or None to choose for each concept.
    """

    detectors: str
    selection: str | None = None
    fusion: str | None = None
    keep: int | Literal["mean"] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self.recipe()  # Refuses unknown names now, not in a worker.

    @property
    def features(self) -> tuple[str, ...]:
        return detector_set(self.detectors).features

    def recipe(self, mean_size: int | None = None) -> Recipe:
        pool = detector_set(self.detectors)
        keep = mean_size if self.keep == "mean" else self.keep
        selection, fusion = self.selection or pool.selection, self.fusion or pool.fusion
        as_papers = fusion or self.keep is not None or pool.calibration != "platt"
        weighed = selection in ("genetic", "none") and not as_papers
        return Recipe(selection, fusion or "geometric", pool.calibration, keep, self.seed, weighed)

    @classmethod
    def changed(cls, earlier: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        """Naming a detector set starts afresh; other options change only themselves."""
        return cls(**(options if "detectors" in options else {**earlier, **options}))

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
