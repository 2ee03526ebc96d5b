import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from shotrank_workers.web.reach import OutOfReachError, allowed_requests


@pytest.fixture
def archive(tmp_path, clips):
    """An allowed folder with one clip, and links to another clip beside the folder."""
    archive, private = tmp_path / "archive", tmp_path / "archive-private"
    for folder, clip in ((archive, "snow-0.mp4"), (private, "snow-1.mp4")):
        folder.mkdir()
        shutil.copy(clips / clip, folder / "clip.mp4")
    (archive / "link.mp4").symlink_to(private / "clip.mp4")
    (archive / "linked").symlink_to(private)
    return archive


@pytest.fixture
def host(clips):
    """A server with a clip, and a redirect to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200 if self.path == "/clip.mp4" else 302)
            self.send_header("Location", "/clip.mp4")
            self.end_headers()
            self.wfile.write((clips / "snow-0.mp4").read_bytes())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.name = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def ingest(client, source):
    return client.post("/api/ingest", json={"source": str(source)})


def test_by_default_nothing_is_read_in_place(connect, collection, archive, host):
    client = connect(collection)

    for source in (archive, f"file://{archive}/clip.mp4", f"http://{host.name}/clip.mp4"):
        assert ingest(client, source).status_code == 403
    assert collection.jobs.list() == []


def test_a_folder_is_ingested_without_what_links_out_of_it(connect, open_collection, archive):
    collection = open_collection(ingest_folders=f"{archive}, {archive}-other")

    assert ingest(connect(collection), archive).json()["left_out"] == {
        str(archive / name): "outside the allowed folders" for name in ("link.mp4", "linked")
    }
    assert [job.source for job in collection.jobs.list()] == [str(archive / "clip.mp4")]


@pytest.mark.parametrize(
    "path", ["link.mp4", "linked", "linked/{}", "../archive-private/{}", "../archive-private/{}/.."]
)
def test_a_path_outside_is_refused_alike_whether_or_not_it_exists(open_collection, archive, path):
    collection = open_collection(ingest_folders=[str(archive)])
    for name in ("clip.mp4", "absent.mp4"):
        with pytest.raises(OutOfReachError):
            allowed_requests(collection, f"{archive}/{path.format(name)}")


@pytest.mark.parametrize(
    "url",
    [
        "https://media.example.other.example/a.mp4",
        "https://media.example@other.example/a.mp4",
        "https://other.example#@media.example/a.mp4",
        "https://media.example:8443/a.mp4",
        "s3://media.example/a.mp4",
        "rtsp://media.example/a",
    ],
)
def test_only_the_exact_host_and_port_are_allowed(open_collection, url):
    collection = open_collection(ingest_hosts="Media.example")

    assert allowed_requests(collection, "https://MEDIA.example/a.mp4")
    with pytest.raises(OutOfReachError):
        allowed_requests(collection, url)


def test_an_allowed_host_is_fetched_but_cannot_redirect(connect, open_collection, host):
    collection = open_collection(ingest_hosts=host.name)
    client = connect(collection)

    moved = ingest(client, f"http://me:hunter2@{host.name}/moved.mp4").json()["job_ids"]
    [failed] = collection.jobs.wait(moved)

    assert "302" in failed.error
    assert host.asked == ["/moved.mp4"]
    assert "hunter2" not in client.get("/api/jobs").text + client.get("/api/videos").text
    assert not collection.jobs.wait(
        ingest(client, f"http://{host.name}/clip.mp4").json()["job_ids"]
    )


@pytest.mark.parametrize("name", ["../../up.mp4", "..", "a\\b\r\n.mp4", "雪" * 300 + ".mp4", " ."])
def test_an_upload_stays_in_its_folder_whatever_its_name(connect, collection, name):
    connect(collection).post("/api/uploads", params={"name": name}, content=b"1").raise_for_status()

    [path] = [Path(job.source) for job in collection.jobs.list()]
    assert path.resolve().parents[1] == collection.settings.home / "uploads"
    assert path.read_bytes() == b"1"


def test_uploads_of_one_name_do_not_replace_each_other(connect, open_collection, tmp_path):
    client = connect(open_collection(upload_folder=tmp_path / "kept"))

    for content in (b"1", b"2", b"1"):
        client.post("/api/uploads?name=clip.mp4", content=content).raise_for_status()

    assert sorted(path.read_bytes() for path in tmp_path.glob("kept/*/clip.mp4")) == [b"1", b"2"]


def test_uploaded_labels_reach_only_ingested_footage(client, trained, archive):
    def upload(path):
        return client.post(
            "/api/labels/file", content=f"path,concept\nsnow-0.mp4,cold\n{path},cold"
        )

    present, absent = (upload(archive / name) for name in ("clip.mp4", "absent.mp4"))

    assert present.status_code == 400
    assert present.text.replace("clip", "absent") == absent.text
    assert "line 3" in present.text
    assert upload("elsewhere/snow-1.mp4").status_code == 400
    assert len(trained.concepts.list()) == 3
    assert upload("snow-1.mp4").json()["added"] == 2


def test_a_file_name_is_never_taken_for_an_example(client, trained, archive, monkeypatch):
    shutil.copy(archive / "clip.mp4", archive / "bare")
    monkeypatch.chdir(archive)

    assert client.get("/api/shots/bare/similar").status_code == 404
    assert (
        client.post("/api/concepts", json={"concept": "a", "examples": ["bare"]}).status_code == 404
    )
    assert trained.jobs.list() == []


def test_what_is_no_path_or_url_is_the_callers_fault(connect, open_collection, archive):
    client = connect(open_collection(ingest_folders=str(archive), ingest_hosts="media.example"))

    for source in (archive / ("a" * 300), "http://[@media.example/a.mp4", "http://media.example:x"):
        assert ingest(client, source).status_code == 400
