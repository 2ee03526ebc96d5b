"""What a key acts on and what a page says, in a browser whose requests are held back or lost.

The tests share one server, which does no jobs. A test does them when it wants one to end.
"""

import re
import shutil
from pathlib import Path
from urllib.parse import quote_plus

import pytest
from playwright.sync_api import expect

from shotrank import Collection
from shotrank.jobs.runner import Runner
from shotrank.store import workers
from tests.footage import make_clip, write_rows
from tests.web.user import NUMBERS, User, is_post, running, short_pages

TOKEN = "correct-horse-battery-staple"


@pytest.fixture(scope="module")
def site(trained_home, tmp_path_factory):
    home = shutil.copytree(trained_home, tmp_path_factory.mktemp("site") / "home")
    allowed = tmp_path_factory.mktemp("allowed")
    with (
        Collection(home, token=TOKEN, ingest_folders=[str(allowed)]) as collection,
        running(collection) as url,
    ):
        yield collection, url


@pytest.fixture
def user(page, site, without_neural):
    collection, url = site
    page.request.post(f"{url}/api/session", data={"token": TOKEN})
    yield User(page, collection, url)
    collection.jobs.cancel()
    for job in collection.jobs.list("failed"):
        collection.jobs.dismiss(job.id)


@pytest.fixture
def fresh():
    """A name that no concept has."""
    return f"fresh{next(NUMBERS)}"


def test_the_end_of_a_training_moves_nothing_until_the_user_asks(user, page):
    name = user.new_concept()
    user.visit(f"concept?concept={name}")
    user.press(*["ArrowRight"] * 3)
    shots, watched = user.shots(), user.cursor()
    user.start_training()
    user.press("Space")
    expect(page.locator(".viewer")).to_contain_text(f"Labelling {name}")

    user.do_the_jobs()
    expect(user.notices).to_contain_text("These shots are from version 1")
    expect(page.locator(".viewer")).to_be_visible()
    assert (user.shots(), user.cursor()) == (shots, watched)
    before = user.saved(name)
    user.press("n", "Escape")
    assert user.saved(name) == before | {watched: False}

    user.click("Export")
    user.click("Download")
    expect(page.locator("dialog .fault")).to_contain_text("now ranks by version 2, not 1")
    user.press("Escape", "s")
    expect(user.notices).not_to_contain_text("These shots")
    user.click("Export")
    with page.expect_download() as download:
        user.click("Download")
    assert download.value.suggested_filename == f"{name}.csv"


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


def test_a_training_outlasts_a_reload_and_failed_polls(user, page):
    name = user.new_concept(wait=False)
    user.visit(f"concept?concept={name}")
    expect(user.notices).to_contain_text(f"Training {name}")
    expect(page.locator("main")).to_contain_text("when training ends")

    restore = user.lose("jobs/")
    expect(user.notices).to_contain_text("Its progress is not known")
    user.do_the_jobs()
    restore()

    expect(user.notices).to_contain_text(f"{name} now ranks by version 1")
    expect(page.locator(".tile").first).to_be_visible()


def test_retraining_during_a_training_queues_one_more(user, page):
    name = user.new_concept()
    user.visit(f"concept?concept={name}")
    user.start_training()
    Runner(user.collection.store).run_next(["training"])  # It has now read the labels.

    user.press("ArrowRight", "y")
    user.start_training()
    user.press("r")

    expect(page.locator(".toast")).to_contain_text("waiting its turn already")
    assert [training.concepts for training in user.collection.trainings()] == [[name], [name]]


def test_preparing_to_search_ends_in_its_failure_or_in_an_offer(user, page, tmp_path):
    user.visit("shots")
    user.press("m")
    expect(page.locator("main")).to_contain_text("One moment")
    user.collection.jobs.cancel()
    expect(page.locator("main")).to_contain_text("could not be prepared")
    user.click("Try again")
    expect(page.locator("main")).to_contain_text("One moment")
    user.do_the_jobs()
    expect(page.locator(".tile").first).to_be_visible()

    user.collection.ingest(make_clip(tmp_path / "late.mp4", "snow", seed=91))
    user.press("m")
    expect(page.locator("main")).to_contain_text("leaves out shots")
    user.press("ArrowRight", "Space")
    shots, watched = user.shots(), user.cursor()
    user.do_the_jobs()

    expect(user.notices).to_contain_text("More shots are searchable")
    expect(page.locator(".viewer")).to_be_visible()
    assert (user.shots(), user.cursor()) == (shots, watched)


def test_a_queue_is_not_shown_by_a_dead_server_or_a_lost_session(user, page):
    user.collection.cleanup(wait=False)
    user.visit("footage")
    queue = page.get_by_role("heading", name="Queue")
    expect(queue).to_be_visible()

    restore = user.lose("")
    user.look_again()
    expect(user.notices).to_contain_text("The server cannot be reached")
    expect(queue).to_be_hidden()
    expect(page.locator("#activity")).to_be_hidden()

    page.request.delete(f"{user.url}/api/session")
    restore()
    expect(user.notices).to_contain_text("You are signed out")
    expect(queue).to_be_hidden()

    user.click("Sign in")
    page.get_by_label("Token").fill(TOKEN)
    user.press("Enter")
    expect(queue).to_be_visible()
    expect(user.notices).to_be_empty()


