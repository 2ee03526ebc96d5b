"""Resumable uploads, as a program sends them."""

import errno
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from shotrank.api import uploads as api
from shotrank.errors import ShotrankError
from shotrank.sources.listing import survey
from shotrank.store import partial_uploads, uploads
from shotrank_workers.web.routes import uploads as routes
from tests.footage import write_rows
from tests.services import eventually
from tests.sql import query
from tests.web.sending import (
    CUE,
    ENDPOINT,
    TUS,
    address,
    begin,
    files_in,
    offset_of,
    patch,
    send,
    subtitle,
)
from tests.web.user import running


@pytest.fixture
def client(connect, collection):
    return connect(collection)


@pytest.fixture
def folder(collection):
    return collection.store.upload_folder


def ingested(collection, outcome):
    assert not collection.jobs.wait(outcome["job_ids"])
    return outcome


def words(collection):
    return sorted(text for (text,) in query(collection, "SELECT text FROM video_text"))


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(parts=st.lists(st.binary(min_size=1, max_size=50), min_size=1, max_size=5))
def test_any_parts_make_the_file_whichever_server_takes_them(connect, collection, client, parts):
    whole, servers = b"".join(parts), [client, connect(collection)]
    url = address(begin(client, "a.mp4", len(whole)))

    for number, part in enumerate(parts):
        at = offset_of(server := servers[number % 2], url)
        assert server.get(url).json()["outcome"] is None
        assert patch(server, url, at + 1, part).status_code == 409
        assert patch(server, url, at, part).headers["Upload-Offset"] == str(at + len(part))

    [job_id] = client.get(url).json()["outcome"]["job_ids"]
    assert Path(collection.jobs.get(job_id).source).read_bytes() == whole
    assert patch(client, url, 0, whole).status_code == 409


def test_the_server_speaks_tus(client, collection, folder):
    abilities = client.options(ENDPOINT).headers
    begun = begin(client, "a.mp4", 4, id="A")
    url = address(begun)
    old = client.head(url, headers={"Tus-Resumable": "0.2.2"})
    found = client.head(url, headers=TUS)

    assert abilities["Tus-Max-Size"] == str(20 * 2**30)
    assert set(abilities["Tus-Extension"].split(",")) == {"creation", "expiration", "termination"}
    assert (begun.status_code, begun.headers["Upload-Expires"][-3:]) == (201, "GMT")
    assert (old.status_code, old.headers["Tus-Version"]) == (412, "1.0.0")
    assert found.headers["Upload-Metadata"] == begun.request.headers["Upload-Metadata"]
    assert (found.headers["Upload-Length"], found.headers["Cache-Control"]) == ("4", "no-store")
    assert client.patch(url, content=b"1", headers=TUS | {"Upload-Offset": "0"}).status_code == 415
    assert patch(client, url, 0, b"12345").status_code == 413
    assert patch(client, url, 0, b"12").status_code == 204
    with collection.uploads.part(url.params["upload"], 2):
        assert patch(client, url, 2, b"3").status_code == 423
    deleting = TUS | {"X-HTTP-Method-Override": "DELETE"}
    assert client.get(url, headers=deleting).json()["offset"] == 2
    assert client.post(url, headers=deleting).status_code == 204
    for answer in client.head(url, headers=TUS), patch(client, url, 2, b"34"):
        assert (answer.status_code, answer.headers["Tus-Resumable"]) == (404, "1.0.0")
    assert files_in(folder) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"length": 0}, "empty"),
        ({"length": 20 * 2**30 + 1}, "limit of 20,480 MiB"),
        ({"path": ""}, "filename"),
        ({"path": "deep/" * 300 + "a.mp4"}, "1,000 bytes"),
        ({"id": "two\nlines"}, "not printable"),
        ({"meta": ["a list"]}, "JSON object"),
        ({"meta": {"recorded_at": "soon"}}, "no date"),
    ],
)
def test_what_cannot_be_kept_is_refused_before_its_first_byte(client, folder, options, cause):
    answer = begin(client, **{"path": "a.mp4", "length": 1} | options)

    assert answer.is_client_error
    assert cause in answer.json()["detail"]
    assert files_in(folder) == []


