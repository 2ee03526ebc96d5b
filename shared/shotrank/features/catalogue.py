"""The tables of features, vocabularies and detector sets. Light enough for any command."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

from shotrank.errors import ShotrankError

BANDS = 3
"""Word histograms cover the whole view, then this many horizontal bands."""

HSV_BINS = (12, 4, 4)
PHOTO_GROUPS = 4


@dataclass(frozen=True)
class Vocabulary:
    """Which patches of a view are described, and how their descriptors are clustered."""

    name: str
    view: str
    descriptor: str
    """A key of `patches.DESCRIPTORS`."""
    sampling: str
    """A key of `sampling.SAMPLINGS`."""
    words: int = 1000
    dimensions: int | None = 64
    """Values left after square roots and PCA. None keeps the papers' plain descriptors."""
    group: int | None = None
    """Learn from this one of `PHOTO_GROUPS` stratified groups of the sample."""
    shots: int = 300
    points_per_word: int = 60


@dataclass(frozen=True)
class Feature:
    """A recipe that turns one view into a vector.

    Codes and vocabularies are stored by name, so a changed recipe needs a new name.
    """

    name: str
    view: str
    module: str
    """The module of this package whose `encode` computes it, imported on first use."""
    size: int
    vocabulary: str | None = None
    encoding: str | None = None
    trained_on: str | None = None
    """The feature whose detector scores this one, which then has no detector of its own."""


@dataclass(frozen=True)
class DetectorSet:
    """A pool of features, and how their detectors are combined unless the user says otherwise."""

    features: tuple[str, ...]
    selection: str = "genetic"
    fusion: str = "harmonic"
    calibration: str = "platt"


VOCABULARIES: dict[str, Vocabulary] = {}
FEATURES: dict[str, Feature] = {}


def _add(features: Iterable[Feature]) -> tuple[str, ...]:
    named = {entry.name: entry for entry in features}
    FEATURES.update(named)
    return tuple(named)


def _histograms(words: Vocabulary, *encodings: str) -> tuple[str, ...]:
    VOCABULARIES[words.name] = words
    size = (1 + BANDS) * words.words
    return _add(
        Feature(f"{words.name}-{encoding}", words.view, "local", size, words.name, encoding)
        for encoding in encodings
    )


def _bags_of_words(views: list[str], samplings: list[str], paper: bool) -> tuple[str, ...]:
    names: tuple[str, ...] = ()
    for view, sampling, descriptor in product(views, samplings, ["sift", "rgbsift", "oppsift"]):
        words = Vocabulary(f"{view}-{descriptor}-{sampling}", view, descriptor, sampling)
        names += _histograms(_as_published(words) if paper else words, "hard", "soft")
    return names


def _as_published(words: Vocabulary) -> Vocabulary:
    sampling = "honeycomb" if words.sampling == "dense" else words.sampling
    return replace(words, name=f"{words.name}-paper", sampling=sampling, dimensions=None)


def _on_view(view: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return _add(
        replace(FEATURES[name], name=name.replace("keyframe", view), view=view, trained_on=name)
        for name in names
    )


def _published_sets(paper: bool) -> dict[str, DetectorSet]:
    """The sets of both papers, with our descriptors or with their own."""
    hsv = _add(
        [Feature("keyframe-hsv", "keyframe", "hsv", HSV_BINS[0] * HSV_BINS[1] * HSV_BINS[2])]
    )
    a13 = _bags_of_words(["keyframe"], ["dense", "harris"], paper) + hsv
    a25 = a13 + _bags_of_words(["ch", "cv"], ["dense"], paper)
    a37 = a25 + _bags_of_words(["ch", "cv"], ["harris"], paper)
    a39 = a13 + _on_view("early", a13) + _on_view("late", a13)
    photo: tuple[str, ...] = ()
    for group, descriptor in enumerate(["sift", "csift", "rgbsift", "oppsift"]):
        name = f"keyframe-{descriptor}-dense-2048"
        words = Vocabulary(name, "keyframe", descriptor, "dense", 2048, group=group)
        words = replace(words, shots=15_000, points_per_word=366)  # 750,000 points, as published.
        photo += _histograms(_as_published(words) if paper else words, "hard")
    suffix = "-paper" if paper else ""
    return {
        f"A13{suffix}": DetectorSet(a13),
        f"A25{suffix}": DetectorSet(a25),
        f"A37{suffix}": DetectorSet(a37),
        f"A39{suffix}": DetectorSet(a39),
        f"imageclef{suffix}": DetectorSet(photo, "none", "arithmetic", "minmax"),
    }


DETECTOR_SETS = {
    "default": _published_sets(paper=False)["A25"],
    **_published_sets(paper=False),
    **_published_sets(paper=True),
}


def feature(name: str) -> Feature:
    if name not in FEATURES:
        raise ShotrankError(f"This version has no feature {name!r}. Train again to replace it.")
    return FEATURES[name]


def detector_set(name: str) -> DetectorSet:
    """Look up a set, in any letter case."""
    for known, found in DETECTOR_SETS.items():
        if known.casefold() == name.casefold():
            return found
    raise ShotrankError(f"Unknown detector set {name!r}. Choose from: {', '.join(DETECTOR_SETS)}.")


def shots_wanted(vocabulary: str) -> int:
    """The most training shots that learning this vocabulary has a use for."""
    return VOCABULARIES[vocabulary].shots
