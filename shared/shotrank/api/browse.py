"""Reads for someone who is looking at shots: what is there, what is said of it, and why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from shotrank.api.videos import Videos
from shotrank.store import concepts, verdicts, versions
from shotrank.store.store import Store
from shotrank.store.tables import batches, shots
from shotrank.store.views import VideoShot, VideoStatus, records, shot_scores, video_shots

Order = Literal["mixed", "recent"]


@dataclass(frozen=True)
class DetectorShare:
    """One detector's own score for a shot, and its weight in the fusion. Shares sum to 1.

    Attributes:
        score: None if the shot lacks the detector's view.
    """

    detector: str
    view: str
    score: float | None
    share: float


@dataclass(frozen=True)
class Track:
    """A concept's score for each shot of a video, in order."""

    concept: str
    scores: list[float | None]


@dataclass(frozen=True)
class Timeline:
    video: VideoStatus
    shots: list[VideoShot]
    tracks: list[Track]


class Browse:
    def __init__(self, store: Store) -> None:
        self._store, self._videos = store, Videos(store)

    def shots(self, order: Order = "mixed", n: int = 100, offset: int = 0) -> list[VideoShot]:
        """Shots of the whole collection: in a stable random order, or the newest first."""
        keys = [shots.c.draw] if order == "mixed" else [shots.c.batch_id.desc(), shots.c.position]
        page = sa.select(shots.c.id).order_by(*keys).limit(n).offset(offset)
        with self._store.read() as db:
            shot_ids = db.scalars(page).all()
            query = sa.select(video_shots).where(video_shots.c.shot_id.in_(shot_ids))
            found = {shot.shot_id: shot for shot in records(db, VideoShot, query)}
        return [found[shot_id] for shot_id in shot_ids if shot_id in found]

    def views(self, shot_id: str) -> list[str]:
        """The names of the views that a shot has."""
        query = sa.select(shots.c.position, batches.c.contents).where(
            shots.c.id == self._videos.shot(shot_id).shot_id, batches.c.id == shots.c.batch_id
        )
        with self._store.read() as db:
            position, parts = db.execute(query).one()
        return [part.partition("/")[2] for part in parts if part.startswith(f"{position}/")]

    def verdicts(self, concept: str, shot_ids: Sequence[str]) -> dict[str, bool]:
        """Whether each judged shot among these is positive, as training would take it."""
        with self._store.read() as db:
            return verdicts.of_concept(db, concepts.find(db, concept).name, shot_ids)

    def shares(self, shot_id: str, concept: str) -> list[DetectorShare]:
        """What each detector of the concept's active model makes of a shot, weightiest first."""
        from shotrank.evidence.batches import place_of
        from shotrank.evidence.codes import load_codes, split_key
        from shotrank.evidence.scoring import load_model
        from shotrank.features.catalogue import feature
        from shotrank.learning.scoring import detector_scores

        with self._store.read() as db:
            model_id = versions.find_model(db, concepts.find(db, concept), None).id
        model = load_model(self._store, model_id)
        codes = load_codes(self._store, [place_of(self._store, shot_id)], model.features)
        scores = {key: float(own[0]) for key, own in detector_scores(model, codes).items()}
        heard = {
            it.feature: it.share for it in model.detectors if not math.isnan(scores[it.feature])
        }
        if not any(heard.values()):
            heard = dict.fromkeys(heard, 1.0)  # The stand-ins.
        shares = []
        for key in model.features:
            name = split_key(key)[0]
            said = (scores[key], heard[key] / sum(heard.values())) if key in heard else (None, 0.0)
            shares.append(DetectorShare(name, feature(name).view, *said))
        return sorted(shares, key=lambda each: (-each.share, -(each.score or 0)))

    def timeline(self, video_id: str, n_concepts: int = 12) -> Timeline:
        """A video's shots, and their scores for the concepts that peak highest in it."""
        video, own_shots = self._videos.get(video_id), self._videos.shots(video_id)
        concept, score = shot_scores.c.concept, shot_scores.c.score
        own = shot_scores.c.shot_id.in_(
            sa.select(shots.c.id).where(shots.c.video_id == video.video_id)
        )
        peaks = sa.select(concept).where(own).group_by(concept).limit(n_concepts)
        with self._store.read() as db:
            names = db.scalars(peaks.order_by(sa.func.max(score).desc(), concept)).all()
            rows = db.execute(sa.select(shot_scores).where(own, concept.in_(names)))
            scores = {(row.concept, row.shot_id): row.score for row in rows}
        tracks = [
            Track(name, [scores.get((name, it.shot_id)) for it in own_shots]) for name in names
        ]
        return Timeline(video, own_shots, tracks)
