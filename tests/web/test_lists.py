"""Filters, saved searches, bins and the viewer, in a browser."""

import re
import shutil

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect

from shotrank import Collection
from tests.services import eventually
from tests.web.tapes import make_tape
from tests.web.user import NUMBERS, User, running, short_pages

PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def site(trained_home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    tape = make_tape(folder / "tapes" / "tape.mov", 0, "01:00:00:00")
    noise = np.random.default_rng(0).integers(0, 255, (9, 12, 3), np.uint8)
    PIL.Image.fromarray(noise).resize((1200, 900)).save(photo := tape.with_name("scan.tif"))
    with Collection(shutil.copytree(trained_home, folder / "home"), concurrency=0) as collection:
        collection.ingest(tape, id="T-1", meta={"Place": "<b>Oslo</b>"})
        collection.ingest(photo)
        with running(collection) as url:
            yield collection, url


@pytest.fixture
def user(page, site, without_neural):
    collection, url = site
    yield User(page, collection, url)
    for each in collection.bins.list():
        collection.bins.remove(each.name)


@pytest.fixture
def phone(user, browser):
    with browser.new_context(**PHONE) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        yield User(page, user.collection, user.url)
    assert not faults


def ids(results):
    return [each.shot_id for each in results]


def await_shots(user, expected):
    eventually(lambda: [shot_id for shot_id, _ in user.shots()] == ids(expected))


def await_bin(user, *stretches, name="Selects"):
    def holds():
        picks = user.collection.bins.picks(name)
        return [(it.shot_id, round(it.start_s, 3), round(it.end_s, 3)) for it in picks]

    eventually(lambda: holds() == list(stretches), ignoring=Exception)


def whole(shot):
    return shot.shot_id, shot.start_s, shot.end_s


def test_filters_live_in_the_address_and_go_with_the_export(user, page):
    top = user.collection.top
    short_pages(page)
    user.visit("concept?concept=snow")
    user.press("f")
    page.get_by_label("Longer than").fill("2")
    page.get_by_label("Metadata key").fill("place")
    expect(page.locator("#values-0 option")).to_have_attribute("value", "<b>Oslo</b>")
    user.click("Apply")
    expect(page.locator("dialog .fault").last).to_contain_text("Give a value")
    page.get_by_label("Metadata value").fill("<b>Oslo</b>")
    page.get_by_label("One shot for each video").check()
    user.click("Apply")
    await_shots(user, top("snow", longer=2, one_per_video=True))
    expect(page.locator(".chip")).to_contain_text(["place: <b>Oslo</b>", "Longer", "One for each"])

    page.get_by_label("Remove the filter: One for each").click()
    await_shots(user, three := top("snow", longer=2))
    page.reload()
    await_shots(user, three)
    user.click("Export")
    with page.expect_download() as download:
        user.click("Download")
    exported = download.value.path().read_text()
    assert sorted(set(re.findall(r"\w{24}_\d+_\d+", exported))) == sorted(ids(three))

    page.go_back()
    await_shots(user, three[:1])
    page.get_by_role("link", name="Clear all").click()
    await_shots(user, top("snow", 100))


def test_a_filter_that_cannot_be_used_says_why_and_can_be_removed(user, page):
    for address, words in [
        ("shots?since=soon", "Cannot read 'soon' as a time"),
        ("shots?with=unicorn", "There is no concept 'unicorn'."),
        ("concept?concept=snow&video=nowhere", "No video has"),
        ("concept?concept=snow&longer=999", "Nothing is found"),
    ]:
        user.visit(address)
        expect(page.locator(".empty")).to_contain_text(words)
        expect(page.locator("main")).not_to_contain_text("shotrank")
        page.get_by_label("Remove the filter").click()
        expect(page.locator(".tile").first).to_be_visible()


def test_a_search_is_steered_by_its_results_and_saved(user, page):
    example = user.collection.top("snow", 1)[0].shot_id
    found = user.collection.similar(example, 100)
    liked, unliked = found[-1].shot_id, found[0].shot_id
    user.visit("shots")
    user.visit(f"shots?like={example}&fold=true")
    page.get_by_label("Remove the filter").click()
    await_shots(user, found)
    page.locator(".tile", has=page.locator(f"[src*='{liked}']")).get_by_label("More like").click()
    expect(page.locator(".chip")).to_have_count(1)
    page.locator(".tile", has=page.locator(f"[src*='{unliked}']")).get_by_label("Less like").click()
    steered = user.collection.similar(example, 100, like=[liked], unlike=[unliked])
    assert ids(steered) != ids(found)
    await_shots(user, steered)

    def names():
        return [each.name for each in user.collection.saved_searches.list()]

    for _ in range(2):
        user.click("Saved searches")
        page.get_by_label("Save this search").fill("../Snow <i>")
        user.press("Enter")
        eventually(lambda: names() == ["../Snow <i>"])
    page.get_by_label("Replace").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("dialog")).to_have_count(0)

    user.visit("concept?concept=bounce")
    user.click("Saved searches")
    user.click("Rename ../Snow")
    page.get_by_label("New name").fill("Winter")
    user.press("Enter")
    user.click("Delete Winter")
    eventually(lambda: names() == [])
    page.locator("dialog").get_by_role("button", name="Undo").click()
    page.get_by_role("link", name="Winter").click()
    await_shots(user, steered)


