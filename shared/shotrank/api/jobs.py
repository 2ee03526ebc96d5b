"""Follow, retry and cancel jobs."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass

from shotrank.alerts.courier import Courier
from shotrank.credentials import redact
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.flows import FLOWS
from shotrank.store import jobs as queue
from shotrank.store import outbox, progress, transcriptions, uploads, workers
from shotrank.store.database import OUTAGES, Connection, DatabaseFullError, chunks, explain
from shotrank.store.progress import JobStatus
from shotrank.store.store import Store

__all__ = ["JobStatus", "Jobs", "Progress"]

log = logging.getLogger(__name__)

STATES = (*queue.OPEN, "done", "failed")

_POLL_S = 0.05
_WORKER_HINT_AFTER_S = 15
_FOLLOWED_AT_ONCE = 500


@dataclass(frozen=True)
class Progress:
    """How many of the followed jobs are over, and the first that is not."""

    ended: int
    total: int
    current: JobStatus | None
    outage: str | None = None


Display = Callable[[], AbstractContextManager[Callable[[Progress], object]]]
JobIds = Sequence[int]
Statuses = list[JobStatus]


class Jobs:
    """Every call that waits does so through these.

    Attributes:
        say: Told once of each thing that holds a wait up.
        display: Entered for each wait. It gives the function that is told of progress.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.say: Callable[[str], object] = log.warning
        self.display: Display = lambda: nullcontext(lambda _: None)

    def list(self, state: str | None = None, limit: int = 100) -> Statuses:
        """The newest jobs in a state; by default, of those that are not done."""
        if state not in (None, *STATES):
            raise ShotrankError(f"Unknown state {state!r}. Choose from: {', '.join(STATES)}.")
        which = progress.started_by_users([state] if state else [*queue.OPEN, "failed"])
        with self._store.read() as db:
            return progress.newest(db, which, limit)

    def delayed(self, limit: int = 100) -> Statuses:
        """The newest jobs that have met a fault, and will be tried again."""
        with self._store.read() as db:
            return progress.newest(db, progress.DELAYED, limit)

    def get(self, job_id: int) -> JobStatus:
        for job in self._among([job_id]):
            return job
        raise NotFoundError(f"There is no job {job_id}.")

    def follow(
        self, job_ids: JobIds, tend: Callable[[], object] = lambda: None
    ) -> Iterator[Progress]:
        """Report progress, without pausing, until the jobs are over or stuck. Survives an outage.

        Args:
            tend: Called before each report, while there is something to wait for.
        """
        remaining, total = sorted(set(job_ids)), len(set(job_ids))
        current = None
        while remaining:
            # Jobs start in order, so a long backlog need only be watched at its head.
            head, outage = remaining[:_FOLLOWED_AT_ONCE], None
            try:
                with self._store.read() as db:
                    still = progress.ids(db, head, progress.AWAITED)
                remaining[: len(head)] = still
                current = next(iter(self._among(still[:1])), None)
                if current:
                    tend()
            except DatabaseFullError:
                raise
            except OUTAGES as error:
                outage = redact(explain(error))
                time.sleep(1)
            yield Progress(total - len(remaining), total, current, outage)

    def wait(self, job_ids: JobIds, *, words: bool = True) -> Statuses:
        """Wait for jobs, and return those that failed. Without a broker, do the work here.

        A job whose source stays away, or that no worker is fit for, is returned too. It stays
        queued if there are workers to try it again, and otherwise fails.

        Args:
            words: Then wait for the words of what was ingested, as `wait_for_words` does.
        """
        with self._store.read() as db:
            later = set(progress.ids(db, job_ids, progress.OF_WORDS))
        failures = self._wait_for_shots([it for it in job_ids if it not in later])
        return [*self.wait_for_words(job_ids), *failures] if words else failures

    def wait_for_words(self, job_ids: JobIds) -> Statuses:
        """Wait for those of some jobs that make words, and for the words of what the rest ingested.

        With a broker, an ingest is followed only as far as its subtitles.
        """
        queues = ("ingest",) if self._store.settings.broker_url else ("ingest", "words")
        with self._store.read() as db:
            own = progress.ids(db, job_ids, progress.OF_WORDS)
            following = transcriptions.following(db, job_ids, queues)
        failures = self._wait([*own, *following], queues)
        for job in self._among(list({*job_ids, *following}), progress.NOTED):
            self.say(f"{job.source}: {job.error}")
        return failures

    def finish(self, job_id: int) -> None:
        """Wait for one job, and raise its error if it fails."""
        for job in self.wait([job_id]):
            fate = "failed" if job.state == "failed" else "is left to the workers, having stopped"
            raise ShotrankError(f"Job {job.id} {fate} during {job.stage}. {job.error}")

    def retry(self, job_ids: JobIds | None = None) -> JobIds:
        """Start failed jobs afresh: those given, or all."""
        with self._store.write() as db:
            for job_id in (chosen := _chosen(db, job_ids, ["failed"], "has not failed")):
                queue.restart(db, job_id)
        return chosen

    def dismiss(self, job_id: int | None = None) -> None:
        """Forget a job that failed, or all."""
        job_ids = None if job_id is None else [job_id]
        with self._store.write() as db:
            queue.dismiss(db, _chosen(db, job_ids, ["failed"], "has not failed"))
        uploads.collect(self._store)

    def cancel(self, job_ids: JobIds | None = None) -> JobIds:
        """Stop the given jobs, or all. They count as failed, so they can be retried."""
        with self._store.write("exclusive") as db:
            chosen = _chosen(db, job_ids, queue.OPEN, "is not queued or running")
            for some in chunks(chosen):
                queue.give_up(db, some, "Cancelled.")
        return chosen

    def _wait_for_shots(self, job_ids: JobIds) -> Statuses:
        if self._store.settings.broker_url:
            return self._wait(job_ids, ())
        # Training waits its turn behind footage, but footage does not start others' training.
        with self._store.read() as db:
            trains = progress.ids(db, job_ids, progress.OF_TRAINING)
        with Courier(self._store) as courier:
            failures = self._wait(job_ids, ("ingest", "training") if trains else ("ingest",))
            if trains:  # A search, say, should not wait for a receiver.
                return failures
            courier.flush()
        with suppress(*OUTAGES), self._store.read() as db:
            if (left := outbox.counts(db)[0]) and not workers.any_service(db):
                self.say(f"Alerts left for next time: {left:,}. See `shotrank alerts failures`.")
        return failures

    def _wait(self, job_ids: JobIds, queues: Sequence[str]) -> Statuses:
        if not job_ids:
            return []
        with suppress(*OUTAGES):
            for some in chunks([job.id for job in self._among(job_ids, progress.STUCK)]):
                with self._store.write() as db:
                    progress.await_again(db, some)
        said, start = set(), time.monotonic()
        with self._hands(queues) as tend, self.display() as on_progress:
            # What was stuck may have got going again while the others were awaited.
            while True:
                for now in self.follow(job_ids, tend):
                    on_progress(now)
                    news = self._news(now, time.monotonic() - start)
                    if news and news not in said:
                        said.add(news)
                        self.say(news)
                if not self._among(job_ids, progress.AWAITED):
                    break
        self._fail_if_alone(self._among(job_ids, progress.STUCK))
        return self._among(job_ids, progress.NOT_DONE)

    @contextmanager
    def _hands(self, queues: Sequence[str]) -> Iterator[Callable[[], object]]:
        """Gives what a wait does between two looks: pause, supervise, or run a stage itself."""
        if self._store.settings.broker_url:
            yield lambda: time.sleep(_POLL_S)
            return

        from shotrank.jobs.runner import Runner
        from shotrank.jobs.supervisor import Supervisor

        with Supervisor(self._store, queues) as supervisor:
            runner = Runner(self._store, worker=supervisor.name)

            def tend() -> None:
                supervisor.tend()
                if self._store.settings.concurrency != 0:
                    supervisor.grow()
                elif runner.run_next(queues):
                    return
                time.sleep(_POLL_S)

            yield tend

    def _news(self, now: Progress, waited_s: float) -> str | None:
        job = now.current
        if now.outage:
            return f"Waiting. {now.outage}"
        if job and job.error:
            return f"Will try again: {job.source or f'job {job.id}'}: {job.error}"
        untouched = job and job.state == "queued" and job.stage == FLOWS[job.kind].stages[0]
        if untouched and self._store.settings.broker_url and waited_s > _WORKER_HINT_AFTER_S:
            return "Waiting for a free worker. Is `shotrank worker` running?"
        return None

    def _fail_if_alone(self, stuck: Statuses) -> None:
        """Where nothing will try these jobs again, they should not pass for queued."""
        if stuck and not self._store.settings.broker_url:
            with self._store.write("exclusive") as db:
                for job in [] if workers.any_service(db) else stuck:
                    queue.give_up(db, [job.id], str(job.error))

    def _among(self, job_ids: JobIds, which: progress.Which | None = None) -> Statuses:
        with self._store.read() as db:
            return progress.among(db, job_ids, which)


def _chosen(db: Connection, job_ids: JobIds | None, states: Sequence[str], why_not: str) -> JobIds:
    # Two who retry one job take turns. Cancelling holds the exclusive lock already.
    found = progress.ids(db, job_ids, progress.started_by_users(states), lock="failed" in states)
    if missing := set(job_ids or ()).difference(found):
        raise NotFoundError(f"Job {min(missing)} {why_not}. See `shotrank jobs list`.")
    return found
