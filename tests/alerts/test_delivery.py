import base64
import json
import logging
import threading

import pytest
import sqlalchemy as sa

from shotrank import ShotrankError
from shotrank.alerts import courier
from shotrank.alerts.courier import Courier
from shotrank.errors import NotFoundError
from shotrank.store import alerts, outbox
from tests.receiver import SECRET, Receiver
from tests.services import Service, eventually
from tests.sql import query


def fire(collection, n=1):
    """Fail some videos, with no courier running."""
    for number in range(n):
        path = collection.settings.home / f"{number}.mp4"
        path.parent.mkdir(exist_ok=True)
        path.write_text("Never read.")
        collection.jobs.cancel(collection.ingest(path, wait=False).job_ids)


def subscribe(collection, url, **options):
    return collection.alerts.add(webhook=url, on="failed", secret=SECRET, **options)


def flush(collection):
    with Courier(collection.store) as sender:
        sender.flush()


def execute(collection, sql):
    with collection.store.write() as db:
        db.execute(sa.text(sql))


def test_an_alert_keeps_its_id_and_body_until_it_is_taken_and_then_goes(any_collection, receiver):
    subscribe(any_collection, receiver.url)
    receiver.answer = lambda request: 500
    fire(any_collection)
    flush(any_collection)

    [failure] = any_collection.alerts.failures()
    assert (failure.state, failure.type, failure.attempts) == ("waiting", "video.failed", 1)
    assert failure.error == "The receiver answered 500 Internal Server Error."
    assert any_collection.status().waiting_alerts == 1

    receiver.answer = lambda request: 200
    flush(any_collection)

    assert [request.id for request in receiver.requests] == [failure.id] * 2
    assert receiver.taken() == [failure.data]
    assert not query(any_collection, "SELECT * FROM alerts")


def test_pauses_between_tries_grow(collection, receiver):
    subscribe(collection, receiver.url)
    receiver.answer = lambda request: 503
    fire(collection)
    pauses_s = []
    for _ in range(11):
        flush(collection)
        pauses_s += query(collection, "SELECT wait_s FROM alerts")[0]

    assert pauses_s[:9] == sorted(pauses_s[:9])
    assert pauses_s[0] <= 1 < 200 < pauses_s[-1] <= courier.LONGEST_BACKOFF_S


def test_a_receiver_that_asks_for_a_pause_gets_it(collection, receiver, monkeypatch):
    monkeypatch.setattr(courier, "PATIENCE_S", 0.2)
    subscribe(collection, receiver.url)
    receiver.answer = lambda request: request.reply(429, retry_after="600")
    fire(collection)
    with Courier(collection.store):
        eventually(collection.alerts.failures)

    flush(collection)

    assert len(receiver.requests) == 1
    assert query(collection, "SELECT wait_s FROM alerts") == [(600,)]


def test_an_alert_fails_after_days_of_tries_and_can_be_retried(any_collection, receiver):
    collection = any_collection
    subscribe(collection, receiver.url)
    receiver.answer = lambda request: 500
    fire(collection)
    execute(collection, f"UPDATE alerts SET queued_at = queued_at - {outbox.GIVE_UP_AFTER_S}")
    flush(collection)
    assert collection.alerts.failures()[0].state == "waiting"

    execute(collection, f"UPDATE alerts SET attempts = {outbox.FEWEST_TRIES}")
    flush(collection)
    receiver.answer = lambda request: 204
    flush(collection)

    [failure] = collection.alerts.failures()
    assert (failure.state, collection.status().failed_alerts, receiver.taken()) == ("failed", 1, [])
    assert collection.alerts.retry() == [failure.id]
    assert receiver.taken() == [failure.data]
    with pytest.raises(NotFoundError, match=failure.id):
        collection.alerts.retry([failure.id])


def test_gone_fails_an_alert_at_once_and_holds_up_no_other(collection, receiver):
    subscribe(collection, receiver.url)
    receiver.answer = lambda request: 410 if len(receiver.requests) == 1 else 204
    fire(collection, 3)

    flush(collection)

    [rule] = collection.alerts.list()
    assert (rule.waiting, rule.failed, len(receiver.taken())) == (0, 1, 2)
    assert collection.alerts.dismiss() == [receiver.requests[0].id]
    assert collection.alerts.failures() == []


def test_no_redirect_is_followed(collection, receiver):
    with Receiver() as elsewhere:
        receiver.answer = lambda request: request.reply(307, location=elsewhere.url)
        with pytest.raises(ShotrankError, match=r"307 .* Redirects are not followed"):
            collection.alerts.test(subscribe(collection, receiver.url).id)

    assert not elsewhere.requests


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_the_timeout_covers_the_whole_exchange(open_collection, receiver, fault):
    collection = open_collection(alert_timeout_s=0.3)
    receiver.answer = getattr(receiver, fault)

    with pytest.raises(ShotrankError, match=r"did not answer within 0\.3 s"):
        collection.alerts.test(subscribe(collection, receiver.url).id)


