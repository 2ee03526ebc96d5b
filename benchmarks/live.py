"""Live streams and watched folders: `python -m benchmarks.live latency|moments|memory|folder`."""

import argparse
import io
import itertools
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import av
import psutil
import sqlalchemy as sa

from benchmarks.measure import print_table
from shotrank import Collection
from shotrank.demo import FRAME_RATE
from shotrank.sources.arrivals import FULL_PASS_S, FolderArrivals
from shotrank.sources.listing import expand
from shotrank.sources.names import public_name
from shotrank.store.sources import Request
from tests.footage import make_clip, make_labelled_clips
from tests.live.broadcast import Camera, Programme, WebServer, paced
from tests.media.cameras import RATE, crossed, filmed, noisy, room, swaying, teach_crossings
from tests.receiver import SECRET, Receiver
from tests.services import Service

SHOT_LENGTHS_S = [2.3, 4.1, 1.6, 6.0, 3.2, 9.4, 2.7, 5.1, 3.6]
SEGMENT_S = 2
BACKLOG = 20_000

_RANKED = sa.text(
    "SELECT source, end_s FROM ranked_shots "
    "WHERE concept = 'snow' AND source LIKE '%://%' AND end_s < :end_s"
)


@contextmanager
def trained_collection() -> Iterator[tuple[Collection, Path]]:
    with tempfile.TemporaryDirectory() as scratch, Collection(Path(scratch, "home")) as collection:
        labels = make_labelled_clips(Path(scratch, "clips"))
        collection.ingest(labels.parent)
        collection.labels.import_file(labels)
        collection.train()
        yield collection, Path(scratch)


def latency() -> None:
    """From the moment a shot's last frame is live until it is in `ranked_shots`.

    Four streams are followed at once, while local processes work through a backlog.
    """
    programmes = {each: Programme([*SHOT_LENGTHS_S, 10], each) for each in (SEGMENT_S, 6)}
    programme = programmes[SEGMENT_S]
    starts: dict[str, float] = {}

    def available(kind: str, segment_s: int) -> int:
        return int(time.time() - starts.setdefault(kind, time.time() - segment_s)) // segment_s

    with trained_collection() as (collection, scratch), ExitStack() as stack:
        _queue_backlog(collection, scratch)
        camera = stack.enter_context(Camera(programme, every_s=1 / FRAME_RATE))
        web = stack.enter_context(WebServer())
        web.routes["/live"] = lambda: paced(
            programme.pieces, start=starts.setdefault("MPEG-TS", time.time())
        )
        urls = {"RTSP": camera.url, "MPEG-TS": web.url("/live")}
        for segment_s, segmented in programmes.items():
            kind, server = f"HLS, {segment_s} s segments", stack.enter_context(WebServer())
            urls[kind] = server.add_playlist(segmented, partial(available, kind, segment_s), 6)
        home = collection.settings.home
        stack.enter_context(Service(scratch / "log", "watch", *urls.values(), home=home))

        kinds = {public_name(url): kind for kind, url in urls.items()}
        delays_s: dict[str, dict[float, float]] = {kind: {} for kind in urls}
        while min(map(len, delays_s.values())) < len(SHOT_LENGTHS_S):
            time.sleep(0.1)
            with collection.store.read() as db:
                for source, end_s in db.execute(_RANKED, {"end_s": sum(SHOT_LENGTHS_S) + 1}):
                    start = starts.get(kinds[source]) or camera.started_at
                    delays_s[kinds[source]].setdefault(end_s, time.time() - start - end_s)
        queued = collection.status().queues[0].queued
    print_table(
        ["Stream", "Shots", "Median delay (s)", "Worst (s)", "Jobs still queued"],
        (
            [kind, len(each), median(each.values()), max(each.values()), queued]
            for kind, each in delays_s.items()
        ),
    )


def moments() -> None:
    """From the end of an event, in a take that never cuts, until it is in `moments` and posted."""
    events = [(start_s, start_s + 3) for start_s in (10.3, 23.9, 41.5, 58.2)]
    rows = []
    for name, scenery in {"Still": list, "Always moving": swaying}.items():
        images = scenery(room(70))
        for event in events:
            images = crossed(images, *event)
        data = filmed(noisy(images, 2), "mpegts")
        with av.open(io.BytesIO(data)) as container:
            starts = [packet.pos for packet in container.demux(video=0) if packet.size]
        pieces = [data[a:b] for a, b in itertools.pairwise([0, *starts[1:], None])]
        for where, sightings in zip(("In SQL", "Posted"), _follow(pieces), strict=True):
            delays_s = [
                min(seen_s) - end_s
                for start_s, end_s in events
                if (seen_s := [at for (a, b), at in sightings if start_s <= (a + b) / 2 <= end_s])
            ]
            rows.append([name, where, len(delays_s), median(delays_s), max(delays_s)])
    print_table(["Scene", "", f"Found of {len(events)}", "Median delay (s)", "Worst (s)"], rows)


