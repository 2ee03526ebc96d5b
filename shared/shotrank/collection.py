"""The one door to a collection, for Python programs, the command line and the web app."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from shotrank.api import training, transcribing
from shotrank.api.alerts import Alerts
from shotrank.api.answers import Answers
from shotrank.api.bins import Bins
from shotrank.api.browse import Browse
from shotrank.api.concepts import Concepts
from shotrank.api.exports import Asked, Choices, Exports, Progress
from shotrank.api.jobs import Jobs
from shotrank.api.labels import Labels
from shotrank.api.metadata import Metadata
from shotrank.api.models import Models
from shotrank.api.results import Match, TopShot, results
from shotrank.api.search import Discovery
from shotrank.api.searches import SavedSearches
from shotrank.api.selects import Selector
from shotrank.api.tokens import Tokens
from shotrank.api.training import Evaluation, OpenTraining, Training
from shotrank.api.uploads import Uploads
from shotrank.api.videos import Videos
from shotrank.api.words import Transcript, transcript
from shotrank.errors import ShotrankError
from shotrank.flows import Cleanup, Train
from shotrank.formats.fields import Meta
from shotrank.ingest.intake import requests_for
from shotrank.ingest.words import catch_up
from shotrank.media.shots import Sense
from shotrank.search.query import Channels, Filters, Query, Some
from shotrank.settings import Settings
from shotrank.sources.listing import Fence
from shotrank.sources.names import Source, locate
from shotrank.store import concepts, jobs, moments, renewal, status
from shotrank.store.database import chunks
from shotrank.store.moments import Moment
from shotrank.store.sources import Request, enqueue, start_jobs
from shotrank.store.status import Status
from shotrank.store.store import Store
from shotrank.transcribing.extra import require_extra
from shotrank.words.cues import Channel, Kind

if TYPE_CHECKING:
    from shotrank.ingest.annotate import Annotator, Verdict
    from shotrank.research.experiment import Results
    from shotrank.research.studies import Study


@dataclass(frozen=True)
class Ingestion:
    """The jobs that an ingest needed and, if it waited, the cause for each source that failed.

    Attributes:
        left_out: The reason for each file or folder that was passed over within a folder.
    """

    job_ids: list[int]
    failed: dict[str, str]
    left_out: dict[str, str] = field(default_factory=dict)


class MissingFootageWarning(UserWarning):
    """An export names a file that is gone, or that holds other footage now."""


class LeftOutWarning(UserWarning):
    """An export lacks shots that were marked wrong."""


class Collection:
    """Videos, labels, models and rankings.

    Calls that start jobs wait for them unless given `wait=False`. With a broker, workers do
    the jobs; without one, processes that the call starts do.

    Args:
        home: The collection's folder; by default `$SHOTRANK_HOME`, or ./shotrank-data.
        settings: Any other settings, which beat the environment and `shotrank.toml`.
    """

    def __init__(self, home: Source | None = None, **settings: Any) -> None:
        self.settings = Settings.load(home=home, **settings)
        self.store = Store(self.settings)
        self.alerts = Alerts(self.store)
        self.bins = Bins(self.store)
        self.jobs = Jobs(self.store)
        self.concepts = Concepts(self.store, self.jobs)
        self.labels = Labels(self.store)
        self.metadata = Metadata(self.store)
        self.models = Models(self.store, self.jobs)
        self.saved_searches = SavedSearches(self.store)
        self.tokens = Tokens(self.store)
        self.uploads = Uploads(self.store)
        self.videos = Videos(self.store)
        self._discovery = Discovery(self.store, self.jobs)
        self._answers = Answers(self.store, self._discovery)
        self.browse = Browse(self.store, self._answers)
        self.exports = Exports(self.store, Selector(self.store, self.find, self.bins))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    def ingest(
        self,
        sources: Source | Iterable[Source],
        *,
        id: str | None = None,
        meta: Meta | None = None,
        wait: bool = True,
    ) -> Ingestion:
        """Cut, describe and rank files, the footage in folders, or URLs.

        Args:
            id: Your own catalogue key for a single source, shown in `video_sources`. It joins
                any that the source has.
            meta: Your own metadata for each video, even one that is stored already.
        """
        given = [sources] if isinstance(sources, str | os.PathLike) else sources
        requests, left_out = requests_for(self.store, given, id, meta=meta)
        return replace(self._ingestion(self.enqueue(requests), wait), left_out=left_out)

    def survey(
        self, source: Source, id: str | None, fence: Fence
    ) -> tuple[list[Request], dict[str, str]]:
        """What `ingest` would queue, and leave out, if it kept out of where a fence objects."""
        return requests_for(self.store, [source], id, fence)

    def enqueue(self, requests: Sequence[Request], *, only_new: bool = False) -> list[int]:
        """Queue exactly these sources, and return the jobs to wait for. Needs no broker.

        Args:
            only_new: Pass over what was seen before, even if it failed or was removed.
        """
        job_ids = []
        for some in chunks(requests):
            with self.store.write() as db:
                job_ids += enqueue(db, some, only_new=only_new, words=self.settings.transcribed)
            if not only_new:
                job_ids += catch_up(self.store, some)
        return job_ids

    def reindex(self, *, everything: bool = False, wait: bool = True) -> Ingestion:
        """Make the evidence that stored shots lack or have in an older version, or cut all anew.

        Each video keeps its shots and ranks until its new ones are ready. Labels are untouched.
        """
        with self.store.read() as db:
            due = renewal.due(db, everything=everything)
        job_ids = []
        for some in chunks(due):
            with self.store.write() as db:
                job_ids += start_jobs(db, dict(some), "training", jobs.LAST)
        return self._ingestion(job_ids, wait)

    def transcribe(
        self,
        *videos: Source,
        only: transcribing.Only | None = None,
        again: bool = False,
        wait: bool = True,
    ) -> Ingestion:
        """Put the words of the named videos, or of all, into `video_text`.

        Speech and on-screen text need the `transcribe` extra. Where nothing has that, a call that
        waits reads the subtitles, and then says so.

        Args:
            only: One kind of words. "speech" includes subtitles.
            again: Also replace what was made before, as after a change of `speech_model`.
        """
        wanted = transcribing.kinds_of(only)
        is_able = not wait or transcribing.can_be_done(self.store)
        kinds = [kind for kind in wanted if is_able or kind == "subtitle"]
        video_ids = [self.videos.get(video).video_id for video in videos]
        job_ids = transcribing.start(self.store, list(map(str, video_ids)), kinds, again)
        result = self._ingestion(job_ids, wait)
        if len(kinds) < len(wanted):
            require_extra()
        return result

    def train(
        self,
        *concepts: str,
        detectors: str | None = None,
        selection: str | None = None,
        fusion: str | None = None,
        keep: int | Literal["mean"] | None = None,
        force: bool = False,
        new_vocabularies: bool = False,
        wait: bool = True,
    ) -> Training:
        """Train the named concepts, or all, and promote each model that is no worse.

        Without `detectors`, a concept is trained as its active model was, but for the options
        given. Without `wait`, the result has only its `job_id`, for `training`.

        Args:
            force: Promote the new models without the check.
            new_vocabularies: Learn the vocabularies again from today's footage.
        """
        options = {"detectors": detectors, "selection": selection, "fusion": fusion, "keep": keep}
        job_id = training.start(
            self.store, concepts, options, Train(force=force, new_vocabularies=new_vocabularies)
        )
        if wait:
            self.jobs.finish(job_id)
        return self.training(job_id)

    def training(self, job_id: int) -> Training:
        """What a training job has come to so far."""
        return training.report(self.store, job_id)

    def trainings(self) -> list[OpenTraining]:
        """The trainings that are queued or running, oldest first, without scheduled ones."""
        return training.under_way(self.store)

    def find(
        self, query: Query, n: int = 20, *, after: str | None = None, wait: bool = True
    ) -> list[Match]:
        """The first `n` shots that answer a query, of all that the collection has.

        Args:
            after: The `cursor` of the result to go on from.
            wait: For the job that makes new pictures searchable. Otherwise they are left out.
        """
        return results(Match, self._answers.page(query, n, after, wait=wait))

    def top(
        self,
        concept: str,
        n: int = 20,
        *,
        offset: int = 0,
        after: str | None = None,
        wait: bool = True,
        **filters: Unpack[Filters],
    ) -> list[TopShot]:
        """A concept's best shots, after the first `offset`. The rest is as for `find`."""
        query = Query(concept=concept, **filters)
        return results(TopShot, self._answers.page(query, n, after, offset=offset, wait=wait))

    def moments(
        self,
        concept: str | None = None,
        n: int = 100,
        *,
        video: Source | None = None,
        offset: int = 0,
    ) -> list[Moment]:
        """The stretches judged present, the surest first: of a concept, a video, both, or all."""
        if n < 0 or offset < 0:
            raise ShotrankError(f"Cannot show {n} moments after the first {offset}.")
        video_id = None if video is None else self.videos.get(video).video_id
        with self.store.read() as db:
            name = None if concept is None else concepts.find(db, concept).name
            return moments.best(db, name, video_id, n, offset)

    def search(
        self,
        text: str,
        n: int = 20,
        *,
        in_: Channels = None,
        like: Some[str] = None,
        unlike: Some[str] = None,
        after: str | None = None,
        wait: bool = True,
        **filters: Unpack[Filters],
    ) -> list[Match]:
        """The shots in which a text is best seen, said or shown, `present` or not.

        Args:
            in_: One or more of "picture", which needs the `neural` extra, "speech", which includes
                subtitles, and "screen". By default, all that there is.
        """
        query = Query(text=text, in_=in_, like=like, unlike=unlike, **filters)
        return self.find(query, n, after=after, wait=wait)

    def searches(self, in_: Channels = None) -> set[Channel]:
        """Where `search` would look."""
        return self._discovery.channels(in_)

    def transcript(
        self,
        video: Source,
        *,
        kind: Kind | None = None,
        track: str | None = None,
        start_s: float = -math.inf,
        end_s: float = math.inf,
    ) -> Transcript:
        """A video's words: by default its speech, or else its subtitles, or else its screen text.

        Args:
            track: Among several subtitles, such as "en".
            start_s, end_s: Only the cues that last into this range.
        """
        return transcript(self.store, video, kind, track, start_s, end_s)

    def similar(
        self,
        example: Source,
        n: int = 20,
        *,
        at_s: float | None = None,
        in_: Sense | None = None,
        like: Some[str] = None,
        unlike: Some[str] = None,
        after: str | None = None,
        wait: bool = True,
        **filters: Unpack[Filters],
    ) -> list[Match]:
        """The shots most like a shot, given by id, or an image, a clip or a sound, given by path.

        Args:
            at_s: Take only the example's window at this time of its video.
            in_: What to compare. By default the picture, if the example has one.
        """
        query = Query(example=example, at_s=at_s, in_=in_, like=like, unlike=unlike, **filters)
        return self.find(query, n, after=after, wait=wait)

    def prepare_search(self, *, for_text: bool = True, for_sound: bool = False) -> int | None:
        """Start the job that `search`, or else `similar`, would wait for. None if there is none."""
        return self._discovery.prepare(for_text=for_text, for_sound=for_sound)

    def export(
        self,
        concepts: Asked = (),
        format: str | None = None,
        path: Source | None = None,
        n: int | None = None,
        *,
        on_progress: Progress = float,
        **choices: Unpack[Choices],
    ) -> int:
        """Write rankings, a bin, a search or any query to a file. Returns how many shots it has.

        Gives a `LeftOutWarning` if any were marked wrong, and a `MissingFootageWarning` for each
        video of which no source is left. `exports.start` does the same as a job.

        Args:
            concepts: Their names, or a `Query`. By default all, unless `choices` name a list.
            format: One of `EXPORTS`. By default, the one that the path's suffix says.
            n: For each concept. By default 100, or the whole of a bin.
            on_progress: Told often what share is done. What it raises stops the export.
        """
        if path is None:
            raise ShotrankError("Give the `path` of the file to write.")
        written = self.exports.write(concepts, format, path, n, on_progress=on_progress, **choices)
        for said in written.left_out:
            warnings.warn(f"{said} See `keep_wrong`.", LeftOutWarning, stacklevel=2)
        for fault in written.faults:
            warnings.warn(fault, MissingFootageWarning, stacklevel=2)
        return written.shots

    def evaluate(self, *concepts: str, version: int | None = None) -> list[Evaluation]:
        """The AP of the named concepts, or of all that have a model, on the hold-out labels.

        Args:
            version: The model to measure, if not the active one.
        """
        return training.evaluate(self.store, concepts, version)

    def annotate(self, source: Source, *concepts: str) -> list[Verdict]:
        """The moments of a file or URL, and the scores of its other shots. Nothing is stored."""
        takes = self.annotator(*concepts).annotate(locate(source))
        return [verdict for take in takes for verdict in take]

    def annotator(self, *concepts: str) -> Annotator:
        """Judges footage by the named concepts, or by all, without adding it to the collection."""
        from shotrank.ingest.annotate import Annotator

        return Annotator(self.store, concepts)

    def prepare_experiment(self, study: Study, *concepts: str) -> Callable[..., Results]:
        """Have a study's features computed. Returns the function that compares its methods."""
        from shotrank.research.collection_study import run_study

        job_id = training.start(self.store, concepts, {}, Train(features=study.features))
        self.jobs.finish(job_id)
        return partial(run_study, self.store, study, job_id)

    def status(self) -> Status:
        with self.store.read() as db:
            return status.of_collection(db, self.settings.keep_days)

    def cleanup(self, *, wait: bool = True, take_over: bool = False) -> int:
        """Expire old footage, and collect what has outlived the retention. Returns the job.

        Args:
            take_over: This database is the only one that uses the storage, so it may delete what
                the one that it was moved or restored from had written.
        """
        with self.store.write() as db:
            job_id = jobs.enqueue(db, Cleanup(take_over=take_over))
        if wait:
            self.jobs.finish(job_id)
        return job_id

    def _ingestion(self, job_ids: list[int], wait: bool) -> Ingestion:
        failures = self.jobs.wait(job_ids) if wait else []
        failed: dict[str, str] = {}
        for job in failures:  # Two URLs may be shown alike.
            name = f"{job.source} (job {job.id})" if job.source in failed else str(job.source)
            failed[name] = str(job.error)
        return Ingestion(job_ids, failed)
