"""One answer from pictures and words."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

from shotrank.search.findings import Finding, points
from shotrank.store import words_search
from shotrank.store.database import chunks
from shotrank.store.selection import EVERYTHING, Selection
from shotrank.store.store import Store
from shotrank.store.words_search import WordHit
from shotrank.words.cues import Channel, Kind
from shotrank.words.query import THRESHOLD, Reading, Wording

KINDS: Mapping[Channel, Sequence[Kind]] = {"speech": ("speech", "subtitle"), "screen": ("screen",)}

_RIVALS = 50
"""Words are weighed against so many pictures."""

_REORDERED = 500
"""A refinement reorders at least so many mentions."""


@dataclass
class TextSearch:
    """No score depends on the filters, or on how many shots are asked for.

    Attributes:
        pictures: Gives the best so many shots by their looks alone.
        lean: Gives the logits by which a refinement moves some shots.
    """

    store: Store
    wording: Wording
    channels: Collection[Channel]
    pictures: Callable[[Selection, int], list[Finding]]
    lean: Callable[[list[str]], Mapping[str, float]] | None = None
    _said: dict[str, list[WordHit]] = field(default_factory=dict, init=False)

    def first(self, selection: Selection, n: int) -> list[Finding]:
        depth = max(n, _REORDERED) if self.lean else n
        with ThreadPoolExecutor(1) as thread:  # The database works while the network does.
            reading = thread.submit(lambda: self._hits(self._readings, selection, depth))
            seen = self.pictures(selection, n)
        hits = reading.result()
        if len(hits) >= depth:  # There are more, and a picture that is found shows its words too.
            hits += self._hits_in(seen)
        said = [weighed(hit, self._weight) for hit in hits]
        if self.lean:
            logits = self.lean([it.shot_id for it in said])
            said = [_moved(it, logits.get(it.shot_id, 0)) for it in said]
        return blend(said, seen)[:n]

    @cached_property
    def _readings(self) -> list[Reading]:
        surest, resorts = self.wording.readings(), self.wording.last_resorts()
        return resorts if resorts and not self._hits(surest, EVERYTHING, 1) else surest

    @cached_property
    def _weight(self) -> float:
        seen = self.pictures(EVERYTHING, _RIVALS) if self.wording.may_name_a_thing else []
        return weight_of_words(self.wording, self._hits_in(seen), seen)

    def _hits(self, readings: Sequence[Reading], selection: Selection, n: int) -> list[WordHit]:
        """The best `n` of each channel, since they are weighed differently."""
        wanted = [kinds for channel, kinds in KINDS.items() if channel in self.channels]
        with self.store.read() as db:
            each = [words_search.best(db, readings, kinds, selection, n) for kinds in wanted]
        return [hit for own in each for hit in own]

    def _hits_in(self, found: Sequence[Finding]) -> list[WordHit]:
        """Each shot is looked in once: the rivals are mostly the pictures that are shown."""
        for some in chunks([it.shot_id for it in found if it.shot_id not in self._said]):
            self._said |= {shot_id: [] for shot_id in some}
            for hit in self._hits(self._readings, Selection(shot_ids=some), len(some)):
                self._said[hit.shot_id].append(hit)
        return [hit for it in found for hit in self._said[it.shot_id]]


def weight_of_words(wording: Wording, hits: Sequence[WordHit], seen: Sequence[Finding]) -> float:
    """Whoever asks for "a bus" most likely wants a bus, if the collection has one.

    So the words of such a query count for less, the surer the picture of any shot that lacks them.
    """
    worded = {hit.shot_id for hit in hits}
    rival = max((it.score for it in seen if it.shot_id not in worded), default=0.0)
    return (1 - rival) ** 2 if wording.may_name_a_thing else 1.0


def weighed(hit: WordHit, weight: float) -> Finding:
    """What is said stays present, below the thing itself. What is on a sign need not."""
    score, kind, start_s, end_s, *_ = hit.mention
    least = THRESHOLD + (score - THRESHOLD) / 100 if kind != "screen" and score >= THRESHOLD else 0
    key = points(max(score * weight, least))
    return Finding(hit.shot_id, key, (start_s, end_s), THRESHOLD, hit.mention)


def blend(said: Iterable[Finding], seen: Iterable[Finding]) -> list[Finding]:
    """Each shot by the higher of its words' score and its picture's, the best first."""
    found: dict[str, Finding] = {}
    for finding in _ranked(said):
        found.setdefault(finding.shot_id, finding)
    for finding in seen:
        own = found.setdefault(finding.shot_id, finding)
        if own.mention and finding.key > own.key:  # Words that are there still say when.
            is_there = own.mention.score >= THRESHOLD
            found[own.shot_id] = own._replace(key=finding.key) if is_there else finding
    return _ranked(found.values())


def _moved(finding: Finding, logits: float) -> Finding:
    odds = finding.score / (1 - finding.score) * math.exp(min(logits, 20))
    return finding._replace(key=points(odds / (1 + odds)))


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda it: -it.key)
