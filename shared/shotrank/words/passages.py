"""Cues joined into a minute of running text, in which a phrase may span them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from shotrank.words.cues import Cue, Word
from shotrank.words.spelling import fold

OVERLAP = 32
"""A passage ends with so many words of the next."""

PAUSE, LONGEST_PAUSE_S = "|", 5
"""No phrase spans a longer pause, which stands among the words as this mark."""


class Token(NamedTuple):
    """A folded word, with its own times or else those of its cue."""

    word: str
    start_s: float
    end_s: float
    cue: Cue


@dataclass(frozen=True)
class Passage:
    """The cues of one track that start in one minute."""

    track: str
    minute: int
    tokens: Sequence[Token]

    @cached_property
    def text(self) -> str:
        """Every word has a space on either side."""
        return f" {' '.join(token.word for token in self.tokens)} "


def minute_of(time_s: float) -> int:
    return int(time_s // 60)


def passages(cues: Iterable[Cue]) -> Iterator[Passage]:
    """Given cues of one kind, in order of time."""
    minutes: dict[tuple[str, int], list[Token]] = defaultdict(list)
    ends_s: dict[str, float] = {}
    for cue in cues:
        tokens = minutes[cue.track, minute_of(cue.start_s)]
        end_s = ends_s.get(cue.track, cue.start_s)
        if cue.start_s - end_s > LONGEST_PAUSE_S:
            tokens.append(Token(PAUSE, cue.start_s, cue.start_s, cue))
        ends_s[cue.track] = cue.end_s
        tokens += _tokens(cue)
    for (track, minute), tokens in minutes.items():
        following = islice(minutes.get((track, minute + 1), ()), OVERLAP)
        yield Passage(track, minute, [*tokens, *following])


def _tokens(cue: Cue) -> list[Token]:
    words = fold(cue.text)
    if not cue.words:
        return [Token(word, cue.start_s, cue.end_s, cue) for word in words]
    timed = [(word, piece) for piece in cue.words for word in fold(piece.text)]
    if [word for word, _ in timed] != words:  # The times split a word.
        timed = _times_by_letter(words, timed or [("", Word(cue.start_s, cue.end_s, ""))])
    return [Token(word, piece.start_s, piece.end_s, cue) for word, piece in timed]


def _times_by_letter(words: list[str], timed: list[tuple[str, Word]]) -> list[tuple[str, Word]]:
    pieces = [piece for letters, piece in timed for _ in letters] or [timed[0][1]]
    found, at, last = [], 0, len(pieces) - 1
    for word in words:
        first, at = pieces[min(at, last)], at + len(word)
        found.append((word, Word(first.start_s, pieces[min(at - 1, last)].end_s, word)))
    return found
