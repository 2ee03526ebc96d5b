"""A webhook's receiver on loopback, which checks signatures with the reference library."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from standardwebhooks import Webhook, WebhookVerificationError

from tests.services import free_port

SECRET = "whsec_" + "c2VjcmV0" * 4


class Receiver:
    """`answer` is given each request's handler. It returns a status, or else answers by itself."""

    def __init__(self, answer=lambda request: 204):
        self.answer, self.requests, self.port = answer, [], free_port()
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}/hook"
        self.secret, self.closed, self._server = SECRET, threading.Event(), None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self.stop()

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.receiver = self
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def taken(self, kind=None):
        """The `data` of each alert that was answered with success, once for each id."""
        bodies = {}
        for request in list(self.requests):
            assert bodies.setdefault(request.id, request.body) == request.body
        taken = {it.id: it for it in list(self.requests) if it.status in range(200, 300)}
        alerts = [request.alert for request in taken.values()]
        assert all(alerts), "A signature was wrong."
        return [alert["data"] for alert in alerts if kind in (None, alert["type"])]

    def hang(self, request):
        self.closed.wait()

    def drip(self, request):
        """An answer that never ends, yet never pauses for long."""
        request.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not self.closed.wait(0.05):
            request.wfile.write(b"z")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(body) < length:  # Its sender was killed.
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = SimpleNamespace(
            id=headers["webhook-id"], path=self.path, headers=headers, body=body, status=None
        )
        try:  # At once, since a signature expires.
            seen.alert = Webhook(self.server.receiver.secret).verify(body, headers)
        except WebhookVerificationError:
            seen.alert = None
        self.server.receiver.requests.append(seen)
        with suppress(ConnectionError):
            if status := self.server.receiver.answer(self):
                seen.status = status
                self.reply(status)

    def reply(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def log_message(self, *arguments):
        pass
