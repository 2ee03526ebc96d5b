"""The vector index against a plain scan, while footage comes and goes."""

from mmap import PAGESIZE
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import sqlalchemy as sa

from shotrank import Query
from shotrank.search import scanning, sharding
from shotrank.search.blocks import Block, _prefetch, units
from shotrank.search.nearest import Index
from shotrank.store import shards, sketches, tables
from shotrank.store.selection import EVERYTHING
from shotrank.store.windows import POSITIONS
from tests.query import archive
from tests.query.archive import SPACE

SIZE = 30
EXAMPLE = {"made-up": np.random.default_rng(1).integers(-127, 128, (1, SIZE), dtype=np.int8)}


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(sharding, "LONGEST_TAIL", 30)
    monkeypatch.setattr(sharding, "FULL_SHARD", 100)


@pytest.fixture
def sealed(open_collection, database_url):
    return seal(open_collection(database_url=database_url, concurrency=0))


def seal(collection, n_videos=16, most_shots=27):
    archive.build(collection.store, n_videos, most_shots, SIZE)
    sharding.tend(collection.store, SPACE.id)
    return collection


def rows(collection, table):
    with collection.store.read() as db:
        return db.execute(sa.select(table).order_by(*table.primary_key)).all()


def found(collection, index=None, n=10_000, chosen=EVERYTHING):
    index = index or Index(collection.store, SPACE)
    index.update()
    return [hit.window.shot_id for hit in index.most_like(EXAMPLE, chosen, n)]


def expected(collection):
    """By the rows of `sketches` alone."""
    shot_ids = {(it.batch_id, it.position): it.shot_id for it in rows(collection, tables.windows)}
    cosines = {}
    for row in rows(collection, tables.sketches):
        own = units(np.frombuffer(row.codes, np.int8).reshape(-1, SIZE)) @ EXAMPLE["made-up"][0]
        cosines |= {(row.batch_id, at): cosine for at, cosine in enumerate(own)}
    return list(dict.fromkeys(shot_ids[it] for it in sorted(cosines, key=cosines.get)[::-1]))


def video_and_codes(collection, at):
    """Of a batch. Its first sketch stands for all that must be erased."""
    return rows(collection, tables.batches)[at].video_id, rows(collection, tables.sketches)[
        at
    ].codes[:SIZE]


def holders(collection, codes):
    store = collection.store
    blobs = [store.blobs.get(name) for name in store.blobs.names()]
    return sum(codes in it for it in [*blobs, *map(Path.read_bytes, store.shard_folder.glob("*"))])


def test_shards_are_full_but_for_the_last_and_change_no_answer(sealed):
    before = rows(sealed, tables.shards)
    sharding.tend(sealed.store, SPACE.id)

    assert rows(sealed, tables.shards) == before
    assert len(before) > 2
    assert all(it.n_windows >= 100 for it in before[:-1])
    assert sum(it.n_windows for it in before) == len(rows(sealed, tables.windows))
    assert Index(sealed.store, SPACE).update()
    assert found(sealed) == expected(sealed)


def test_scanners_find_the_best_with_and_without_a_filter(collection, monkeypatch):
    monkeypatch.setattr(sharding, "FULL_SHARD", 500)
    monkeypatch.setattr(scanning, "EXACT_ROWS", 0)
    monkeypatch.setattr(scanning, "LEAST_POOL", 0)
    monkeypatch.setattr(Block, "products", spy(Block.products, compared := []))
    every = expected(seal(collection, 40, 180))
    keys = [f"K-{at}" for at in range(0, 40, 10)]
    with collection.store.read() as db:
        chosen = Query(video=keys).selection(db)
    allowed = {it.shot_id for key in keys for it in collection.videos.shots(key)}

    assert found(collection, n=20) == every[:20]
    assert sum(len(given[2]) for given in compared) < len(every) / 5
    assert found(collection, n=1, chosen=chosen) == [it for it in every if it in allowed][:1]
    assert found(collection) == every


def spy(function, calls):
    return lambda *given: calls.append(given) or function(*given)


def test_a_shard_that_holds_all_of_the_best_is_asked_again(monkeypatch):
    monkeypatch.setattr(scanning, "EXACT_ROWS", 0)
    monkeypatch.setattr(scanning, "LEAST_POOL", 0)
    monkeypatch.setattr(scanning, "_UNEVEN", 0)
    rng, blocks = np.random.default_rng(0), []
    for batch_id, lean in enumerate([0, 60]):
        codes = (rng.integers(-60, 60, (500, 8)) + lean).astype(np.int8)
        block = Block.of([(batch_id, 500, codes.tobytes())], all_rows=True)
        packed = np.frombuffer(block.parts()["scanner"], np.uint8)
        blocks.append(Block(block.places, block.codes, block.inverses, block.total, packed))
    query = np.ones(8, np.float32)

    best = next(scanning.Scope([(it, None) for it in blocks]).descending(query, 5))

    exact = blocks[1].places[np.argsort(units(blocks[1].codes) @ query)[-5:]]
    assert best.keys() == set(exact.tolist())


