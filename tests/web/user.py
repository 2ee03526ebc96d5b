"""Someone at a browser, and a server in this process that does no jobs."""

import itertools
import re
import threading
from contextlib import contextmanager

import uvicorn
from playwright.sync_api import expect

from shotrank_workers.web.app import create_app
from shotrank_workers.web.server import listen

TOKEN = "correct-horse-battery-staple"
NUMBERS = itertools.count()


@contextmanager
def running(collection):
    """Yields the server's address."""
    with listen("127.0.0.1", 0, collection.settings.token) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(collection), log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


class User:
    def __init__(self, page, collection, url):
        self.page, self.collection, self.url = page, collection, url
        self.notices = page.locator("#notices")

    def visit(self, address):
        """Go to a page, and wait until it has replaced the one before."""
        self.page.evaluate("document.querySelector('main')?.replaceChildren()")
        self.page.goto(f"{self.url}/#/{address}")
        expect(self.page.locator("main h1")).to_be_visible()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, name):
        self.page.get_by_role("button", name=name).last.click()

    def look_again(self):
        """Come back to the tab, which spares the wait for its next poll."""
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def shots(self):
        """The id and the place of each shot in the grid."""
        return self.page.locator(".frame img").evaluate_all(
            "all => all.map((it) => [it.src.split('/').at(-3), it.getBoundingClientRect().y])"
        )

    def cursor(self):
        return self.page.locator(".current img").get_attribute("src").split("/")[-3]

    def saved(self, concept):
        """The server's verdicts, once the page has none on their way."""
        expect(self.page.locator(".saving")).to_have_count(0)
        shot_ids = [shot.shot_id for shot in self.collection.browse.shots()]
        return self.collection.browse.verdicts(concept, shot_ids)

    def hold(self, path):
        """Keep requests from the server until the function that this returns is called."""
        held, state = [], {"open": False}
        self.page.route(
            re.compile(f"/api/{path}"),
            lambda it: it.continue_() if state["open"] else held.append(it),
        )

        def release():
            state["open"] = True
            for route in held:
                route.continue_()

        return release

    def lose(self, path, method=None):
        """Fail requests until the function that this returns is called."""
        pattern = re.compile(f"/api/{path}")

        def handle(route):
            route.abort() if method in (None, route.request.method) else route.continue_()

        self.page.route(pattern, handle)
        return lambda: self.page.unroute(pattern, handle)

    def start_training(self):
        with self.page.expect_response(lambda it: is_post(it.request, "training")):
            self.press("r")

    def do_the_jobs(self):
        jobs = self.collection.jobs
        jobs.wait([job.id for job in jobs.list()])

    def new_concept(self, wait=True):
        """A concept from one example, for a test to label as it likes."""
        name = f"concept{next(NUMBERS)}"
        example = self.collection.top("snow", 1)[0].shot_id
        self.collection.concepts.add(name, examples=[example], wait=wait)
        return name


def is_post(request, path):
    return request.method == "POST" and request.url.endswith(f"/api/{path}")


def short_pages(page):
    """Have grids fetch four shots at a time."""

    def rewrite(route):
        script = re.sub(r"PAGE = \d+", "PAGE = 4", route.fetch().text())
        route.fulfill(body=script, content_type="text/javascript")

    page.route("**/grid.js", rewrite)
