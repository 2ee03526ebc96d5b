"""The built-in encoders and detector sets, and how any is found by name. Light to import."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from itertools import product

from shotrank.errors import OutdatedError, UnfitWorkerError
from shotrank.features import plugins
from shotrank.features.audio import EnvelopeEncoder, PatchesEncoder, TextureEncoder, TrebleEncoder
from shotrank.features.encoder import DetectorSet, Encoder
from shotrank.features.hsv import HSV_BINS, HsvEncoder
from shotrank.features.local import BANDS, LocalEncoder
from shotrank.features.movement import PosesEncoder, RhythmEncoder, TracksEncoder
from shotrank.features.neural import NetworkEncoder
from shotrank.features.neural_video import VideoEncoder

OUTDATED = "An encoder has changed"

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


def _histogram(
    view: str, descriptor: str, extractor: str, encoding: str, paper: bool, group: int | None = None
) -> Encoder:
    """With a `group`, it is one of the photo paper's, which learn from 750,000 points."""
    words, shots, points = (1000, 300, 60) if group is None else (2048, 15_000, 366)
    name = f"{view}-{descriptor}-{extractor}" + "-2048" * (group is not None) + "-paper" * paper
    return LocalEncoder(
        f"{name}-{encoding}",
        (view,),
        (1 + BANDS) * words,
        learns=name,
        channels=CHANNELS[descriptor],
        extractor="honeycomb" if paper and extractor == "dense" else extractor,
        encoding=encoding,
        words=words,
        dimensions=None if paper else LocalEncoder.dimensions,
        temporal=view in TOMOGRAPHS and not paper,
        group=group,
        shots=shots,
        points_per_word=points,
    )


def _published_sets(paper: bool) -> dict[str, DetectorSet]:
    """The sets of both papers, with our descriptors or with their own."""

    def bags(views: list[str], extractors: list[str]) -> tuple[Encoder, ...]:
        each = product(views, extractors, ["sift", "rgbsift", "oppsift"], ["hard", "soft"])
        return tuple(_histogram(view, how, where, sums, paper) for view, where, how, sums in each)

    hsv = HsvEncoder("keyframe-hsv", ("keyframe",), math.prod(HSV_BINS))
    a13 = (*bags(["keyframe"], ["dense", "harris"]), hsv)
    a25 = a13 + bags(["ch", "cv"], ["dense"])
    a37 = a25 + bags(["ch", "cv"], ["harris"])
    a39 = a13 + tuple(
        replace(it, name=it.name.replace("keyframe", view), inputs=(view,), trained_on=it.feature)
        for view, it in product(["early", "late"], a13)
    )
    photo = tuple(
        _histogram("keyframe", descriptor, "dense", "hard", paper, group)
        for group, descriptor in enumerate(["sift", "csift", "rgbsift", "oppsift"])
    )
    suffix, fusion = ("-paper", "harmonic") if paper else ("", "geometric")
    return {
        f"A13{suffix}": DetectorSet(a13, fusion=fusion),
        f"A25{suffix}": DetectorSet(a25, fusion=fusion),
        f"A37{suffix}": DetectorSet(a37, fusion=fusion),
        f"A39{suffix}": DetectorSet(a39, fusion=fusion),
        f"imageclef{suffix}": DetectorSet(photo, "none", "arithmetic", "minmax"),
    }


_PROMISES = {"keyframe": 0.9, "ch": 1.5, "cv": 1.5}


def _fisher(
    view: str,
    descriptor: str,
    extractor: str,
    words: int = 64,
    dimensions: int = 32,
    layout: tuple[float, float] = (1, 1),
    mirrored: bool = False,
) -> Encoder:
    name = f"{view}-{descriptor}-{extractor}-fisher"
    return LocalEncoder(
        name,
        (view,),
        2 * words * (dimensions + 2),
        learns=name,
        channels=CHANNELS[descriptor],
        extractor=extractor,
        encoding="fisher",
        words=words,
        dimensions=dimensions,
        layout=layout,
        temporal=view in TOMOGRAPHS,
        mirrored=mirrored,
        shots=200,
        points_per_word=300,
        promise=_PROMISES.get(view, Encoder.promise),
    )


