"""A real `shotrank serve` and a real browser, for tests and benchmarks."""

import os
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


@contextmanager
def firefox(downloads):
    """A Selenium driver. Neither it nor the browser fetches anything of its own accord."""
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = find_program("firefox")
    options.add_argument("-headless")
    options.enable_bidi = True  # For the page's errors.
    preferences = {
        "network.dns.disabled": True,  # The server is asked for by its address.
        "network.proxy.type": 0,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "media.gmp-manager.updateEnabled": False,
        "extensions.update.enabled": False,
        "services.settings.server": "data:,#remote-settings-dummy/v1",
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
    }
    for name, value in preferences.items():
        options.set_preference(name, value)
    # Given the driver's path, Selenium does not run its manager, which downloads and reports.
    variables = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    service = webdriver.FirefoxService(find_program("geckodriver"), env=variables)
    with webdriver.Firefox(options, service) as driver:
        yield driver
