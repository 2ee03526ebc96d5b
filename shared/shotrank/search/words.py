"""One answer from pictures and words."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from shotrank.store import words_search
from shotrank.store.store import Store
from shotrank.store.words_search import WordHit
from shotrank.words.cues import Channel, Kind
from shotrank.words.query import THRESHOLD, Mention, Query

KINDS: Mapping[Channel, Sequence[Kind]] = {"speech": ("speech", "subtitle"), "screen": ("screen",)}


class Finding(NamedTuple):
    """A shot's score, the time of what matched, and the mention if that was words."""

    shot_id: str
    score: float
    peak_s: tuple[float, float]
    mention: Mention | None = None


def find_words(store: Store, query: Query, channels: Collection[Channel], n: int) -> list[WordHit]:
    """The best `n` of each channel, since `blend` weighs them differently."""
    wanted = [kinds for channel, kinds in KINDS.items() if channel in channels]
    with store.read() as db:
        for readings in query.readings(), query.last_resorts():
            if hits := [it for kinds in wanted for it in words_search.best(db, readings, kinds, n)]:
                return hits
    return []


def blend(query: Query, hits: Sequence[WordHit], seen: Sequence[Finding]) -> list[Finding]:
    """Each shot by the higher of its words' score and its picture's, the best first.

    Whoever asks for "a bus" most likely wants a bus, if the collection has one. So the words of
    such a query count for less, the surer the picture of any shot that lacks them.
    """
    worded = {hit.shot_id for hit in hits}
    rival = max((it.score for it in seen if it.shot_id not in worded), default=0.0)
    weight = (1 - rival) ** 2 if query.may_name_a_thing else 1.0
    found: dict[str, Finding] = {}
    for finding in _ranked(_weighed(hit, weight) for hit in hits):
        found.setdefault(finding.shot_id, finding)
    for finding in seen:
        own = found.setdefault(finding.shot_id, finding)
        if own.mention and finding.score > own.score:  # Words that are there still say when.
            is_there = own.mention.score >= THRESHOLD
            found[own.shot_id] = own._replace(score=finding.score) if is_there else finding
    return _ranked(found.values())


def _weighed(hit: WordHit, weight: float) -> Finding:
    """What is said stays present, below the thing itself. What is on a sign need not."""
    score, kind, start_s, end_s, *_ = hit.mention
    least = THRESHOLD + (score - THRESHOLD) / 100 if kind != "screen" and score >= THRESHOLD else 0
    return Finding(hit.shot_id, round(max(score * weight, least), 9), (start_s, end_s), hit.mention)


def _ranked(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda it: -it.score)
