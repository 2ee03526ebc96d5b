"""The user's metadata: what its keys and values may be, and which of them are dates."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from shotrank.dates import AmbiguousDateError, DateOrder, read_date
from shotrank.errors import ShotrankError

MAX_KEYS = 100
MAX_KEY_LENGTH = 100
MAX_VALUE_LENGTH = 10_000

Meta = Mapping[str, str]

DATE_KEYS = (
    "recordedat",
    "recorded",
    "recordedon",
    "daterecorded",
    "recordingdate",
    "recorddate",
    "shootdate",
    "shootingdate",
    "dateshot",
    "filmed",
    "datefilmed",
    "datetaken",
    "date",
)
"""Keys that say when a video was recorded, the surest first, without what is not a letter."""

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff]")


class UnclearOrderError(ShotrankError):
    """A date's day may be its month."""


class Record(NamedTuple):
    """What one file, or its user, says of a video.

    Attributes:
        fields: An empty value hides that of any file.
        dates: The ISO time that was read from each field that is a date.
    """

    fields: dict[str, str]
    dates: dict[str, str]


def fold(text: str) -> str:
    """Keys and values match whatever their case, their spacing and the form of their accents."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


@lru_cache(1024)
def date_rank(key: str) -> int | None:
    word = re.sub(r"[\W_]", "", fold(key))
    return DATE_KEYS.index(word) if word in DATE_KEYS else None


def split_pair(pair: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in pair.partition("="))
    if not (key and equals):
        raise ShotrankError(f"Cannot read {pair[:60]!r} as metadata. Write KEY=VALUE.")
    return key, value


def read_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """Metadata from the KEY=VALUE of a command line or a query."""
    return _checked(list(map(split_pair, pairs))).fields


def values_by_key(pairs: Iterable[str]) -> dict[str, list[str]]:
    """The same for a filter, in which a key may have several."""
    found: dict[str, list[str]] = {}
    for key, value in map(split_pair, pairs):
        found.setdefault(fold(key), []).append(value)
    return found


def record_of(meta: Meta | None) -> Record:
    """Check what a caller gave. A number, as another program may send, becomes text."""
    if not isinstance(meta, Mapping | None):
        raise ShotrankError(f"Metadata maps keys to values, which {meta!r:.60} does not.")
    return _checked(list((meta or {}).items()))


def check_key(key: str) -> str:
    """Returns it with plain spaces."""
    if not isinstance(key, str) or not (key := " ".join(key.split())):
        raise ShotrankError(f"A metadata key is some text, not {key!r:.60}.")
    if len(key) > MAX_KEY_LENGTH:
        raise ShotrankError(f"The key {key[:40]!r}… has over {MAX_KEY_LENGTH} characters.")
    if odd := _UNPRINTABLE.search(key) or re.search("=", key):
        raise ShotrankError(f"The key {key!r} holds {odd[0]!r}, which no key may.")
    return key


def check_value(key: str, value: str) -> str:
    """Returns it with plain line ends."""
    if len(value) > MAX_VALUE_LENGTH:
        raise ShotrankError(
            f"`{key}` has {len(value):,} characters, and the limit is {MAX_VALUE_LENGTH:,}."
        )
    if odd := _UNPRINTABLE.search(value):
        raise ShotrankError(f"`{key}` holds {odd[0]!r}, which is not printable text.")
    return value.strip().replace("\r\n", "\n")


def check_count(n_keys: int) -> None:
    if n_keys > MAX_KEYS:
        raise ShotrankError(f"That makes {n_keys:,} metadata keys, and the limit is {MAX_KEYS}.")


def date_of(key: str, value: str, order: DateOrder | None = None) -> str | None:
    """The time that a field gives. Only `recorded_at` must be one: others may say "unknown"."""
    if (rank := date_rank(key)) is None or not value:
        return None
    try:
        return read_date(value, order).at.isoformat()
    except AmbiguousDateError:
        raise UnclearOrderError(
            f"`{key}` is {value!r}, whose day may be its month. Write it as YYYY-MM-DD."
        ) from None
    except ValueError:
        if rank == 0:
            raise ShotrankError(
                f"`{key}` is {value[:40]!r}, which is no date. Write it as YYYY-MM-DD."
            ) from None
        return None


def _checked(pairs: list[tuple[str, str]]) -> Record:
    check_count(len(pairs))
    record, seen = Record({}, {}), set()
    for written, value in pairs:
        key = check_key(written)
        if not isinstance(value, str | int | float):
            raise ShotrankError(f"The value of `{key}` must be text, not {value!r:.60}.")
        if fold(key) in seen:
            raise ShotrankError(f"The key `{key}` is given twice. A key has one value.")
        seen.add(fold(key))
        record.fields[key] = check_value(key, str(value))
        if date := date_of(key, record.fields[key]):
            record.dates[key] = date
    return record
