"""Uploads to a real `shotrank serve`: a large one, and those of a fleet."""

import shutil
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from shotrank.sources.names import content_id
from tests.services import S3, Service, eventually, free_port
from tests.sql import query
from tests.web.sending import address, begin, files_in, offset_of, pad, patch, send

GIB = 2**30


@contextmanager
def serving(log, **settings):
    """Yields the server, which can be killed and started again, and a client."""
    port = free_port()
    with (
        Service(log, "serve", "--port", port, **settings) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=600) as client,
    ):
        await_health(client)
        yield server, client


def await_health(client):
    eventually(lambda: client.get("/health").is_success, ignoring=httpx.TransportError)


def peak_bytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def chunks_of(path, start, stop=None, then=lambda: None):
    with path.open("rb") as file:
        file.seek(start)
        while file.tell() != stop and (chunk := file.read(2**18)):
            yield chunk
    then()


@pytest.fixture
def home(tmp_path):
    yield tmp_path / "home"
    shutil.rmtree(tmp_path / "home")  # pytest would keep the gigabytes.


@pytest.mark.soak
def test_gigabytes_survive_a_killed_server_and_never_pass_through_its_memory(home, tiny, tmp_path):
    path = pad(tiny("tape.mp4"), 3 * GIB)
    with serving(tmp_path / "log", home=home, concurrency=1) as (server, client):
        url = address(begin(client, "tape.mp4", path.stat().st_size))
        idle, peaks = peak_bytes(server), []

        def kill():
            peaks.append(peak_bytes(server))
            server.kill()

        with suppress(httpx.TransportError):
            patch(client, url, 0, chunks_of(path, 0, GIB, then=kill))
        server.start()
        await_health(client)
        kept, [partial] = offset_of(client, url), home.glob("uploads/.partial/*/data")
        inode = partial.stat().st_ino
        patch(client, url, kept, chunks_of(path, kept)).raise_for_status()
        [video] = eventually(lambda: client.get("/api/videos?status=done").json())
        peaks.append(peak_bytes(server))

    assert GIB / 2 < kept <= GIB
    assert max(peaks) - idle < 100 * 2**20
    assert Path(video["source"]).stat().st_ino == inode
    with path.open("rb") as file:
        assert (video["video_id"], video["duration_s"]) == (content_id(file), 2)


def test_a_fleet_takes_uploads_and_leaves_nothing_of_those_removed(
    postgres, redis_server, open_collection, tiny, tmp_path
):
    shared = {
        "database_url": postgres.new_database(),
        "broker_url": redis_server.url,
        "storage_url": "s3://footage/blobs",
        "upload_folder": tmp_path / "mount",
    }
    contents = [tiny(f"{seed}.mp4", seed).read_bytes() for seed in range(2)]
    collection = open_collection(database_url=shared["database_url"], broker_url=redis_server.url)
    with (
        S3() as s3,
        Service(
            tmp_path / "worker.log",
            *("worker", "--concurrency", 1),
            home=tmp_path / "worker",
            variables=s3.variables,
            retention_days="0",
            **shared,
        ),
        serving(tmp_path / "log", home=tmp_path / "web", variables=s3.variables, **shared) as both,
    ):
        client = both[1]

        def blobs():
            return [key for key in s3.filesystem().find("footage/blobs") if "/owners/" not in key]

        first = send(client, "tapes/a.mp4", contents[0], {"a.srt": "Thin ice"}, meta={"box": "7"})
        second = client.post("/api/uploads?name=b.mp4&id=B", content=contents[1]).json()
        assert not collection.jobs.wait(first["job_ids"] + second["job_ids"])
        a, b = client.get("/api/videos?sort=name").json()
        assert (a["metadata"], b["keys"]) == ({"box": "7"}, ["B"])
        assert query(collection, "SELECT text FROM video_text") == [("Thin ice",)]
        assert send(client, "again.mp4", contents[1])["duplicate_of"] == b["source"]
        for view in "views/keyframe", "clip":
            client.get(f"/api/shots/{a['shot_id']}/{view}").raise_for_status()
        of_both = blobs()

        erasure = client.delete(f"/api/videos/{a['video_id']}?erase=true").json()

        assert (erasure["leftovers"], files_in(tmp_path / "mount")) == ([], ["b.mp4"])
        assert 0 < len(blobs()) < len(of_both)

        client.delete("/api/videos/B").raise_for_status()
        for _ in range(2):  # The first notices an orphan, and the second takes it.
            collection.cleanup()

        assert (blobs(), client.get("/api/videos").json()) == ([], [])
    assert [it for it in (tmp_path / "mount").rglob("*") if it.is_file()] == []
    assert list((tmp_path / "web").rglob("*.mp4")) == []
