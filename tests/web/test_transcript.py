"""Words in a browser."""

import pytest
from playwright.sync_api import expect

from shotrank.words.cues import Cue
from tests.web.user import User, running
from tests.words.films import slideshow, spoken, write


@pytest.fixture
def worded(without_neural, collection, tmp_path):
    collection.ingest(film := slideshow(tmp_path / "news.mp4", n_shots=3))
    said = [spoken(2, "good evening"), spoken(11, "the <b>old</b> lighthouse keeper waves")]
    write(collection, film, "speech", said)
    write(collection, film, "subtitle", [Cue(11, 14, "le vieux gardien", track="fr")])
    return collection


@pytest.fixture
def user(page, worded):
    with running(worded) as url:
        yield User(page, worded, url)
        page.close()  # Before its requests fail.


def test_a_search_shows_what_matched_and_a_word_plays_from_its_time(user, page):
    user.visit("shots")
    page.get_by_role("searchbox").fill("lighthouse")
    user.press("Enter")
    expect(page.locator(".matched")).to_have_text("Speech: the <b>old</b> lighthouse keeper waves")
    expect(page.locator(".matched mark")).to_have_text("lighthouse")

    page.locator(".frame").click()
    expect(page.locator(".word.now")).to_have_text("lighthouse")
    with page.expect_request(lambda it: "clip?start_s=2.5&" in it.url):
        page.get_by_text("evening").click()
    page.get_by_label("Words", exact=True).select_option("Subtitles, fr")
    with page.expect_download() as download:
        user.click("VTT")
    assert "le vieux gardien" in download.value.path().read_text()

    user.press("v")
    expect(page.locator(".deck .word.now")).to_have_text("lighthouse")
    page.locator("video").evaluate("video => (video.playbackRate = 0)")
    page.get_by_text("waves").click()
    expect(page.locator(".deck .time")).to_have_text("0:13.0")
    expect(page.locator(".deck .word.now")).to_have_text("waves")

    user.visit("shots?text=lighthouse&in=screen")
    expect(page.get_by_text("No words match")).to_be_visible()


@pytest.mark.parametrize("is_refined", [False, True])
def test_an_export_of_words_says_what_its_search_says_of_unready_footage(
    worded, connect, is_refined
):
    client, [shot] = connect(worded), worded.browse.shots(n=1)
    asked = {"in": "speech", "like": [shot.shot_id] * is_refined}

    export = client.get("/api/export", params=asked | {"search": "lighthouse"})
    search = client.get("/api/search", params=asked | {"text": "lighthouse"})

    assert ("not searchable yet" in export.headers["Shotrank-Notes"]) is is_refined
    assert bool(search.json()["job_id"]) is is_refined
