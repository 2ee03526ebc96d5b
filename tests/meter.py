"""Servers that count what they send: one of files, and a relay in front of any other."""

import re
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from zlib import crc32


class _Meter:
    daemon_threads = True
    sent = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_address[1]}"

    def take(self):
        """The bytes that it has sent since this was last called."""
        sent, self.sent = self.sent, 0
        return sent


class WebFiles(_Meter, ThreadingHTTPServer):
    """Serves `files`, by name, and calls `after_answer` after each.

    Args:
        ranges: True, False, or "offered" for a server that offers them but sends all.
        most: The longest range that it sends at once.
    """

    def __init__(self, ranges=True, most=1 << 40):
        super().__init__(("127.0.0.1", 0), _Files)
        self.ranges, self.most, self.files, self.after_answer = ranges, most, {}, lambda: None

    def put(self, name, data):
        self.files[f"/{name}"] = data, f'"{crc32(data)}"'
        return f"{self.url}/{name}"


class _Files(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        server = self.server
        data, etag = server.files[self.path]
        asked = server.ranges is True and re.findall(r"\d+", self.headers.get("Range", ""))
        self.send_response(206 if asked else 200)
        if asked:
            first = int(asked[0])
            last = min(int(asked[1]), first + server.most - 1, len(data) - 1)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
            data = data[first : last + 1]
        self.send_header("Accept-Ranges", "bytes" if server.ranges else "none")
        self.send_header("Content-Length", len(data))
        self.send_header("ETag", etag)
        self.end_headers()
        server.sent += len(data)
        server.after_answer()
        with suppress(ConnectionError):
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class Relay(_Meter, ThreadingTCPServer):
    """Passes connections on to a port of this machine."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relayed)
        self.port = port


class _Relayed(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.port)) as origin:
            threading.Thread(target=self._pass, args=(self.request, origin), daemon=True).start()
            self._pass(origin, self.request)

    def _pass(self, source, sink):
        with suppress(OSError):
            while chunk := source.recv(1 << 20):
                if sink is self.request:
                    self.server.sent += len(chunk)
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)
