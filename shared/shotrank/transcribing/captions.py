"""Lines of on-screen text, the captions that they make up, and when two readings are one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher

from shotrank.transcribing.ink import Box
from shotrank.transcribing.ocr import Reading
from shotrank.words.cues import Cue

LEAST_SCORE = 0.7
JOIN_SLACK_S = 0.1
_ALIKE = 0.7
_TOGETHER_S = 0.3


@dataclass(eq=False)
class Line:
    """One line of text, for as long as it shows."""

    box: Box
    start_s: float
    end_s: float
    readings: list[Reading] = field(default_factory=list)

    @property
    def best(self) -> Reading:
        """The reading with most votes. A sure one outweighs several doubtful ones."""
        votes = defaultdict[str, float](float)
        for text, score in self.readings:
            votes[letters(text)] += score**8 * len(letters(text))
        return max(self.readings, key=lambda it: (votes[letters(it.text)], it.score))

    @property
    def is_text(self) -> bool:
        """Shapes in a picture are often read as one character, or as a few doubtful ones."""
        return self.best.score >= LEAST_SCORE and len(letters(self.best.text)) > 1


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def likeness(one: str, other: str) -> float:
    """From zero, for texts that are not two readings of one, to one."""
    ratio = SequenceMatcher(None, letters(one), letters(other), autojunk=False).ratio()
    return ratio if ratio >= _ALIKE else 0


def captions(lines: Sequence[Line]) -> list[Cue]:
    """A cue for the lines that come and go together, side by side or one under another."""
    groups: list[list[Line]] = []
    for line in filter(lambda it: it.is_text, lines):
        near = [group for group in groups if any(_belong_together(line, it) for it in group)]
        groups = [group for group in groups if group not in near]
        groups.append([*(it for group in near for it in group), line])
    groups.sort(key=lambda group: (group[0].start_s, group[0].box.top, group[0].box.left))
    return [
        Cue(
            min(line.start_s for line in group),
            max(line.end_s for line in group),
            " ".join(line.best.text for line in _in_reading_order(group)),
        )
        for group in groups
    ]


def stitch(before: Sequence[Cue], after: Sequence[Cue], at_s: float) -> list[Cue]:
    """Join the captions of two time ranges. The second was watched from just before `at_s`.

    So a caption of the second that starts before `at_s` is one that the first ends with.
    """
    cues = list(before)
    lasting = [at for at, cue in enumerate(cues) if cue.end_s >= at_s - JOIN_SLACK_S]
    for cue in after:
        if cue.end_s <= at_s:
            continue
        earlier = lasting if cue.start_s < at_s - JOIN_SLACK_S else []
        fits = [(likeness(cues[at].text, cue.text), at) for at in earlier]
        fit, at = max(fits, default=(0, 0))
        if fit:
            cues[at] = replace(cues[at], end_s=cue.end_s)
            lasting.remove(at)
        else:
            cues.append(replace(cue, start_s=max(cue.start_s, at_s)))
    return cues


def _belong_together(one: Line, other: Line) -> bool:
    apart_s = max(abs(one.start_s - other.start_s), abs(one.end_s - other.end_s))
    small, large = sorted((one.box, other.box), key=lambda box: box.thickness)
    return apart_s < _TOGETHER_S and small.grown(0.8).share_in(large) > 0


def _in_reading_order(lines: Sequence[Line]) -> list[Line]:
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda it: it.box.top + it.box.bottom):
        if rows and (line.box.top + line.box.bottom) / 2 < rows[-1][0].box.bottom:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=lambda it: it.box.left)]
