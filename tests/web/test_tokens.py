import hashlib
import re

import pytest
from fastapi.testclient import TestClient

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.store import tables
from shotrank_workers.web.app import create_app
from shotrank_workers.web.server import listen
from tests.services import shotrank
from tests.sql import query

TOKEN = "correct-horse-battery-staple"


def bearing(secret):
    return {"Authorization": f"Bearer {secret}"}


def status(client, secret=None):
    return client.get("/api/status", headers=bearing(secret) if secret else {}).status_code


def signed_in(client, secret):
    client.post("/api/session", json={"token": secret}).raise_for_status()
    return client


def test_tokens_are_revoked_one_by_one_with_their_sessions(connect, open_collection, database_url):
    collection = open_collection(token=TOKEN, database_url=database_url)
    desk, kiosk = (
        collection.tokens.add("Edit  Desk"),
        collection.tokens.add("kiosk", read_only=True),
    )
    secrets, program = (desk.secret, kiosk.secret, TOKEN), connect(collection)
    browsers = [signed_in(connect(collection), secret) for secret in secrets]
    setups = [browser.get("/api/setup").json() for browser in browsers]
    assert [(it["token"], it["read_only"]) for it in setups] == [
        ("Edit Desk", False),
        ("kiosk", True),
        (None, False),
    ]

    collection.tokens.revoke("edit desk")
    again = collection.tokens.add("Edit Desk")

    assert [status(browser) for browser in browsers] == [401, 200, 200]
    assert [status(program, it) for it in (*secrets, again.secret)] == [401, 200, 200, 200]
    assert program.post("/api/session", json={"token": desk.secret}).status_code == 401


def test_a_named_token_outlasts_a_change_of_the_setting(connect, open_collection):
    collection = open_collection(token=TOKEN)
    before = signed_in(connect(collection), collection.tokens.add("desk").secret)

    after = connect(open_collection(token=TOKEN[::-1]))
    after.cookies = before.cookies

    assert status(after) == 200


def test_a_name_is_given_once_and_must_be_printable(any_collection):
    tokens = any_collection.tokens
    tokens.add("Desk")

    for name, cause in ("DESK", "There is a token"), (" ", "cannot name"), ("a\0", "cannot name"):
        with pytest.raises(ShotrankError, match=cause):
            tokens.add(name)
    with pytest.raises(NotFoundError, match="kiosk"):
        tokens.revoke("kiosk")
    assert [it.name for it in tokens.list()] == ["Desk"]


def test_only_a_digest_is_kept(connect, collection):
    added = collection.tokens.add("desk")
    client = signed_in(connect(collection), added.secret)

    stored = b"".join(it.read_bytes() for it in collection.settings.home.glob("shotrank.db*"))

    assert hashlib.sha256(added.secret.encode()).hexdigest().encode() in stored
    assert added.secret.encode() not in stored
    assert added.secret not in repr(added) + client.get("/api/tokens").raise_for_status().text
    assert status(client, hashlib.sha256(added.secret.encode()).hexdigest()) == 401


def test_the_first_token_closes_servers_and_revoking_the_last_opens_none(connect, collection):
    running = connect(collection)
    assert status(running) == 200

    secret = collection.tokens.add("desk").secret
    assert [status(running), status(running, secret)] == [401, 200]

    collection.tokens.revoke("desk")
    assert [status(running), status(running, secret), status(connect(collection))] == [401] * 3
    with pytest.raises(ShotrankError, match="tokens add"):
        listen("0.0.0.0", 0, None, has_named=bool(collection.tokens.list()))

    collection.tokens.reset()
    reachable = TestClient(create_app(collection, closed=True), base_url="http://localhost")
    assert [status(running), status(reachable), status(connect(collection))] == [401, 401, 200]


def test_whoever_makes_the_first_token_stays_signed_in(connect, collection):
    client = connect(collection)
    assert client.post("/api/tokens", json={"name": "a", "read_only": True}).status_code == 400
    assert client.post("/api/tokens", json={"name": "a", "readonly": True}).status_code == 422

    client.post("/api/tokens", json={"name": "me"}).raise_for_status()
    client.post("/api/tokens", json={"name": "a/b", "read_only": True}).raise_for_status()
    client.delete("/api/tokens", params={"name": "a/b"}).raise_for_status()

    assert [it["name"] for it in client.get("/api/tokens").json()] == ["me"]
    assert (client.get("/api/setup").json()["token"], status(connect(collection))) == ("me", 401)


def test_a_read_only_token_changes_nothing_by_any_route(connect, trained):
    client = signed_in(connect(trained), trained.tokens.add("kiosk", read_only=True).secret)
    shot = trained.browse.shots(n=1)[0]
    real = {"shot_id": shot.shot_id, "video_id": shot.video_id, "video": shot.video_id}
    real |= {"concept": "snow", "shot": shot.shot_id, "view": "keyframe", "text": "snow"}

    def rows():
        """But for jobs, since a search queues its own index."""
        names = tables.metadata.tables.keys() - {"jobs"}
        return {name: query(trained, f"SELECT * FROM {name}") for name in names}

    before, answers = rows(), {}
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        url = re.sub(r"\{(\w+)\}", lambda name: real.get(name[1], "1"), path)
        for method in methods if path != "/api/session" else ():
            needed = {it["name"] for it in methods[method].get("parameters", ()) if it["required"]}
            values = {name: real.get(name, "1") for name in needed}
            answers[method.upper(), path] = client.request(method, url, params=values)

    refused = {key for key, it in answers.items() if it.status_code == 403}
    assert all("read-only" in answers[key].json()["detail"] for key in refused)
    assert {key for key in refused if key[0] in ("GET", "HEAD")} == {("GET", "/api/tokens")}
    changing = {key for key in answers.keys() - refused if key[0] not in ("GET", "HEAD")}
    assert changing <= {("POST", "/api/exports"), ("DELETE", "/api/exports/{export_id}")}
    assert client.get("/api/labels/suggestions?concept=snow&holdout=true").status_code == 403
    assert rows() == before
    for path in ("ranking", "shots/{shot_id}/similar", "shots/{shot_id}/clip"):
        assert answers["GET", f"/api/{path}"].is_success
    assert client.get("/api/export?concept=snow").is_success


def test_servers_on_one_host_keep_their_sessions_apart(open_collection):
    """One jar, as a browser's, serves every port and path of a host."""
    one, other = (open_collection(name, token=TOKEN + name) for name in ("one", "other"))
    servers = [(one, 8000), (other, 8000), (open_collection("one", token=TOKEN), 8001)]
    clients = [TestClient(create_app(it), f"http://localhost:{port}") for it, port in servers]
    for client, (collection, _) in zip(clients, servers, strict=True):
        client.cookies = clients[0].cookies.jar
        signed_in(client, collection.settings.token)
    assert [status(client) for client in clients] == [200, 200, 200]

    clients[1].delete("/api/session")

    assert [status(client) for client in clients] == [200, 401, 200]


def test_the_commands_print_a_secret_once(connect, collection):
    home = collection.settings.home
    added = shotrank("tokens", "add", "kiosk", "--read-only", home=home)
    secret = added.stdout.strip()

    assert connect(collection).get("/api/setup", headers=bearing(secret)).json()["read_only"]
    listed = shotrank("tokens", "list", home=home).stdout
    assert "kiosk" in listed
    assert secret not in listed + added.stderr
    assert "stay closed" in shotrank("tokens", "revoke", "kiosk", home=home).stderr