def test_a_disk_takes_no_more_than_fits_beside_the_uploads_under_way(client, monkeypatch):
    free = SimpleNamespace(free=partial_uploads.SPARE_BYTES + 3 * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: free)
    first = address(begin(client, "a.mp4", 2**21))

    for answer in (
        begin(client, "b.mp4", 2**21),
        client.post("/api/uploads?name=b.mp4", content=bytes(2**21)),
    ):
        assert answer.status_code == 413
        assert "room for 1 MiB, and this needs 2" in answer.json()["detail"]
    client.delete(first, headers=TUS)
    assert begin(client, "b.mp4", 2**21).status_code == 201


@pytest.mark.parametrize("where", [(api, "_append"), (uploads, "file_away")])
def test_a_fault_in_the_last_part_loses_nothing(client, collection, tiny, monkeypatch, where):
    content = tiny("a.mp4").read_bytes()
    url = address(begin(client, "a.mp4", len(content)))
    patch(client, url, 0, content[:100])

    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(*where, fail)
        assert "disk is full" in patch(client, url, 100, content[100:]).json()["detail"]
    at = offset_of(client, url)
    assert 100 <= at < len(content)
    patch(client, url, at, content[at:]).raise_for_status()

    ingested(collection, client.get(url).json()["outcome"])
    assert collection.ingest(tiny("b.mp4")).failed == {}
    assert collection.status().videos == 1


def test_a_sender_that_falls_silent_does_not_keep_its_upload(collection, monkeypatch):
    monkeypatch.setattr(routes, "SILENCE_S", 0.5)
    resumed = threading.Event()

    def cut_off():
        yield b"12"
        resumed.wait()

    with (
        running(collection) as base_url,
        httpx.Client(base_url=base_url, trust_env=False, timeout=120) as client,
        ThreadPoolExecutor(1) as elsewhere,
    ):
        url = address(begin(client, "a.mp4", 4))
        elsewhere.submit(patch, client, url, 0, cut_off())
        try:
            eventually(lambda: offset_of(client, url) == 2)
            eventually(lambda: patch(client, url, 2, b"34").is_success)
        finally:
            resumed.set()

    [job] = collection.jobs.list()
    assert Path(job.source).read_bytes() == b"1234"


def test_an_upload_is_transcribed_as_any_ingest_is(connect, open_collection):
    collection = open_collection(transcribe="speech")

    send(connect(collection), "a.mp4", b"1")

    [(payload,)] = query(collection, "SELECT payload FROM jobs")
    assert json.loads(payload)["words"] == ["speech"]


def test_the_clean_up_takes_only_what_was_left_for_a_week(client, collection, folder):
    left, done = (address(begin(client, name, 2)) for name in ("left.mp4", "done.mp4"))
    patch(client, left, 0, b"1")
    patch(client, done, 0, b"12")
    slow = address(begin(client, "slow.mp4", 2))
    for path in folder.glob(".*/**/*"):
        os.utime(path, (0, 0))
    patch(client, slow, 0, b"1")

    collection.cleanup()

    assert [client.get(url).status_code for url in (left, done, slow)] == [404, 404, 200]
    assert files_in(folder).count("done.mp4") == 1


def test_a_folder_is_judged_as_it_would_be_in_place(client, tiny, tmp_path):
    for name in "a.mp4", "day 2/b.MOV", "day 2/._b.MOV", "#recycle/c.mp4", "no/d.mp4", "e.mp4.part":
        tiny(f"tapes/{name}")
    for name in "a.en.srt", "day 2/b.vtt", "day 2/a.srt", "no/.shotrank-ignore":
        (tmp_path / "tapes" / name).write_text(CUE.format("Hello"))
    paths = [str(it.relative_to(tmp_path)) for it in tmp_path.glob("tapes/**/*") if it.is_file()]

    judged = client.post("/api/uploads/survey", json={"paths": paths}).json()

    in_place = survey(tmp_path / "tapes").left_out
    assert {f"{tmp_path}/{path}": why for path, why in judged["left_out"].items()} == in_place
    assert judged["footage"] == {
        "tapes/a.mp4": ["tapes/a.en.srt"],
        "tapes/day 2/b.MOV": ["tapes/day 2/b.vtt"],
    }


