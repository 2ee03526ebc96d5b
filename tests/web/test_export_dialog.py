import zipfile

from playwright.sync_api import expect

from shotrank.jobs.runner import Runner
from tests.sql import query
from tests.web.user import User, running


def test_a_long_export_outlasts_a_reload_and_can_be_cancelled(page, trained, without_neural):
    def start():
        user.click("Export")
        page.get_by_label("Format").select_option("clips")
        page.get_by_role("spinbutton", name="Shots").fill("2")
        user.click("Download")
        expect(user.notices).to_contain_text("Waiting for a worker to export snow.zip")

    trained.labels.add(trained.top("snow", 1)[0].shot_id, "snow", positive=False)
    with running(trained) as url:
        user = User(page, trained, url)
        user.visit("concept?concept=snow")
        start()
        user.click("Cancel")
        expect(user.notices).not_to_contain_text("snow.zip")
        assert not query(trained, "SELECT * FROM exports")

        start()
        page.reload()
        expect(user.notices).to_contain_text("snow.zip")
        with page.expect_download() as download:
            Runner(trained.store).run_next(["training"])

        expect(user.notices).to_contain_text("Left out 1 shot that is marked wrong")
        with zipfile.ZipFile(download.value.path()) as archive:
            assert [name[:9] for name in archive.namelist()] == ["snow_0002", "snow_0003"]
