"""Add, list, rename and remove concepts."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shotrank.api import training
from shotrank.api.jobs import Jobs
from shotrank.api.labels import correction
from shotrank.api.search import is_shot, uses_embeddings
from shotrank.api.videos import Videos
from shotrank.errors import ShotrankError
from shotrank.search.examples import check_media
from shotrank.sources.names import Source, content_id, locate, public_name
from shotrank.sources.opening import open_source
from shotrank.store import concepts as stored
from shotrank.store import labels, sources, verdicts
from shotrank.store.database import Connection, Row
from shotrank.store.labels import Statement
from shotrank.store.store import Store


@dataclass(frozen=True)
class Concept:
    """A concept with its active model. The counts are of shots, as `shot_labels` has them.

    Attributes:
        threshold, holdout_...: As for the model's `ModelVersion`.
        asked_precision, asked_threshold: What `set` was given, if anything.
    """

    name: str
    text: str | None
    positives: int
    negatives: int
    model_version: int | None
    detectors: int
    holdout_ap: float | None
    threshold: float | None
    holdout_precision: float | None
    holdout_recall: float | None
    holdout_hits: int | None
    holdout_present: int | None
    holdout_positives: int | None
    asked_precision: float | None
    asked_threshold: float | None


ConceptList = list[Concept]


class Concepts:
    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store, self._jobs = store, jobs

    def add(
        self,
        name: str,
        *,
        text: str | None = None,
        examples: Sequence[Source] = (),
        extend: bool | None = None,
        wait: bool = True,
    ) -> int:
        """Start a ranking from a description, from examples, or from both. Returns the job.

        Labels refine it from then on. Asking twice for the same does no harm.

        Args:
            text: It is looked for in words and, with the `neural` extra, in pictures.
            examples: Ids of shots, or paths of images and clips, which are ingested. Each is
                labelled positive.
            extend: Whether a concept of that name may gain these examples, and this text in
                place of its own. By default it may only gain its first text.
        """
        name = stored.spell(name)["name"]
        if text is None and not examples:
            raise ShotrankError(f"Give a text or an example to start {name!r} from.")
        text = None if text is None else _readable(self._store, text)
        shot_ids = [os.fspath(each) for each in examples if is_shot(self._store, each)]
        files = [locate(each) for each in examples if os.fspath(each) not in shot_ids]
        said = {
            correction(shot, 0, positive=True): shot.source
            for shot in map(Videos(self._store).shot, shot_ids)
        }
        for file in files:
            check_media(file)  # Before anything changes.
            with open_source(file) as opened:
                whole = Statement(content_id(opened), 0, None, None, True, correction=True)
            said[whole] = public_name(file)

        with self._store.write("exclusive") as db:
            concept = _start(db, name, text, said, extend)
            if files:
                sources.enqueue(db, [sources.Request(file) for file in files])
        return self._train([concept], wait)

    def add_texts(self, texts: Sequence[str], *, wait: bool = True) -> int:
        """Start a concept named after each text, in one job that describes each shot once."""
        named = {stored.spell(text)["name"]: _readable(self._store, text) for text in texts}
        with self._store.write("exclusive") as db:
            started = [_start(db, name, text, {}, None) for name, text in named.items()]
        return self._train(started, wait)

    def list(self) -> ConceptList:
        return self._select()

    def get(self, name: str) -> Concept:
        with self._store.read() as db:
            name = stored.find(db, name).name
        return self._select(name)[0]

    def set(
        self, name: str, *, precision: float | None = None, threshold: float | None = None
    ) -> Concept:
        """Move where a concept says yes, for this model and all later ones. Nothing is retrained.

        Given neither, it returns to each model's own threshold.

        Args:
            precision: The share of the shots judged present that are to be right, as far as
                training can tell.
            threshold: The least score that is to mean present.
        """
        from shotrank.training import thresholds
        from shotrank.training.holdout import tally_anew

        thresholds.check(precision, threshold)
        with self._store.write("exclusive") as db:
            concept = stored.find(db, name)
            stored.ask(db, concept.id, precision, threshold)
            active = thresholds.follow(self._store, db, concept.id)
        if active:
            tally_anew(self._store, active)
        return self.get(concept.name)

    def rename(self, name: str, new_name: str) -> None:
        """Its labels, models and ranking follow, and its old name still finds it."""
        with self._store.write("exclusive") as db:
            stored.rename(db, stored.find(db, name, formerly=False), new_name)

    def remove(self, name: str) -> None:
        """Remove a concept with its models and ranking.

        Its labels are kept: they are still exported, still imply negatives for other concepts,
        and come back with the concept if its name is used again.
        """
        with self._store.write("exclusive") as db:
            stored.remove(db, stored.find(db, name, formerly=False))

    def _train(self, started: Sequence[Row], wait: bool) -> int:
        from shotrank.training.unseen_text import has_only_words

        untrained = not any(concept.active_model_id for concept in started)
        sees_text = any(it.text for it in started) and not has_only_words(self._store)
        neural = sees_text or (untrained and uses_embeddings(self._store))
        names = [concept.name for concept in started]
        job_id = training.start(self._store, names, {"detectors": "neural"} if neural else {})
        if wait:
            self._jobs.finish(job_id)
            for name, reason in training.report(self._store, job_id).skipped.items():
                raise ShotrankError(f"{name!r} has no ranking yet. {reason}")
        return job_id

    def _select(self, name: str | None = None) -> ConceptList:
        with self._store.read() as db:
            counts = Counter(verdicts.counts(db, name))
            return [
                Concept(
                    it, text, counts[it, True], counts[it, False], version, len(own or ()), *rest
                )
                for it, text, version, own, *rest in stored.with_active_models(db, name)
            ]


def _start(
    db: Connection,
    name: str,
    text: str | None,
    examples: Mapping[Statement, str],
    extend: bool | None,
) -> Row:
    """Make or extend a concept. `examples` have their sources, but no concept yet."""
    found = stored.named(db, name)
    latest = {
        it._replace(concept_id=0, split=None, positive=True): it.positive
        for it in labels.of_videos(db, [it.video_id for it in examples]).values()
        if found and it.concept_id == found.id
    }
    new = {it: source for it, source in examples.items() if not latest.get(it)}
    differs = bool(found and not extend and (new or text not in (None, found.text)))
    is_namesake = bool(found and found.key == stored.spell(name)["key"] and not found.removed)
    if found and is_namesake and differs and (new or found.text or extend is False):
        raise ShotrankError(
            f"There is a concept {found.name!r} already. Choose another name, or extend it "
            "(--extend) with these examples and this text in place of its own."
        )
    # A name that was given up in a rename is free for something new.
    concept = stored.ensure(db, name, formerly=not differs)
    for it, source in (new if found and found.id == concept.id else examples).items():
        labels.add(db, it._replace(concept_id=concept.id), source)
    return stored.start(db, concept, text)


def _readable(store: Store, text: str) -> str:
    from shotrank.features.neural import check_text, require_extra
    from shotrank.training.unseen_text import has_only_words

    if not has_only_words(store):
        require_extra()
    return check_text(text)
