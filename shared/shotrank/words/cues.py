"""Words with their times, in seconds from a video's first frame."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

Kind = Literal["speech", "subtitle", "screen"]
"""In the order in which a transcript prefers them."""

Channel = Literal["picture", "speech", "screen"]
"""Where a search may look. Speech includes subtitles."""

MAX_CUE_LENGTH = 5000
"""Of a subtitle, with its markup."""


class Word(NamedTuple):
    """A piece of a cue's text, with any space that comes before it."""

    start_s: float
    end_s: float
    text: str


@dataclass(frozen=True)
class Cue:
    """An utterance, a subtitle or a caption.

    Attributes:
        words: All of the text in order, if it is known when each word is said.
        track: Keeps apart what runs side by side, such as subtitles in two languages.
    """

    start_s: float
    end_s: float
    text: str
    words: tuple[Word, ...] = ()
    track: str = ""

    @classmethod
    def of(cls, row: Any) -> Self:
        words = tuple(Word(*word) for word in row.words or ())
        return cls(row.start_s, row.end_s, row.text, words, row.track)


@dataclass(frozen=True)
class Track:
    """One run of a video's cues."""

    kind: Kind
    track: str

    def __str__(self) -> str:
        return f"{self.kind} {self.track!r}" if self.track else self.kind
