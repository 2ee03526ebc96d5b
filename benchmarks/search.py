"""Searches of pictures, words and both in a large collection on PostgreSQL, with their recall.

    python -m benchmarks.search [--shots 4000000] [--cache FOLDER]

Times are of the whole call for 100 results, the reading of the text included. Recall is the share
of the exact top 100 that is found. The texts are the names of the concepts of `photos`, whose
`train` rows seed the pictures. The cache keeps those embeddings. It needs 12 GB of temporary disk.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from itertools import chain, count, islice
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.archive import (
    BATCHES_A_VIDEO,
    DAYS,
    EPOCH,
    REELS,
    SHOTS_A_BATCH,
    SHOTS_A_VIDEO,
    Archive,
    copy,
)
from benchmarks.measure import print_table
from benchmarks.neural import network
from benchmarks.texts import concepts_by_path, embedded, named, read_rows
from shotrank import Collection
from shotrank.evidence.batches import Place
from shotrank.evidence.codes import store_codes
from shotrank.evidence.texts import describe_text
from shotrank.features.catalogue import LANGUAGE, encoder_of
from shotrank.search.blocks import units
from shotrank.search.indexing import current_space
from shotrank.store import vocabularies
from tests.services import Postgres

PHOTOS, TEXTS, EXAMPLES, WORDS, N = 300, 20, 8, 5, 100

_FIRST = """
import sys, time
start = time.perf_counter()
from shotrank import Collection
with Collection(sys.argv[1], database_url=sys.argv[2]) as collection:
    opened = time.perf_counter()
    assert collection.{}
    print(round(1000 * (opened - start)), round(1000 * (time.perf_counter() - opened)))
"""


def cases(archive):
    """Each filter, and the shots that pass it."""
    videos, (indoors, goal) = archive.videos, (it >= 0.5 for it in archive.scores.values())
    return {
        "None": ({}, videos >= 0),
        "`meta`": ({"meta": {"series": "1"}}, videos % 3 == 1),
        "A rarer `meta`": ({"meta": {"reel": "7"}}, videos % REELS == 7),
        "`video`": ({"video": archive.video_ids[3]}, videos == 3),
        "`until`": ({"until": (EPOCH + timedelta(49)).date()}, videos % DAYS < 50),
        "`longer`": ({"longer": 30}, archive.lengths_s > 30),
        "`without`": ({"without": "indoors"}, ~indoors),
        "`with`": ({"with_": "goal"}, goal),
        "Three at once": (
            {"longer": 5, "without": "indoors", "meta": {"reel": "7"}},
            (archive.lengths_s > 5) & ~indoors & (videos % REELS == 7),
        ),
    }


def fill(collection, archive, cache):
    """Returns each text, and each example's shot, with the cosines of all the shots."""
    store, shown = collection.store, concepts_by_path(read_rows("photos", "train"))
    pinned = network("text_model")
    real = embedded(list(shown)[:PHOTOS], pinned, cache)
    texts = [named(it) for it in sorted(set().union(*shown.values()))][:TEXTS]
    queries = [describe_text(pinned, text).vector for text in texts]
    with store.write() as db:
        name, blob = encoder_of(LANGUAGE).vocabulary, store.blobs.put_arrays(pinned)
        vocabularies.add(db, row := {"id": "pinned", "name": name, "blob": blob})
        vocabularies.make_current(db, row, [])
    space = current_space(store, "neural")
    archive.store(store)

    pictures = archive.pictures(real)
    firsts = list(islice(pictures, EXAMPLES))
    queries = np.array([*queries, *(units(codes[:1])[0] for codes in firsts)], np.float32)
    cosines = []

    def rows():
        batch_ids = count(1)
        for codes in chain(firsts, pictures):
            cosines.append(units(codes) @ queries.T)
            for own in codes.reshape(-1, SHOTS_A_BATCH * codes.shape[1]):
                yield space.id, next(batch_ids), SHOTS_A_BATCH, own.tobytes()

    with store.write() as db:
        copy(db, "sketches", rows(), ["text", "int8", "int4", "bytea"])
    for at, codes in enumerate(firsts):
        store_codes(store, [Place(at * BATCHES_A_VIDEO + 1, 0)], {space.keys[0]: codes[:1]})
    with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
        db.exec_driver_sql("VACUUM ANALYZE")  # As its autovacuum would have.
    columns = np.concatenate(cosines).T
    examples = [archive.shot_id(at * SHOTS_A_VIDEO) for at in range(EXAMPLES)]
    return dict(zip(texts, columns, strict=False)), dict(
        zip(examples, columns[len(texts) :], strict=True)
    )


