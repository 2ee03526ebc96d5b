"""What pages say of footage, imports and the session, and what they offer."""

import re
from pathlib import Path

from playwright.sync_api import expect

from shotrank.store import workers
from tests.footage import make_clip, write_rows
from tests.web.user import TOKEN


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


def test_a_read_only_token_is_offered_nothing_that_it_would_be_refused(user, page):
    collection, [shot] = user.collection, user.collection.top("snow", 1)
    collection.bins.add("kiosk", shot.shot_id)
    collection.jobs.cancel([collection.cleanup(wait=False)])
    token = collection.tokens.add("kiosk", read_only=True)
    page.request.post(f"{user.url}/api/session", data={"token": token.secret})
    concept = (f"concept?concept=snow&tab={tab}" for tab in ("ranking", "threshold", "models"))
    offered = set()

    def look():
        names = "all => all.map((it) => it.ariaLabel ?? it.firstChild.textContent)"
        offered.update(page.locator("button:not(.frame):visible").evaluate_all(names))

    for address in "", *concept, "shots", "bins", "bin?bin=kiosk", "footage", "alerts":
        user.visit(address)
        look()
    user.visit(f"video?id={shot.video_id}&concept=snow&t=0")
    look()
    user.press("Escape", "Space")
    expect(page.locator(".viewer")).to_be_visible()
    look()

    playing = {"Play", "Play all", "Unmute", "Previous", "Next", "Close", "Zoom in", "Zoom out"}
    others = {"Filter", "Saved searches", "Export", "Download labels", "Sign out"}
    assert offered - playing - {"Measure"} == others  # That one shows until an AP has come.
