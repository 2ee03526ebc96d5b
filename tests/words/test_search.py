"""Finding words, on both databases."""

import json
from dataclasses import replace

import pytest
import srt
import webvtt
from fastapi.testclient import TestClient
from hypothesis import example, given
from hypothesis import strategies as st

from shotrank import ShotrankError
from shotrank.search.findings import Finding, points
from shotrank.search.words import blend, weighed, weight_of_words
from shotrank.store.words_search import WordHit
from shotrank.words.query import THRESHOLD, Mention, Wording
from shotrank.words.spelling import fold
from shotrank_workers.web.app import create_app
from tests.services import shotrank
from tests.words.conftest import SPEECH

WORDS = ["speech", "screen"]


@pytest.fixture(params=["worded", "worded_postgresql"])
def either(request):
    return request.getfixturevalue(request.param)


def starts(collection, text, in_=WORDS):
    return [match.peak_start_s for match in collection.search(text, in_=in_)]


def test_each_kind_of_query_finds_its_words_at_their_time(either):
    expected = {
        '"red fox"': [11.5],
        "red fox": [11.5, 21.5],
        '"fox is" near': [21.5],
        '"fox red"': [],
        "a photo of a lighthouse": [60.5],
        "past the old lighthouse keeper": [58],
        "old lighthouse keeper": [59],
        '"today a red"': [],  # Over a long pause.
        "photosyn": [13],
        "synthesis": [13],
        '"synthesis"': [],
        "aero's cafe": [71],
        "Straße": [73],
        "icecream": [74],
        "breaking news": [8],
        '"good evening dear viewers"': [2],
        "東京": [12],
        "ﾀﾜｰ": [12],
        "登陸台灣": [22],
        "颱風今夭晚上": [22],
        "москва": [32],
        "масква": [32],
        "lihgthouse": [60.5],
        "lighthuse": [60.5],
        '"sailed past an old lighthouse"': [57.5],
        "we walked by the old lighthouse keeper": [58.5],
        "50% off": [52],
        "but": [],
        "beyond the end": [],
        "OR NOT NEAR": [23],
        '" * (': [],
    }

    assert {text: starts(either, text) for text in expected} == expected


def test_a_slip_ranks_below_the_exact_words_and_quotes_shut_it_out(worded):
    text = "minister presented the budget"
    exact, letter, word = worded.search(text, in_="speech")

    assert [it.start_s for it in (exact, letter, word)] == [0, 30, 40]
    assert exact.score > letter.score > word.score > THRESHOLD
    assert (exact.peak_start_s, exact.peak_end_s) == (1.5, 3.4)
    assert (exact.text, exact.text_kind) == (SPEECH[0].text, "speech")
    assert worded.search(f"“{text}”", in_="speech") == [exact]
    assert worded.search(text, 2, in_="speech") == [exact, letter]
    assert [it.present for it in worded.search("bust", in_="screen")] == [False]


def test_a_small_number_is_the_same_in_digits():
    assert fold("Chapter Seven, knit ninety") == fold("chapter 7 knit 90") != fold("chapter 8")


def test_a_search_looks_where_it_is_asked_to(worded, without_neural):
    assert starts(worded, "bus", "speech") == starts(worded, "bonsoir", "screen") == []
    assert starts(worded, "bus", None) + starts(worded, "bonsoir", None) == [42, 2]
    for in_, cause in ("picture", "neural"), ("sound", "choose picture, speech or screen"):
        with pytest.raises(ShotrankError, match=cause):
            worded.search("bus", in_=in_)
    assert worded.jobs.list() == []


PIECES = [*"\"'*:&|!()-^+%_\\{}[],;.?$\0 ", " AND ", "NEAR(", "<->", "terms:", "\ud800", "東", "ß"]


@given(st.lists(st.sampled_from([*PIECES, "the ", "fox ", "budget"]) | st.text(max_size=3)))
@example(["x" * 900])
@example(["the " * 200])
@example([chr(0x4E00 + at) for at in range(900)])
def test_a_query_is_never_syntax_and_both_databases_agree(worded, worded_postgresql, pieces):
    text = f"{''.join(pieces)}."

    one, other = (
        [replace(match, ingested_at=None) for match in it.search(text, in_=WORDS)]
        for it in (worded, worded_postgresql)
    )

    assert one == other


@given(st.data())
def test_any_phrase_is_found_despite_any_one_slip(worded, data):
    words = [*SPEECH[5].words, *SPEECH[6].words][data.draw(st.integers(0, 2)) :][:5]
    said, at = [word.text.strip() for word in words], data.draw(st.integers(0, 4))
    slips = ["", "zebra", f"{said[at]} um", said[at][1:], f"{said[at]}x"]
    said[at] = data.draw(st.sampled_from(slips))

    best = worded.search(" ".join(said), in_="speech")[0]

    assert best.present
    assert best.peak_start_s == pytest.approx(words[0].start_s, abs=1)


@pytest.mark.parametrize(
    ("text", "kind", "sight", "order", "present"),
    [
        ("a bus", "screen", 0.4, ["thing", "words", "other"], False),
        ("a bus", "screen", 0.9, ["thing", "other", "words"], False),
        ("a bus", "screen", 0.1, ["words", "thing", "other"], True),
        ("a bus", "speech", 0.9, ["thing", "words", "other"], True),
        ('"bus"', "screen", 0.7, ["words", "thing", "other"], True),
        ("the next bus leaves now", "screen", 0.7, ["words", "thing", "other"], True),
    ],
)
def test_the_name_of_a_thing_does_not_outrank_the_thing(text, kind, sight, order, present):
    hit = WordHit("words", Mention(0.8, kind, 1, 2, "BUS", ""))
    seen = [Finding("thing", points(sight), (0, 9)), Finding("other", points(0.05), (0, 9))]

    found = blend([weighed(hit, weight_of_words(Wording.of(text), [hit], seen))], seen)

    assert [it.shot_id for it in found] == order
    assert (found[order.index("words")].score >= THRESHOLD) == present


def test_commands_search_and_export(worded, film, tmp_path):
    def run(*arguments):
        return shotrank(*arguments, home=worded.settings.home)

    [found] = json.loads(run("search", "keeper", "--in", "speech", "--format", "json").stdout)
    answer = run("transcript", film, "-o", tmp_path / "a.vtt")

    assert (found["text"], found["peak_start_s"]) == ("lighthouse keeper", 61)
    assert [it.text for it in webvtt.read(tmp_path / "a.vtt")] == [it.text for it in SPEECH]
    assert "subtitle 'fr'" in answer.stderr


def test_http_searches_and_exports(worded, film):
    client = TestClient(create_app(worded), base_url="http://localhost:8000")
    path = f"/api/videos/{worded.videos.get(film).video_id}/transcript"

    found = client.get("/api/search", params={"text": "viewers", "in": WORDS}).json()
    saved = client.get(path, params={"track": "en", "end_s": 100, "format": "srt"})
    shown = client.get(path, params={"kind": "screen", "start_s": 20, "end_s": 30}).json()

    assert (found["job_id"], found["matches"][0]["text_track"]) == (None, "en")
    assert [it.content for it in srt.parse(saved.text)] == ["good evening", "dear\nviewers"]
    assert "news.srt" in saved.headers["content-disposition"]
    assert [it["text"] for it in shown["cues"]] == ["BREAKINGNEWS"]
    assert "It has: speech, subtitle 'en'" in client.get(f"{path}?track=de").json()["detail"]
