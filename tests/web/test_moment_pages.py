"""Long takes in a browser: their cards, their timeline, the threshold, and alerts."""

import re

import pytest
from fastapi.encoders import jsonable_encoder
from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.receiver import Receiver
from tests.services import eventually
from tests.web.user import User, running


@pytest.fixture
def user(page, yard, without_neural):
    with running(yard) as url:
        yield User(page, yard, url)
        page.close()  # Before its requests fail.


def labelled(user, take):
    expect(user.page.locator(".saving")).to_have_count(0)
    said = user.collection.browse.range_labels(str(take))
    return [(it.concept, it.positive, round(it.start_s, 1), round(it.end_s, 1)) for it in said]


def await_clip(page, seconds):
    length = "video => video.duration"
    eventually(lambda: page.locator("video").evaluate(length) == pytest.approx(seconds, abs=0.11))


def test_a_card_plays_and_labels_what_it_shows(user, page, yard, take):
    [best] = [it for it in yard.top("ball", 100) if it.source == str(take) and it.start_s == 0]
    peak = round(best.peak_start_s, 1), round(best.peak_end_s, 1)
    user.visit("concept?concept=ball")
    card = page.locator(f".tile:has(img[src*='{best.shot_id}'])")
    expect(card.locator(".present")).to_be_visible()

    card.locator(".frame").click()
    await_clip(page, peak[1] - peak[0])
    user.press("n")
    assert labelled(user, take) == [("ball", False, *peak)]

    user.press("Escape")
    page.reload()
    expect(card).to_contain_class("wrong")
    card.locator(".frame").click()
    user.click("Whole shot")
    expect(page.get_by_label("Part of the shot")).to_contain_text("Part 3 of 3")
    user.press("y")
    assert labelled(user, take)[1:] == [("ball", True, 0, 60)]
    user.press("u")
    expect(card).to_contain_class("wrong")


def test_each_moment_of_a_shot_is_judged_by_itself(user, page, yard, take):
    moments = sorted(yard.moments("ball", video=take), key=lambda it: it.start_s)
    user.visit("concept?concept=ball&tab=moments")
    expect(page.locator(".tile")).to_have_count(len(yard.moments("ball")))
    own = page.locator(".tile", has_text=take.name)
    first, second = (own.filter(has_text=at) for at in ("0:12", "0:30"))

    first.hover()
    first.get_by_label("Right", exact=True).click()
    user.look_again()

    expect(first).to_contain_class("right")
    second.scroll_into_view_if_needed()
    expect(second).to_contain_class("right-elsewhere")
    assert labelled(user, take) == [("ball", True, 12, round(moments[0].end_s, 1))]


def test_a_range_is_marked_with_two_keys_labelled_and_undone(user, page, yard, take):
    user.visit(f"video?id={yard.videos.get(take).video_id}")
    lane, clock = page.get_by_label("ball: 3 moments"), page.locator(".deck .time")

    lane.click(position={"x": lane.bounding_box()["width"] * 18.5 / 70, "y": 9})
    expect(clock).to_contain_text(re.compile(r"0:2\d"))  # It has played on into the next part.
    user.press("Space", "ArrowDown")
    expect(clock).to_have_text("0:30.0")
    user.press("y")
    expect(page.locator(".toast")).to_contain_text("First mark")
    user.press("i", "ArrowRight", "ArrowRight", "o", "y")
    page.keyboard.type("ball\n")  # The page asks for a concept, and keeps the range meanwhile.
    expect(page.locator(".deck")).to_contain_text("Labelling ball")
    user.press("y")
    expect(lane.locator(".yes")).to_have_count(1)
    assert labelled(user, take) == [("ball", True, 30, 32)]

    user.press("u")
    expect(lane.locator(".yes")).to_have_count(0)
    user.press("n", "+")
    expect(lane.locator(".no")).to_have_count(1)
    expect(page.locator(".ruler")).to_contain_text("0:30.0")
    assert labelled(user, take) == [("ball", False, 30, 32)]

    user.click("Remove the label")
    expect(lane.locator(".no")).to_have_count(0)
    user.press("Escape", "n")
    assert labelled(user, take) == [("ball", False, 0, 60)]


def test_a_threshold_is_tried_before_it_is_set(user, page, yard):
    before = yard.concepts.get("ball").threshold
    user.visit("concept?concept=ball&tab=threshold")
    expect(page.locator(".decisions")).to_contain_text("recall")

    page.get_by_label("Try a threshold").fill("0")
    expect(page.locator(".divide")).to_have_text("29 shots at 0.000 or above. Not set yet.")
    assert yard.concepts.get("ball").threshold == before
    user.click("Set threshold")
    expect(page.locator(".decisions")).to_have_text("Precision 0.33 (3 of 9), recall 1.00 (3 of 3)")
    assert yard.concepts.get("ball").threshold == 0

    page.get_by_label("or a precision of").fill("0.9")
    user.press("Enter")
    expect(page.locator(".threshold")).to_contain_text("for a precision of 0.9")
    user.click("Back to the default")
    expect(page.locator(".threshold")).to_contain_text("the model's own")
    assert yard.concepts.get("ball").asked_precision is None


def test_a_search_says_when_nothing_matches(user, page, yard):
    """The answer is made here, since a real one needs a network's weights."""
    matches = [jsonable_encoder(it) | {"present": False} for it in yard.top("ball", 3)]
    page.route("**/api/search?*", lambda it: it.fulfill(json={"job_id": None, "matches": matches}))
    user.visit("shots")

    user.visit("shots?text=a+unicorn")
    expect(page.locator("main")).to_contain_text("Nothing matches")
    matches[0]["present"] = True
    user.visit("shots?text=a+ball")
    expect(page.locator("main")).to_contain_text("Found in 1 shot.")
    expect(page.locator(".present")).to_have_count(1)


def test_a_rule_is_added_retried_and_removed(user, page, open_collection, tiny):
    user.visit("alerts")
    expect(page.locator("main")).to_contain_text("SHOTRANK_ALERT_HOSTS")

    with Receiver(lambda request: 500) as receiver:
        collection = open_collection(alert_hosts=receiver.host, concurrency=0)
        with running(collection) as user.url:
            user.visit("alerts")
            user.click("New rule")
            page.get_by_label("When").select_option(label="A video is done")
            page.get_by_label("Webhook").fill(receiver.url)
            user.press("Enter")
            secret = user.notices.locator("code").inner_text()

            collection.ingest(tiny("gate.mp4"))
            user.look_again()
            expect(page.locator(".failures")).to_contain_text("500")
            receiver.answer = lambda request: 204
            with page.expect_response("**/retry"):
                user.click("Retry")
            collection.alerts.retry()  # This server has no worker to send it.
            [taken] = (it for it in receiver.requests if it.status == 204)
            assert Webhook(secret).verify(taken.body, taken.headers)["type"] == "video.done"

            user.click("Remove")
            user.click("Remove")
            expect(page.locator("main")).to_contain_text("No rules yet")
    assert collection.alerts.list() == []