def test_a_hanging_receiver_holds_up_neither_another_nor_the_ingest(
    open_collection, receiver, tmp_path, monkeypatch
):
    monkeypatch.setattr(courier, "PATIENCE_S", 0.3)
    collection = open_collection(alert_timeout_s=10**6)
    (path := tmp_path / "bad.mp4").write_text("No video.")
    with Receiver() as stuck:
        stuck.answer = stuck.hang
        for url in (stuck.url, receiver.url):
            subscribe(collection, url)
        fire(collection, 3)
        with Courier(collection.store):
            eventually(lambda: len(receiver.taken()) == 3 and stuck.requests)

        assert collection.ingest(path).failed

        stuck.answer = lambda request: 204
        eventually(lambda: flush(collection) or len(stuck.taken()) == len(receiver.taken()) == 4)


def test_couriers_share_the_work_and_take_over_from_a_dead_one(any_collection, receiver):
    subscribe(any_collection, receiver.url)
    fire(any_collection, 12)
    with any_collection.store.write() as db:
        [address] = outbox.receivers(db)
        assert outbox.claim(db, address, lease_s=0.3)

    with Courier(any_collection.store), Courier(any_collection.store):
        eventually(lambda: not any_collection.status().waiting_alerts)

    assert len(receiver.requests) == len(receiver.taken()) == 12


def test_a_fenced_rule_is_checked_again_at_delivery(open_collection, receiver):
    allowing, other = open_collection(alert_hosts=receiver.host), open_collection()
    rule = subscribe(allowing, receiver.url, fenced=True)
    fire(other)

    flush(other)
    with pytest.raises(ShotrankError, match="SHOTRANK_ALERT_HOSTS"):
        other.alerts.test(rule.id)

    assert not receiver.requests
    assert "SHOTRANK_ALERT_HOSTS" in other.alerts.failures()[0].error
    flush(allowing)
    assert len(receiver.taken()) == 1


def test_credentials_reach_the_receiver_and_nothing_else(collection, receiver, caplog):
    caplog.set_level(logging.INFO)
    url = f"http://hunter1:hunter2@{receiver.host}/services/hunter3?v=hunter4.mp4"
    rule = subscribe(collection, url)
    # As a server of another protocol may, it repeats what it was sent.
    receiver.answer = lambda request: request.wfile.write(f"{request.path}\r\n\r\n".encode()) and 0
    fire(collection)

    flush(collection)
    with pytest.raises(ShotrankError) as raised:
        collection.alerts.test(rule.id)
    shown = [rule, collection.alerts.list(), collection.alerts.failures(), raised.value]
    receiver.answer = lambda request: 204
    flush(collection)

    request = receiver.requests[-1]
    assert request.path == "/services/hunter3?v=hunter4.mp4"
    assert base64.b64decode(request.headers["authorization"][6:]) == b"hunter1:hunter2"
    text = repr([shown, [vars(record) for record in caplog.records]])
    assert f"http://{receiver.host}" in text
    assert "alert delivered" in text
    assert "hunter" not in text
    assert SECRET.removeprefix("whsec_") not in text


def test_a_test_message_is_signed_with_the_secret_that_was_made(collection, receiver):
    rule = collection.alerts.add(webhook=receiver.url, on="done")
    receiver.secret = rule.secret

    collection.alerts.test(rule.id)

    assert receiver.taken("alert.test") == [{"rule_id": rule.id}]
    assert list(json.loads(receiver.requests[0].body)) == ["type", "timestamp", "data"]


def test_a_rule_that_is_removed_while_it_fires_leaves_no_alert(open_collection, postgres, receiver):
    collection = open_collection(database_url=postgres.new_database())
    rule = subscribe(collection, receiver.url)
    fire(collection)
    removal = threading.Thread(target=collection.alerts.remove, args=[rule.id])
    with collection.store.write() as db:
        alerts.announce_failures(db, db.execute(sa.text("SELECT * FROM jobs")).all())
        removal.start()
        eventually(lambda: query(collection, "SELECT 1 FROM pg_locks WHERE NOT granted"))
    removal.join()

    assert not query(collection, "SELECT * FROM alerts")


def test_a_worker_delivers_while_redis_is_away(open_collection, receiver, redis_server, tmp_path):
    collection = open_collection(broker_url=redis_server.url)
    subscribe(collection, receiver.url)
    redis_server.stop()
    settings = {"home": collection.settings.home, "broker_url": redis_server.url, "concurrency": 1}

    with Service(tmp_path / "log", "worker", "--queue", "training", **settings):
        fire(collection)
        eventually(lambda: not collection.status().waiting_alerts)

    assert len(receiver.taken()) == 1
