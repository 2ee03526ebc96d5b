"""A source, its content and its catalogue keys are three things."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from shotrank import ShotrankError
from shotrank.collection import MissingFootageWarning
from shotrank.errors import NotFoundError
from shotrank.ingest import files as ingest
from shotrank.jobs.runner import Runner
from shotrank.media.writing import write_video
from shotrank.sources.names import content_id
from shotrank.store.jobs import QUEUES
from tests.sql import query, run_until


def id_of(path):
    with path.open("rb") as file:
        return content_id(file)


def keys(collection):
    rows = query(collection, "SELECT source, external_id FROM video_sources")
    return {(source.rpartition("/")[2], key) for source, key in rows}


def played(collection, video):
    with collection.videos.open(collection.videos.shots(video)[0].shot_id) as (file, _):
        return file.read()


@pytest.fixture
def url_of(tmp_path):
    """Serves the file that a URL's only parameter names."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write((tmp_path / self.path.partition("=")[2]).read_bytes())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield lambda name: f"http://127.0.0.1:{server.server_port}/get?key={name}"
        server.shutdown()


def test_urls_that_are_shown_alike_are_told_apart(any_collection, tiny, url_of):
    cat, dog = id_of(tiny("cat.mp4", 1)), id_of(tiny("dog.mp4", 2))
    any_collection.ingest([url_of("cat.mp4"), url_of("dog.mp4")])

    with pytest.raises(ShotrankError, match=f"(?s){cat}.*{dog}"):
        any_collection.videos.remove(url_of(""))
    any_collection.videos.remove(url_of("cat.mp4"))
    with pytest.raises(NotFoundError):
        any_collection.videos.remove(url_of("cat.mp4"))

    assert any_collection.videos.get(url_of("")).video_id == dog


def test_names_that_are_not_utf8_are_told_apart(any_collection, tiny):
    cat, ram = (
        tiny(os.fsdecode(f"{name}.mp4".encode("cp1251")), ord(name[1])) for name in ("кот", "кит")
    )
    any_collection.ingest([cat, ram])

    any_collection.videos.remove(cat)

    assert [video.video_id for video in any_collection.videos.list()] == [id_of(ram)]


def test_removing_a_key_or_a_source_leaves_the_others(any_collection, tiny):
    videos = any_collection.videos
    for name, key in (("a.mp4", "A-1"), ("a.mp4", "A-2"), ("b.mp4", "B-1"), ("c.mp4", None)):
        any_collection.ingest(path := tiny(name), id=key)
    assert videos.get("B-1").source.endswith("b.mp4")

    videos.remove("B-1")
    videos.remove("A-1")
    assert keys(any_collection) == {("a.mp4", "A-2"), ("c.mp4", None)}

    assert videos.remove("A-2").other_sources == [str(path)]
    assert [video.source for video in videos.list()] == [str(path)]
    videos.remove(path)
    assert any_collection.status().videos == 0


def test_removing_by_id_takes_every_source(collection, tiny):
    collection.ingest([tiny("a.mp4"), path := tiny("b.mp4")])

    collection.videos.remove(id_of(path))

    assert query(collection, "SELECT * FROM video_status") == []


def test_a_key_of_two_videos_is_refused(collection, tiny):
    for seed in range(2):
        collection.ingest(tiny(f"{seed}.mp4", seed), id="K")

    with pytest.raises(ShotrankError, match=r"(?s)0\.mp4.*1\.mp4"):
        collection.videos.remove("K")


@pytest.mark.parametrize("key", ["x" * 4000, "a\0b", "a\nb", "\udce9"])
def test_a_bad_key_is_refused_at_once(collection, tiny, key):
    with pytest.raises(ShotrankError, match=r"characters|printable"):
        collection.ingest(tiny("a.mp4"), id=key)

    assert collection.jobs.list() == []


def test_keys_follow_moved_footage(any_collection, tiny, tmp_path):
    any_collection.ingest(before := tiny("before.mp4"), id="K")

    any_collection.ingest(before.rename(tmp_path / "after.mp4"))
    assert keys(any_collection) == {("before.mp4", None), ("after.mp4", "K")}

    any_collection.ingest((tmp_path / "after.mp4").rename(before))
    assert keys(any_collection) == {("before.mp4", "K"), ("after.mp4", None)}
    any_collection.videos.remove("K")
    assert any_collection.videos.list() == []