def test_a_file_that_is_not_named_as_footage_is_judged_by_its_content(client, folder, tiny):
    assert send(client, "tapes/MOV001.MOD", tiny("a.mp4").read_bytes())["job_ids"]
    notes = send(client, "tapes/notes.txt", b"Not footage.")

    assert (notes["job_ids"], notes["left_out"]) == (
        [],
        {"tapes/notes.txt": "not a video or photo"},
    )
    assert files_in(folder) == ["tapes/MOV001.MOD"]


@pytest.mark.parametrize("path", ["../../a.mp4", "/a.mp4", "x/../../a.mp4", "C:\\x\\a.mp4", "\0/."])
def test_any_path_stays_in_the_upload_folder(client, collection, folder, tiny, path):
    [job_id] = send(client, path, tiny("a.mp4").read_bytes())["job_ids"]

    source = collection.jobs.get(job_id).source
    assert source == os.path.realpath(source)
    assert source.startswith(f"{folder}/")


def test_an_upload_brings_its_key_metadata_and_subtitles_and_takes_them_along(
    client, collection, folder, tiny
):
    content = tiny("a.mp4").read_bytes()
    url = address(begin(client, "tapes/a.mp4", len(content), {"place": "Zürich"}, id="A-1"))
    assert subtitle(client, url, "b.srt", "Another's").status_code == 400
    subtitle(client, url, "a.en.srt", "Thin ice").raise_for_status()
    patch(client, url, 0, content)
    ingested(collection, client.get(url).json()["outcome"])
    again = client.post("/api/uploads?name=b.mp4&meta=reel%3D7", content=content).json()
    later = ingested(collection, send(client, "c.mp4", content, {"c.de.srt": "Dünnes Eis"}))

    [video] = collection.videos.list()
    assert (video.keys, video.metadata) == (["A-1"], {"place": "Zürich", "reel": "7"})
    assert again["duplicate_of"] == later["duplicate_of"] == video.source
    assert words(collection) == ["Dünnes Eis", "Thin ice"]
    assert files_in(folder) == ["tapes/a.de.srt", "tapes/a.en.srt", "tapes/a.mp4"]
    collection.videos.remove("A-1")
    assert [it for it in folder.rglob("*") if not it.name.startswith(".")] == []
    assert client.get(url).status_code == 404


def test_nothing_is_written_beside_a_file_of_the_users(client, collection, folder, tiny):
    collection.ingest(own := tiny("tapes/a.mp4"))
    assert send(client, "tapes/a.mp4", own.read_bytes())["duplicate_of"] == str(own)
    assert files_in(folder) == []

    ingested(collection, send(client, "tapes/a.mp4", own.read_bytes(), {"a.srt": "Thin ice"}))

    assert (words(collection), list(own.parent.iterdir())) == (["Thin ice"], [own])


def test_a_sheet_knows_uploads_by_their_folders(client, collection, folder, tiny, tmp_path):
    seeds = {"tapes/1/a.mp4": 1, "tapes/2/a.mp4": 2, "tapes/copy.mp4": 2, "loose.mp4": 3}
    for path, seed in seeds.items():
        ingested(collection, send(client, path, tiny(path, seed).read_bytes()))

    def load(*paths):
        rows = [{"path": path, "seed": seed} for path, seed in zip(paths, "1223", strict=False)]
        collection.metadata.import_file(write_rows(tmp_path / "s.csv", rows), upload="s.csv")

    load("1/a.mp4", "/mnt/tapes/2/a.mp4", "tapes/copy.mp4", "elsewhere/loose.mp4")

    assert [it.metadata["seed"] for it in collection.videos.list(sort="name")][-1] == "3"
    assert collection.videos.list(search="tapes/1")[0].metadata == {"seed": "1"}
    with pytest.raises(ShotrankError, match="not ingested"):
        load("others/copy.mp4")
    assert len({it.stat().st_ino for it in folder.rglob("*.mp4")}) == 3
    [twice] = collection.videos.list(search="copy")
    collection.videos.remove(twice.video_id, erase=True)
    assert files_in(folder) == ["loose.mp4", "tapes/1/a.mp4"]
