"""The choices that say how a model is trained."""

from dataclasses import dataclass

from shotrank.errors import ShotrankError

SELECTIONS = (
    "genetic",
    "none",
    "genetic-a",
    "genetic-b",
    "genetic-q1",
    "genetic-q2",
    "genetic-q3",
    "bee-colony",
    "regression",
    "gradient-ascent",
)
FUSIONS = ("harmonic", "geometric", "arithmetic", "odds", "dynamic-mean", "dynamic-vote")
CALIBRATIONS = ("platt", "minmax")


@dataclass(frozen=True)
class Recipe:
    """How a concept's detectors are calibrated, selected and fused.

    Attributes:
        keep: The paper's M, for the selections that rank detectors by quality. None chooses it
            for each concept.
        weighed: Whether `train` is to weigh detectors by their merit, and not as the papers do.
    """

    selection: str = "genetic"
    fusion: str = "harmonic"
    calibration: str = "platt"
    keep: int | None = None
    seed: int = 0
    weighed: bool = False

    def __post_init__(self) -> None:
        check_choice("selection", self.selection, SELECTIONS)
        check_choice("fusion", self.fusion, FUSIONS)
        check_choice("calibration", self.calibration, CALIBRATIONS)
        if self.keep is not None and self.keep < 1:
            raise ShotrankError(f"Cannot keep {self.keep} detectors. Keep at least 1.")
        if self.seed < 0:
            raise ShotrankError(f"The seed {self.seed} is negative. Use 0 or more.")


def check_choice(kind: str, name: str, choices: tuple[str, ...]) -> None:
    if name not in choices:
        raise ShotrankError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices)}.")
