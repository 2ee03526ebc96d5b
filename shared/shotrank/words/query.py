"""What a query may match, and the chance that each kind of match is what was asked for.

The chances are set by judgement. More letters leave less room for an accident, so a slip in a
long word counts for much, and one in a short word for little.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from shotrank.errors import ShotrankError
from shotrank.words import patterns
from shotrank.words.cues import Kind
from shotrank.words.passages import OVERLAP, Passage
from shotrank.words.patterns import Pattern, Words
from shotrank.words.spelling import UNSPACED, fold

MAX_LENGTH = 1000

THRESHOLD = 0.35
"""The least score at which a text is present, in words or in a picture.

Where scores are chances, the cut with the best F1 is half of that F1, which is about 0.7.
"""

_QUOTED = re.compile(
    '["\u201c\u201d\u201e«»「」]([^"\u201c\u201d\u201e«»「」]*)["\u201c\u201d«»「」]'
)
_LEAD_IN = re.compile(
    r"((an?|the) )?((photo|photograph|picture|image|video|footage|shot|clip)s? of ((an?|the) )?)?"
)
_SHORTEST_SLIP, _LONGEST_SLIP = 4, 32
"""In letters: of the whole query, and of one word."""
_BRIEFEST_S = 0.1
_SLACK_S = 0.25
"""Times of words are rough, so that one may seem to reach this far across a cut."""


class Reading(NamedTuple):
    """One way to find a query."""

    score: float
    pattern: Pattern


class Mention(NamedTuple):
    """Where a query was found, with the text of the cues that hold it."""

    score: float
    kind: Kind
    start_s: float
    end_s: float
    text: str
    track: str

    def outdoes(self, other: Mention) -> bool:
        """Whether it is a surer mention of the same words."""
        overlaps = self.start_s < other.end_s and other.start_s < self.end_s
        return overlaps and self.text.endswith(other.text) and self.score > other.score

    def touches(self, start_s: float, end_s: float) -> bool:
        """Whether it falls in a shot or a window. A photo, which takes no time, has all."""
        slack_s = min(_SLACK_S, (self.end_s - self.start_s) / 4)
        overlaps = start_s <= self.end_s - slack_s and self.start_s + slack_s < end_s
        return overlaps or start_s == end_s


@dataclass(frozen=True)
class Wording:
    """A text as its folded words.

    Attributes:
        phrases: The words that must stay together: what is in quotes, or between two spaces.
    """

    phrases: tuple[tuple[str, ...], ...]
    has_quotes: bool

    @classmethod
    def of(cls, text: str) -> Self:
        if not text.strip() or len(text) > MAX_LENGTH:
            raise ShotrankError(
                f"Cannot search for {text[:40]!r}: "
                f"write some words, in at most {MAX_LENGTH:,} characters."
            )
        parts = _QUOTED.split(text)
        pieces = (
            it for at, part in enumerate(parts) for it in ([part] if at % 2 else part.split())
        )
        phrases = tuple(filter(None, (tuple(fold(piece)) for piece in pieces)))
        return cls(phrases, any(map(fold, parts[1::2])))

    @property
    def words(self) -> list[str]:
        return [word for phrase in self.phrases for word in phrase]

    @property
    def subject(self) -> list[str]:
        """The words after an opening such as "a" or "a photo of the"."""
        return (
            self.words
            if self.has_quotes
            else _LEAD_IN.sub("", " ".join(self.words), count=1).split()
        )

    @property
    def may_name_a_thing(self) -> bool:
        """Whether it is as short as "a bus" or "dining table", so that a picture may be meant."""
        return not self.has_quotes and len(self.subject) <= 2

    def readings(self) -> list[Reading]:
        """The surest first. What is in quotes must be there whole."""
        words, subject = self.words, self.subject
        found = [*_spelt_alike(words), *self._scattered()] if words else []
        if words and not self.has_quotes:
            found += [*_in_part(subject), *_slipped(subject)]
        if subject != words:
            found += [it._replace(score=0.95 * it.score) for it in _spelt_alike(subject)]
        return _ranked(found)

    def last_resorts(self) -> list[Reading]:
        """Even in quotes a slip is forgiven, if nothing else is found."""
        return _ranked(list(_slipped(self.words, fewest=4))) if self.has_quotes else []

    def _scattered(self) -> Iterator[Reading]:
        lead_in = set(self.words) - set(self.subject)
        phrases = [it for it in dict.fromkeys(self.phrases) if not lead_in.issuperset(it)]
        if len(phrases) > 1 and len(self.words) <= OVERLAP:
            sure = _sureness(self.subject)
            yield Reading(sure * 0.45, patterns.together(phrases))
            if not self.has_quotes and all(len(it[-1]) > 2 for it in phrases):
                yield Reading(sure * 0.3, patterns.together(phrases, as_starts=True))


def mentions(reading: Reading, kind: Kind, passage: Passage) -> Iterator[Mention]:
    for first, last in reading.pattern.spans(passage.text):
        tokens = passage.tokens[first : last + 1]
        text = " ".join(cue.text for cue in dict.fromkeys(token.cue for token in tokens))
        end_s = max(tokens[0].start_s + _BRIEFEST_S, *(token.end_s for token in tokens))
        yield Mention(reading.score, kind, tokens[0].start_s, end_s, text, passage.track)


def _ranked(readings: list[Reading]) -> list[Reading]:
    rounded = (it._replace(score=round(it.score, 4)) for it in readings)
    return sorted(rounded, key=lambda it: -it.score)


def _size(words: Words) -> float:
    """In words. Where each letter is taken for one, it is about half of one."""
    return sum(0.5 if UNSPACED.match(word) else 1 for word in words)


def _sureness(words: Words) -> float:
    """That of an exact match: 0.8 for one word, and half the doubt with each further one."""
    return min(1 - 0.2 * 0.5 ** (_size(words) - 1), 0.99)


def _letters(words: Words) -> int:
    return sum(3 if UNSPACED.match(word) else len(word) for word in words)


def _spelt_alike(words: Words) -> Iterator[Reading]:
    yield Reading(_sureness(words), patterns.exact(words))
    if _is_short(words) and (pattern := patterns.respaced(words)):
        yield Reading(_sureness(words) * 0.9, pattern)


def _in_part(words: Words) -> Iterator[Reading]:
    sure = _sureness(words)
    if words[-1].isascii() and len(words[-1]) > 2:
        yield Reading(sure * 0.85, patterns.plural(words))
    if pattern := patterns.within(words):
        yield Reading(sure * min(0.075 * _letters(words), 0.8), pattern)
    if len(words) >= 5 and _size(words) >= 4:  # With several slips, half may still be there.
        length = min(max(3, (len(words) + 1) // 2), OVERLAP // 2)
        starts = {*range(0, len(words) - length, max(length // 2, 1)), len(words) - length}
        for at in sorted(starts)[:OVERLAP]:
            run = words[at : at + length]
            yield Reading(min(0.1 * _size(run), 0.42), patterns.exact(run))


def _slipped(words: Words, fewest: int = 3) -> Iterator[Reading]:
    """Given the `fewest` words of which one may be wrong."""
    if not _is_short(words):
        return
    sure, letters = _sureness(words), _letters(words)
    for at, word in enumerate(words):
        if letters >= _SHORTEST_SLIP and not UNSPACED.match(word):
            yield Reading(sure * min(0.07 * letters, 0.8), patterns.misspelt(words, at))
        if len(words) >= fewest:
            trust = sure * (0.75 if len(words) > 3 else 0.45)
            yield Reading(trust * (1 - _letters([word]) / letters), patterns.misheard(words, at))
            if at:
                yield Reading(trust * 0.9, patterns.interrupted(words, at))


def _is_short(words: Words) -> bool:
    """Whether trying each slip costs little."""
    return len(words) <= OVERLAP and max(map(len, words)) <= _LONGEST_SLIP
