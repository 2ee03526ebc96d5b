"""One connection to a live stream, read on a thread of its own so that it never waits for us."""

import errno
import os
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Self

import av
import certifi
from av.container import InputContainer
from av.stream import Discard

from shotrank.errors import SourceUnavailableError
from shotrank.media import decode
from shotrank.media.clock import StreamClock
from shotrank.media.web import Web

BUFFER_BYTES = 64 << 20
"""How far reading may run ahead of decoding: 100 seconds at 5 Mbit/s."""

OPEN_TIMEOUT_S = 20
SILENCE_S = 7
PLAYLIST_SILENCE_S = 30
"""How long a silence ends the connection. A playlist grows by a whole segment at a time."""

_PACKET_OVERHEAD_BYTES = 1000

# The protocols and the formats that FFmpeg may use for each kind of URL.
_WEB = "none", "hls,mpegts,flv,mov,aac,ac3,eac3,mp3,webvtt"
_ACCESS = {
    "http": _WEB,
    "https": _WEB,
    "rtsp": ("tcp,udp,rtp", "rtsp"),
    "rtsps": ("tcp,tls", "rtsp"),
    "rtmp": ("rtmp,tcp", "flv"),
    "rtmps": ("rtmps,tcp,tls", "flv"),
    "srt": ("srt", "mpegts"),
    "tcp": ("tcp", "mpegts"),
    "udp": ("udp", "mpegts"),
}
_OPTIONS = {
    "rtsp_flags": "prefer_tcp",
    "overrun_nonfatal": "1",
    "tls_verify": "1",
    "max_pixels": str(decode.MAX_FRAME_PIXELS),
    # Enough to reach the first keyframe, which tells the size of the frames.
    "analyzeduration": str(12 * av.time_base),
    # `Web` fetches segments, whatever their names, and keeps its own connections.
    "extension_picky": "0",
    "http_persistent": "0",
    "http_multiple": "0",
}


