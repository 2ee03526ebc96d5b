"""Detector sets of other packages. Each is imported only when something names it."""

import re
from collections.abc import Collection
from importlib.metadata import entry_points

from shotrank.errors import UnfitWorkerError
from shotrank.features.encoder import DetectorSet, Encoder

GROUP = "shotrank.detectors"


def installed() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load(name: str, built_in: Collection[Encoder]) -> DetectorSet:
    """Whatever is wrong with it is this machine's fault: another may have a sound copy."""
    entry, *rivals = entry_points(group=GROUP, name=name)
    try:
        if rivals:
            raise ValueError(f"{rivals[0].value} has the same name")
        if "." in name:
            raise ValueError("its name has a dot in it")
        if not isinstance(found := entry.load(), DetectorSet):
            raise TypeError(f"it is a {type(found).__name__}, not a DetectorSet")
        if not 0 < len(set(found.features)) == len(found.features):
            raise ValueError("its features are missing or repeated")
        # The prefix keeps packages apart, and tells a worker which one a stored feature needs.
        for encoder in (each for each in found.encoders if each not in built_in):
            for own in (encoder.name, encoder.learns or encoder.name):
                if not re.fullmatch(rf"{re.escape(name)}\.[\w-]+", own):
                    raise ValueError(f"{own!r} is not '{name}.' and letters, digits or hyphens")
    except (Exception, SystemExit) as error:
        raise UnfitWorkerError(
            f"The detector set {name!r} ({entry.value}) is broken. Mend or reinstall its package. "
            f"{type(error).__name__}: {error}"
        ) from error
    return found
