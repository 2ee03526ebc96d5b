"""Fetch what FFmpeg reads over HTTP: a stream, or a playlist and the files that it names.

FFmpeg's own client will not do. It checks a playlist's segments against certificates at a path
fixed when it was built, which most systems lack. This way it also needs no protocol at all, so
a playlist can name nothing but web addresses.
"""

import io
import re
import tempfile
from collections.abc import Iterator, Mapping
from itertools import chain
from urllib.parse import urljoin

import av
import httpx

from shotrank.errors import SourceUnavailableError

MAX_WHOLE_BYTES = 128 << 20
"""The most that is read of a playlist or an encrypted segment. Others are not held whole."""

_PLAYLIST = b"#EXTM3U"
_ADDRESS = re.compile(r'^[^#\s][^\r\n]*|(?<=URI=")[^"]+', re.MULTILINE)


class Download:
    """A response, as a file that cannot seek."""

    def __init__(self, chunks: Iterator[bytes], response: httpx.Response | None = None) -> None:
        self._chunks, self._response = chunks, response
        self._current = io.BytesIO(head := next(chunks, b""))
        self.name = str(response.url) if response else ""
        self.is_playlist = head.startswith(_PLAYLIST)
        self.has_length = bool(response and "content-length" in response.headers)

    def read(self, size: int) -> bytes:
        if not (data := self._current.read(size)):
            self._current = io.BytesIO(next(self._chunks, b""))
        return data or self._current.read(size)

    def close(self) -> None:
        if self._response:
            self._response.close()


class Web:
    """Faults end a file early and are kept in `fault`, since none may be raised through FFmpeg."""

    def __init__(self, silence_s: float) -> None:
        self.fault: str | None = None
        self._client = httpx.Client(follow_redirects=True, timeout=silence_s)

    def close(self) -> None:
        self._client.close()

    def open(self, url: str, flags: int = 0, options: Mapping[str, str] | None = None) -> Download:
        """PyAV's `io_open`. The options give a segment's byte range and its key."""
        options, address = options or {}, url.removeprefix("crypto+")
        headers = {}
        if "end_offset" in options:
            headers["Range"] = f"bytes={options['offset']}-{int(options['end_offset']) - 1}"
        try:
            request = self._client.build_request("GET", address, headers=headers)
            response = self._client.send(request, stream=True)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            self.fault = _explain(error)
            return Download(iter(()))
        return Download(self._body(response, options if address != url else None), response)

    def _body(self, response: httpx.Response, secret: Mapping[str, str] | None) -> Iterator[bytes]:
        try:
            if not response.is_success:
                answer = f"{response.status_code} {response.reason_phrase}"
                raise SourceUnavailableError(f"The server answered {answer}.")
            chunks = response.iter_bytes()
            head = next(chunks, b"")
            self.fault = None
            if secret:
                yield _decrypt(_whole(chain([head], chunks)), secret["key"], secret["iv"])
            elif head.startswith(_PLAYLIST):
                # FFmpeg cannot know of redirects, against which addresses are resolved.
                text = _whole(chain([head], chunks)).decode(errors="replace")
                yield _ADDRESS.sub(lambda it: urljoin(str(response.url), it[0]), text).encode()
            else:
                yield from chain([head], chunks)
        except (httpx.HTTPError, av.FFmpegError, SourceUnavailableError, ValueError) as error:
            self.fault = _explain(error)


def _whole(chunks: Iterator[bytes]) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > MAX_WHOLE_BYTES:
            raise SourceUnavailableError(
                f"A playlist or segment is over {MAX_WHOLE_BYTES:,} bytes."
            )
    return bytes(data)


def _decrypt(data: bytes, key: str, iv: str) -> bytes:
    """Undo AES-128, which FFmpeg offers only as a protocol."""
    options = {"key": key, "iv": iv, "protocol_whitelist": "crypto,file"}
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        with av.open(f"crypto+file:{file.name}", "r", format="data", options=options) as plain:
            return b"".join(map(bytes, plain.demux()))


def _explain(error: Exception) -> str:
    if isinstance(error, SourceUnavailableError):
        return str(error)
    if isinstance(error, httpx.ReadTimeout):
        return "The stream is silent."
    return f"Cannot read the stream: {error}"