class Connection:
    """The packets of a stream's first video and first sound, from its first keyframe on.

    Args:
        stop: Ends `packets`, or the wait for the connection.
        known: Marks of keyframes already read. A live playlist offers its last few again.

    Attributes:
        is_finished: Whether this is a recording with an end, such as a closed playlist.
        fault: Once `packets` has ended, why, unless the sender closed the stream in good order.
        keyframes: The time and the mark of each, until someone takes them.
    """

    def __init__(self, url: str, stop: threading.Event, known: Collection[int] = ()) -> None:
        self._web: Web | None = None
        self._is_file = False
        self._container = container = _unless_stopped(stop, lambda: self._open(url))
        try:
            self.video = decode.main_stream(container)
            if not self.video.codec_context.width:
                raise SourceUnavailableError("No keyframe of the stream has arrived.")
        except BaseException:
            container.close()
            self._close_web()
            raise
        sounds = (each for each in container.streams.audio if each.codec_context)
        self.audio = next((each for each in sounds if each.codec_context.sample_rate), None)
        self.frame_rate = decode.frame_rate(self.video)
        self.clock = StreamClock(self.frame_rate)
        self.is_playlist = container.format.name == "hls"
        self.length_s = max(container.duration or 0, 0) / av.time_base
        self.is_finished = self._is_file or self.length_s > 0
        self.fault: str | None = None
        self.keyframes: deque[tuple[float, int]] = deque()

        self._stop = stop
        self._known = known if self.is_playlist and not self.is_finished else ()
        self._buffer: deque[av.Packet[Any]] = deque()
        self._buffered_bytes = 0
        self._changed = threading.Condition()
        self._has_ended = self._is_closed = False
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def packets(self) -> Iterator[av.Packet[Any]]:
        """Packets as they arrive, timed by `clock`."""
        while not self._stop.is_set():
            with self._changed:
                if not self._buffer:
                    if self._has_ended:
                        return
                    self._changed.wait(0.2)
                    continue
                packet = self._buffer.popleft()
                self._buffered_bytes -= packet.size + _PACKET_OVERHEAD_BYTES
                self._changed.notify_all()
            yield packet

    def _read(self) -> None:
        """Only this thread may close the container, as it may be waiting inside it."""
        with self._container:
            try:
                self._fill_buffer()
            except Exception as error:
                if getattr(error, "errno", None) != errno.EIO:  # That is how RTMP ends.
                    self.fault = _explain(error)
            self.fault = self._close_web() or self.fault
            with self._changed:
                self._has_ended = True
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._is_closed)

    def _fill_buffer(self) -> None:
        wanted = [self.video, self.audio] if self.audio else [self.video]
        for stream in self._container.streams:
            if stream not in wanted:
                stream.discard = Discard.all  # Or every variant of a playlist is downloaded.
        for packet in self._container.demux(*wanted):
            if not (packet.size and self._admit(packet)):
                continue
            with self._changed:
                self._changed.wait_for(
                    lambda: self._is_closed or self._buffered_bytes < BUFFER_BYTES
                )
                if self._is_closed:
                    return
                self._buffer.append(packet)
                self._buffered_bytes += packet.size + _PACKET_OVERHEAD_BYTES
                self._changed.notify_all()

    def _admit(self, packet: av.Packet[Any]) -> bool:
        is_video = packet.stream_index == self.video.index
        if not (is_video and packet.is_keyframe):
            return self.clock.restamp(packet, is_video, time.time())
        mark = zlib.crc32(packet, (packet.pts or 0) % 2**32)
        if not self.clock.end_s and mark in self._known:
            return False
        is_admitted = self.clock.restamp(packet, is_video, time.time())
        self.keyframes.append((self.clock.end_s, mark))
        return is_admitted

    def _open(self, url: str) -> InputContainer:
        scheme, _, rest = url.partition("://")
        url, access = f"{scheme.lower()}://{rest}", _ACCESS[scheme.lower()]
        options = _OPTIONS | {"protocol_whitelist": access[0], "format_whitelist": access[1]}
        try:
            if access is not _WEB:
                options["ca_file"] = os.environ.get("SSL_CERT_FILE") or certifi.where()
                return av.open(url, "r", options=options, timeout=(OPEN_TIMEOUT_S, SILENCE_S))
            self._web = web = Web(SILENCE_S)
            body = web.open(url)
            self._is_file = body.has_length and not body.is_playlist
            form = "hls" if body.is_playlist else None
            return av.open(body, "r", form, options, timeout=PLAYLIST_SILENCE_S, io_open=web.open)
        except av.FFmpegError as error:
            fault = self._close_web()
            raise SourceUnavailableError(fault or _explain(error)) from None

    def _close_web(self) -> str | None:
        """Returns the fault that ended the last download, if any."""
        if self._web:
            self._web.close()
        return self._web.fault if self._web else None


def _unless_stopped(stop: threading.Event, connect: Callable[[], InputContainer]) -> InputContainer:
    """Connect on another thread, since only a timeout interrupts FFmpeg."""
    executor = ThreadPoolExecutor(1)
    connecting = executor.submit(connect)
    executor.shutdown(wait=False)
    while not stop.is_set():
        if wait([connecting], timeout=0.2).done:
            return connecting.result()
    raise SourceUnavailableError("Stopped while connecting.")


def _explain(error: Exception) -> str:
    """The cause without the URL, which FFmpeg's own message quotes with its password."""
    if isinstance(error, av.ExitError):
        return "The stream is silent."
    if isinstance(error, av.ProtocolNotFoundError):
        return "This build of PyAV lacks the stream's protocol. Relay it as RTSP or MPEG-TS."
    if isinstance(error, av.InvalidDataError | av.ArgumentError):
        return "This is not a readable RTSP, HLS, MPEG-TS or FLV stream."
    return f"Cannot read the stream: {getattr(error, 'strerror', None) or type(error).__name__}."
