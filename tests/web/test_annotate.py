import os
import signal
import threading
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from tests.footage import make_clip


@pytest.fixture
def host(clips):
    """A server with a clip, a redirect to it, and two paths that kill or freeze their reader."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if harm := {"/crash.mp4": signal.SIGSEGV, "/hang.mp4": signal.SIGSTOP}.get(self.path):
                for child in psutil.Process().children():
                    if any(it.raddr == server.server_address for it in child.net_connections()):
                        os.kill(child.pid, harm)
                return
            self.send_response(200 if self.path == "/clip.mp4" else 302)
            self.send_header("Location", "/clip.mp4")
            self.end_headers()
            self.wfile.write((clips / "snow-0.mp4").read_bytes())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def files_of(collection):
    """Those in its folders. The database's own come and go."""
    return {path for path in collection.settings.home.glob("*/**/*") if path.is_file()}


def test_an_upload_gets_the_verdicts_of_python_and_leaves_nothing(client, trained, tmp_path):
    film = make_clip(tmp_path / "film.mp4", "bounce", "snow", seed=70)
    expected = [asdict(it) | {"source": "film.mp4"} for it in trained.annotate(film, "snow")]
    before = files_of(trained), trained.status().videos, trained.jobs.list()

    def send(content, **query):
        return client.post("/api/annotate/upload", params=query, content=content)

    answer = send(film.read_bytes(), name="../film.mp4", concept="snow").json()

    assert answer["verdicts"] == expected
    assert send(b"no video").status_code == 400
    assert send(film.read_bytes(), concept="nothing").status_code == 404
    assert (files_of(trained), trained.status().videos, trained.jobs.list()) == before


def test_annotating_has_the_limits_of_ingest(connect, trained, open_collection, clips, tmp_path):
    film = make_clip(tmp_path / "allowed/film.mp4", "snow", seed=70)
    (broken := film.with_name("broken.mp4")).write_bytes(b"no video")
    limits = {"ingest_folders": [str(film.parent)], "upload_limit_mb": 1}
    post = connect(open_collection("trained", **limits)).post

    answer = post("/api/annotate", json={"source": str(film.parent)}).json()

    assert answer["verdicts"] == [*map(asdict, trained.annotate(film))]
    assert list(answer["failed"]) == [str(broken)]
    assert post("/api/annotate", json={"source": str(broken)}).status_code == 400
    assert post("/api/annotate", json={"source": str(clips / "snow-0.mp4")}).status_code == 403
    assert post("/api/annotate/upload", content=bytes(2**20 + 1)).status_code == 413


def test_a_crash_or_a_hang_costs_only_its_request(connect, trained, open_collection, host):
    def annotate(path, **settings):
        client = connect(open_collection("trained", ingest_hosts=host, **settings))
        return client.post("/api/annotate", json={"source": f"http://me:hunter2@{host}/{path}"})

    assert "302" in annotate("moved.mp4").json()["detail"]
    assert "crashed: Segmentation fault" in annotate("crash.mp4").json()["detail"]
    assert "no progress for 0.5 s" in annotate("hang.mp4", stall_s=0.5).json()["detail"]
    answer = annotate("clip.mp4")
    assert len(answer.json()["verdicts"]) == 3
    assert "hunter2" not in answer.text


def test_without_a_model_nothing_is_annotated(connect, collection):
    answer = connect(collection).post("/api/annotate/upload", content=b"1")

    assert (answer.status_code, "Train" in answer.json()["detail"]) == (400, True)
