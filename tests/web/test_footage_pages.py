"""Uploads, the library and a video's page, in a browser whose requests are held back or lost."""

import re

import pytest
from playwright.sync_api import expect

from tests.footage import write_rows
from tests.services import eventually
from tests.sql import query
from tests.web.sending import CUE, files_in, pad
from tests.web.user import User, running

PART_BYTES = 2**20


@pytest.fixture
def user(page, open_collection, without_neural):
    with running(collection := open_collection(concurrency=0)) as url:
        yield User(page, collection, url)


class Line:
    """What lies between the page and the server. It lets only each upload's first part through."""

    def __init__(self, page):
        self.offsets, self.later = [], lambda route: None
        page.route(re.compile("/api/uploads/resumable"), self._carry)
        page.route(re.compile("upload-queue.js"), self._shrink_parts)

    def _shrink_parts(self, route):
        """Playwright takes seconds over each part of the real size."""
        script = route.fetch()
        body = re.sub(r"(?<=const PART_BYTES = )[^;]+", str(PART_BYTES), script.text())
        route.fulfill(response=script, body=body)

    def _carry(self, route):
        offset = route.request.headers.get("upload-offset")
        self.offsets += [int(offset)] if offset else []
        is_late = offset != "0" and route.request.method in ("HEAD", "PATCH")
        self.later(route) if is_late else route.continue_()

    def open(self):
        self.later = lambda route: route.continue_()


def choose(page, *paths):
    page.get_by_label("Choose videos or photos").set_input_files(paths)


def describe(page, key, value):
    page.get_by_text("With a key or metadata").click()
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_label("Value").first.fill(value)


def test_a_folder_and_its_sheet_become_a_library(user, page, tiny, tmp_path):
    for seed, name in enumerate(["1/a.mp4", "2/a.mp4", "b.MOD", "#recycle/c.mp4"]):
        tiny(f"tapes/{name}", seed, frames=2 + 2 * seed)
    (tmp_path / "tapes/1/a.en.srt").write_text(CUE.format("Thin ice"))
    rows = [{"path": f"tapes/{n}/a.mp4", "place": it} for n, it in enumerate(["Oslo", "Bern"], 1)]
    sheet = write_rows(tmp_path / "tapes/sheet.csv", [*rows, {"path": "lost.mp4", "place": "?"}])
    user.visit("footage")
    describe(page, "box", "7")

    page.get_by_label("Choose a folder").set_input_files(tmp_path / "tapes")

    uploads, listed = page.locator(".uploads"), page.locator(".library > li")
    expect(uploads).to_contain_text("3 files uploaded")
    expect(uploads).to_contain_text("Left out (a trash folder): tapes/#recycle")
    expect(uploads).to_contain_text("Left out (not a video or photo): tapes/sheet.csv")
    user.do_the_jobs()
    assert query(user.collection, "SELECT text FROM video_text") == [("Thin ice",)]

    page.get_by_label("Import a catalogue").set_input_files(sheet)
    expect(user.notices).to_contain_text(re.compile("sheet.csv: No metadata.*lost.mp4", re.S))
    expect(user.notices).not_to_contain_text("--")
    user.click("Import it another way")
    page.get_by_label("Skip the rows").check()
    page.get_by_role("button", name="Import", exact=True).click()
    expect(user.notices).to_contain_text("Skipped 1 row: line 4 (lost.mp4)")

    expect(listed.filter(has_text="Oslo")).to_have_count(1)
    user.click("Remove this sheet")
    expect(listed.filter(has_text="Oslo")).to_have_count(0)
    for outcome in "2 values added", "nothing changed":
        page.get_by_label("Import a catalogue").set_input_files(write_rows(sheet, rows))
        expect(user.notices).to_contain_text(outcome)

    page.get_by_label("Order").select_option("Longest")
    expect(listed).to_contain_text(["b.MOD", "Bern", "Oslo"])
    page.get_by_label("Search the videos").fill("A.mp4")
    expect(listed).to_have_count(2)
    page.reload()
    expect(listed).to_contain_text([re.compile("tapes/2.*box 7"), "Oslo"])
    expect(listed.first.locator("img")).not_to_have_js_property("naturalWidth", 0)

    listed.first.get_by_role("link", name="a.mp4", exact=True).click()
    user.click("Edit metadata")
    page.get_by_role("button", name="Remove this key").first.click()
    page.get_by_label("Key", exact=True).last.fill("recorded")
    user.click("Save")
    expect(page.get_by_role("dialog")).to_contain_text("“recorded” has no value")
    page.get_by_label("Value").nth(1).fill("1987-05-03")
    user.click("Save")
    expect(page.locator(".entry time").first).to_have_attribute("datetime", re.compile("^1987"))
    [edited] = user.collection.videos.list(search="1987-05")
    assert len(edited.metadata) == 2


def test_the_address_keeps_the_search_the_order_and_the_page(user, page):
    user.collection.ingest([f"/tapes/{n:03}.mp4" for n in range(120)], wait=False)
    user.visit("footage?sort=name-reversed")
    listed = page.locator(".library > li")

    page.get_by_label("Search the videos").fill("/0")
    expect(listed.first).to_contain_text("099.mp4")
    page.get_by_role("link", name="Next").click()
    expect(listed.first).to_contain_text("049.mp4")
    expect(page.get_by_role("link", name="Next")).to_have_count(0)
    page.go_back()
    expect(listed.first).to_contain_text("099.mp4")

    page.get_by_label("Search the videos").fill("<b>")
    expect(page.locator(".videos")).to_contain_text("No name, key or metadata has “<b>”")