def timed(call, asked, **options):
    """Each answer, and the median and the longest time in ms."""
    answers, times_ms = [], []
    for each in asked:
        start = time.perf_counter()
        answers.append(call(each, N, **options))
        times_ms.append(1000 * (time.perf_counter() - start))
    return answers, f"{median(times_ms):.0f} ({max(times_ms):.0f})"


def recall(archive, answers, exact, passing):
    rows, shares = np.flatnonzero(passing), []
    for (asked, cosines), found in zip(exact.items(), answers, strict=True):
        own = cosines[rows]
        best = np.argpartition(-own, min(N, len(own) - 1))[: N + 1]
        ranked = map(archive.shot_id, rows[best[np.argsort(-own[best])]])
        wanted = [it for it in ranked if it != asked][:N]
        shares.append(np.isin(wanted, [it.shot_id for it in found]).mean())
    return f"{np.mean(shares):.3f} ({min(shares):.2f})"


def spoken(archive):
    """The commonest words, some that about a twentieth of passages hold, and some of the rarest."""
    counts = np.bincount(archive.said.ravel())
    rare = [it for it in archive.words[np.flatnonzero(counts == 1)].tolist() if len(it) >= 8]
    return archive.words[:WORDS].tolist(), archive.words[70 : 70 + WORDS].tolist(), rare[:WORDS]


def measure(collection, archive, texts, examples):
    filters, (commonest, common, rare) = cases(archive), spoken(archive)
    search, similar = collection.search, collection.similar
    search("a first query", N), similar(next(iter(examples)), N)

    def pictures():
        for title, (given, passing) in filters.items():
            by_text, text_ms = timed(search, texts, in_="picture", **given)
            by_example, example_ms = timed(similar, examples, **given)
            shares = (
                recall(archive, *it, passing) for it in ((by_text, texts), (by_example, examples))
            )
            yield title, f"{passing.mean():.3%}", text_ms, next(shares), example_ms, next(shares)

    def words():
        for title, (given, _) in filters.items():
            alone = (
                timed(search, it, in_="speech", **given)[1] for it in (commonest, common, rare)
            )
            yield title, *alone, *(timed(search, it, **given)[1] for it in (common, rare))

    print("Medians and means, with the worst in brackets.")
    print_table(["Filter", "Passes", "Text, ms", "Recall", "`similar`, ms", "Recall"], pictures())
    header = [
        "Commonest words, ms",
        "Common",
        "Rare",
        "Pictures and a common word",
        "And a rare one",
    ]
    print_table(["Filter", *header], words())


def first_queries(home, url, shot_id, word):
    calls = {
        "Pictures": f"search('a dog', {N}, in_='picture')",
        "`similar`": f"similar({shot_id!r}, {N})",
        "Words": f"search({word!r}, {N}, in_='speech')",
        "Both": f"search({word!r}, {N})",
    }
    for title, call in calls.items():
        command = [sys.executable, "-c", _FIRST.format(call), home, url]
        runs = [[*map(int, subprocess.check_output(command).split())] for _ in range(3)]
        yield title, *np.median(runs, axis=0).astype(int)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shots", type=int, default=4_000_000)
    parser.add_argument("--cache", type=Path)
    arguments = parser.parse_args()
    with Postgres() as server, tempfile.TemporaryDirectory() as home:
        url = for_loading(server)
        with Collection(home, database_url=url, concurrency=0) as collection:
            archive = Archive(arguments.shots)
            texts, examples = fill(collection, archive, arguments.cache or Path(home, "cache"))
            start = time.perf_counter()
            if job_id := collection.prepare_search():
                collection.jobs.finish(job_id)
            print(f"{arguments.shots:,} shots, indexed in {time.perf_counter() - start:.0f} s.")
            measure(collection, archive, texts, examples)
        rows = first_queries(home, url, next(iter(examples)), spoken(archive)[1][0])
        print_table(["A new process", "Importing and opening, ms", "First query, ms"], rows)


def for_loading(server):
    """A new database, on a server whose settings differ from the defaults only in writing."""
    for setting in "fsync = off", "full_page_writes = off", "maintenance_work_mem = '1GB'":
        server.execute(f"ALTER SYSTEM SET {setting}")
    server.execute("SELECT pg_reload_conf()")
    return server.new_database()


if __name__ == "__main__":
    main()