def test_the_videos_follow_a_change_that_keeps_their_count(user, page, tmp_path):
    old, new = (make_clip(tmp_path / f"{n}.mp4", "snow", seed=n) for n in (92, 93))
    user.collection.ingest(old)
    user.visit("footage")
    expect(page.locator(".videos")).to_contain_text(old.name)

    release = user.hold("")
    user.collection.videos.remove(old)
    user.collection.ingest(new)
    release()
    user.look_again()

    expect(page.locator(".videos")).to_contain_text(new.name)
    expect(page.locator(".videos")).not_to_contain_text(old.name)


def test_footage_names_what_was_left_out_and_who_is_unfit(user, page):
    folder = Path(user.collection.settings.ingest_folders[0])
    make_clip(folder / "kept.mp4", "snow", seed=95)
    (folder / "notes.txt").write_text("Not footage.")
    with user.collection.store.write() as db:
        workers.check_in(db, "far-away", ["ingest"], lease_s=3600, is_service=True)
        workers.mark_unfit(db, ["far-away"], "It lacks the mount.")
    user.visit("footage")

    page.get_by_label("File, folder or URL").fill(str(folder))
    user.press("Enter")

    expect(user.notices).to_contain_text(re.compile(r"Queued 1 file.*Left out 1 .*notes\.txt"))
    expect(page.get_by_role("row", name="far-away")).to_contain_text("It lacks the mount.")
    with user.collection.store.write() as db:
        workers.check_out(db, "far-away")


def test_an_import_says_what_changed_or_why_it_failed(user, page, fresh, tmp_path):
    user.visit("footage")
    for video, outcome in [
        ("snow-0.mp4", "2 added, 0 removed"),
        ("snow-0.mp4", "Nothing changed"),
        ("snow-1.mp4", "1 added, 1 removed"),
        ("none.mp4", "mine.csv was not imported"),
    ]:
        rows = [{"path": path, "concept": fresh} for path in ("snow-3.mp4", video)]
        file = write_rows(tmp_path / "mine.csv", rows)
        page.get_by_label("Import labels").set_input_files(file)
        expect(user.notices).to_contain_text(outcome)


def test_erasing_a_video_names_the_models_that_learned_from_it(user, page, fresh, tmp_path):
    user.collection.ingest(clip := make_clip(tmp_path / "secret.mp4", "snow", seed=94))
    [shot] = user.collection.videos.shots(clip)
    user.collection.concepts.add(fresh, examples=[shot.shot_id])
    user.visit(f"video?id={shot.video_id}")
    cached = "(path) => fetch(path, {cache: 'force-cache'}).then((answer) => answer.status)"
    paths = [f"api/shots/{shot.shot_id}/{it}" for it in ("views/keyframe", "clip")]
    assert [page.evaluate(cached, path) for path in paths] == [200, 200]

    user.click("Remove")
    page.get_by_label("Erase").check()
    user.click("Remove")

    expect(user.notices).to_contain_text(f"{fresh}, version 1")
    assert [page.evaluate(cached, path) for path in paths] == [404, 404]


def test_an_ap_comes_with_its_counts_wherever_it_is_shown(user, page):
    [result] = user.collection.evaluate("sailboat")
    counts = f"{result.positives} right of {result.shots} hold-out shots, too few to trust"

    for address, place in [
        ("", "[data-concept=sailboat]"),
        ("concept?concept=sailboat", "header.page"),
        ("concept?concept=sailboat&tab=models", ".versions"),
    ]:
        user.visit(address)
        page.locator(place).evaluate("element => element.scrollIntoView()")
        expect(page.locator(place)).to_contain_text(counts)


def test_the_active_model_is_measured_on_labels_that_came_after_it(user, page):
    name = user.new_concept()
    user.visit(f"concept?concept={name}&tab=holdout")
    expect(page.locator("header.page")).to_contain_text("No AP yet")

    user.press("y", "n")
    user.saved(name)
    user.look_again()

    expect(page.locator("header.page")).to_contain_text("on 1 right of 2 hold-out shots")


def test_retraining_all_puts_its_failures_first(user, page, fresh):
    for concept in user.collection.concepts.list():
        if concept.name not in ("bounce", "sailboat", "snow"):
            user.collection.concepts.remove(concept.name)
    user.collection.labels.add(user.collection.top("snow", 1)[0].shot_id, fresh, positive=False)
    user.visit("")
    with page.expect_response(lambda it: is_post(it.request, "training")):
        user.click("Retrain all")

    user.do_the_jobs()

    lines = user.notices.locator(".failed p")
    expect(lines.first).to_contain_text("1 concept not trained")
    expect(lines.nth(1)).to_contain_text(f"{fresh} was not trained")
    expect(lines.nth(1)).to_be_in_viewport(ratio=1)
