import json

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from shotrank import ShotrankError
from shotrank.alerts.webhooks import origin
from shotrank.errors import NotFoundError
from shotrank.store import concepts
from shotrank_workers.cli import app
from shotrank_workers.web.app import create_app
from tests.receiver import SECRET


@pytest.fixture
def snowy(any_collection):
    with any_collection.store.write() as db:
        concepts.ensure(db, "snow")
    return any_collection


def test_adding_a_rule_again_changes_only_what_is_given(snowy, receiver):
    first = snowy.alerts.add("snow", receiver.url)

    assert snowy.alerts.add("SNOW", receiver.url) == first
    assert snowy.alerts.add(webhook=receiver.url, on="done").secret == first.secret
    assert snowy.alerts.add("snow", f"{receiver.url}2").secret != first.secret
    assert snowy.alerts.add("snow", receiver.url, quiet_s=60, secret=SECRET).id == first.id
    assert snowy.alerts.add(webhook=receiver.url, on="done").secret == SECRET
    assert [(rule.id, rule.quiet_s) for rule in snowy.alerts.list()] == [(1, 60), (2, 0), (3, 0)]


def test_a_rule_follows_a_rename_and_goes_with_its_concept(snowy, receiver):
    snowy.alerts.add("snow", receiver.url)
    snowy.alerts.add(webhook=receiver.url, on="done")

    snowy.concepts.rename("snow", "winter")
    assert [rule.concept for rule in snowy.alerts.list()] == ["winter", None]

    snowy.concepts.remove("winter")
    assert [rule.on for rule in snowy.alerts.list()] == ["done"]


def test_rules_are_removed_by_id_or_by_concept(snowy, receiver):
    ids = [snowy.alerts.add("snow", f"{receiver.url}/{number}").id for number in range(4)]

    assert snowy.alerts.remove(ids[0]) == ids[:1]
    assert snowy.alerts.remove("snow", f"{receiver.url}/1") == ids[1:2]
    with pytest.raises(NotFoundError, match="with that webhook"):
        snowy.alerts.remove("snow", "")
    assert sorted(snowy.alerts.remove("snow")) == ids[2:]
    for gone in (ids[0], "snow", 10**30, -(10**30)):
        with pytest.raises(NotFoundError, match="no rule"):
            snowy.alerts.remove(gone)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"on": "moment"}, "one of the two"),
        ({"concept": "snow"}, "one of the two"),
        ({"on": "moment", "concept": "snow"}, "no concept 'snow'"),
        ({"on": "never"}, "Unknown event 'never'"),
        ({"quiet_s": -1}, "quiet time is -1"),
        ({"quiet_s": float("nan")}, "quiet time is nan"),
        ({"secret": "hunter2"}, "whsec_"),
        ({"secret": "whsec_hunter22"}, "24 to 64 bytes"),
        ({"source": ""}, "source is empty"),
        ({"webhook": "localhost/hunter2"}, "not an http or https URL"),
        ({"webhook": "ftp://localhost/hunter2"}, "not an http or https URL"),
        ({"webhook": "http://me:hunter2/x@localhost/"}, "%2F"),
        ({"webhook": "http://hunter:2/x@localhost/"}, "%2F"),
        ({"webhook": "http://localhost:99999/hunter2"}, "valid host and port"),
    ],
)
def test_a_bad_rule_is_refused_without_its_secrets(collection, options, cause):
    with pytest.raises(ShotrankError, match=cause) as raised:
        collection.alerts.add(**{"webhook": "http://localhost/", "on": "done"} | options)

    assert "hunter" not in str(raised.value)
    assert collection.alerts.list() == []


@given(*[st.text("ab1:/?#@%=&", max_size=8)] * 2)
def test_only_the_host_of_a_webhook_is_shown(password, rest):
    try:
        shown = origin(f"https://me:{password}@hooks.example:8443/{rest.replace('@', '%40')}")
    except ShotrankError:
        assert set(password) & set("/?#")
    else:
        assert shown == "https://hooks.example:8443"


