"""Ways in which words may stand in a passage, each with what an index must hold for it."""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from shotrank.words.passages import PAUSE
from shotrank.words.spelling import SHORTEST_PART, fold, pairs, part, whole

type Words = Sequence[str]

_WORD = f" [^ {PAUSE}]+"
_LETTER = f"[^ {PAUSE}]"
_NEAR = 12
"""How many other words may lie among those of a query, for them to be found together."""


class Term(NamedTuple):
    text: str
    is_prefix: bool = False


class Gate(NamedTuple):
    """It lets a passage through that has all of these, or else any."""

    needs_all: bool
    terms: Sequence[Term | Gate]


@dataclass(frozen=True)
class Pattern:
    """The `regex` decides what matches. The other two only spare it most passages.

    Attributes:
        needles: What a passage must hold letter for letter.
    """

    regex: str
    gate: Term | Gate
    needles: Sequence[str] = ()

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """The first and last word of each match in a passage's text."""
        if all(needle in text for needle in self.needles):
            matches = self._compiled.finditer(text)
            # Of those that end together, the shortest.
            starts = {max(end for _, end in it.regs): it.start() for it in matches}
            for end, start in starts.items():
                yield text.count(" ", 0, start + 1) - 1, text.count(" ", 0, end) - 1

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.regex)


def exact(words: Words) -> Pattern:
    return _around(words, "", [])


def plural(words: Words) -> Pattern:
    *before, last = words
    return _around(before, f" {last}e?s", [], _any_word([f"{last}s", f"{last}es"]))


def respaced(words: Words) -> Pattern | None:
    """The same letters with other spaces: screen text loses some, and compounds vary."""
    gates = [
        Gate(False, [Term(part(word), is_prefix=True), *(_all_words(it) for it in _splits(word))])
        for word in words
        if len(word) >= SHORTEST_PART
    ]
    return Pattern(f" {' ?'.join(''.join(words))}(?= )", Gate(True, gates)) if gates else None


def within(words: Words) -> Pattern | None:
    """They may begin and end within other words."""
    terms = [Term(part(word), is_prefix=True) for word in words if len(word) >= SHORTEST_PART]
    return Pattern(" ?".join(words), Gate(True, terms), words) if terms else None


def misspelt(words: Words, at: int) -> Pattern:
    """One word has a letter more, less or other, or two letters swapped."""
    word, others = words[at], [*words[:at], *words[at + 1 :]]
    regex = "|".join(_slips(word, [_LETTER]))
    # Two other words narrow the search enough, and every spelling makes for a long query.
    gate = None if len(others) > 1 else _any_word(_slips(word, _alphabet(word)))
    return _around(words[:at], f" (?:{regex})", words[at + 1 :], gate)


def misheard(words: Words, at: int) -> Pattern:
    """One word is missing, or one or two others stand in its place."""
    between = f"(?:{_WORD}){{0,2}}" if 0 < at < len(words) - 1 else ""
    return _around(words[:at], between, words[at + 1 :])


def interrupted(words: Words, at: int) -> Pattern:
    """There is a word more, before the one at `at`."""
    return _around(words[:at], _WORD, words[at:])


def together(phrases: Sequence[Words], *, as_starts: bool = False) -> Pattern:
    """Near each other, in any order.

    Args:
        as_starts: The last word of each may go on.
    """
    reach = _NEAR + sum(map(len, phrases))
    needles = [_spaced(it) + " " * (not as_starts) for it in phrases]
    each = [_spaced(it) + ("[^ ]*" if as_starts else "(?= )") for it in phrases]
    ahead = "".join(f"(?=(?: [^ ]+){{0,{reach}}}?({it}))" for it in each)
    terms = [term for it in phrases for term in _in_a_row(it[:-1] if as_starts else it)]
    terms += [Term(whole(it[-1]), is_prefix=True) for it in phrases if as_starts]
    return Pattern(f"(?={'|'.join(each)}){ahead}", Gate(True, terms), needles)


def _around(before: Words, between: str, after: Words, gate: Gate | None = None) -> Pattern:
    """Folded words hold nothing that a regular expression would take for syntax."""
    terms: list[Term | Gate] = [*_in_a_row(before), *_in_a_row(after), *([gate] if gate else [])]
    needles = [f"{_spaced(it)} " for it in (before, after) if it]
    return Pattern(f"{_spaced(before)}{between}{_spaced(after)}(?= )", Gate(True, terms), needles)


def _spaced(words: Words) -> str:
    return "".join(f" {word}" for word in words)


def _in_a_row(words: Words) -> list[Term]:
    return [Term(it) for it in dict.fromkeys(pairs(words) or map(whole, words))]


def _all_words(words: Words) -> Gate:
    return Gate(True, [Term(whole(word)) for word in dict.fromkeys(words)])


def _any_word(words: Words) -> Gate:
    return Gate(False, _all_words(words).terms)


def _splits(word: str) -> list[Words]:
    return [(word[:at], word[at:]) for at in range(1, len(word))]


def _slips(word: str, letters: Sequence[str]) -> list[str]:
    found = []
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        found += [head + letter + rest for letter in letters for rest in (tail, tail[1:])]
        found += [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
    return [it for it in dict.fromkeys(found) if it and it != word]


def _alphabet(word: str) -> list[str]:
    """What may stand for one of a word's letters: those of its script, and digits."""
    return [*string.digits, *_letters_of_block(ord(max(word)) // 128)]


@cache
def _letters_of_block(block: int) -> list[str]:
    letters = map(chr, range(block * 128, (block + 1) * 128))
    return [it for it in letters if it.isalpha() and fold(it) == [it]]
