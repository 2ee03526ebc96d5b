"""Score footage with the active models, without adding it to the collection."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from shotrank.errors import ShotrankError
from shotrank.evidence.batches import BATCH_SHOTS, StoredViews
from shotrank.evidence.codes import compute_codes
from shotrank.evidence.scoring import load_model, load_scorer
from shotrank.media.segment import Segmenter
from shotrank.sources.names import public_name
from shotrank.sources.opening import open_source
from shotrank.store import concepts, versions
from shotrank.store.store import Store


@dataclass(frozen=True)
class Verdict:
    """One concept's score for a shot or a photo, and whether that means it is shown."""

    source: str
    start_s: float
    end_s: float
    concept: str
    score: float
    present: bool


class Annotator:
    """Judges by the named concepts, in that order, or by all that have a model."""

    def __init__(self, store: Store, names: Sequence[str] = ()) -> None:
        self._store = store
        with store.read() as db:
            chosen = [concepts.find(db, name) for name in names]
            chosen = chosen or [each for each in concepts.every(db) if each.active_model_id]
            model_ids = tuple(versions.find_model(db, each, None).id for each in chosen)
        if not chosen:
            raise ShotrankError("No concept has a model yet. Run `shotrank train`.")
        self._names = [each.name for each in chosen]
        self._thresholds = [load_model(store, model_id).threshold for model_id in model_ids]
        self._scorer = load_scorer(store, model_ids)

    def annotate(self, location: str) -> Iterator[list[Verdict]]:
        """The verdicts on each shot of a file or URL, with the scores that ingest would give."""
        source = public_name(location)
        with open_source(location) as file, Segmenter(file) as segmenter:
            shots = segmenter.shots()
            while batch := list(islice(shots, BATCH_SHOTS)):
                views = [StoredViews.of(shot) for shot in batch]
                codes = compute_codes(self._store, views, self._scorer.features)
                for shot, scores in zip(batch, self._scorer.score(codes).tolist(), strict=True):
                    judged = zip(self._names, scores, self._thresholds, strict=True)
                    yield [
                        Verdict(source, shot.start_s, shot.end_s, name, score, score >= threshold)
                        for name, score, threshold in judged
                    ]
