import socket

import pytest

from shotrank.errors import ShotrankError
from shotrank_workers.web import guard
from shotrank_workers.web.server import listen
from tests.services import shotrank

TOKEN = "correct-horse-battery-staple"


@pytest.fixture
def local(connect, collection):
    return connect(collection)


@pytest.fixture
def locked(connect, open_collection):
    return connect(open_collection(token=TOKEN))


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8", "[::1]"]
)
def test_loopback_names_are_served(local, host):
    assert local.get("/api/concepts", headers={"Host": host}).json() == []


@pytest.mark.parametrize("host", ["a.example", "localhost.a.example:80", "127.0.0.1.a.example", ""])
def test_a_name_rebound_to_loopback_is_refused(local, host):
    assert local.get("/api/concepts", headers={"Host": host}).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://localhost:8001"},
        {"Origin": "null"},
    ],
)
def test_other_sites_can_neither_read_nor_write(local, collection, headers):
    assert local.get("/api/concepts", headers=headers).status_code == 403
    assert local.post("/api/uploads?name=a.mp4", content=b"1", headers=headers).status_code == 403
    assert collection.jobs.list() == []


def test_other_sites_may_link_to_the_page_but_not_frame_it(local):
    response = local.get("/", headers={"Sec-Fetch-Site": "cross-site"})

    assert response.status_code == 200
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_every_route_but_signing_in_needs_the_token(locked):
    paths = locked.get("/openapi.json").json()["paths"]
    answered = {
        path
        for path, methods in paths.items()
        for method in methods
        if locked.request(method, path, headers={"Authorization": "Bearer no"}).status_code != 401
    }

    assert answered == {"/health", "/api/session"}
    assert locked.get("/health").content == b""
    assert locked.get("/api/status", headers={"Authorization": f"Bearer {TOKEN}"}).is_success


def test_a_browser_signs_in_once_and_never_holds_the_token(locked):
    assert locked.post("/api/session", json={"token": "wröng"}).status_code == 401
    assert TOKEN not in locked.post("/api/session", json={"token": [TOKEN]}).text

    cookie = locked.post("/api/session", json={"token": TOKEN}).headers["Set-Cookie"]

    assert TOKEN not in cookie + locked.get("/api/setup").raise_for_status().text
    assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
    locked.delete("/api/session")
    assert locked.get("/api/setup").status_code == 401


def test_sessions_that_are_old_altered_or_of_another_token_are_refused(locked, monkeypatch):
    good = guard.new_session(TOKEN)
    sessions = [good, f"9{good}", guard.new_session("another"), "", "."]
    monkeypatch.setattr(guard, "SESSION_S", -1)
    sessions.append(guard.new_session(TOKEN))

    answers = [
        locked.get("/api/status", headers={"Cookie": f"{guard.COOKIE}={it}"}) for it in sessions
    ]

    assert [answer.status_code for answer in answers] == [200, 401, 401, 401, 401, 401]


@pytest.mark.parametrize("chunked", [False, True])
def test_bodies_past_the_limit_are_refused_and_leave_nothing(connect, open_collection, chunked):
    collection = open_collection(upload_limit_mb=1)
    client = connect(collection)

    for path in ("/api/uploads?name=big.mp4", "/api/training"):
        body = b" " * (2**20 + 1)
        assert client.post(path, content=iter([body]) if chunked else body).status_code == 413

    assert not list(collection.settings.home.glob("uploads/*"))


def test_deeply_nested_json_is_refused(local):
    headers = {"Content-Type": "application/json"}

    assert local.post("/api/training", content="[" * 100_000, headers=headers).is_client_error


def test_serve_refuses_other_addresses_without_a_token(tmp_path):
    done = shotrank("serve", "--host", "0.0.0.0", "--port", 0, check=False, home=tmp_path)

    assert done.returncode == 1
    assert "Set SHOTRANK_TOKEN" in done.stderr


def test_a_short_token_and_a_busy_port_are_explained():
    with pytest.raises(ShotrankError, match="16 or more"):
        listen("127.0.0.1", 0, "secret")
    with (
        socket.create_server(("127.0.0.1", 0)) as mine,
        pytest.raises(ShotrankError, match="--port"),
    ):
        listen("127.0.0.1", mine.getsockname()[1], None)