def test_the_commands(tmp_path, receiver):
    def run(*words, status=0):
        home = {"SHOTRANK_HOME": str(tmp_path / "home")}
        result = CliRunner().invoke(app, list(map(str, words)), env=home, catch_exceptions=False)
        assert result.exit_code == status
        return result

    (path := tmp_path / "bad.mp4").write_text("No video.")
    added = run("alerts", "add", "--on", "failed", "--webhook", receiver.url)
    receiver.secret = added.stdout.strip()
    receiver.answer = lambda request: 500
    assert "left for next time: 1." in run("ingest", path, status=1).stderr
    assert "Alerts: 1 waiting" in run("status").stderr
    assert "answered 500" in run("alerts", "failures").stdout

    assert "still undelivered" in run("alerts", "retry", status=1).stderr

    receiver.answer = lambda request: 204
    run("alerts", "retry")
    assert [data["source"] for data in receiver.taken()] == [str(path)]

    [rule] = json.loads(run("alerts", "list", "--format", "json").stdout)
    assert (rule["on"], rule["webhook"]) == ("failed", f"http://{receiver.host}")
    assert "Removed" in run("alerts", "remove", rule["id"]).stderr


def test_retrying_one_alert_succeeds_while_others_stay_failed(collection, receiver, tmp_path):
    collection.alerts.add(webhook=receiver.url, on="failed", secret=SECRET)
    receiver.answer = lambda request: 410
    for name in "ab":
        (tmp_path / f"{name}.mp4").write_text("No video.")
    collection.ingest(tmp_path.glob("*.mp4"))
    first, second = collection.alerts.failures(n=10**30)

    def retry(alert):
        home = {"SHOTRANK_HOME": str(collection.settings.home)}
        return CliRunner().invoke(app, ["alerts", "retry", alert.id], env=home).exit_code

    assert retry(first) == 1
    receiver.answer = lambda request: 204
    assert retry(first) == 0
    assert collection.alerts.failures() == [second]
    with pytest.raises(ShotrankError, match="-1 alerts"):
        collection.alerts.failures(-1)


def connect(collection):
    return TestClient(create_app(collection), base_url="http://localhost:8000")


def test_over_http_a_rule_reaches_only_allowed_hosts(open_collection, receiver):
    closed = connect(open_collection(ingest_hosts=receiver.host))
    client = connect(open_collection(alert_hosts=receiver.host))
    rule = {"on": "done", "webhook": f"{receiver.url}/hunter2"}
    lookalikes = ["http://127.0.0.1/hunter2", f"http://{receiver.host}@localhost/hunter2"]

    refusals = [client.post("/api/alerts", json=rule | {"webhook": url}) for url in lookalikes]
    refusals.append(closed.post("/api/alerts", json=rule))
    assert [(it.status_code, "hunter" in it.text) for it in refusals] == [(403, False)] * 3

    added = client.post("/api/alerts", json=rule).json()
    assert client.post("/api/alerts", json=rule).json() == added | {"secret": None}
    assert closed.post(f"/api/alerts/{added['id']}/test").status_code == 400
    assert not receiver.requests
    receiver.secret = added.pop("secret")
    assert client.post(f"/api/alerts/{added['id']}/test").status_code == 204
    assert receiver.taken("alert.test")
    assert client.get("/api/alerts").json() == [added]
    assert [client.delete("/api/alerts/1").status_code for _ in range(2)] == [204, 404]


def test_over_http_failures_are_listed_retried_and_dismissed(collection, receiver, tmp_path):
    collection.alerts.add(webhook=receiver.url, on="failed", secret=SECRET)
    receiver.answer = lambda request: 410
    for name in "abc":
        (tmp_path / f"{name}.mp4").write_text("No video.")
    collection.ingest(tmp_path.glob("*.mp4"))
    client = connect(collection)

    def states():
        return [each["state"] for each in client.get("/api/alerts/failures").json()]

    first, second, _ = (each["id"] for each in client.get("/api/alerts/failures").json())
    client.post(f"/api/alerts/failures/{first}/retry")
    client.delete(f"/api/alerts/failures/{second}")
    assert states() == ["waiting", "failed"]
    client.delete("/api/alerts/failures")
    assert states() == ["waiting"]
    assert client.get("/api/status").json()["waiting_alerts"] == 1
