"""What a key labels, in a browser whose requests are held back or lost."""

import re
from urllib.parse import quote_plus

from playwright.sync_api import expect

from tests.web.user import short_pages


def test_a_key_past_the_end_of_a_list_overwrites_nothing(user, page, fresh):
    user.visit(f"shots?concept={fresh}")
    user.press(*["ArrowDown"] * 9)
    last = user.cursor()

    user.press("y", "n", "n")
    expect(page.locator(".toast")).to_contain_text("No unlabelled shot follows")
    assert user.saved(fresh) == {last: True}

    user.press("ArrowLeft", "n")
    assert user.saved(fresh) == {last: False}


def test_a_slow_next_page_takes_no_label_and_never_mixes_two_rankings(user, page):
    name = user.new_concept()
    short_pages(page)
    cursors = [quote_plus(shot.cursor) for shot in user.collection.top(name, 8)[3::4]]
    release_second, release_third = (user.hold(f"ranking.*={re.escape(it)}$") for it in cursors)
    user.visit(f"concept?concept={name}")
    user.press(*["ArrowRight"] * 3)
    expected = user.saved(name) | {user.cursor(): True}

    user.press("y", "n")
    release_second()
    expect(page.locator(".tile")).to_have_count(8)
    user.press("n")
    assert user.saved(name) == expected
    assert user.cursor() == user.shots()[4][0]

    user.collection.train(name)
    release_third()
    user.look_again()
    expect(user.notices).to_contain_text("These shots are from version 1")
    assert len(user.shots()) == 8


def test_a_key_labels_no_shot_that_is_out_of_sight(user, page, fresh):
    user.visit(f"shots?concept={fresh}")
    first = user.cursor()
    page.evaluate("scrollTo(0, 10000)")

    user.press("y")
    expect(page.locator(".current")).to_be_in_viewport()
    user.press("n")

    assert user.saved(fresh) == {first: False}


def test_letters_that_are_meant_for_a_search_label_nothing(user, page):
    before = user.saved("snow")
    user.visit("concept?concept=snow")
    user.press("Space", "/", *"sunny")
    expect(page.get_by_role("searchbox")).to_have_value("sunny")

    release = user.hold("ranking")
    page.get_by_role("link", name="Ranking").click()
    expect(page.locator("main")).to_have_attribute("aria-busy", "true")
    user.press("n", "/", *"su")
    release()
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    user.press(*"nny", "Enter")

    expect(page).to_have_url(f"{user.url}/#/shots?text=sunny")
    assert user.saved("snow") == before


def test_undo_keeps_to_the_concept_and_shows_the_shot(user, page, fresh):
    user.visit(f"shots?concept={fresh}")
    labelled = user.cursor()
    user.press("y")
    user.visit("concept?concept=snow")
    user.press("u")
    expect(page.locator(".toast")).to_contain_text("no snow label to undo")

    another = next(shot_id for shot_id, _ in user.shots() if shot_id != labelled)
    user.visit(f"video?shot={another}&concept={fresh}")
    user.press("u")
    assert labelled in page.locator("dialog img").get_attribute("src")
    assert user.saved(fresh) == {labelled: True}
    with page.expect_response(lambda it: it.request.method == "DELETE"):
        user.click("Undo")
    assert user.saved(fresh) == {}


def test_labels_and_undos_that_fail_show_what_the_server_has(user, page, fresh):
    user.visit(f"shots?concept={fresh}")
    first, second, *_ = (shot_id for shot_id, _ in user.shots())
    release = user.hold("labels$")
    user.press("y")
    expect(page.locator(".saving")).to_have_count(1)
    release()
    assert user.saved(fresh) == {first: True}

    restore = user.lose("labels")
    user.press("n")
    expect(user.notices).to_contain_text("was not saved")
    user.press("u")
    expect(user.notices).to_contain_text("was not undone")
    assert user.saved(fresh) == {first: True}
    assert [page.locator(it).count() for it in (".tile.right", ".tile.wrong")] == [1, 0]

    restore()
    user.press("u")
    assert user.saved(fresh) == {}

    # Only the answer is lost.
    page.route("**/api/labels", lambda route: (route.fetch(), route.abort()))
    user.press("ArrowRight", "n")
    assert user.saved(fresh) == {second: False}
    expect(page.locator(".tile.wrong")).to_have_count(1)


def test_a_page_follows_a_rename_and_revives_no_removed_concept(user, page, fresh):
    user.visit(f"shots?concept={fresh}")
    user.press("y")
    assert len(user.saved(fresh)) == 1

    user.collection.concepts.rename(fresh, renamed := f"{fresh}-renamed")
    user.press("y")
    assert len(user.saved(renamed)) == 2
    user.look_again()
    expect(page.get_by_label("Label as")).to_have_value(renamed)
    assert page.url.endswith(renamed)

    user.collection.concepts.remove(renamed)
    user.press("y")
    expect(user.notices).to_contain_text("was not saved")
    assert not [it for it in user.collection.concepts.list() if fresh in it.name]


def test_a_new_concept_asks_before_it_joins_one_of_its_name(user, page):
    name = user.new_concept()
    before = user.saved(name)
    user.visit(f"concept?concept={name}")
    user.press("ArrowRight", "ArrowRight", "x")
    example = user.cursor()
    user.click("New concept")
    page.get_by_label("Name").fill(name.upper())
    user.press("Enter")
    expect(page.locator("dialog .fault")).to_contain_text(f"“{name}” already")
    assert user.saved(name) == before

    page.get_by_label(f"Add to {name}").check()
    user.click("Create")
    expect(user.notices).to_contain_text("Training")
    assert user.saved(name) == before | {example: True}