def _follow(pieces):
    """Each moment's times with the stream time at which it was in SQL, and at which it came."""
    stored, posted, started = [], [], []

    def broadcast():
        started.append(time.time())
        return paced(pieces, 1 / RATE, started[0])

    with tempfile.TemporaryDirectory() as scratch, WebServer() as web, Receiver() as receiver:
        home, web.routes["/live"] = Path(scratch, "home"), broadcast
        with Collection(home) as collection:
            teach_crossings(collection, Path(scratch, "clips"))
            collection.alerts.add("crossing", receiver.url, secret=SECRET)
            with Service(Path(scratch, "log"), "watch", web.url("/live"), home=home):
                while not started or time.time() < started[0] + len(pieces) / RATE:
                    time.sleep(0.1)
                    live = [vars(it) for it in collection.moments() if "://" in it.source]
                    for found, seen in ((live, stored), (receiver.taken(), posted)):
                        now_s = time.time() - (started or [0])[0]
                        seen += [((it["start_s"], it["end_s"]), now_s) for it in found]
    return stored, posted


def _queue_backlog(collection: Collection, scratch: Path) -> None:
    """Files that differ in a trailing comment, so that each is decoded and described."""
    clip = make_clip(scratch / "clip.mp4", "snow", seconds=0.5).read_bytes()
    paths = [scratch / f"{number}.mp4" for number in range(BACKLOG)]
    for number, path in enumerate(paths):
        path.write_bytes(clip + b"\0\0\0\x10free" + number.to_bytes(8))
    collection.enqueue([Request(str(path)) for path in paths])


def memory(minutes: int, speed: float) -> None:
    """The resident memory of a stream's process, with its recording expiring."""
    programme = Programme(SHOT_LENGTHS_S, SEGMENT_S)
    with trained_collection() as (collection, scratch), WebServer() as web:
        web.routes["/live"] = lambda: paced(
            itertools.cycle(programme.pieces), 1 / FRAME_RATE / speed
        )
        settings = {"home": collection.settings.home, "recording_hours": 0.1 / speed}
        before = collection.status().shots

        def sample(service: Service) -> Iterator[list[object]]:
            for minute in range(1, minutes + 1):
                time.sleep(60 / speed)
                [process] = map(psutil.Process, service.workers())
                with collection.store.read() as db:
                    segments = db.scalar(sa.text("SELECT count(*) FROM recordings"))
                shots = collection.status().shots - before
                megabytes = f"{process.memory_info().rss / 1e6:.1f}"
                yield [
                    minute,
                    shots,
                    segments,
                    megabytes,
                    sum(process.cpu_times()[:2]),
                    process.pid,
                ]

        with Service(scratch / "log", "ingest", web.url("/live"), **settings) as service:
            header = ["Minute", "Shots", "Segments kept", "Memory (MB)", "CPU (s)", "Process"]
            print_table(header, sample(service))


def folder(files: int = 100_000) -> None:
    """The CPU time of one poll, beside that of listing and examining every file."""
    rows = []
    for folders in (1, 1000):
        with tempfile.TemporaryDirectory() as scratch:
            for number in range(folders):
                Path(scratch, str(number)).mkdir()
            for number in range(files):
                Path(scratch, str(number % folders), f"{number}.mp4").write_bytes(b"x")
            rows.append([folders, *_poll_costs_ms(scratch)])
    print_table(["Folders", "Walk and stat (ms)", "Idle", "After a new file", "Full pass"], rows)


def _poll_costs_ms(root: str) -> Iterator[int]:
    now = 0.0
    arrivals = FolderArrivals(root, settle_s=5, clock=lambda: now)

    def poll(after_s: float) -> int:
        nonlocal now
        now += after_s
        start = time.process_time()
        arrivals.taken(arrivals.ready())
        return round((time.process_time() - start) * 1000)

    start = time.process_time()
    for path in expand(root):
        os.stat(path)  # noqa: PTH116
    yield round((time.process_time() - start) * 1000)
    poll(0), poll(10)
    yield poll(1)
    Path(root, "0", "new.mp4").write_bytes(b"x")
    yield poll(1)
    yield poll(FULL_PASS_S)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["latency", "moments", "memory", "folder"])
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--speed", type=float, default=1, help="as a multiple of real time")
    arguments = parser.parse_args()
    measures = {
        "latency": latency,
        "moments": moments,
        "folder": folder,
        "memory": lambda: memory(arguments.minutes, arguments.speed),
    }
    measures[arguments.measure]()


if __name__ == "__main__":
    main()
