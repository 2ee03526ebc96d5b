import io
import json
import tracemalloc
import zipfile

import numpy as np
import pytest

from shotrank import Collection, ShotrankError


@pytest.fixture(scope="module")
def exported(trained_home, tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "snow.npz"
    with Collection(trained_home) as collection:
        collection.models.export("snow", path)
    return path


@pytest.fixture
def refused(collection, tmp_path):
    def refused(data, cause):
        (path := tmp_path / "model.npz").write_bytes(data)
        tracemalloc.start()
        with pytest.raises(ShotrankError, match=cause):
            collection.models.import_file(path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 200 * 2**20
        assert collection.concepts.list() == []
        assert list(collection.store.blobs.names()) == []

    return refused


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def npy(descr, shape):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header


def header(**changes):
    whole = {"format": 1, "concept": "snow", "method": {"detectors": "default"}}
    return lambda _: np.array(json.dumps(whole | changes))


@pytest.mark.parametrize(
    ("ending", "change", "cause"),
    [
        ("/means", lambda array: array * np.nan, "'means' of the vocabulary .* is not finite"),
        ("/axes", lambda array: array + np.inf, "'axes' of the vocabulary .* is not finite"),
        ("/variances", np.negative, "do not fit its features .* is not finite"),
        ("/means", lambda array: array[:3, :3], "do not fit its features"),
        ("/means", lambda array: array.astype("U3"), "wrong shape or type"),
        ("/log_density", lambda _: np.zeros((50_000, 2)), "wrong shape or type"),
        ("model/bias", lambda array: array * np.nan, "'bias' is not finite"),
        ("model/features", lambda _: np.full(10**6, "a"), "1,000,000 detectors"),
        ("header", lambda _: np.array("[" * 10_000), "recursion"),
        ("header", lambda _: np.array("[" * 10**6), "header is too long"),
        ("header", header(method={"detectors": "default", "keep": 1.5}), "header.method.keep"),
        ("header", header(method={"detectors": "other"}), "Unknown detector set"),
        ("header", header(format=99, method=None), "newer shotrank"),
        ("header", header(text="\0"), "describes nothing"),
    ],
)
def test_damaged_contents_are_refused_with_the_cause(exported, refused, ending, change, cause):
    with np.load(exported) as arrays:
        changed = {key: change(it) if key.endswith(ending) else it for key, it in arrays.items()}
    np.savez(file := io.BytesIO(), **changed)

    refused(file.getvalue(), cause)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda _: b"hello", "not a zip file"),
        (lambda good: good[: len(good) // 2], "not a zip file"),
        (lambda good: good[:2000] + bytes(200) + good[2200:], "is not a model that"),
        (lambda _: zipped({}), "no header"),
        (lambda _: zipped({"a.npy": bytes(65 * 2**20)}), "unpacks to more than 64 MB"),
        (lambda _: zipped(dict.fromkeys(map(str, range(1001)), b"")), "more than 1,000 arrays"),
        (lambda _: zipped({"a.npy": b""}, zipfile.ZIP_BZIP2), "not compressed as an .npz"),
        (lambda _: zipped({"a.npy": npy("'<f8'", (10**7,))}), "is not a model that"),
        (lambda _: zipped({"a.npy": npy("'<U0'", (10**12,))}), "is not a model that"),
        (lambda _: zipped({"a.npy": npy("[" * 4000, ())}), "is not a model that"),
        (lambda _: zipped({"a.npy": npy("'|O'", (1,))}), "Object arrays cannot be loaded"),
    ],
)
def test_damaged_archives_are_refused_with_the_cause(exported, refused, make, cause):
    refused(make(exported.read_bytes()), cause)