@pytest.mark.parametrize("windows_a_video", [10, 50, 200])
def test_a_sample_does_not_keep_time_with_videos_of_one_length(windows_a_video):
    rows = [(batch_id, windows_a_video, b"\1" * windows_a_video) for batch_id in range(1280)]
    blocks = [Block.of(rows[at : at + 640], all_rows=True) for at in (0, 640)]

    sample = np.array(scanning.Scope([(it, None) for it in blocks]).sample(128))

    assert len(set(sample)) == 128
    assert np.isin(sample, np.concatenate([it.places for it in blocks])).all()
    assert np.mean(sample % POSITIONS == 0) < 1 / windows_a_video + 0.06


@pytest.mark.parametrize("n_rows", [0, 1, 30, 1000])
def test_only_the_pages_of_the_rows_that_are_compared_are_fetched(n_rows):
    rows, pages = np.sort(np.random.default_rng(0).choice(1000, n_rows, replace=False)), Mock()

    _prefetch(pages, 100, 768, rows)

    spans = [(it.args[1], it.args[1] + it.args[2] - 1) for it in pages.madvise.call_args_list]
    fetched = {at for first, last in spans for at in range(first // PAGESIZE, last // PAGESIZE + 1)}
    assert fetched == {(100 + 768 * row + at) // PAGESIZE for row in rows for at in (0, 767)}


def test_a_batch_that_was_staged_while_its_neighbours_were_sealed_is_found(any_collection):
    store, own = any_collection.store, tables.batches.c.id == 2
    archive.build(store, 16, 27, SIZE)
    video_id, sketch = (
        rows(any_collection, tables.batches)[1].video_id,
        rows(any_collection, tables.sketches)[1],
    )
    with store.write() as db:
        db.execute(sa.update(tables.batches).where(own), {"video_id": None})
        db.execute(sa.delete(tables.sketches).filter_by(batch_id=2))
    sharding.tend(store, SPACE.id)
    assert (index := Index(store, SPACE)).update()

    with store.write() as db:
        db.execute(sa.update(tables.batches).where(own), {"video_id": video_id})
    assert not index.update()
    with store.write() as db:
        assert [it.id for it in sketches.lacking(db, SPACE.id, shards.of_space(db, SPACE.id))] == [
            2
        ]
        sketches.add(db, [sketch._asdict()])
        assert not shards.worn(db)

    assert found(any_collection, index) == expected(any_collection)


def test_removed_shots_are_never_found_and_the_clean_up_takes_them_from_shards(sealed):
    found(sealed, index := Index(sealed.store, SPACE))
    first = rows(sealed, tables.shards)[0]
    video_id, codes = video_and_codes(sealed, first.last_batch)
    for batch in rows(sealed, tables.batches)[: first.last_batch + 1]:
        sealed.videos.remove(batch.video_id)
    assert found(sealed, index) == expected(sealed)
    assert holders(sealed, codes) == 1

    sealed.cleanup()

    after = rows(sealed, tables.shards)
    assert sum(it.n_windows for it in after) == len(rows(sealed, tables.windows))
    assert len(list(sealed.store.blobs.names())) == len(after) + 1  # The models have one.
    assert not holders(sealed, codes)
    assert found(sealed, index) == expected(sealed)
    assert not any(it.startswith(video_id) for it in found(sealed, index))


@pytest.mark.parametrize("is_shared", [False, True])
def test_erasing_leaves_no_sketch_in_any_shard_or_copy(open_collection, tmp_path, is_shared):
    url = str(tmp_path / "shared") if is_shared else None
    collection = seal(open_collection(storage_url=url, concurrency=0))
    other = open_collection("other", database_url=str(collection.store.engine.url), storage_url=url)
    video_id, codes = video_and_codes(collection, 0)
    searchers = [collection, other] if url else [collection]
    indexes = [Index(it.store, SPACE) for it in searchers]
    assert all(map(found, searchers, indexes, strict=True))
    assert holders(collection, codes) == 1 + bool(url)

    collection.videos.remove(video_id)
    collection.videos.remove(video_id, erase=True)

    assert not holders(collection, codes)
    assert found(searchers[-1], indexes[-1]) == expected(collection)
    assert not holders(searchers[-1], codes)


def test_what_is_removed_while_its_shard_is_made_is_left_out(collection, monkeypatch):
    archive.build(collection.store, 6, 27, SIZE)
    (video_id, codes), parts = video_and_codes(collection, 0), Block.parts

    def remove_first(block):
        monkeypatch.setattr(Block, "parts", parts)
        collection.videos.remove(video_id, erase=True)
        return parts(block)

    monkeypatch.setattr(Block, "parts", remove_first)
    sharding.tend(collection.store, SPACE.id)

    assert rows(collection, tables.shards)
    assert not holders(collection, codes)
    assert found(collection) == expected(collection)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_shard_that_is_lost_or_cut_short_is_made_anew(open_collection, tmp_path, is_shared):
    collection = seal(open_collection(storage_url=str(tmp_path / "shared") if is_shared else None))
    store, before = collection.store, rows(collection, tables.shards)
    store.blobs.delete(before[0].blob)
    store.blobs.path(before[1].blob).write_bytes(b"cut")

    assert found(collection, index := Index(store, SPACE)) == expected(collection)
    assert not index.update()
    sharding.tend(store, SPACE.id)
    assert index.update()
    assert found(collection, index) == expected(collection)