# Tomographs and flow keep left and right apart, since a direction can be the concept. Position
# along their time axis has no weight: when a thing happens says little.
_FISHERS = (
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
)
_SOUNDS = (
    PatchesEncoder("sound-patches"),
    TextureEncoder("sound-texture"),
    EnvelopeEncoder("sound-envelope"),
    TrebleEncoder("sound-treble", promise=1),
)
# `mv` and `ch` tell detectors all that `cv` and `mh` do. Search and stored models still use those.
_DEFAULT = (
    *(encoder for encoder in _FISHERS if encoder.inputs[0] not in ("cv", "mh")),
    TracksEncoder("subject-tracks"),
    PosesEncoder("subject-poses"),
    RhythmEncoder("subject-rhythm"),
    *_SOUNDS,
)
_FILM = ("early", "keyframe", "late")
_NETWORKS = (
    NetworkEncoder(
        "keyframe-language",
        ("keyframe", "early", "late"),
        cost_ms=450,
        learns="text_model",
        reads_text=True,
        promise=4.5,
    ),
    NetworkEncoder("keyframe-vision", ("keyframe",), cost_ms=75, learns="image_model", promise=3.5),
    VideoEncoder("film-video", _FILM, cost_ms=130, learns="video_model", promise=6),
    VideoEncoder("film-arrow", _FILM, cost_ms=130, learns="video_model", promise=1, is_arrow=True),
)

DEFAULT_FEATURES = DetectorSet(_DEFAULT).features
LIKENESS = DetectorSet(_FISHERS).features
"""What search by example compares without a network. Every stored video has their views."""

SOUNDS = DetectorSet(_SOUNDS).features[:3]
"""What it compares by sound. Every track has these."""

LANGUAGE, VISION, VIDEO, ARROW = DetectorSet(_NETWORKS).features

LOOKS = LIKENESS[:3]
"""What tells one scene from another."""

DETECTOR_SETS = {
    "default": DetectorSet(_DEFAULT),
    "neural": DetectorSet(_DEFAULT + _NETWORKS),
    **_published_sets(paper=False),
    **_published_sets(paper=True),
}

_IN_SETS = (encoder for own in DETECTOR_SETS.values() for encoder in own.encoders)
BUILT_IN = tuple(dict.fromkeys([*_FISHERS, *_IN_SETS]))


@cache
def detector_set(name: str) -> DetectorSet:
    """A built-in set or another package's, in any letter case."""
    for known, found in DETECTOR_SETS.items():
        if known.casefold() == name.casefold():
            return found
    for known in plugins.installed():
        if known.casefold() == name.casefold():
            return plugins.load(known, BUILT_IN)
    raise UnfitWorkerError(
        f"Unknown detector set {name!r}. Choose from: {', '.join(set_names())}. "
        "Or install the package that adds it."
    )


def set_names() -> list[str]:
    return [*DETECTOR_SETS, *plugins.installed()]


@cache
def encoder_of(feature: str) -> Encoder:
    """Given the feature's name, or its key."""
    return _find(feature.partition("@")[0], lambda encoder: encoder.feature)


def trained_on(features: Iterable[str]) -> dict[str, str]:
    """For those of the features that have no detector of their own, whose they use."""
    return {name: source for name in features if (source := encoder_of(name).trained_on)}


@cache
def learner_of(vocabulary: str) -> Encoder:
    """The first of the encoders that share it."""
    return _find(vocabulary, lambda encoder: encoder.vocabulary or "")


def _find(name: str, name_of: Callable[[Encoder], str]) -> Encoder:
    package, dot, _ = name.partition(".")
    stem, _, version = name.partition("~")
    family = detector_set(package).encoders if dot else BUILT_IN
    versions = {name_of(it): it for it in family[::-1] if name_of(it).partition("~")[0] == stem}
    if name in versions:
        return versions[name]
    newest = max((encoder.version for encoder in versions.values()), default=0)
    if (version or "1") in map(str, range(1, newest)):
        raise OutdatedError(
            f"{OUTDATED}: {stem!r} is at version {newest}, and version {version or 1} is gone. "
            "Run `shotrank train`, which replaces the models that used it."
        )
    raise UnfitWorkerError(
        f"This machine has no encoder for {name!r}. Upgrade {package if dot else 'shotrank'}, or "
        "replace the models that use it: `shotrank train --detectors SET --force`."
    )
