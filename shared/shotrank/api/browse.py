"""Reads for someone who is looking at shots: what is there, what is said of it, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

from shotrank.api.answers import Answers
from shotrank.api.results import ListedShot, Match, matches, results
from shotrank.api.videos import Videos
from shotrank.search.query import Filters, Query
from shotrank.store import (
    borderline,
    concepts,
    labels,
    moments,
    public,
    verdicts,
    versions,
    windows,
)
from shotrank.store.moments import Moment
from shotrank.store.public import Order, VideoShot, VideoStatus
from shotrank.store.store import Store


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
    """A concept's `scores` for each shot of a video, and its `curve` over each window, in order."""

    concept: str
    scores: list[float | None]
    curve: list[float]
    threshold: float
    moments: list[Moment]


@dataclass(frozen=True)
class Timeline:
    """`windows` has the start and the end of each. They follow each other without a gap."""

    video: VideoStatus
    shots: list[VideoShot]
    tracks: list[Track]
    windows: list[tuple[float, float]]


@dataclass(frozen=True)
class RangeLabel:
    label_id: int
    concept: str
    positive: bool
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Borderline:
    """`reaching` counts the shots that a threshold would judge present."""

    reaching: int
    matches: list[Match]


class Browse:
    def __init__(self, store: Store, answers: Answers) -> None:
        self._store, self._answers, self._videos = store, answers, Videos(store)

    def shots(
        self,
        order: Order = "mixed",
        n: int = 100,
        offset: int = 0,
        *,
        after: str | None = None,
        wait: bool = True,
        **filters: Unpack[Filters],
    ) -> list[ListedShot]:
        """Shots of the whole collection: in a stable random order, or the newest first."""
        query = Query(order=order, **filters)
        return results(ListedShot, self._answers.page(query, n, after, offset=offset, wait=wait))

    def views(self, shot_id: str, at_s: float | None = None) -> list[str]:
        """The names of the views that a shot has at a time of its video, or at its middle."""
        from shotrank.evidence.batches import place_of, view_names

        return view_names(self._store, place_of(self._store, shot_id, at_s))

    def verdicts(self, concept: str, shot_ids: Sequence[str]) -> dict[str, bool]:
        """Whether each judged shot among these is positive, as training would take it.

        `SHOT@12.5-15` asks about the shot and, under that name, about those seconds of its video:
        a stretch can be wrong, or unjudged, in a shot that is right elsewhere.
        """
        asked = [name.partition("@") for name in shot_ids]
        with self._store.read() as db:
            found = concepts.find(db, concept)
            said = verdicts.of_concept(db, found.name, [shot_id for shot_id, _, _ in asked])
            times = {"".join(parts): parts[::2] for parts in asked if parts[-1]}
            named = public.shots_named(db, [shot_id for shot_id, _ in times.values()])
            shots = {it.shot_id: it for it in named}
            spans = [
                verdicts.Stretch(it.shot_id, it.video_id, it.start_s, it.end_s) for it in named
            ]
            spans += [
                verdicts.Stretch(name, shots[shot_id].video_id, *map(float, span.split("-")))
                for name, (shot_id, span) in times.items()
                if shot_id in shots
            ]
            own = verdicts.of_stretches(db, found.id, spans) if spans else {}
        # A verdict that no label on the shot accounts for is implied, and holds for all of it.
        implied = {
            name: said[it] for name, (it, _) in times.items() if it in said and it not in own
        }
        return said | implied | {name: own[name] for name in times if name in own}

    def range_labels(self, video_id: str) -> list[RangeLabel]:
        """The labels on parts of a video, the weightiest last."""
        video = self._videos.get(video_id)
        with self._store.read() as db:
            names = {concept.id: concept.name for concept in concepts.every(db)}
            said = labels.of_videos(db, [str(video.video_id)])
        length_s = video.duration_s or 0
        return [
            RangeLabel(key, name, it.positive, it.start_s or 0, min(it.end_s or length_s, length_s))
            for key, it in sorted(said.items(), key=lambda pair: pair[1].correction)
            if (name := names.get(it.concept_id)) and (it.start_s, it.end_s) != (None, None)
        ]

    def borderline(self, concept: str, score: float, n: int = 12) -> Borderline:
        """The `n` shots on each side of a score, each `present` as if that were the threshold."""
        with self._store.read() as db:
            name = concepts.find(db, concept).name
            reaching, scores = borderline.around(db, name, score, n)
        found = matches(self._store, scores, name)
        return Borderline(
            reaching, [replace(it, present=scores[it.shot_id] >= score) for it in found]
        )

    def shares(self, shot_id: str, concept: str) -> list[DetectorShare]:
        """What each detector of the active model makes of a shot at its best, weightiest first."""
        import numpy as np

        from shotrank.evidence.batches import place_of
        from shotrank.evidence.codes import load_codes
        from shotrank.evidence.scoring import load_model
        from shotrank.features.catalogue import encoder_of
        from shotrank.learning.scoring import detector_scores, detector_shares

        with self._store.read() as db:
            model_id = versions.find_model(db, concepts.find(db, concept), None).id
            peak_s = moments.peak_of_shot(db, shot_id, model_id)
        model = load_model(self._store, model_id)
        codes = load_codes(self._store, [place_of(self._store, shot_id, peak_s)], model.features)
        scores = np.concatenate([*detector_scores(model, codes).values()])
        parts = detector_shares(model, np.isnan(scores)).tolist()
        shares = [
            DetectorShare(it.feature, it.inputs[0], None if np.isnan(score) else score, part)
            for it, score, part in zip(
                map(encoder_of, model.features), scores.tolist(), parts, strict=True
            )
        ]
        return sorted(shares, key=lambda each: (-each.share, -(each.score or 0)))

    def timeline(self, video_id: str, n_concepts: int = 12, concept: str | None = None) -> Timeline:
        """A video's shots and windows, with the concepts that peak highest in it.

        Args:
            concept: One to have as well, however low it peaks, if it has a model.
        """
        video, own_shots = self._videos.get(video_id), self._videos.shots(video_id)
        video_id = str(video.video_id)
        with self._store.read() as db:
            peaks = public.peak_scores(db, video_id, n_concepts)
            if (also := concept and concepts.named(db, concept)) and also.name not in peaks:
                shot_ids = [shot.shot_id for shot in own_shots]
                peaks[also.name] = public.scores_for(db, also.name, shot_ids)
            models = {it.name: it for it in moments.deciders(db) if it.name in peaks}
            curves = moments.curves(db, video_id, [model.id for model in models.values()])
            found = moments.of_video(db, video_id)
            spans = [(it.start_s, it.end_s) for it in windows.of_video(db, video_id)]
        tracks = [
            Track(
                name,
                [own.get(shot.shot_id) for shot in own_shots],
                curves[model.id],
                model.threshold,
                [moment for moment in found if moment.concept == name],
            )
            for name, own in peaks.items()
            if (model := models.get(name))
        ]
        return Timeline(video, own_shots, tracks, spans)
