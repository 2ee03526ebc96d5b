"""Judge footage with the active models, without adding it to the collection."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby, islice
from typing import NamedTuple

from shotrank.errors import ShotrankError
from shotrank.evidence.batches import BATCH_WINDOWS, compressed
from shotrank.evidence.codes import compute_codes
from shotrank.evidence.scoring import load_scorer
from shotrank.ingest.reading import blame
from shotrank.media.segment import Segmenter
from shotrank.media.shots import Span, Window, runs
from shotrank.sources.names import public_name
from shotrank.sources.opening import open_source
from shotrank.store import concepts, versions
from shotrank.store.points import as_stored
from shotrank.store.store import Store


@dataclass(frozen=True)
class Verdict:
    """One of a concept's moments, or else a shot or a photo in which it has none."""

    source: str
    start_s: float
    end_s: float
    concept: str
    score: float
    present: bool
    peak_start_s: float
    peak_end_s: float


class _Scored(NamedTuple):
    span: Span
    scores: list[float]


class Annotator:
    """Judges by the named concepts, in that order, or by all that have a model."""

    def __init__(self, store: Store, names: Sequence[str] = ()) -> None:
        self._store = store
        with store.read() as db:
            named = (concepts.find(db, name) for name in names)
            chosen = list({each.id: each for each in named}.values())
            chosen = chosen or [each for each in concepts.every(db) if each.active_model_id]
            models = [versions.find_model(db, each, None) for each in chosen]
        if not chosen:
            raise ShotrankError("No concept has a model yet. Run `shotrank train`.")
        self._names = [each.name for each in chosen]
        self._thresholds = [model.threshold for model in models]
        self._scorer = load_scorer(store, tuple(model.id for model in models))

    def annotate(
        self,
        location: str,
        name: str | None = None,
        *,
        follow_redirects: bool = True,
        on_progress: Callable[..., None] = lambda *_: None,
    ) -> Iterator[list[Verdict]]:
        """The verdicts on each take of a file or URL, scored as by ingest, but without words.

        Args:
            name: What to call the source, if not by its location.
        """
        source = name or public_name(location)
        with closing(_read(location, follow_redirects, on_progress)) as windows:
            for take in runs(self._score(windows), lambda it: it.span.starts_take):
                shots = list(runs(take, lambda it: it.span.starts_shot))
                yield [
                    self._verdict(source, column, stretch)
                    for column, threshold in enumerate(self._thresholds)
                    for stretch in _stretches(shots, column, threshold)
                ]

    def _score(self, windows: Iterator[Window]) -> Iterator[_Scored]:
        while some := list(islice(windows, BATCH_WINDOWS)):
            codes = compute_codes(self._store, [it.views for it in some], self._scorer.features)
            scores = as_stored(self._scorer.score(codes)).tolist()
            yield from map(_Scored, (it.span for it in some), scores, strict=True)

    def _verdict(self, source: str, column: int, stretch: Sequence[_Scored]) -> Verdict:
        start_s, end_s = stretch[0].span.start_s, stretch[-1].span.end_s
        best = max(stretch, key=lambda it: it.scores[column])
        score, peak = best.scores[column], best.span.within(start_s, end_s)
        decision = self._names[column], score, score >= self._thresholds[column]
        return Verdict(source, start_s, end_s, *decision, peak.peak_start_s, peak.peak_end_s)


def _read(
    location: str, follow_redirects: bool, on_progress: Callable[..., None]
) -> Generator[Window]:
    opened = open_source(location, follow_redirects=follow_redirects, on_progress=on_progress)
    try:
        with opened as file, Segmenter(file) as segmenter:
            yield from map(compressed, segmenter.windows(on_progress=on_progress))
    except OSError as error:
        raise blame(error, location, was_seen=False) from error


def _stretches(
    shots: Sequence[list[_Scored]], column: int, threshold: float
) -> Iterable[list[_Scored]]:
    """A take's runs of present windows, as in the view `moments`, and its shots without any."""

    def is_present(window: _Scored) -> bool:
        return window.scores[column] >= threshold

    windows = (window for shot in shots for window in shot)
    found = [list(run) for present, run in groupby(windows, is_present) if present]
    found += [shot for shot in shots if not any(map(is_present, shot))]
    return sorted(found, key=lambda stretch: stretch[0].span.start_s)
