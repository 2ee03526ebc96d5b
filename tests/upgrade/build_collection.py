"""Run by the released shotrank, never by today's: build a collection with one of everything.

Usage: build_collection.py CLIPS EXTRAS DOWNLOAD_URL STREAM_URL OUT, with the collection's settings
in the environment. OUT receives the exports, and what the release made of the collection.
"""

import json
import sys
import threading
from pathlib import Path

from shotrank.pipeline.judgements import Judgements
from shotrank.pipeline.live import Follower
from shotrank.pipeline.runner import Runner

from shotrank import Collection
from shotrank.store import concepts, streams
from shotrank.store.videos import Request


def add_footage(collection, clips, extras, download_url, stream_url):
    collection.ingest([clips, extras / "photo.jpg", extras / "copy.mp4", download_url])
    collection.ingest(extras / "mixed.mp4", id="A-1")
    assert collection.ingest(extras / "broken.mp4").failed
    upload = collection.settings.home / "uploads" / ("0" * 24) / "removed.jpg"
    upload.parent.mkdir(parents=True)
    upload.write_bytes((extras / "photo.jpg").read_bytes() + b"another file")
    collection.ingest(upload)
    collection.videos.remove(upload)
    with collection.store.write() as db:
        lease = streams.Lease(streams.register(db, Request(stream_url)), "release")
        assert streams.claim(db, lease, lease_s=0)
    Follower(collection.store, stream_url, lease, threading.Event()).to_the_end()


def add_labels(collection, clips, extras, stream_url, export):
    def label(video, concept, *verdicts):
        for positive in verdicts:
            collection.labels.add(collection.videos.shots(video)[0].shot_id, concept, positive)

    collection.labels.import_file(clips / "labels.csv")
    collection.labels.import_file(extras / "ranges.csv")
    (sheet := export.with_name("renamed.csv")).write_text(f"path,concept\n{clips}/snow-1.mp4,sleet")
    collection.labels.import_file(sheet)
    collection.concepts.rename("sleet", "hail")
    label(clips / "snow-0.mp4", "snow", False)
    label(clips / "bounce-0.mp4", "sailboat", False, True, False, True)
    label(extras / "photo.jpg", "snow", True)
    with export.open("w", newline="") as file:
        collection.labels.export(file)
    label(stream_url, "bounce", True)  # The release cannot import its own export of this one.


def leave_work_queued(collection, extras):
    """A job of each kind that has not begun, and two that are half done."""
    runner = Runner(collection.store)
    training = collection.train("bounce", keep=2, force=True, wait=False).job_id
    while collection.jobs.get(training).stage != "fit":
        runner.run_next(["training"])
    [begun] = collection.ingest(extras / "begun.mp4", wait=False).job_ids
    runner.run_stage(begun, "segment")
    [queued] = collection.ingest(extras / "queued.mp4", wait=False).job_ids
    return [training, begun, queued, collection.models.promote("sailboat", 1, wait=False)]


def verdicts(collection):
    with collection.store.read() as db:
        judgements = Judgements(db)
        examples = {concept.name: judgements.examples(concept.id) for concept in concepts.every(db)}
    return [
        (name, str(shot_id), bool(positive))
        for name, own in examples.items()
        for shot_id, positive, borrowed in zip(
            own.shot_ids, own.positive, own.borrowed, strict=True
        )
        if not borrowed
    ]


def main(clips, extras, download_url, stream_url, out):
    clips, extras, out = Path(clips), Path(extras), Path(out)
    with Collection() as collection:
        add_footage(collection, clips, extras, download_url, stream_url)
        add_labels(collection, clips, extras, stream_url, out / "labels.csv")
        collection.train()
        first_ranking = [(shot.shot_id, shot.score) for shot in collection.top("snow", 100)]
        collection.train("snow", "sailboat", selection="none", force=True)
        example = first_ranking[0][0]
        collection.models.export("snow", out / "snow.npz")
        facts = {
            "first_ranking": first_ranking,
            "similar": [example, [match.shot_id for match in collection.similar(example)]],
            "verdicts": verdicts(collection),
            "job_ids": leave_work_queued(collection, extras),
            "package": sys.modules["shotrank"].__file__,
        }
    (out / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main(*sys.argv[1:])
