"""Ingest and retrain on a fleet of real processes while random faults strike it."""

import os
import random
import resource
import signal
import time
from collections import Counter
from contextlib import ExitStack, suppress
from typing import NamedTuple

import psutil
import sqlalchemy as sa

from shotrank import Collection
from shotrank.flows import Train
from shotrank.store import jobs
from shotrank.store.database import OUTAGES
from shotrank_workers.broker import redis_lists
from tests.footage import CONCEPTS, make_clip, make_labelled_clips, read_rows, write_rows
from tests.receiver import SECRET, Receiver
from tests.services import Postgres, Redis, Service, eventually, lacking, set_clock, unmounted
from tests.sql import STATUS, query, results

MONTH_S = 30 * 24 * 3600

# Which model a new video meets is a race, so PostgreSQL notes its moments as it is committed.
_WITNESS = """
    CREATE TABLE first_moments AS SELECT * FROM moments;
    CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO first_moments SELECT * FROM moments WHERE video_id = NEW.id;
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER witness AFTER INSERT ON videos
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION witness()
"""


class Outcome(NamedTuple):
    """`owed` and `told` count each alert's contents. An id that came again is counted once."""

    views: dict
    faults: Counter
    owed: Counter
    told: Counter
    posts: int


class Footage:
    """Two rounds of videos and of labels. The second labels only videos of the first round, so
    that what is trained does not depend on how far ingest has got."""

    def __init__(self, folder, n_videos):
        self.folder = folder
        rows = read_rows(make_labelled_clips(folder, per_concept=n_videos // 5))
        cut = len(rows) * 9 // 10
        self.videos = (
            [row["path"] for row in rows],
            [
                make_clip(folder / f"edit-{seed}.mp4", *CONCEPTS[seed % 2 :], seed=10_000 + seed)
                for seed in range(n_videos - len(rows))
            ],
        )
        self.labels = write_rows(folder / "1.csv", rows[:cut]), write_rows(folder / "2.csv", rows)


def undisturbed(footage, home):
    """The results of one process on SQLite."""
    with Collection(home) as collection:
        collection.ingest(footage.videos[0])
        for labels in footage.labels:
            collection.labels.import_file(labels)
            with collection.store.write() as db:
                job_id = jobs.enqueue(db, Train(mode="retrain"))
            collection.jobs.finish(job_id)
        collection.ingest(footage.videos[1])
        return results(collection)


class Fleet(ExitStack):
    """PostgreSQL, Redis, two workers, two beats and a receiver, and what can go wrong with them."""

    def __init__(self, folder, footage, seed):
        super().__init__()
        self.folder, self.rng, self.faults = folder, random.Random(seed), Counter()
        self._deck, self._footage, self._unfit = [], footage, None
        self._whims = random.Random(seed)

    def __enter__(self):
        super().__enter__()
        self.postgres, self.redis = self.enter_context(Postgres()), self.enter_context(Redis())
        set_clock(self.postgres.url(), 0)
        self._settings = settings = {
            "home": self.folder,
            "database_url": self.postgres.url(),
            "broker_url": self.redis.url,
            "lease_s": 5,
            "alert_timeout_s": 1,
            "retrain_cron": "* * * * *",
            "reselect_cron": "off",
            "cleanup_cron": "* * * * *",
        }
        self.collection = self.enter_context(Collection(**settings))
        self.collection.store.blobs.create()
        self.postgres.execute(_WITNESS)
        self.receiver = self.enter_context(Receiver(self._answer))
        self.subscribe({"on": "done"}, {"on": "failed"})

        def pair(*command):
            logs = (self.folder / f"{command[0]}-{number}.log" for number in range(2))
            return [self.enter_context(Service(log, *command, **settings)) for log in logs]

        self.workers, self.beats = pair("worker", "--concurrency", 1), pair("beat")
        return self

    def subscribe(self, *rules):
        for rule in rules:
            self.collection.alerts.add(webhook=self.receiver.url, secret=SECRET, **rule)

    def strike(self):
        """Faults are dealt from a shuffled deck, so that every kind comes up."""
        if not self._deck:
            self._deck = [name for name in sorted(vars(Fleet)) if name.startswith("fault_")]
            self.rng.shuffle(self._deck)
        fault = self._deck.pop()
        self.faults[fault.removeprefix("fault_")] += 1
        getattr(self, fault)()

    def fault_kill_worker(self):
        self._kill_and_start(self.rng.choice(self.workers))

    def fault_kill_beat(self):
        self._kill_and_start(self.rng.choice(self.beats))

    def fault_kill_children(self):
        for pid in self.rng.choice(self.workers).workers():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def fault_restart_redis(self):
        self.redis.restart(away_s=self.rng.uniform(0, 2))

    def fault_flush_redis(self):
        self.redis.client.flushall()

    def fault_restart_postgres(self):
        self.postgres.restart(away_s=self.rng.uniform(0, 2))

    def fault_duplicate_messages(self):
        client = self.redis.client
        for _ in range(20):
            for queue in [*redis_lists("ingest"), *redis_lists("training")]:
                for message in client.lrange(queue, -3, -1):
                    client.rpush(queue, message)
            time.sleep(0.05)

    def fault_storage_away(self):
        # A collection that has stored nothing yet would simply make its folder again.
        eventually(lambda: query(self.collection, "SELECT 1 FROM batches LIMIT 1"))
        away = (self.folder / "blobs").rename(self.folder / "away")
        time.sleep(self.rng.uniform(1, 3))
        away.rename(self.folder / "blobs")

    def fault_storage_full(self):
        """Writes fail part of the way through, as they do on a full disk."""
        pids = [pid for worker in self.workers for pid in worker.workers()]
        for limit, pause_s in [(2000, self.rng.uniform(1, 3)), (resource.RLIM_INFINITY, 0)]:
            for pid in pids:
                with suppress(psutil.NoSuchProcess):
                    limits = limit, resource.RLIM_INFINITY
                    psutil.Process(pid).rlimit(resource.RLIMIT_FSIZE, limits)
            time.sleep(pause_s)

    def fault_unfit_worker(self):
        """A worker that cannot decode joins, and stays until the next one does."""
        if self._unfit:
            self._kill_and_start(self._unfit)
            return
        command = "worker", "--concurrency", 1, "--queue", "ingest"
        variables = lacking("av", self.folder / "unfit")
        unfit = Service(self.folder / "unfit.log", *command, variables=variables, **self._settings)
        self._unfit = self.enter_context(unfit)

    def fault_lost_mount(self):
        with unmounted(self._footage.folder):
            time.sleep(self.rng.uniform(1, 3))

    def fault_read_only_database(self):
        with self.postgres.read_only():
            time.sleep(self.rng.uniform(1, 3))
        eventually(lambda: query(self.collection, "SHOW transaction_read_only") == [("off",)])

    def fault_clock_ahead(self):
        self._set_clock_briefly(MONTH_S)

    def fault_clock_behind(self):
        self._set_clock_briefly(-MONTH_S)

    def fault_receiver_away(self):
        self.receiver.stop()
        time.sleep(self.rng.uniform(1, 3))
        self.receiver.start()

    def count(self, sql):
        return query(self.collection, f"SELECT count(*) FROM {sql}")[0][0]

    def await_work(self):
        """Give the fleet a moment to get going, so that the next fault meets work in progress."""
        with suppress(TimeoutError):
            eventually(lambda: self.count("jobs WHERE state = 'running'"), timeout_s=5)
        time.sleep(self.rng.uniform(0, 0.3))

    def await_idle(self):
        unfinished = "jobs WHERE state NOT IN ('done', 'failed')"
        eventually(lambda: not self.count(unfinished), timeout_s=600, ignoring=OUTAGES)

    def await_retraining(self, hurry):
        """Wait until a retraining has chosen its shots. In a hurry, pretend a minute passed."""
        [(last,)] = query(self.collection, "SELECT max(id) FROM jobs")
        planned = f"jobs WHERE kind = 'train' AND stage <> 'plan' AND id > {last}"
        if hurry:
            with self.collection.store.write() as db:
                db.execute(sa.text("UPDATE schedules SET ran_at = 0"))
        eventually(lambda: self.count(planned), timeout_s=600)

    def end_retraining(self):
        """The schedule takes up new footage too, and would learn from as much as had arrived."""
        for beat in self.beats:
            beat.settings["retrain_cron"] = "off"
            self._kill_and_start(beat)

    def outcome(self):
        """Wait for the last alerts, and compare them with what was published."""
        eventually(lambda: not self.count("alerts"), timeout_s=600, ignoring=OUTAGES)
        owed = Counter(query(self.collection, "SELECT * FROM first_moments"))
        owed.update(query(self.collection, STATUS))
        others = ("external_ids", "ingested_at", "recorded_at")
        told = Counter(
            tuple(value for name, value in data.items() if name not in others)
            for data in self.receiver.taken()
        )
        posts = len(self.receiver.requests)
        return Outcome(results(self.collection), self.faults, owed, told, posts)

    def _answer(self, request):
        """Whatever else strikes, one post in five meets an error, a hang-up or a hang."""
        if (whim := self._whims.random()) < 0.03:
            time.sleep(1.5)
        return None if whim < 0.1 else 500 if whim < 0.2 else 204

    def _set_clock_briefly(self, ahead_s):
        set_clock(self.postgres.url(), ahead_s)
        time.sleep(self.rng.uniform(1, 3))
        set_clock(self.postgres.url(), 0)

    def _kill_and_start(self, service):
        service.kill()
        service.start()


def disturbed(footage, home, n_faults, seed, hurry=False):
    """The outcome for a fleet under at least so many faults."""
    home.mkdir()
    with Fleet(home, footage, seed) as fleet:

        def strike_while_ingesting(videos, strikes):
            for part in range(strikes):
                fleet.collection.ingest(videos[part::strikes], wait=False)
                fleet.await_work()
                fleet.strike()

        third = -(-n_faults // 3)
        strike_while_ingesting(footage.videos[0], third)
        fleet.await_idle()
        fleet.collection.labels.import_file(footage.labels[0])
        fleet.subscribe(*({"concept": name} for name in CONCEPTS))
        fleet.await_retraining(hurry)
        strike_while_ingesting([], third)
        fleet.await_idle()
        fleet.collection.labels.import_file(footage.labels[1])
        fleet.await_retraining(hurry)
        fleet.end_retraining()
        strike_while_ingesting(footage.videos[1], third)
        fleet.await_idle()
        assert fleet.collection.jobs.list("failed") == []
        return fleet.outcome()
