"""Metadata as the command line and addresses write it."""

from collections.abc import Iterable

from shotrank.formats.fields import split_pair


def values_by_key(pairs: Iterable[str]) -> dict[str, list[str]]:
    """From any number of KEY=VALUE."""
    found: dict[str, list[str]] = {}
    for pair in pairs:
        key, value = split_pair(pair)
        found.setdefault(key.casefold(), []).append(value)
    return found
