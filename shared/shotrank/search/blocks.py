"""Sketches side by side, in memory or mapped from a shard's file.

A shard also has a *scanner*: Faiss's product quantiser, with 4 bits for each 4 values, which
estimates the product of a query with every sketch. It has neither cells nor a graph. Those lead a
query to its own kind, but a text lies far from all pictures, and a rare subject from its cell.
"""

import mmap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from shotrank.arrays import Codes, Floats, Integers
from shotrank.store.database import Row
from shotrank.store.windows import POSITIONS

if TYPE_CHECKING:
    import faiss

_VALUES_A_PART, _MOST_PARTS = 4, 256
"""A scanner adds a byte for each part in 16 bits."""
_TRAINING_ROWS, _TRAINING_ROUNDS = 2048, 10
_CACHED_ROWS, _ADDED_ROWS = 256, 8192


@dataclass(frozen=True)
class Block:
    """The sketches of some batches, in order of place.

    Attributes:
        places: Each as one number.
        inverses: What scales each sketch to unit length; NaN for a window that lacks the views.
        total: The sum of the unit sketches.
        prefetch: Has the disk start on some rows of `codes`.
    """

    places: Integers
    codes: Codes
    inverses: Floats
    total: Floats
    packed_scanner: NDArray[np.uint8] | None = None
    prefetch: Callable[[Integers], None] = lambda rows: None

    @classmethod
    def of(cls, rows: Sequence[Row], *, all_rows: bool) -> Self:
        """From some rows of `sketches`. Unless `all_rows`, sketches of nothing are left out."""
        batch_ids, counts, parts = zip(*rows, strict=True)
        codes = np.frombuffer(b"".join(parts), np.int8).reshape(sum(counts), -1)
        starts = np.array(batch_ids) * POSITIONS
        places = spread(starts, starts + counts)
        if not all_rows:
            places, codes = places[kept := codes.any(axis=1)], codes[kept]
        inverses = _inverse_lengths(codes)
        return cls(places, codes, inverses, np.einsum("i,ij->j", np.nan_to_num(inverses), codes))

    @classmethod
    def mapped(cls, path: Path, contents: Mapping[str, Sequence[int]]) -> Self:
        """From the `parts` of another, as a pack holds them."""
        with path.open("rb") as opened:
            pages = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
        file = np.frombuffer(pages, np.uint8)
        own: dict[str, NDArray[Any]] = {name: file[slice(*at)] for name, at in contents.items()}
        places, total = own["places"].view("<i8"), own["total"].view("<f8")
        codes = own["codes"].view(np.int8).reshape(len(places), len(total))
        prefetch = partial(_prefetch, pages, contents["codes"][0], len(total))
        return cls(places, codes, own["inverses"].view("<f8"), total, own["scanner"], prefetch)

    def parts(self) -> dict[str, bytes]:
        """Those of a shard, with a new scanner. The widest numbers come first, and so align."""
        return {
            "places": self.places.astype("<i8").tobytes(),
            "inverses": self.inverses.astype("<f8").tobytes(),
            "total": self.total.astype("<f8").tobytes(),
            "codes": self.codes.tobytes(),
            "scanner": self._new_scanner().tobytes() if len(self.places) else b"",
        }

    def rows_in(self, starts: Integers, stops: Integers) -> Integers:
        """Those whose places lie in some ranges, which are in order."""
        if not len(self.places):
            return self.places
        near = slice(stops.searchsorted(self.places[0]), starts.searchsorted(self.places[-1] + 1))
        return spread(self.places.searchsorted(starts[near]), self.places.searchsorted(stops[near]))

    def products(self, query: Floats, rows: Integers) -> Floats:
        """With the unit sketches of some rows, in order. Others have no effect on a row's bits."""
        self.prefetch(rows)
        products = np.empty(len(rows))
        for start in range(0, len(rows), _CACHED_ROWS):
            some = slice(start, start + _CACHED_ROWS)
            products[some] = np.vecdot(self.codes[rows[some]].astype(np.float32), query)
        return np.nan_to_num(products * self.inverses[rows], nan=-np.inf)

    def estimates(self, query: Floats, rows: Integers | None, n: int) -> tuple[Integers, Floats]:
        """Up to `n` of some rows or of all, and the scanner's products for them, greatest first."""
        import faiss

        wanted = faiss.SearchParameters()
        if rows is not None:
            flags = np.zeros(len(self.places), bool)
            flags[rows] = True
            bits = np.packbits(flags, bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
            wanted.sel = selector  # Faiss only borrows it, so the name must stay.
        padded = _padded(query[None], self._scanner.d)
        [products], [found] = self._scanner.search(padded, n, params=wanted)
        return found[found >= 0], products[found >= 0]

    @cached_property
    def _scanner(self) -> faiss.Index:
        import faiss

        packed = self.packed_scanner
        assert packed is not None
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(packed), len(packed))  # type: ignore[attr-defined]
        return faiss.read_index(reader)

    def _new_scanner(self) -> NDArray[np.uint8]:
        import faiss

        count, size = self.codes.shape
        width = max(_VALUES_A_PART, -(-size // _MOST_PARTS))
        n_parts = -(-size // width)
        scanner = faiss.IndexPQFastScan(n_parts * width, n_parts, 4, faiss.METRIC_INNER_PRODUCT)
        scanner.pq.cp.niter = _TRAINING_ROUNDS
        sample = np.linspace(0, count - 1, _TRAINING_ROWS, dtype=int)
        scanner.train(_padded(units(self.codes[sample]), scanner.d))
        for start in range(0, count, _ADDED_ROWS):
            scanner.add(_padded(units(self.codes[start : start + _ADDED_ROWS]), scanner.d))
        return faiss.serialize_index(scanner)


def units(codes: Codes) -> Floats:
    """As `unit_rows`, whose compiled kernel would add a quarter second to a first query."""
    return codes * np.nan_to_num(_inverse_lengths(codes)).astype(np.float32)[:, None]


def spread(starts: Integers, stops: Integers) -> Integers:
    """Every number of some ranges, one range after another."""
    counts = stops - starts
    numbers: Integers = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
    return numbers


def _prefetch(pages: mmap.mmap, offset: int, row_bytes: int, rows: Integers) -> None:
    """Left to itself, the kernel would read a hundred pages around each row, one row at a time."""
    starts = offset + rows * row_bytes
    firsts, lasts = starts - starts % mmap.PAGESIZE, starts + row_bytes
    is_apart = np.ones(len(rows), bool)
    is_apart[1:] = firsts[1:] > lasts[:-1]
    runs = zip(firsts[is_apart].tolist(), lasts[np.roll(is_apart, -1)].tolist(), strict=True)
    for first, last in runs:
        pages.madvise(mmap.MADV_WILLNEED, first, last - first)


def _inverse_lengths(codes: Codes) -> Floats:
    squares = np.einsum("ij,ij->i", codes, codes, dtype=np.int32)
    inverses: Floats = 1 / np.sqrt(np.where(squares > 0, squares, np.nan))
    return inverses


def _padded(rows: Floats, size: int) -> Floats:
    return np.pad(rows, [(0, 0), (0, size - rows.shape[1])]) if size > rows.shape[1] else rows