def test_what_is_dropped_twice_is_stored_once(user, page, tiny, tmp_path):
    tiny("tapes/deep/a.mp4")
    (tmp_path / "tapes/empty.mp4").touch()
    user.visit("footage")
    devtools, uploads = page.context.new_cdp_session(page), page.locator(".uploads")

    def drop(path):
        dragged = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            devtools.send(
                "Input.dispatchDragEvent", {"type": step, "data": dragged, "x": 500, "y": 600}
            )

    drop(tmp_path / "tapes")
    expect(uploads).to_contain_text(re.compile(r"1 file uploaded.*\(empty\): tapes/empty.mp4"))
    drop(tiny("copy.mp4"))

    expect(uploads).to_contain_text("Here already: copy.mp4, as a.mp4")
    assert files_in(user.collection.store.upload_folder) == ["tapes/deep/a.mp4"]


def test_uploads_run_side_by_side_and_leave_nothing_when_cancelled(user, page, tiny):
    paths = [pad(tiny(f"{n}.mp4", n), PART_BYTES) for n in range(4)]
    folder, rows = user.collection.store.upload_folder, page.locator(".uploads li")
    Line(page)
    user.visit("footage")

    choose(page, *paths)

    expect(rows).to_contain_text(["1 MiB of", "1 MiB of", "1 MiB of", "Waiting"])
    rows.first.get_by_role("button", name="Pause").click()
    expect(rows).to_contain_text(["Paused at", "MiB of", "MiB of", "1 MiB of"])
    user.click("Cancel all")
    expect(rows).to_have_count(0)
    eventually(lambda: page.wait_for_timeout(1) or not files_in(folder))  # Routes need the wait.
    assert (user.collection.jobs.list(), page.evaluate("localStorage.length")) == ([], 0)


def test_an_upload_goes_on_after_faults_and_a_reload_from_where_it_was(user, page, tiny):
    path, row = pad(tiny("a.mp4"), PART_BYTES), page.locator(".uploads li")
    line = Line(page)
    user.visit("footage")
    line.later = lambda route: route.abort()
    describe(page, "box", "7")
    choose(page, path)
    expect(row).to_contain_text("cannot be reached. Trying again")
    line.later = lambda route: route.fulfill(status=502)
    expect(row).to_contain_text("status 502")
    line.later = lambda route: route.fulfill(status=403, json={"detail": "No."})
    expect(row).to_contain_text("No.")
    line.later = lambda route: route.abort()
    user.click("Retry")
    expect(row).to_contain_text("Trying again")

    page.on("dialog", lambda leaving: leaving.accept())
    page.reload()
    expect(row).to_contain_text("Stopped at 1 MiB")
    line.open()
    choose(page, path, tiny("not begun.mp4", 1))

    expect(page.locator(".uploads")).to_contain_text("2 files uploaded")
    assert (line.offsets.count(0), set(line.offsets)) == (2, {0, PART_BYTES})
    user.do_the_jobs()
    assert [video.metadata for video in user.collection.videos.list()] == [{"box": "7"}] * 2
    [kept] = user.collection.store.upload_folder.glob("*/a.mp4")
    assert kept.read_bytes() == path.read_bytes()


def test_all_failures_are_dismissed_at_once(user, page, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.mp4").write_text(f"Not footage: {name}")
    user.visit("footage")
    choose(page, *tmp_path.glob("?.mp4"))
    expect(page.locator(".uploads")).to_contain_text("2 files uploaded")
    user.do_the_jobs()

    page.locator(".failures").get_by_role("button", name="Dismiss all").click()
    user.click("Dismiss all")

    expect(page.locator(".failures")).to_have_count(0)
    assert files_in(user.collection.store.upload_folder) == []


def test_the_player_explains_the_lane_that_was_clicked_and_bins_its_moment(
    page, yard, take, without_neural
):
    moment = min(yard.moments("ball", video=take), key=lambda it: it.start_s)
    other = next(it.name for it in yard.concepts.list() if it.name != "ball")
    with running(yard) as url:
        user, deck = User(page, yard, url), page.get_by_label("Player")
        user.visit(f"video?id={moment.video_id}&concept={other}&t=1&in=1&out=2.5")
        user.click("Add range to bin")
        expect(page.locator(".toast")).to_contain_text("pick 1")
        expect(deck.locator(".score")).to_contain_text(other)

        lane = page.get_by_role("img", name="ball:")
        lane.click(position={"x": lane.bounding_box()["width"] * moment.start_s / 70, "y": 5})
        user.press("Space", "ArrowDown", "ArrowUp")

        expect(deck.locator(".score")).to_contain_text("ball")
        user.click("Add moment to bin")
        expect(page.locator(".toast")).to_contain_text("pick 2")
    picks = [(it.start_s, it.end_s, it.concept) for it in yard.bins.picks("Selects")]
    assert picks == [(1, 2.5, None), (moment.start_s, moment.end_s, "ball")]
