import numpy as np
import pytest

from shotrank.features.catalogue import LOOKS, encoder_of
from shotrank.features.describe import coarsen, describe, fit, quantise
from shotrank.features.packing import pack, unpack
from shotrank.settings import Settings


def unpacked(codes, rows=None):
    again = np.zeros_like(codes)
    unpack(pack(codes), np.arange(len(codes)) if rows is None else rows, again)
    return again


@pytest.mark.parametrize("seed", range(20))
def test_any_codes_come_back_and_coarse_ones_take_a_quarter(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_t(3, (rng.integers(4, 9), 4 * rng.integers(1, 40))).astype(np.float32)
    values[0], values[1], values[2] = 0, -1, -abs(values[2])
    coarse, fine = coarsen(values), quantise(values)
    small = rng.integers(-3, 4, values.shape, np.int8)

    for codes in (coarse, fine, small, coarse[:, 1:].copy(), np.full_like(fine, -3), 0 * fine):
        assert np.array_equal(unpacked(codes), codes)
    assert [len(pack(it)) for it in (fine, coarse, 0 * fine)] == [fine.size, fine.size // 4, 0]
    assert np.array_equal(np.vstack([coarsen(row[None]) for row in values]), coarse)


def test_rows_are_put_where_they_are_wanted():
    codes = coarsen(np.random.default_rng(0).standard_normal((3, 8), np.float32))

    assert np.array_equal(unpacked(codes, np.array([2, -1, 0])), [codes[2], [0] * 8, codes[0]])


def test_bytes_of_another_size_are_refused():
    with pytest.raises(ValueError, match="24 bytes are not 2 codes of 8"):
        unpack(bytes(24), np.arange(2), np.zeros((2, 8), np.int8))


def test_an_earlier_vocabulary_still_gives_eight_bits():
    encoder, rng = encoder_of(name := LOOKS[1]), np.random.default_rng(0)
    shots = [encoder.example(rng) for _ in range(3)]
    new = fit(encoder, shots, [frozenset()] * 3, Settings())
    old = {part: array for part, array in new.items() if part != "coarse"}

    coarse, fine = (describe(shots, [name], {name: it})[name] for it in (new, old))

    assert (set(np.unique(coarse)), abs(fine).max()) == ({-3, -1, 1, 3}, 127)
    assert (np.sign(coarse) == np.sign(fine))[abs(fine) > 3].all()
