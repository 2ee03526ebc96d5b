"""Search in words: its speed, and what screen text does to a search for things.

python -m benchmarks.words scale [--cues N] [--database sqlite|postgresql]
python -m benchmarks.words things [--photos N]
"""

import argparse
import statistics
import string
import tempfile
import time
from contextlib import ExitStack

import numpy as np
import sqlalchemy as sa

from benchmarks.measure import DATA, print_table
from benchmarks.texts import SPELLED, concepts_by_path, named, read_rows
from shotrank import Collection
from shotrank.learning.measures import average_precision
from shotrank.store import sources, tables, videos, words
from shotrank.words.cues import Cue
from tests.services import Postgres
from tests.sql import query

VOCABULARY, WORDS_A_CUE, CUES_A_VIDEO, CUE_S = 50_000, 8, 1000, 3.6
QUERIES = 12
_LETTERS = "82 15 28 43 127 22 20 61 70 2 8 40 24 67 75 19 1 60 63 91 28 10 24 2 20 1"


def vocabulary(rng):
    """Made-up words of English letters, the common ones short."""
    found, counts = {}, np.array(_LETTERS.split(), int)
    chances = counts / counts.sum()
    while len(found) < VOCABULARY:
        length = 2 + rng.poisson(np.log1p(len(found)) / 2)
        found["".join(rng.choice(list(string.ascii_lowercase), length, p=chances))] = None
    return np.array(list(found))


def fill(store, n_cues, known, rng):
    """Videos of an hour, in shots of 6 s, with words by Zipf's law. Returns some of their talk."""
    chances, talk = 1 / np.arange(1, VOCABULARY + 1), []
    spans = [(150, 6.0 * at, 6.0 * at + 6) for at in range(600)]
    for number in range(1, n_cues // CUES_A_VIDEO + 1):
        said = rng.choice(known, (CUES_A_VIDEO, WORDS_A_CUE), p=chances / chances.sum())
        talk.append(said.ravel()[4000:4100].tolist())
        cues = [
            Cue(at * CUE_S, at * CUE_S + 3, " ".join(it)) for at, it in enumerate(said.tolist())
        ]
        video = {"id": rng.bytes(12).hex(), "source_id": number, "duration_s": 3600}
        with store.write("exclusive") as db:
            sources.register(db, [sources.Request(f"/generated/{number}.mp4")])
            db.execute(sa.insert(tables.videos), dict(video, width=1, height=1, views_version=1))
            db.execute(sa.insert(tables.shots), videos.shot_rows(video["id"], number, spans, 0))
            words.replace(db, video["id"], "subtitle", cues)
    if store.engine.dialect.name == "postgresql":
        with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
            db.exec_driver_sql("VACUUM ANALYZE")  # As its autovacuum would have.
    return talk


def queries(known, talk, rng):
    phrases = [talk[at][5:10] for at in rng.integers(len(talk), size=QUERIES)]
    rare = [word for word in known[20_000:].tolist() if len(word) >= 8][:QUERIES]
    return {
        "One of the commonest words": known[:QUERIES].tolist(),
        "A rare word": rare,
        "The same, with a slip": [f"{word[:3]}q{word[4:]}" for word in rare],
        "The middle of one": [word[1:-1] for word in rare],
        "Five words in quotes": [f'"{" ".join(it)}"' for it in phrases],
        "Five words": [" ".join(it) for it in phrases],
        "Five words, one wrong": [" ".join([*it[:2], "zebra", *it[3:]]) for it in phrases],
        "Five of the 30 commonest words": [
            " ".join(rng.choice(known[:30], 5, replace=False)) for _ in range(QUERIES // 4)
        ],
    }


def scale(n_cues, database):
    rng = np.random.default_rng(0)
    known = vocabulary(rng)
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if database != "sqlite" else None
        home = stack.enter_context(tempfile.TemporaryDirectory())
        collection = stack.enter_context(Collection(home, database_url=url))
        start = time.process_time()
        talk = fill(collection.store, n_cues, known, rng)
        print(f"{n_cues:,} cues on {database}: filled in {time.process_time() - start:.0f} CPU s")

        def row(name, texts):
            wall, cpu = [], []
            for text in texts:
                starts = time.perf_counter(), time.process_time()
                collection.search(text, in_="speech")
                wall.append(1000 * (time.perf_counter() - starts[0]))
                cpu.append(1000 * (time.process_time() - starts[1]))
            return name, *(
                round(it) for it in (statistics.median(wall), max(wall), statistics.median(cpu))
            )

        rows = (row(*it) for it in queries(known, talk, rng).items())
        print_table(["Query", "Median ms", "Slowest ms", "Median CPU ms, less a server's"], rows)


def things(n_photos, home):
    """On `test` rows of `photos`: before reading, after it, and with misleading signs added."""
    shown = concepts_by_path(read_rows("photos", "test"))
    rng = np.random.default_rng(0)
    paths = sorted(rng.permutation(sorted(shown))[:n_photos].tolist())
    names = sorted(set().union(*(shown[path] for path in paths)))
    files = [str(DATA / path) for path in paths]

    def measure(stage):
        aps, worded = [], 0
        for name in names:
            found = {it.source: it for it in collection.search(named(name), len(files))}
            truths = np.array([name in shown[path] for path in paths])
            aps.append(average_precision(truths, np.array([found[it].score for it in files])))
            worded += len(collection.search(named(name), len(files), in_="screen"))
        [(n_read,)] = query(collection, "SELECT COUNT(DISTINCT video_id) FROM video_text")
        stages.append(np.array(aps))
        return stage, n_read, worded, f"{np.mean(aps):.4f}", f"{min(stages[-1] - stages[0]):.4f}"

    def add_signs():
        for name in names:
            others = [
                file for path, file in zip(paths, files, strict=True) if name not in shown[path]
            ]
            word = SPELLED.get(name, name).upper()
            for file, sign in zip(rng.permutation(others), [word, word, f"{word}T"], strict=False):
                video_id = collection.videos.get(str(file)).video_id
                with collection.store.write("exclusive") as db:
                    read = words.of_video(db, video_id, "screen")
                    words.replace(db, video_id, "screen", [*read, Cue(0, 0, sign)])

    def rows():
        yield measure("Pictures alone")
        collection.transcribe(only="screen")
        yield measure("Screen text read")
        add_signs()
        yield measure("Three false signs a name")

    stages = []
    with Collection(home, concurrency=0) as collection:
        collection.ingest(files)
        print(f"{len(files)} photos, {len(names)} names")
        print_table(["", "Photos with text", "Word matches", "Mean AP", "Worst change"], rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scale", "things"])
    parser.add_argument("--cues", type=int, default=1_000_000)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--photos", type=int, help="A fixed sample of so many, if not all.")
    arguments = parser.parse_args()
    if arguments.what == "scale":
        scale(arguments.cues, arguments.database)
    else:
        with tempfile.TemporaryDirectory() as folder:
            things(arguments.photos, folder)
