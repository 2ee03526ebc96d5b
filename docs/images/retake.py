"""Follows the walk-throughs, and takes the manual's pictures of what they leave.

Run `python -m docs.images.retake` in the clone. It needs what the tests need.
"""

import io
import tempfile
from contextlib import contextmanager
from pathlib import Path

import PIL.Image

from tests.manual.reader import Reader, local_servers, run_demo
from tests.services import Postgres, Redis
from tests.serving import chromium, served

WIDTH_PX = 1000


@contextmanager
def photographer(browser, home, **settings):
    """Yields a function that saves a picture of an address, once something shows there."""
    with served(home, **settings) as url, browser.new_page() as page:

        def take(name, address, height_px, shown, click=None):
            page.set_viewport_size({"width": WIDTH_PX, "height": height_px})
            page.goto(f"{url}/#/{address}", timeout=120_000)
            if click:
                page.locator(click).first.click()
            page.locator(shown).first.wait_for()
            page.wait_for_timeout(3000)  # For keyframes and figures, which come last.
            picture = PIL.Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            small = picture.quantize(method=PIL.Image.Quantize.MAXCOVERAGE, kmeans=3)
            small.save(Path(__file__).with_name(f"{name}.png"), optimize=True)

        yield take


def retake(clone):
    homes = clone / "shotrank-demo"
    run_demo(clone)
    for page in "archive-to-reel.md", "camera-to-alert.md":
        with Reader(page, clone):
            pass
    with chromium() as browser:
        with photographer(browser, homes / "archive") as take:
            take("bin", "bin?bin=selects", 620, ".picks")
            take("ranking", "concept?concept=sailboat&since=1983&meta=rights=cleared", 660, ".tile")
        with photographer(browser, homes / "camera") as take:
            take("timeline", "footage", 620, ".timeline", click=".library .title a")
        with (
            Postgres() as postgres,
            Redis() as redis,
            Reader("queue-to-sql.md", clone, **local_servers(postgres, redis)) as reader,
        ):
            reader.through("FROM moments")
            fleet = {"database_url": postgres.url("shotrank_demo"), "broker_url": redis.url}
            with photographer(browser, homes / "platform", **fleet) as take:
                take("footage", "footage", 780, ".library")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="shotrank-") as folder:
        retake(Path(folder))
