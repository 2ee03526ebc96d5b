"""How soon alerts arrive, and what a bad receiver costs, in wall time.

Usage: python -m benchmarks.alerts
"""

import json
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from statistics import median

from benchmarks.live import trained_collection
from benchmarks.measure import print_table
from shotrank import Collection
from shotrank.store import alerts
from tests.footage import CONCEPTS, make_clip
from tests.live.broadcast import Programme, TcpServer, paced
from tests.receiver import Receiver
from tests.services import Service, eventually

SHOTS = 15
BACKLOG = 1000


def live(collection: Collection, scratch: Path) -> Iterator[list[object]]:
    """From the publishing transaction to the receiver, while another receiver hangs."""
    programme, delays_s = Programme([2.0] * SHOTS), []

    def answer(request: object) -> int:
        written = datetime.fromisoformat(json.loads(good.requests[-1].body)["timestamp"])
        delays_s.append(time.time() - written.timestamp())
        return 204

    with Receiver(answer) as good, Receiver() as stuck:
        stuck.answer = stuck.hang
        rules = [collection.alerts.add(name, it.url) for it in (stuck, good) for name in CONCEPTS]
        with (
            TcpServer(lambda: paced(programme.pieces)) as camera,
            Service(scratch / "log", "watch", camera.url, home=collection.settings.home),
        ):
            eventually(lambda: len(delays_s) >= SHOTS)
    for rule in rules:
        collection.alerts.remove(rule.id)
    yield ["A live moment, from its transaction to its receiver: median, s", median(delays_s)]
    yield ["The same: worst, s", max(delays_s)]


def ingest(collection: Collection, scratch: Path) -> Iterator[list[object]]:
    seeds = iter(range(1000, 2000))

    def ingest_s() -> float:
        clip = make_clip(scratch / f"{(seed := next(seeds))}.mp4", "snow", seed=seed)
        start = time.perf_counter()
        collection.ingest(clip)
        return time.perf_counter() - start

    ingest_s()
    yield ["Ingesting a clip with no rule, s", median(ingest_s() for _ in range(3))]
    with Receiver() as good, Receiver() as stuck:
        stuck.answer = stuck.hang
        for kind, receiver in {"healthy": good, "dead": Receiver(), "hanging": stuck}.items():
            rule = collection.alerts.add(webhook=receiver.url, on="done")
            yield [f"The same, with a {kind} receiver", median(ingest_s() for _ in range(3))]
            collection.alerts.remove(rule.id)


def backlog(collection: Collection, scratch: Path) -> Iterator[list[object]]:
    with Receiver() as receiver:
        collection.alerts.add(webhook=receiver.url, on="done")
        video_id = collection.videos.list()[0].video_id
        with collection.store.write() as db:
            for _ in range(BACKLOG):
                alerts.announce(db, 1, done=video_id)
        start = time.perf_counter()
        while collection.status().waiting_alerts:
            collection.alerts.retry()
        yield [
            "A backlog to one receiver, alerts a second",
            BACKLOG / (time.perf_counter() - start),
        ]


def main() -> None:
    with trained_collection() as (collection, scratch):
        collection.jobs.say = lambda _: None
        rows = (row for part in (live, ingest, backlog) for row in part(collection, scratch))
        print_table(["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
