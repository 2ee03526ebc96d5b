"""A browser signs in through a real nginx, which speaks TLS and serves the app under a path."""

import signal
import socket
import subprocess

import pytest
from playwright.sync_api import expect

from tests.services import Server, find_program
from tests.web.user import running

CONFIGURATION = """
    daemon off; master_process off; pid nginx.pid; events {{}}
    http {{
        access_log off;
        client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
        uwsgi_temp_path uwsgi; scgi_temp_path scgi;
        server {{
            listen 127.0.0.1:{port} ssl;
            ssl_certificate certificate.pem; ssl_certificate_key key.pem;
            proxy_set_header Host $http_host;
            client_max_body_size 0; proxy_request_buffering off; proxy_http_version 1.1;
            location /one/ {{ proxy_pass {one}/; }}
            location /other/ {{ proxy_pass {other}/; }}
        }}
    }}
"""


class Nginx(Server):
    stop_signal = signal.SIGTERM

    def __init__(self, one, other):
        self.program = find_program("nginx")
        super().__init__()
        options = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        files = "-keyout key.pem -out certificate.pem"
        command = [find_program("openssl"), "req", "-x509", *options.split(), *files.split()]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        text = CONFIGURATION.format(port=self.port, one=one, other=other)
        (self.folder / "nginx.conf").write_text(text)

    def command(self):
        return [self.program, "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"]

    def answers(self):
        socket.create_connection(("127.0.0.1", self.port)).close()
        return True


@pytest.fixture
def context(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(120_000)
        yield context


def sign_in(page, url, secret):
    page.goto(url)
    page.get_by_label("Token").fill(secret)
    page.get_by_role("button", name="Sign in").first.click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_tokens_are_made_used_and_revoked_behind_tls(
    context, open_collection, tiny, without_neural
):
    one, other = open_collection("one", concurrency=0), open_collection("other")
    one.ingest(tiny("a.mp4"))
    secrets = [it.tokens.add("owner").secret for it in (one, other)]
    page, beside = context.new_page(), context.new_page()

    with running(one) as first, running(other) as second, Nginx(first, second) as proxy:
        url = f"https://localhost:{proxy.port}"
        sign_in(page, f"{url}/one/#/tokens", secrets[0])
        sign_in(beside, f"{url}/other/", secrets[1])
        flags = [(it["secure"], it["httpOnly"], it["sameSite"]) for it in context.cookies()]
        assert flags == [(True, True, "Strict")] * 2

        page.get_by_role("button", name="New token").click()
        page.get_by_label("Name").fill("<b>kiosk</b>")
        page.get_by_label("Read-only").check()
        page.get_by_role("button", name="Add", exact=True).click()
        secret = page.get_by_label("The secret of <b>kiosk</b>").input_value()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        sign_in(page, f"{url}/one/#/shots", secret)

        expect(page.get_by_text("Read-only", exact=True)).to_be_visible()
        expect(page.locator("main img").first).not_to_have_js_property("naturalWidth", 0)
        refusal = "import('./static/api.js').then((it) => it.post('training', {})).catch(String)"
        assert "Your token is read-only" in page.evaluate(refusal)

        one.tokens.revoke("<b>kiosk</b>")
        page.reload()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert beside.request.get(f"{url}/other/api/status").status == 200