def test_a_file_that_changes_while_it_is_read_is_read_again(collection, tiny, monkeypatch):
    path, other = tiny("a.mp4", 1), tiny("b.mp4", 2, frames=8).read_bytes()

    def overwrite_once(*arguments, real=ingest.video_row):
        monkeypatch.undo()
        path.write_bytes(other)
        return real(*arguments)

    monkeypatch.setattr(ingest, "video_row", overwrite_once)
    job_ids = collection.ingest(path, wait=False).job_ids
    Runner(collection.store).run_next(QUEUES)
    assert "changed" in collection.videos.list()[0].error

    collection.jobs.wait(job_ids)
    assert [(it.video_id, it.duration_s) for it in collection.videos.list()] == [(id_of(path), 4)]
    assert collection.ingest(path).job_ids == []


def test_a_file_that_changes_between_its_parts_starts_over(open_collection, tiny, tmp_path):
    collection = open_collection(part_s=40)
    images = np.random.default_rng(0).integers(256, size=(50, 48, 64, 3), dtype=np.uint8)
    write_video(tmp_path / "a.mp4", images.repeat(15, axis=0), 10)
    job_ids = collection.ingest(tmp_path / "a.mp4", wait=False).job_ids
    run_until(collection, "segment_part")
    Runner(collection.store).run_next(QUEUES)

    path = tiny("a.mp4", 2)

    assert collection.jobs.wait(job_ids) == []
    assert [(it.video_id, it.duration_s) for it in collection.videos.list()] == [(id_of(path), 2)]


def test_readers_use_a_copy_that_still_matches_or_refuse(collection, tiny):
    paths = [tiny(f"{name}.mp4") for name in "abc"]
    video_id, original = id_of(paths[0]), paths[0].read_bytes()
    collection.ingest(paths)
    paths[0].unlink()
    tiny("b.mp4", 1)
    os.utime(paths[2], (0, 0))

    assert played(collection, video_id) == original
    assert collection.reindex(everything=True).failed == {}

    tiny("c.mp4", 2)
    with pytest.raises(ShotrankError, match=r"gone|changed"):
        played(collection, video_id)
    assert collection.reindex(everything=True, wait=False).job_ids
    Runner(collection.store).run_next(QUEUES)
    assert [video.video_id for video in collection.videos.list()] == [video_id]


def test_an_overwrite_that_keeps_size_and_mtime_is_noticed(collection, tiny):
    collection.ingest(path := tiny("a.mp4"))
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"lavf"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(ShotrankError, match="has changed"):
        played(collection, path)

    collection.ingest(path)
    assert played(collection, path) == path.read_bytes()


def test_ingesting_the_copy_shows_the_video_there(collection, tiny):
    collection.ingest([first := tiny("a.mp4"), copy := tiny("b.mp4")])
    first.unlink()

    collection.ingest(copy)

    assert [video.source for video in collection.videos.list()] == [str(copy)]


def test_an_export_names_a_copy_or_warns(trained, tiny, tmp_path):
    trained.ingest([first := tiny("a.mp4"), copy := shutil.copy(first, tmp_path / "b.mp4")])
    first.unlink()

    trained.export(["snow"], "edl", edl := tmp_path / "out.edl")
    assert str(copy) in edl.read_text()

    copy.unlink()
    with pytest.warns(MissingFootageWarning, match="a.mp4 is gone"):
        trained.export(["snow"], "edl", edl)


@pytest.mark.parametrize("password", ["hun/ter", "hun#ter", "hun?ter", "h@un/ter:x"])
def test_a_password_that_splits_its_url_is_never_shown(collection, url_of, password):
    url = url_of("a.mp4").replace("//", f"//me:{password}@")
    if "@" in password:  # A client would ask another host.
        collection.ingest(url, wait=False)
    else:
        assert "%2F" in collection.ingest(url).failed[url_of("")]

    assert [video.source for video in collection.videos.list()] == [url_of("")]
    assert "hun" not in repr(collection.videos.list())
