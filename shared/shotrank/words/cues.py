"""Words with their times, in seconds from a video's first frame."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal["speech", "screen", "subtitle"]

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
