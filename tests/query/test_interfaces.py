"""The same query on the command line, in Python and over HTTP."""

import csv
import json

import pytest
from fastapi.testclient import TestClient

from shotrank_workers.web.app import create_app
from tests.query import archive
from tests.services import shotrank

FILTERS = {"video": ["/tapes", "K-9"], "since": "2026-05-02", "until": "2026-05", "longer": 1}
FILTERS |= {"shorter": 9, "with_": ["crowd"], "without": ["rain"], "avoid": ["fog"]}
SERIES = "news", "sport"
PAIRS = [
    *(
        (name.rstrip("_"), it)
        for name, own in FILTERS.items()
        for it in (own if isinstance(own, list) else [own])
    ),
    *(("meta", f"series={it}") for it in SERIES),
]


@pytest.mark.parametrize("command", ["top", "shots"])
def test_filters_and_cursors_are_alike_everywhere(collection, command):
    archive.build(collection.store, most_shots=40)
    client = TestClient(create_app(collection), base_url="http://localhost:8000")
    is_top = command == "top"
    call = collection.top if is_top else collection.browse.shots
    first, *rest = call("goal" if is_top else "mixed", 4, meta={"series": SERIES}, **FILTERS)
    pairs = [*PAIRS, ("after", first.cursor)]
    options = [command, *["goal"] * is_top, "-n", 3, *(f"--{name}={it}" for name, it in pairs)]

    printed = shotrank(*options, "--format", "json", home=collection.settings.home).stdout
    path = "/api/ranking" if is_top else "/api/shots"
    served = client.get(path, params=[*pairs, ("concept", "goal"), ("n", 3)]).json()

    expected = [(it.cursor, it.keys, it.metadata) for it in rest]
    assert len(expected) == 3
    for answer in json.loads(printed), served:
        assert [(it["cursor"], it["keys"], it["metadata"]) for it in answer] == expected


def test_a_table_of_words_has_keys_and_metadata(collection):
    archive.build(collection.store, most_shots=9)
    found = collection.search("fog", in_="speech", meta={"reel": "007"}, one_per_video=True)
    options = "--in", "speech", "--meta", "reel=007", "--one-per-video", "--format", "csv"

    printed = shotrank("search", "fog", *options, home=collection.settings.home).stdout

    rows = list(csv.DictReader(printed.splitlines()))
    assert [json.loads(row["metadata"]) for row in rows] == [it.metadata for it in found] != []
