"""SRT and WebVTT, read as people save them, and written."""

import codecs
import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal

from shotrank.errors import ShotrankError
from shotrank.formats.excerpts import clock
from shotrank.words.cues import MAX_CUE_LENGTH, Cue, Word
from shotrank.words.markup import plain, tidy

Format = Literal["srt", "vtt"]

MAX_BYTES = 16 << 20

_TIME = r"-?\d{1,4}(?:: ?\d{1,2}){1,2}(?:[,.:] ?\d{1,9})?"
_TIMING = re.compile(rf"\s*({_TIME})\s*[-\u2013\u2014]{{1,3}} ?>\s*({_TIME})(?:\s.*)?")
_MEANT_AS_TIMING = re.compile(rf"{_TIMING.pattern}|\s*\S{{1,20}}:\S{{1,20}}\s*-->")
_WORD_TIME = re.compile(rf"<({_TIME})>")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass
class Subtitles:
    """What could be read, and a sentence for each thing that could not."""

    cues: list[Cue] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def read_subtitles(data: bytes) -> Subtitles:
    """Content tells the format. A broken cue is left out, and a broken file is refused."""
    if len(data) > MAX_BYTES:
        raise ShotrankError(f"it is larger than {MAX_BYTES >> 20} MiB; split the video")
    lines = re.split(r"\r*\n|\r", _decode(data).replace("\ufeff", ""))
    heading = next(filter(str.strip, lines), "WEBVTT")
    is_vtt = heading.lstrip().startswith("WEBVTT")
    starts = [at for at, line in enumerate(lines) if _MEANT_AS_TIMING.match(line)]
    if not (starts or is_vtt):
        raise ShotrankError(
            "it is neither SRT nor WebVTT: no line is like 00:00:01,000 --> 00:00:02,500"
        )
    cues, broken = [], []
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        body = lines[start + 1 : end]
        if is_vtt:  # After an empty line come notes, styles and the next cue's name.
            body = list(takewhile(bool, body))
        elif end and heading.strip().isdecimal():  # The next cue's number.
            body = list(filter(str.strip, body))
            body = body[:-1] if body and body[-1].strip().isdecimal() else body
        try:
            cues.append(_cue(lines[start], "\n".join(body)))
        except ValueError as error:
            broken.append(f"line {start + 1}: {error}")
    if any(cue.words for cue in cues):
        cues = list(_unrolled(cues))
    more = f" ({len(broken) - 1:,} more cues are left out too)" if broken[1:] else ""
    kept = sorted((cue for cue in cues if cue.text), key=lambda cue: cue.start_s)
    return Subtitles(kept, [fault + more for fault in broken[:1]])


def write_subtitles(cues: Iterable[Cue], format: Format) -> str:
    blocks = ["WEBVTT\n"] if format == "vtt" else []
    for number, cue in enumerate(cues, start=1):
        # Readers refuse a cue that does not last, as a photo's text does not.
        times = f"{clock(max(cue.start_s, 0))} --> {clock(max(cue.end_s, cue.start_s + 0.001))}"
        if format == "vtt":
            blocks.append(f"{times}\n{html.escape(tidy(cue.text), quote=False)}\n")
        else:  # SRT has no escapes, and an arrow may be taken for the next cue.
            text = re.sub("--+>", "\u2192", tidy(cue.text))
            blocks.append(f"{number}\n{times.replace('.', ',')}\n{text}\n")
    return "\n".join(blocks)


def _decode(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and data[:2].count(0) == 1:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    try:
        return data.decode(encoding).replace("\0", "")
    except UnicodeDecodeError as error:
        import chardet

        # Numbers and times would drown what tells one code page from another.
        telling = b"\n".join(line for line in data.splitlines() if not line.isascii())
        guess = chardet.detect(telling)["encoding"] if encoding == "utf-8" else encoding
        if guess is None:
            raise ShotrankError("it is not text; save it as UTF-8") from error
        return data.decode(guess, "replace")


def _cue(timing: str, text: str) -> Cue:
    if not (times := _TIMING.fullmatch(timing)):
        raise ValueError(f"cannot read the times {timing[:60]!r}; write a time as 00:00:01,500")
    start_s, end_s = map(_seconds, times.groups())
    if end_s < start_s:
        raise ValueError("the cue ends before it starts")
    if len(text) > MAX_CUE_LENGTH:
        raise ValueError(f"the cue has more than {MAX_CUE_LENGTH:,} characters")
    parts = _WORD_TIME.split(text)
    pieces, times_s = list(map(plain, parts[::2])), [start_s, *map(_seconds, parts[1::2]), end_s]
    words = tuple(map(Word, times_s[:-1], times_s[1:], pieces, strict=True)) if parts[1:] else ()
    return Cue(start_s, end_s, tidy("".join(pieces)), words)


def _seconds(time: str) -> float:
    whole, _, fraction = re.sub(r"[,.]|(?<=\d):(?=\d{3})", ".", time.replace(" ", "")).partition(
        "."
    )
    fields = whole.split(":")
    fields, fraction = fields[:3], fraction or "".join(fields[3:])
    seconds = sum(int(it) * 60**power for power, it in enumerate(reversed(fields)))
    return 0.0 if time.startswith("-") else float(f"{seconds}.{fraction}0")


def _unrolled(cues: Iterable[Cue]) -> Iterator[Cue]:
    """Automatic captions roll up: each begins with the line on which the last one ended."""
    last_line = None
    for cue in cues:
        first_line, _, rest = cue.text.partition("\n")
        if first_line == last_line and (rest or not cue.words):
            words = (it._replace(text=it.text.rpartition("\n")[2]) for it in cue.words[:1])
            cue = replace(cue, text=rest, words=(*words, *cue.words[1:]))
        last_line = cue.text.rpartition("\n")[2] or last_line
        yield cue
