"""One spelling for all the ways to write a word, and the terms under which words are indexed.

Stored passages and the index rest on both, so a change here needs a migration.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

SHORTEST_PART = 3
_LONGEST_PART, _LONGEST_WORD = 8, 32
"""Terms are cut to these lengths. They only select candidates."""

UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\U00020000-\U0003ffff]"
)
"""Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean: each letter is taken for a word."""

# The accents of Latin, Greek and Cyrillic, the vowel points of Hebrew and Arabic, and glyph hints.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
_PLAIN = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "\u0131": "i"}
)

# Transcribers write these either way, as it pleases them.
_NUMBERS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"""
_DIGITS = dict(zip(_NUMBERS.split(), map(str, [*range(20), *range(20, 100, 10)]), strict=True))


def fold(text: str) -> list[str]:
    """The words of a text, without case, accents or punctuation, and small numbers as digits."""
    words = "".join(map(_fold, unicodedata.normalize("NFKC", text))).split()
    return [_DIGITS.get(word, word) for word in words]


@cache
def _fold(letter: str) -> str:
    category = unicodedata.category(letter)
    if category == "Cf":  # Soft hyphens, joiners and marks of direction.
        return ""
    if category[0] not in "LMN":
        return " "
    if UNSPACED.match(letter):
        return f" {letter} "
    return _ACCENTS.sub("", unicodedata.normalize("NFD", letter.casefold())).translate(_PLAIN)


def whole(word: str) -> str:
    """The term of a whole word."""
    return f"_{word[:_LONGEST_WORD]}"


def part(letters: str) -> str:
    """How a term of every word that holds these letters begins."""
    return letters[:_LONGEST_PART]


def pairs(words: Sequence[str]) -> list[str]:
    """The terms of neighbours, which are rare even where each word is common."""
    return [f"__{part(first)}_{part(second)}" for first, second in pairwise(words)]


def terms(running: Sequence[str]) -> set[str]:
    """Words, their pairs, and all their endings, so that a search by prefix finds any part."""
    words = set(running)
    endings = {
        word[at : at + _LONGEST_PART]
        for word in words
        for at in range(len(word) - SHORTEST_PART + 1)
    }
    return endings.union(map(whole, words), pairs(running))
