"""The main path in a second browser."""

import re
from pathlib import Path

from tests.footage import read_rows
from tests.services import eventually
from tests.serving import firefox
from tests.web.tapes import make_tape
from tests.web.user import running


def test_from_an_upload_to_an_exported_bin_in_firefox(trained, without_neural, tmp_path):
    from selenium.common import WebDriverException
    from selenium.webdriver import ActionChains, Keys

    tape = make_tape(tmp_path / "tape.mov", 0, "01:00:00:00")

    with running(trained) as url, firefox(downloads=tmp_path) as driver:
        faults = []
        driver.script.add_javascript_error_handler(faults.append)

        def until(condition):
            return eventually(condition, ignoring=WebDriverException)

        def find(selector):
            return until(lambda: driver.find_element("css selector", selector))

        def says(selector, text):
            until(lambda: re.search(text, find(selector).get_property("textContent")))

        def click(text):
            named = f"(//a | //button)[starts-with(., '{text}')]"
            until(lambda: driver.find_elements("xpath", named)[-1:])[0].click()

        def press(*keys):
            ActionChains(driver).send_keys(*keys).perform()

        def do_the_jobs():
            trained.jobs.wait([job.id for job in trained.jobs.list()])

        driver.set_window_size(1200, 900)
        driver.get(f"{url}/#/footage")
        find("[aria-label='Choose videos or photos']").send_keys(str(tape))
        says(".uploads", "1 file uploaded")
        do_the_jobs()

        driver.get(f"{url}/#/concept?concept=snow")
        says("h1", "snow")
        press("f")
        find("[name=longer]").send_keys("2", Keys.ENTER)
        says(".filters", "Longer than 2 s")
        best, second, _ = trained.top("snow", longer=2)
        press("y", Keys.ARROW_LEFT, " ")
        until(lambda: find("video").get_property("currentTime") > 0.2)
        press(" ")
        assert find("video").get_property("paused")
        press("b", Keys.ARROW_RIGHT, "b")
        says(".badge", "2 picks")
        driver.back()
        until(lambda: not driver.find_elements("css selector", "dialog"))
        assert driver.current_url.endswith("longer=2")
        assert trained.browse.verdicts("snow", [best.shot_id]) == {best.shot_id: True}

        click("Selects")
        says("h1", "Selects")
        press("]")
        says(".picks .current .place", "2")
        press(" ")
        says(".trimmer .time", f"{best.end_s - 0.04:05.2f}")
        press("j", "o", Keys.ESCAPE)
        says(".picks .current", "3.00 s")
        click("Export")
        click("Download")
        rows = until(lambda: (file := tmp_path / "Selects.csv").exists() and read_rows(file))

    assert [(Path(it["source"]).name, float(it["start_s"]), float(it["end_s"])) for it in rows] == [
        (tape.name, second.start_s, second.end_s),
        (tape.name, best.start_s, best.end_s - 1),
    ]
    assert not faults
