"""Seal a long tail of sketches in shards, and renew the shards that have lost batches."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from shotrank.errors import NotFoundError
from shotrank.flows import Cleanup, Index
from shotrank.jobs.work import Work
from shotrank.search.blocks import Block
from shotrank.search.indexing import share_out
from shotrank.store import jobs, shards, sketches
from shotrank.store.database import Row
from shotrank.store.store import Store

LONGEST_TAIL = 2**14
"""In windows. A process reads so many sketches from the database in a tenth of a second."""

FULL_SHARD = 2**17
"""In windows. A smaller shard is made anew whenever something beside it is."""


def seal_shards(work: Work[Index]) -> None:
    tend(work.store, work.job.payload.space)
    _complete(work)


def renew_shards(work: Work[Cleanup]) -> None:
    with work.store.read() as db:
        spaces, worn = shards.spaces(db), shards.worn(db)
    for space in sorted(spaces):
        tend(work.store, space, worn)
    _complete(work)


def tend(store: Store, space: str, worn: Collection[int] = ()) -> None:
    """Each shard serves until another takes its place, and all that is done stays done."""
    with store.read() as db:
        sealed = shards.of_space(db, space)
        tail = sketches.sketched_in_tail(db, space, sealed)
    due = {it.first_batch for it in sealed if it.id in worn}
    if sum(tail.values()) > LONGEST_TAIL:
        due.update(tail)
    if not due:
        return
    kept = [
        it
        for it in sealed
        if it.n_windows > FULL_SHARD - LONGEST_TAIL
        and due.isdisjoint([it.first_batch, *it.skipped])
    ]
    with store.read() as db:
        sizes = sketches.sketched_in_tail(db, space, kept)
    for first, last in sketches.gaps(kept):
        if any(first <= batch_id <= last for batch_id in due):
            inside = ((key, size) for key, size in sizes.items() if first <= key <= last)
            for start, stop, batch_ids in _ranges(first, last, share_out(inside, FULL_SHARD)):
                _seal(store, space, start, stop, batch_ids)
            with store.write() as db:
                shards.retire(db, [it.id for it in sealed if first <= it.first_batch <= last])


def open_shard(store: Store, shard: Row) -> Block | None:
    """None if it is lost or cut short. It is then retired, and so made anew when that pays."""
    with suppress(NotFoundError, FileNotFoundError):
        path = shards.file_of(store, shard)
        if path.stat().st_size == shards.size_of(shard):
            return Block.mapped(path, shard.contents)
    with store.write() as db:
        shards.retire(db, [shard.id])
    return None


def block_of(
    store: Store, space: str, batch_ids: Sequence[int]
) -> tuple[Block | None, dict[int, int]]:
    """The sketches of the batches that are still there, and how many windows each has."""
    with store.read() as db:
        rows = sketches.of_batches(db, space, batch_ids)
    block = Block.of(rows, all_rows=not space.startswith("sound")) if rows else None
    return block, {row.batch_id: row.shots for row in rows}


def _ranges(
    first: int, last: int, shares: Sequence[Sequence[int]]
) -> Iterator[tuple[int, int, Sequence[int]]]:
    """Divide a range of ids among some shares of it. Ids that are still to come are left out."""
    for share in shares:
        stop = last if share is shares[-1] and last < sketches.LAST_ID else share[-1]
        yield first, stop, share
        first = stop + 1


def _seal(store: Store, space: str, first: int, last: int, batch_ids: Sequence[int]) -> None:
    """If footage is removed meanwhile it begins again, since that footage may have been erased."""
    is_done = False
    while not is_done:
        block, sizes = block_of(store, space, batch_ids)
        if block is None:
            return
        blob, contents = store.blobs.put_pack(block.parts())
        row = {"space": space, "first_batch": first, "last_batch": last}
        row |= {"n_windows": sum(sizes.values()), "blob": blob, "contents": contents}
        with store.write() as db:
            is_done = shards.record(db, row, sizes)
        shards.collect(store)


def _complete(work: Work[Index] | Work[Cleanup]) -> None:
    shards.collect(work.store)
    with work.store.write() as db:
        jobs.complete(db, work.job)
