import csv
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from shotrank import Collection
from shotrank.learning.measures import average_precision
from tests.services import eventually
from tests.serving import served

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;#?%2F"
TOKEN = "correct-horse-battery-staple"


def shown(page):
    """What a screen reader says of each shot, in order."""
    return page.locator(".frame").evaluate_all("frames => frames.map(frame => frame.ariaLabel)")


def current(page):
    return page.locator(".current .frame").get_attribute("aria-label")


def test_from_an_empty_collection_to_an_export(page, clips, tmp_path):
    wanted = ["snow"]

    def is_right(name):
        return any(kind in name for kind in wanted)

    def ap():
        truth = np.array([is_right(name) for name in shown(page)])
        return average_precision(truth, -np.arange(len(truth), dtype=float))

    def await_version(number):
        expect(page.locator("header.page")).to_contain_text(f"version {number}")
        expect(page.locator(".tile")).to_have_count(27)

    with served(tmp_path / "home") as url:
        page.goto(url)
        page.get_by_role("link", name="Add footage").click()
        page.get_by_label("Choose videos or photos").set_input_files(sorted(clips.glob("*.mp4")))
        expect(page.locator("header.page")).to_contain_text("27 videos")

        page.get_by_role("link", name="Shots", exact=True).click()
        expect(page.locator(".tile")).to_have_count(27)
        for name in shown(page):
            if any(f"snow-{number}" in name for number in range(3)):
                page.keyboard.press("x")
            page.keyboard.press("ArrowRight")
        page.get_by_role("button", name="New concept from 3 examples").click()
        page.get_by_label("Name").fill("outdoors")
        page.keyboard.press("Enter")
        await_version(1)
        # The user also wants a kind of shot that the examples did not show, and that came last.
        wanted.append("bounce" if "bounce" in shown(page)[-1] else "sailboat")
        first_ap = ap()

        # A slip is undone, and the cursor returns to it.
        for _ in range(8):
            page.keyboard.press("ArrowRight")
        before = current(page)
        page.keyboard.press("n")
        assert f"{before}, wrong" in shown(page)
        page.keyboard.press("u")
        assert current(page) == before

        for _ in range(16):
            page.keyboard.press("y" if is_right(current(page)) else "n")
        page.keyboard.press("r")
        page.get_by_role("button", name="Show the result").click()
        expect(page.locator("main")).to_have_attribute("aria-busy", "false")
        await_version(2)
        assert ap() > first_ap
        assert sum(name.endswith(("right", "wrong")) for name in shown(page)) == 3 + 16

        page.keyboard.press("Space")
        eventually(lambda: page.locator("video").evaluate("video => video.currentTime > 0.2"))
        assert page.locator("video").evaluate("video => video.duration") == 1
        expect(page.locator(".tomographs img")).to_have_count(2)
        expect(page.locator(".detectors")).to_contain_text("%")
        page.keyboard.press("Escape")

        page.get_by_role("button", name="Export").click()
        page.get_by_label("Keep what is marked wrong").check()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        assert download.value.suggested_filename == "outdoors.csv"
        with download.value.path().open(newline="") as file:
            exported = [Path(row["source"]).name for row in csv.DictReader(file)]
        assert exported == [name.split(", ")[1] for name in shown(page)]

    with Collection(tmp_path / "home") as collection:
        concept = collection.concepts.get("outdoors")
    assert concept.positives + concept.negatives == 3 + 16


def test_hostile_names_stay_text_on_every_page_behind_a_token(page, trained, clips, tmp_path):
    name = f"../{MARKUP}"
    trained.concepts.rename("snow", name)
    trained.videos.remove(clips / "snow-0.mp4")
    (clip := tmp_path / f"{MARKUP}.mp4").write_bytes((clips / "snow-0.mp4").read_bytes())
    trained.ingest([clip, tmp_path / f"{MARKUP}.mov"])
    page.set_viewport_size({"width": 360, "height": 700})

    def check(place, text):
        expect(page.locator(place).first).to_contain_text(text)
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    with served(trained.settings.home, token=TOKEN) as url:
        page.goto(url)
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        check(".cards", name)
        page.get_by_role("link", name=name).click()
        check(".grid", clip.name)
        assert page.title() == f"{name} · shotrank"
        page.get_by_role("link", name="Models").click()
        page.get_by_role("button", name="Remove").click()
        check("dialog", name)
        page.keyboard.press("Escape")
        page.get_by_role("link", name="Footage").click()
        check(".failures", f"{MARKUP}.mov")
        page.get_by_role("link", name=clip.name, exact=True).click()
        check(".timeline", name)
        page.keyboard.press("Space")
        check(".facts", name)
        check(".viewer h2", clip.name)
        assert page.locator(".frame img").evaluate("image => image.naturalWidth") > 0

    assert TOKEN not in (tmp_path / "serve.log").read_text()


def test_another_site_cannot_use_a_visitors_browser(browser, trained, tmp_path):
    shot = f"api/shots/{trained.top('snow', 1)[0].shot_id}"
    (site := tmp_path / "site").mkdir()
    attempts = """async ([url, shot]) => {
        const loads = (element, src) => new Promise((answer) => {
            element.onload = element.onloadedmetadata = () => answer(true);
            element.onerror = () => answer(false);
            element.src = src;
        });
        const write = {method: "POST", mode: "no-cors", body: "1"};
        await fetch(`${url}/api/uploads?name=a.mp4`, write).catch(() => {});
        return [
            await loads(new Image(), `${url}/${shot}/views/keyframe`),
            await loads(document.createElement("video"), `${url}/${shot}/clip`),
            await fetch(`${url}/api/concepts`).then(() => true, () => false),
        ];
    }"""
    files = partial(SimpleHTTPRequestHandler, directory=site)

    with (
        served(trained.settings.home) as url,
        ThreadingHTTPServer(("127.0.0.1", 0), files) as other,
    ):
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        other.shutdown()
        assert page.evaluate(attempts, [url, shot]) == [False, False, False]
        assert not (trained.settings.home / "uploads").exists()

        page.goto(f"{url}/#/shots?like={shot.rpartition('/')[2]}")
        expect(page.get_by_role("button", name="Search")).to_be_visible()
        assert trained.jobs.list() == []
        page.keyboard.press("Enter")
        expect(page.locator(".tile")).to_have_count(26)
        assert page.evaluate(attempts, [url, shot]) == [True, True, True]
        assert (trained.settings.home / "uploads").exists()
