"""A real `shotrank serve` and a real browser, for tests and benchmarks."""

from contextlib import contextmanager

import httpx

from tests.services import Service, eventually, find_program, free_port


@contextmanager
def served(home, **settings):
    """Yields the address of a server on loopback, which logs to serve.log beside its home."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    log = home.parent / "serve.log"
    with Service(
        log, "serve", "--port", port, home=home, **{"concurrency": 1} | settings
    ) as server:

        def answers():
            assert server.process.poll() is None, log.read_text()
            return httpx.get(f"{url}/health", trust_env=False).is_success

        eventually(answers, ignoring=httpx.TransportError)
        yield url


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = find_program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser
        browser.close()
