"""Metadata as the command line and addresses write it."""

from collections.abc import Iterable

from shotrank.errors import ShotrankError


def values_by_key(pairs: Iterable[str]) -> dict[str, list[str]]:
    """From any number of KEY=VALUE."""
    found: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise ShotrankError(f"Cannot read {pair[:60]!r} as metadata. Write KEY=VALUE.")
        found.setdefault(key.casefold(), []).append(value)
    return found