def test_back_returns_to_the_scroll_and_the_cursor_and_closes_the_viewer(phone):
    page = phone.page
    short_pages(page)
    phone.visit("")
    phone.visit("shots")
    for count in range(4, 24, 4):
        page.locator(".frame").nth(count - 1).scroll_into_view_if_needed()
    page.locator(".frame").nth(19).tap()
    expect(page.locator(".viewer")).to_be_visible()
    before = page.evaluate("scrollY"), phone.cursor()
    assert before[0] > 1000

    page.go_back()
    expect(page.locator(".viewer")).to_have_count(0)
    assert (page.evaluate("scrollY"), phone.cursor()) == before

    page.locator(".frame").nth(19).tap()
    page.locator(".viewer").get_by_role("link", name="Video").tap()
    expect(page.locator(".timeline")).to_be_visible()
    page.go_back()
    expect(page.locator("h1")).to_have_text("Shots")
    assert (page.evaluate("scrollY"), phone.cursor()) == before

    # The entry that the viewer left behind takes no Back of its own.
    page.evaluate("history.back()")
    expect(page.locator("h1")).to_have_text("Concepts")


def test_the_viewer_stays_still_and_in_sight_on_a_phone(phone):
    page, name = phone.page, f"fresh{next(NUMBERS)}"
    phone.visit("shots?order=recent")
    page.get_by_label("Label as").fill(name)
    page.locator(".frame").first.tap()
    expect(page.locator(".viewer")).to_contain_text(f"Labelling a new concept, {name}")
    expect(page.locator("kbd:visible")).to_have_count(0)

    # It is a photo, and videos follow.
    onward = page.get_by_role("button", name="Next")
    for size in [{"width": 375, "height": 667}, {"width": 667, "height": 375}]:
        page.set_viewport_size(size)
        place = onward.bounding_box()
        for _ in range(2):
            expect(page.locator(".detectors")).to_be_attached()
            assert onward.bounding_box() == place
            onward.tap()
            assert onward.bounding_box() == place
        for part in onward, page.locator(".viewer .screen"), page.locator(".viewer .yes"):
            expect(part).to_be_in_viewport(ratio=1)


def test_the_viewer_pauses_and_shows_the_catalogue_and_a_photo_itself(user, page):
    user.visit("shots?order=recent")
    user.press("Space")
    expect(page.locator(".photo")).to_have_js_property("naturalWidth", 1200)

    user.press("ArrowRight")
    expect(page.locator(".catalogue")).to_contain_text(re.compile(r"T-1.*Ingested.*<b>Oslo</b>"))
    for paused in False, True, False:
        expect(page.locator("video")).to_have_js_property("paused", paused)
        user.press("Space")


def test_picks_are_made_and_undone_in_lists_and_in_the_viewer(user, page):
    first, second, third = user.collection.top("snow", 3)
    user.visit("concept?concept=snow")
    user.press("b", "ArrowRight", "b", "b", "ArrowRight", "Space", "b")
    await_bin(user, whole(first), whole(third))
    expect(page.locator(".viewer .keep")).to_have_attribute("aria-pressed", "true")
    assert {pick.concept for pick in user.collection.bins.picks("Selects")} == {"snow"}

    user.press("z", "z")
    await_bin(user, whole(first), whole(second))
    user.press("z", "Escape")
    await_bin(user, whole(first))
    user.visit("shots")
    expect(page.locator(".binned img")).to_have_attribute("src", re.compile(first.shot_id))

    user.click("Change the bin")
    page.get_by_label("A new bin").fill("B/roll?")
    user.press("Enter")
    expect(page.locator(".binned")).to_have_count(0)
    restore = user.lose("picks")
    user.press("ArrowRight", "b")
    expect(page.locator(".toast")).to_contain_text("cannot be reached")
    restore()
    user.press("b")
    expect(page.locator(".badge")).to_contain_text("B/roll?1 pick")

    page.get_by_role("link", name="Bins").click()
    row = page.locator(".bins li", has_text="B/roll?")
    row.get_by_role("button", name="Rename").click()
    page.get_by_label("Name", exact=True).fill("Cutaways")
    user.press("Enter")
    expect(page.locator(".bins li", has_text="Cutaways")).to_contain_text("Picks go here")
    page.locator(".bins li", has_text="Cutaways").get_by_role("button", name="Delete").click()
    user.click("Delete")
    expect(page.locator(".bins li", has_text="Selects")).to_contain_text("Picks go here")
    assert [each.name for each in user.collection.bins.list()] == ["Selects"]


def test_a_bin_is_reordered_and_trimmed_beyond_a_shot_and_all_is_undone(user, page):
    a, b, c = shots = [whole(shot) for shot in user.collection.videos.shots("T-1")]
    for shot_id, *_ in shots:
        user.collection.bins.add("Selects", shot_id)
    user.visit("bin?bin=selects")
    rows = page.locator(".picks > li")

    rows.nth(0).drag_to(rows.nth(2))
    await_bin(user, b, c, a)
    expect(rows.nth(2)).to_have_class("current")
    user.press("[", "[")
    expect(rows.nth(0)).to_have_class("current")
    user.press("ArrowDown", "Delete")
    expect(rows).to_have_count(2)
    await_bin(user, a, c)
    rows.nth(0).get_by_label("Move later").click()
    await_bin(user, c, a)

    page.get_by_label("Trim pick 2").click()
    expect(page.locator(".trimmer .time")).to_have_text("0:03.96")  # It has played to its end.
    user.press(*"llllll")
    expect(page.locator(".trimmer .time")).to_have_text("0:09.96")
    user.press("ArrowRight", "ArrowRight", "o")
    await_bin(user, c, (a[0], 0, 10.08))
    page.get_by_label("In, in seconds").fill("5.01")
    user.press("Enter")
    await_bin(user, c, (b[0], 5, 10.08))

    user.press("Escape", *"zzzzzzz")
    await_bin(user, a, b, c)
