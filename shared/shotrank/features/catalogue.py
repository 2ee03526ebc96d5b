"""The tables of features, vocabularies and detector sets. Light enough for any command."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

from shotrank.errors import ShotrankError

BANDS = 3
"""Word histograms cover the whole view, then this many horizontal bands."""

HSV_BINS = (12, 4, 4)
PHOTO_GROUPS = 4
TOMOGRAPHS = ("ch", "cv", "mh", "mv")

CHANNELS = {
    "sift": ("intensity",),
    "rgbsift": ("red", "green", "blue"),
    "oppsift": ("red-green", "yellow-blue", "intensity"),
    "csift": ("energy", "slope/energy", "curvature/energy"),
    "colour": ("red-green", "yellow-blue", "intensity"),
    # Views of motion hold its horizontal part in red, its vertical part in green, change in blue.
    "motion": ("red", "green"),
    "change": ("blue",),
}
"""What each descriptor reads. SIFT ignores scale, so intensity serves as the opponent O3."""


@dataclass(frozen=True)
class Vocabulary:
    """Which patches of a view are described, and how their descriptors are clustered."""

    name: str
    view: str
    channels: tuple[str, ...]
    extractor: str
    """A key of `extractors.EXTRACTORS`."""
    summary: str = "words"
    """A key of `local.SUMMARIES`."""
    words: int = 1000
    dimensions: int | None = 64
    """Values left after square roots and PCA. None keeps the papers' plain descriptors."""
    layout: tuple[float, float] = (0, 0)
    """How much a patch's row and column count beside its looks, in a Fisher vector."""
    temporal: bool = False
    """Describe a tomograph's change from row to row, which leaves out the still background."""
    mirrored: bool = False
    """Whether a Fisher vector takes a patch and its mirror image for the same."""
    group: int | None = None
    """Learn from this one of `PHOTO_GROUPS` stratified groups of the sample."""
    shots: int = 300
    points_per_word: int = 60

    @property
    def rooted(self) -> bool:
        return self.dimensions is not None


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
    """Zero for an embedding, whose size is its network's."""
    vocabulary: str | None = None
    encoding: str | None = None
    trained_on: str | None = None
    """The feature whose detector scores this one, which then has no detector of its own."""
    further_views: tuple[str, ...] = ()
    """Views whose vectors are added to that of `view`, where the shot has them."""

    @property
    def views(self) -> tuple[str, ...]:
        return (self.view, *self.further_views)


@dataclass(frozen=True)
class DetectorSet:
    """A pool of features, and how their detectors are combined unless the user says otherwise."""

    features: tuple[str, ...]
    selection: str = "genetic"
    fusion: str = "geometric"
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


def _bags_of_words(views: list[str], extractors: list[str], paper: bool) -> tuple[str, ...]:
    names: tuple[str, ...] = ()
    for view, extractor, descriptor in product(views, extractors, ["sift", "rgbsift", "oppsift"]):
        name, temporal = f"{view}-{descriptor}-{extractor}", view in TOMOGRAPHS
        words = Vocabulary(name, view, CHANNELS[descriptor], extractor, temporal=temporal)
        names += _histograms(_as_published(words) if paper else words, "hard", "soft")
    return names


def _as_published(words: Vocabulary) -> Vocabulary:
    extractor = "honeycomb" if words.extractor == "dense" else words.extractor
    name = f"{words.name}-paper"
    return replace(words, name=name, extractor=extractor, dimensions=None, temporal=False)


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
        words = Vocabulary(name, "keyframe", CHANNELS[descriptor], "dense", words=2048, group=group)
        words = replace(words, shots=15_000, points_per_word=366)  # 750,000 points, as published.
        photo += _histograms(_as_published(words) if paper else words, "hard")
    suffix, fusion = ("-paper", "harmonic") if paper else ("", DetectorSet.fusion)
    return {
        f"A13{suffix}": DetectorSet(a13, fusion=fusion),
        f"A25{suffix}": DetectorSet(a25, fusion=fusion),
        f"A37{suffix}": DetectorSet(a37, fusion=fusion),
        f"A39{suffix}": DetectorSet(a39, fusion=fusion),
        f"imageclef{suffix}": DetectorSet(photo, "none", "arithmetic", "minmax"),
    }


def _fisher(
    view: str,
    descriptor: str,
    extractor: str,
    words: int = 64,
    dimensions: int = 32,
    layout: tuple[float, float] = (1, 1),
    mirrored: bool = False,
) -> Feature:
    name = f"{view}-{descriptor}-{extractor}-fisher"
    VOCABULARIES[name] = Vocabulary(
        name,
        view,
        CHANNELS[descriptor],
        extractor,
        "fisher",
        words,
        dimensions,
        layout,
        temporal=view in TOMOGRAPHS,
        mirrored=mirrored,
        shots=200,
        points_per_word=300,
    )
    return Feature(name, view, "local", 2 * words * (dimensions + 2), name, "fisher")


# Tomographs and flow keep left and right apart, since a direction can be the concept. Position
# along their time axis has no weight: when a thing happens says little.
DEFAULT_FEATURES = _add(
    [
        _fisher("keyframe", "sift", "fine", 128, 48, layout=(1, 0.5), mirrored=True),
        _fisher("keyframe", "csift", "coarse", 64, 48, mirrored=True),
        _fisher("keyframe", "colour", "spots", 128, 16, layout=(1, 0.5), mirrored=True),
        _fisher("ch", "sift", "dense", layout=(1, 0)),
        _fisher("cv", "sift", "dense", layout=(1, 0)),
        _fisher("mh", "sift", "dense", layout=(1, 0)),
        _fisher("mv", "sift", "dense", layout=(1, 0)),
        _fisher("energy", "motion", "dense", mirrored=True),
        _fisher("energy", "change", "fine", mirrored=True),
        _fisher("flow", "motion", "fine", layout=(1, 0)),
        _fisher("flow", "motion", "blocks", layout=(1, 0)),
    ]
)

NETWORKS = ("text_model", "image_model")
"""Pretrained networks, which serve as vocabularies. Each is chosen by the setting of its name."""

LANGUAGE, VISION = _add(
    [
        Feature(
            "keyframe-language",
            "keyframe",
            "neural",
            0,
            "text_model",
            further_views=("early", "late"),
        ),
        Feature("keyframe-vision", "keyframe", "neural", 0, "image_model"),
    ]
)

EMPHASIS = {LANGUAGE: 2.0}
"""With few labels, these features have so many times the say of another."""

DETECTOR_SETS = {
    "default": DetectorSet(DEFAULT_FEATURES),
    "neural": DetectorSet((*DEFAULT_FEATURES, LANGUAGE, VISION), fusion="odds"),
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
    return 0 if vocabulary in NETWORKS else VOCABULARIES[vocabulary].shots
