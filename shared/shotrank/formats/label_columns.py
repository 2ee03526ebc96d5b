"""What the columns of a labels table hold, going by their headings."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal, Self

from shotrank.formats.times import Unit

Role = Literal["start", "end", "duration"]

# Each column's accepted names, best first, as `word_of` spells them.
_NAMES = {
    "path": ("path", "source", "filepath", "file", "filename", "video", "url"),
    "concept": ("concept", "class", "category", "tag"),
    "label": ("label",),
    "group": ("group",),
    "split": ("split",),
    "shot_id": ("shotid",),
    "video_id": ("videoid",),
    "label_id": ("labelid",),
    "origin": ("origin",),
    "correction": ("correction",),
    "scope": ("scope",),
}
_ROLES: dict[Role, str] = {
    "start": "start starts begin begins beginning onset inpoint anfang beginn debut inicio inizio "
    "开始 開始 начало in from first von desde st ts t0",
    "end": "end ends stop finish until outpoint ende fin 结束 終了 конец out to last bis hasta "
    "fine offset et te",
    "duration": "duration dur dauer duree duracion length len",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
_EVERYDAY = frozenset(
    {"in", "from", "first", "von", "desde", "st", "ts", "out", "to", "last", "bis", "hasta"}
    | {"fine", "offset", "et", "te", "length", "len"}
)
"""Words that head columns of other things too."""

# In order of precedence: "ss.msec" counts seconds.
_UNITS: dict[Unit, str] = {
    "s": "s ss sec secs second seconds",
    "ms": "ms msec msecs millis millisecond milliseconds",
    "us": "us usec microseconds",
    "min": "min mins minute minutes",
    "frames": "f frame frames",
    "timecode": "tc timecode smpte",
}
_FILLERS = (
    "t time timestamp zeit 时间 時間 point mark marker at of position pos offset in hh mm ff no "
    "number idx index source src clip segment seg event action video media"
)
_UNIT_WORDS = frozenset(" ".join(_UNITS.values()).split())
_KNOWN = _UNIT_WORDS | set(_FILLERS.split()) | _ROLE_OF.keys()
# The longest first, so that "starttime" and "endframe" come apart.
_GLUED = re.compile("|".join(sorted(_KNOWN, key=len, reverse=True)))

_OF_TIME = re.compile(
    r"time|frame|\b(tc|t\d?|m?s|e|m?secs?|seconds?|minutes?|zeit|temps|at|pts|range|span|interval"
    r"|segments?|cue|marker|position|start|begin|end|stop|in|out|from|to|offset|duration)\b"
)
_NOT_OF_TIME = re.compile(
    r"rate|fps|count|\b(n|num|total|size|width|height|date|year|created|modified|updated|score)\b"
)
_NUMBERS = re.compile(r"[\[(]?\s*\d[\d\s.,:;\-\u2013/tohmsinec]*[\])]?")
_CLOCKS = re.compile(r"[\[(]?\d{1,3}:\d\d[\d\s.,:;\-\u2013>to]*[\])]?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")


@dataclass(frozen=True)
class TimeColumn:
    index: int
    heading: str
    unit: Unit
    is_everyday: bool
    """Its heading may mean something else, so a cell without a digit is no time."""


@dataclass(frozen=True)
class Columns:
    """A table's header.

    Attributes:
        times: For each role, the columns that give it, the most exact first.
        others: The heading of each column that is not read, by index.
    """

    named: dict[str, int]
    times: dict[Role, list[TimeColumn]] = field(default_factory=dict)
    others: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, header: list[str]) -> Self:
        """Raises ValueError if a heading that is read stands twice."""
        columns, words = cls(find_named(header)), [word_of(cell) for cell in header]
        has_onset = any("onset" in word for word in words)
        for index, heading in enumerate(header):
            if index in columns.named.values():
                pass
            elif found := _time_column(index, heading, has_onset):
                columns.times.setdefault(found[0], []).append(found[1])
            else:
                columns.others[index] = heading
                continue
            if words.count(words[index]) > 1:
                raise ValueError(f"two columns are `{words[index]}`. Keep one")
        for own in columns.times.values():
            own.sort(key=lambda it: (it.unit not in ("s", "ms"), it.is_everyday, len(it.heading)))
        return columns

    def unread_time(self, cells: list[str]) -> str | None:
        """The heading of a cell that seems to say when, in a way that is not understood."""
        for index, heading in self.others.items():
            text = plain(cells[index]) if index < len(cells) else ""
            if not _NUMBERS.fullmatch(text) or _DATE.match(text):
                continue
            words = " ".join(_words(heading))
            if (_OF_TIME.search(words) and not _NOT_OF_TIME.search(words)) or _CLOCKS.fullmatch(
                text
            ):
                return self.name(index)
        return None

    def name(self, index: int) -> str:
        return f"`{self.others[index][:60]}`" if self.others[index] else f"column {index + 1}"


def find_named(header: list[str]) -> dict[str, int]:
    words = [word_of(cell) for cell in header]
    return {
        column: words.index(name)
        for column, names in _NAMES.items()
        for name in reversed(names)
        if name in words
    }


def plain(text: str) -> str:
    """Lower case, with full-width letters and digits and unusual spaces made ordinary."""
    return unicodedata.normalize("NFKC", text).casefold()


def word_of(heading: str) -> str:
    return re.sub(r"[\W_]", "", plain(heading))


def _words(heading: str) -> list[str]:
    """Without accents, and split at capitals too."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    bare = "".join(
        it for it in unicodedata.normalize("NFD", plain(spaced)) if not unicodedata.combining(it)
    )
    return re.findall(r"[^\W_]+", bare)


def _time_column(index: int, heading: str, has_onset: bool) -> tuple[Role, TimeColumn] | None:
    """A heading is read if it has a role, and each of its other words is known."""
    words: list[str] = []
    for word in _words(heading):
        parts = _GLUED.findall(word)
        is_glued = "".join(parts) == word and any(
            part in _ROLE_OF and part not in _EVERYDAY for part in parts
        )
        if word not in _KNOWN and not is_glued:
            return None
        words += parts
    # The "in" of "time in seconds" starts nothing, and an offset ends only an onset.
    spoken = re.sub(rf"(?<=.) in(?= ({'|'.join(_UNIT_WORDS)})\b)", "", " ".join(words)).split()
    roles = [word for word in spoken if word in _ROLE_OF and (word != "offset" or has_onset)]
    if len({_ROLE_OF[word] for word in roles}) != 1:
        return None
    word = roles[0]
    units = (unit for unit, own in _UNITS.items() if not set(own.split()).isdisjoint(words))
    unit: Unit = next(units, "s")
    if unit == "frames" and word == "last":
        unit = "last frame"
    return _ROLE_OF[word], TimeColumn(index, heading[:60], unit, word in _EVERYDAY)
