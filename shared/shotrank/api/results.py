"""The shots of an answer, as users get them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from shotrank.search.findings import Cursor, Finding, points
from shotrank.store import catalogue, concepts, moments, public, versions, windows
from shotrank.store.public import RankedShot, VideoShot
from shotrank.store.store import Store
from shotrank.words.cues import Kind


@dataclass(frozen=True, kw_only=True)
class Catalogued:
    """What is known of a result's video. A live shot's `recorded_at` is its own."""

    video_id: str
    recorded_at: datetime | None
    ingested_at: datetime | None
    keys: list[str] = field(hash=False)
    metadata: dict[str, str] = field(hash=False)


@dataclass(frozen=True, kw_only=True)
class Placed(Catalogued):
    """It stands for `folded` near-duplicates. The rest of its answer comes `after` `cursor`."""

    folded: int
    cursor: str


@dataclass(frozen=True)
class _Found:
    rank: int
    score: float | None
    shot_id: str
    source: str
    start_s: float
    end_s: float
    peak_start_s: float
    peak_end_s: float
    present: bool | None
    text: str | None
    text_kind: Kind | None
    text_track: str | None
    concept: str | None
    model_version: int | None


@dataclass(frozen=True)
class Match(Placed, _Found):
    """A shot in any answer.

    Attributes:
        score: That of its best window. For a text or a concept it is about the chance that the
            thing is there. For an example it is a likeness, which compares only within one answer.
            Browsing gives none.
        peak_start_s, peak_end_s: What that window shows.
        present: Whether the score reaches the threshold. None where there is no threshold to
            reach: an example does not say what is wanted of it, nor does a concept with no model.
        text, text_kind, text_track: Where words matched, the cues that hold them. The peak is then
            the time of those words, which may run on past the shot's end.
    """


@dataclass(frozen=True)
class TopShot(Placed, RankedShot):
    """A row of `ranked_shots`, whose rank is its place in the answer."""


@dataclass(frozen=True)
class ListedShot(Placed, VideoShot):
    """A row of `video_shots`."""


type Rows = list[dict[str, Any]]


def rows_of(store: Store, found: Sequence[Finding], before: int = 0, **constants: Any) -> Rows:
    """All that any kind of result shows, less any shots that have been removed.

    Args:
        before: How many results came before these.
    """
    by_shot = {it.shot_id: it for it in found}
    with store.read() as db:
        shots = public.shots_named(db, list(by_shot))
        entries = catalogue.of_videos(db, list({shot.video_id for shot in shots}))
    rows = []
    for rank, shot in enumerate(shots, start=before + 1):
        own, said = by_shot[shot.shot_id], by_shot[shot.shot_id].mention
        row = vars(shot) | vars(entries[shot.video_id])
        row |= {
            "rank": rank,
            "score": own.score,
            "peak_start_s": own.peak_s[0],
            "peak_end_s": own.peak_s[1],
            "present": own.present,
            "text": said and said.text,
            "text_kind": said and said.kind,
            "text_track": said and said.track,
            "concept": None,
            "model_version": own.model_version,
            "recorded_at": shot.started_at or row["recorded_at"],
            "folded": own.folded,
            "cursor": str(Cursor(rank, own.key, own.shot_id)),
        }
        rows.append(row | constants)
    return rows


def results[Result: Placed](kind: type[Result], rows: Rows) -> list[Result]:
    names = [each.name for each in fields(kind)]
    return [kind(**{name: row[name] for name in names}) for row in rows]


def matches(store: Store, scores: Mapping[str, float], concept: str) -> list[Match]:
    """Shots in the order given, each with the window in which a concept's model sees most."""
    with store.read() as db:
        named = concepts.find(db, concept)
        if model := versions.get_model(db, named.active_model_id):
            peaks = {shot_id: moments.peak_of_shot(db, shot_id, model.id) for shot_id in scores}
            best = (
                it for it in windows.of_shots(db, list(scores)) if it.start_s == peaks[it.shot_id]
            )
            times = {it.shot_id: (it.peak_start_s, it.peak_end_s) for it in best}
        else:
            shots = public.shots_named(db, list(scores))
            times = {it.shot_id: (it.start_s, it.end_s) for it in shots}
    threshold, version = (model.threshold, model.version) if model else (None, None)
    found = [
        Finding(shot_id, points(score), times[shot_id], threshold, model_version=version)
        for shot_id, score in scores.items()
        if shot_id in times
    ]
    return results(Match, rows_of(store, found, concept=named.name))
