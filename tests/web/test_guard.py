import socket

import psycopg
import pytest
import sqlalchemy as sa

from shotrank.errors import ShotrankError
from shotrank.store.tables import sessions
from shotrank_workers.web import gate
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


def sign_in(client):
    """A new session's cookie, as NAME=VALUE, which the client does not keep."""
    header = client.post("/api/session", json={"token": TOKEN}).headers["Set-Cookie"]
    client.cookies.clear()
    return header.partition(";")[0]


def holding(cookie):
    return {"Cookie": cookie}


def answer_to(client, cookie):
    return client.get("/api/status", headers=holding(cookie)).status_code


def test_signing_out_ends_that_session_on_every_server(connect, open_collection, database_url):
    one, other = (connect(open_collection(token=TOKEN, database_url=database_url)) for _ in "12")
    mine, yours = sign_in(one), sign_in(one)
    assert answer_to(other, mine) == 200

    for _ in range(2):
        one.delete("/api/session", headers=holding(mine)).raise_for_status()

    assert [answer_to(one, mine), answer_to(other, mine), answer_to(one, yours)] == [401, 401, 200]


def test_signing_in_again_ends_the_session_that_it_replaces(locked):
    first = sign_in(locked)

    locked.post("/api/session", json={"token": TOKEN}, headers=holding(first))

    assert answer_to(locked, first) == 401


def test_sessions_that_are_old_altered_or_of_another_token_are_refused(
    locked, connect, open_collection, monkeypatch
):
    good = sign_in(locked)
    monkeypatch.setattr(gate, "SESSION_S", -1)
    name, _, value = good.partition("=")
    altered = (f"{name}={it}" for it in (f"9{value}", gate.session_key(value, TOKEN), ""))
    cookies = [good, *altered, sign_in(locked)]

    assert [answer_to(locked, cookie) for cookie in cookies] == [200, 401, 401, 401, 401]
    assert answer_to(connect(open_collection(token=TOKEN[::-1])), good) == 401


def test_expired_sessions_are_deleted(locked, collection, monkeypatch):
    monkeypatch.setattr(gate, "SESSION_S", -1)

    *_, last = (sign_in(locked).partition("=")[2] for _ in range(3))

    with collection.store.read() as db:
        assert db.scalars(sa.select(sessions.c.key)).all() == [gate.session_key(last, TOKEN)]


def test_a_session_outlasts_an_outage_of_the_database(connect, open_collection, postgres):
    url = postgres.new_database()
    client, name = connect(open_collection(token=TOKEN, database_url=url)), url.rpartition("/")[2]
    cookie, answers = sign_in(client), []

    with psycopg.connect(postgres.url(), autocommit=True) as db:
        for allowed in (False, True):
            db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {allowed}")
            connected = "FROM pg_stat_activity WHERE datname = %s"
            db.execute(f"SELECT pg_terminate_backend(pid, 60000) {connected}", [name])
            answers.append(answer_to(client, cookie))

    assert answers == [503, 200]


def test_a_browser_may_keep_nothing_of_the_collection(connect, collection, clips):
    collection.ingest(clips / "snow-0.mp4")
    client, shot = connect(collection), f"/api/shots/{collection.browse.shots()[0].shot_id}"

    for path in (shot, f"{shot}/views/keyframe", f"{shot}/clip", "/api/labels/file"):
        assert client.get(path).raise_for_status().headers["Cache-Control"] == "no-store"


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
