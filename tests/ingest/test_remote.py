"""How much of a remote file is fetched, and what happens if it changes meanwhile."""

import io
import json
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.errors import ChangedError, ShotrankError
from shotrank.jobs.runner import Runner
from shotrank.sources import remote
from shotrank.sources.names import content_id
from shotrank.sources.opening import open_source
from shotrank.store import workers
from shotrank_workers.web.playback import Clips
from tests.formats.footage import beep_time_s, read_numbered, write_numbered
from tests.meter import Relay, WebFiles
from tests.services import S3
from tests.sql import query


@pytest.fixture(scope="module")
def tapes(tmp_path_factory):
    """Forty seconds each, whose grain makes them far larger than a block."""
    folder, options = tmp_path_factory.mktemp("tapes"), {"seconds": 40, "grain": 120}
    kinds = ("mp4", "mpeg2video", None), ("ts", "mpeg2video", "mp2")
    return {
        suffix: write_numbered(folder / f"a.{suffix}", codec, audio=audio, **options).read_bytes()
        for suffix, codec, audio in kinds
    }


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(remote, "BLOCK_BYTES", 1 << 12)


def clip(collection, url, start_s):
    shot_id = collection.videos.shots(url)[0].shot_id
    return read_numbered(Clips(collection).get(shot_id, 0, start_s, start_s + 1))[0]


def downloads(collection):
    return list(collection.settings.home.glob("downloads/*"))


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_parts_fetch_the_file_once_and_a_clip_its_own(open_collection, tapes, suffix):
    collection, data = open_collection(part_s=20), tapes[suffix]
    with WebFiles(most=100_000) as web:
        url = web.put(f"a.{suffix}", data)
        assert not collection.ingest(url).failed

        assert len(data) <= web.take() < 1.1 * len(data)
        assert query(collection, "SELECT count(*) FROM jobs WHERE kind = 'part'") == [(2,)]
        assert collection.videos.get(url).video_id == content_id(io.BytesIO(data))
        assert downloads(collection) == []
        assert clip(collection, url, 36) == list(range(900, 925))
        assert web.take() < 0.7 * len(data)

        web.put(f"a.{suffix}", data + b"\0")
        with pytest.raises(ShotrankError, match="has changed since"):
            clip(collection, url, 30)


@pytest.mark.parametrize("suffix", ["ts", "mpg"])
def test_a_clip_that_is_sought_by_time_has_its_frames_and_sound(collection, tmp_path, suffix):
    """Its beep is at 4 s. A second copy makes the clock start again, so that seeking would err."""
    first, second = (
        write_numbered(tmp_path / f"{at}.{suffix}", "mpeg2video", seconds=9, audio="mp2", first=at)
        for at in (0, 225)
    )
    (joined := tmp_path / f"joined.{suffix}").write_bytes(first.read_bytes() + second.read_bytes())
    collection.ingest([first, joined])

    assert clip(collection, first, 7) == list(range(175, 200))
    assert clip(collection, joined, 7) == list(range(175, 200))
    assert clip(collection, joined, 16) == list(range(400, 425))
    heard = Clips(collection).get(collection.videos.shots(first)[0].shot_id, 0, 3.8, 4.6)
    assert beep_time_s(heard) == pytest.approx(beep_time_s(first) - 3.8, abs=0.01)


@pytest.mark.parametrize("ranges", [False, "offered"])
def test_a_server_without_ranges_is_read_whole(open_collection, tmp_path, ranges):
    collection = open_collection(part_s=1)
    with WebFiles(ranges) as web:
        url = web.put("a.mp4", write_numbered(tmp_path / "a.mp4", seconds=3).read_bytes())

        assert not collection.ingest(url).failed
        assert query(collection, "SELECT kind FROM jobs") == [("ingest",)]
        assert clip(collection, url, 1) == list(range(25, 50))


def test_a_file_that_changes_between_two_requests_is_noticed():
    with WebFiles() as web:
        url = web.put("a.mp4", bytes(100_000))
        with open_source(url) as file:
            seal = file.seal
        web.after_answer = lambda: web.put("a.mp4", b"\1" * 100_000)
        with pytest.raises(ChangedError), open_source(url, seal=seal) as file:
            file.read()

        web.put("a.mp4", bytes(100_000))
        with pytest.raises(ChangedError), open_source(url):
            pass


def test_parts_stay_on_the_host_that_has_the_download(open_collection, tapes):
    collection = open_collection(part_s=20)
    with collection.store.write() as db:
        for name in ("here:1:a", "here:2:b", "there:1:c"):
            workers.check_in(db, name, ["ingest"], 600, is_service=True)
    with WebFiles() as web:
        [job_id] = collection.ingest(web.put("a.mp4", tapes["mp4"]), wait=False).job_ids
        assert Runner(collection.store, worker="here:1:a").run_next(["ingest"])

        assert len(downloads(collection)) == 1
        assert not Runner(collection.store, worker="there:1:c").run_next(["ingest"])
        with collection.store.write() as db:
            for name in ("here:1:a", "here:2:b"):
                workers.check_out(db, name)
            workers.sweep(db)
        downloads(collection)[0].unlink()
        while Runner(collection.store, worker="there:1:c").run_next(["ingest"]):
            pass

    assert query(collection, "SELECT state FROM jobs WHERE id = :id", id=job_id) == [("done",)]


@given(st.lists(st.tuples(st.integers(0, 60_000), st.integers(-1, 20_000))), st.booleans())
def test_any_reads_give_the_file_and_fetch_no_byte_twice(reads, has_room):
    data, fetched = bytes(range(251)) * 200, []

    def fetch(start, stop):
        fetched.extend(range(start, stop))
        return [data[start:stop]]

    file = remote.RemoteFile(io.BytesIO(), len(data), None, fetch)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remote, "_ALWAYS_KEPT_BYTES", 10_000)
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=has_room * 1e12))
        for start, size in reads:
            file.seek(start)
            assert file.read(size) == data[start : None if size < 0 else start + size]

    assert not has_room or len(fetched) == len(set(fetched))


class GuardedS3(S3):
    """Has a `reader` too, who may not list."""

    def command(self):
        rights = {"test": ["Admin", "Read", "List", "Write"], "reader": ["Read"]}
        keys = {name: [{"accessKey": name, "secretKey": "test-secret"}] for name in rights}
        users = [{"name": it, "credentials": keys[it], "actions": rights[it]} for it in rights]
        (self.folder / "users.json").write_text(json.dumps({"identities": users}))
        return [*super().command(), "-s3.config=users.json"]


def test_an_object_is_fetched_once_without_the_right_to_list(open_collection, tapes, monkeypatch):
    pytest.importorskip("s3fs")
    collection, data, url = open_collection(part_s=20), tapes["mp4"], "s3://footage/in/a.mp4"
    with GuardedS3() as server, Relay(server.port) as relay:
        own = {"AWS_ENDPOINT_URL": relay.url, "AWS_ACCESS_KEY_ID": "reader"}
        for name, value in (server.variables | own).items():
            monkeypatch.setenv(name, value)
        (files := server.filesystem()).pipe_file(url, data)

        with pytest.raises(ShotrankError, match="nor may they list it"):
            collection.ingest("s3://footage/in")
        assert not collection.ingest(url).failed
        assert len(data) <= relay.take() < 1.1 * len(data)
        assert clip(collection, url, 36) == list(range(900, 925))
        assert relay.take() < 0.5 * len(data)

        with pytest.raises(ChangedError), open_source(url) as file:  # noqa: PT012
            files.pipe_file(url, data[::-1])
            file.read()
