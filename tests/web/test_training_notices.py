"""What pages say of trainings and of accuracy, while jobs end when a test wants."""

from playwright.sync_api import expect

from shotrank.jobs.runner import Runner
from tests.web.user import is_post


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
