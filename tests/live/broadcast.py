"""Generated programmes, and servers on loopback that broadcast them as real streams."""

import base64
import io
import itertools
import math
import re
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler

import av
import numpy as np

from shotrank.demo import FRAME_RATE, render_shot
from shotrank.media.images import resize
from tests.footage import CONCEPTS

WIDTH, HEIGHT = 160, 96
TONE_HZ = 440

_TS_PACKET = 188
_BITS, _BIT_PX = 10, 4
_IGNORE_CUTS = {
    "libx264": {"sc_threshold": "0", "preset": "veryfast"},
    "mpeg2video": {"sc_threshold": "1000000000", "b": "600k"},
}


def number_of(image):
    """The frame number that a programme draws in each frame's corner, modulo 1,024."""
    scale = image.shape[1] / WIDTH
    middles = ((np.arange(_BITS) + 0.5) * _BIT_PX * scale).astype(int)
    bits = image[int(_BIT_PX * scale / 2), middles].mean(axis=1) > 128
    return int(bits @ 2 ** np.arange(_BITS))


class Programme:
    """H.264 with B-frames, and a tone, in MPEG-TS. Keyframes take no notice of its cuts.

    Attributes:
        first_frames: Where its shots start.
        segments: Its bytes, split before each keyframe.
        pieces: Its bytes frame by frame.
    """

    def __init__(self, lengths_s, keyframe_s=1, first_pts_s=0, codec="libx264"):
        self.keyframe_s, self.duration_s = keyframe_s, sum(lengths_s)
        counts = [round(length_s * FRAME_RATE) for length_s in lengths_s]
        *self.first_frames, self.frames = itertools.accumulate(counts, initial=0)
        shots = (
            render_shot(CONCEPTS[at % len(CONCEPTS)], 500 + at, length_s)
            for at, length_s in enumerate(lengths_s)
        )
        self.data = self._encode(itertools.chain.from_iterable(shots), first_pts_s, codec)
        with av.open(io.BytesIO(self.data)) as container:
            packets = [(it.pos, it.is_keyframe) for it in container.demux(video=0) if it.size]
        self.pieces = self._split([at for at, _ in packets])
        self.segments = self._split([self._table_before(at) for at, key in packets if key])

    def _encode(self, images, first_pts_s, codec):
        file, gop = io.BytesIO(), round(self.keyframe_s * FRAME_RATE)
        options = {"bf": "2", "g": str(gop)} | _IGNORE_CUTS[codec]
        with av.open(file, "w", format="mpegts") as out:
            video = out.add_stream(codec, FRAME_RATE, options, width=WIDTH, height=HEIGHT)
            video.codec_context.thread_count = 1
            sound = out.add_stream("mp2", 16_000, layout="mono", bit_rate=32_000)
            for number, image in enumerate(images):
                small = resize(image, WIDTH, HEIGHT)
                bits = 255 * (number >> np.arange(_BITS) & 1)
                small[:_BIT_PX, : _BITS * _BIT_PX] = bits.repeat(_BIT_PX)[:, None]
                frame = av.VideoFrame.from_ndarray(small, format="rgb24")
                frame.pts = number + round(first_pts_s * FRAME_RATE)
                out.mux(video.encode(frame))
                out.mux(sound.encode(_tone(frame.pts, 16_000)))
            out.mux([*video.encode(), *sound.encode()])
        return file.getvalue()

    def _table_before(self, at):
        while self.data[at + 1] & 0x1F or self.data[at + 2]:
            at -= _TS_PACKET
        return at

    def _split(self, starts):
        return [self.data[a:b] for a, b in itertools.pairwise([0, *starts[1:], None])]


def _tone(frame_number, rate):
    first, count = frame_number * rate // FRAME_RATE, rate // FRAME_RATE
    samples = 8000 * np.sin(2 * np.pi * TONE_HZ * (first + np.arange(count)) / rate)
    frame = av.AudioFrame.from_ndarray(samples.astype(np.int16)[None], "s16", "mono")
    frame.sample_rate, frame.pts, frame.time_base = rate, first, Fraction(1, rate)
    return frame


def paced(pieces, every_s=1 / FRAME_RATE, start=None):
    """Yield each piece when it is due. `start` is on the wall clock."""
    start = start or time.time()
    for number, piece in enumerate(pieces):
        time.sleep(max(0, start + number * every_s - time.time()))
        yield piece


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class WebServer(_Server):
    """Serves `routes`: a path gives bytes, pieces, an address to go to, None, or a function."""

    def __init__(self, certificate=None):
        super().__init__(_WebHandler)
        self.routes, self.requests, self.scheme = {}, [], "https" if certificate else "http"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def url(self, path):
        return f"{self.scheme}://{self.address}{path}"

    def add_playlist(self, programme, available=None, window=math.inf):
        """Serve HLS. `available` says how many segments there are so far; by default, all."""
        segments, step_s = programme.segments, programme.keyframe_s
        self.routes |= {f"/{number}.ts": data for number, data in enumerate(segments)}

        def playlist():
            count = min(available() if available else math.inf, len(segments))
            first = max(0, count - window)
            lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{step_s}", f"#EXT-X-MEDIA-SEQUENCE:{first}"]
            lines += [f"#EXTINF:{step_s},\n{number}.ts" for number in range(first, count)]
            return "\n".join(lines + ["#EXT-X-ENDLIST"] * (count == len(segments))).encode() + b"\n"

        self.routes["/live.m3u8"] = playlist
        return self.url("/live.m3u8")


class _WebHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        body = self.server.routes.get(path)
        body = body() if callable(body) else body
        if isinstance(body, str):
            self.send_response(302)
            self.send_header("Location", body)
            self.end_headers()
            return
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            body = body[int(wanted[1]) : int(wanted[2]) + 1]
        if body is None:
            self.send_error(404)
            return
        self.send_response(200)
        is_playlist = path.endswith(".m3u8")
        self.send_header("Content-Type", "application/x-mpegurl" if is_playlist else "video/mp2t")
        if isinstance(body, bytes):
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

    def log_message(self, *_):
        pass


class TcpServer(_Server):
    """Sends what `pieces()` gives to each client."""

    def __init__(self, pieces):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with suppress(ConnectionError):
                    for piece in pieces():
                        self.request.sendall(piece)

        super().__init__(Handler)
        self.url = f"tcp://{self.address}"


def send_datagrams(pieces, port):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        for piece in pieces:
            for at in range(0, len(piece), 7 * _TS_PACKET):
                sender.sendto(piece[at : at + 7 * _TS_PACKET], ("127.0.0.1", port))


class Camera(_Server):
    """RTSP over TCP with a password, H.264 and G.711, as IP cameras send. Then it hangs up."""

    def __init__(self, programme, password="s3cret", every_s=0):
        super().__init__(_CameraHandler)
        self.url = f"rtsp://admin:{password}@{self.address}/main"
        self.token = base64.b64encode(f"admin:{password}".encode()).decode()
        self.every_s, self.started_at = every_s, None
        self.frames = list(self._packetize(programme))

    @staticmethod
    def _packetize(programme):
        """The interleaved RTP packets of each frame."""
        sent = []

        class Channel:
            def __init__(self, number):
                self.number = number

            def write(self, data):
                sent.append(b"$" + bytes([self.number]) + len(data).to_bytes(2) + bytes(data))

        options = {"packetsize": "1200", "rtpflags": "skip_rtcp"}
        with (
            av.open(io.BytesIO(programme.data)) as source,
            av.open(Channel(0), "w", format="rtp", options=options) as pictures,
            av.open(Channel(2), "w", format="rtp", options=options) as sounds,
        ):
            video = pictures.add_stream_from_template(source.streams.video[0])
            sound = sounds.add_stream("pcm_alaw", 8000, layout="mono")
            for number, packet in enumerate(it for it in source.demux(video=0) if it.size):
                packet.stream = video
                pictures.mux(packet)
                sounds.mux(sound.encode(_tone(number, 8000)))
                yield b"".join(sent)
                sent.clear()


class _CameraHandler(socketserver.StreamRequestHandler):
    DESCRIPTION = (
        "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=Camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
        "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=fmtp:96 packetization-mode=1\r\n"
        "a=control:0\r\nm=audio 0 RTP/AVP 8\r\na=control:2\r\n"
    )

    def handle(self):
        with suppress(ConnectionError):
            while request := self._read_request():
                if self._answer(request) == "PLAY":
                    self.server.started_at = time.time()
                    for frame in paced(self.server.frames, self.server.every_s):
                        self.wfile.write(frame)
                    self.request.shutdown(socket.SHUT_WR)
                    self.rfile.read()

    def _read_request(self):
        return b"".join(itertools.takewhile(bytes.strip, self.rfile)).decode()

    def _answer(self, request):
        method, url = request.split()[:2]
        status, header, body = "200 OK", "Session: 1", ""
        if self.server.token not in request.split():
            status, header, method = "401 Unauthorized", 'WWW-Authenticate: Basic realm="x"', None
        elif method == "DESCRIBE":
            body = self.DESCRIPTION
            header = f"Content-Type: application/sdp\r\nContent-Length: {len(body)}"
        elif method == "SETUP":
            channel = int(url[-1])
            header += f"\r\nTransport: RTP/AVP/TCP;unicast;interleaved={channel}-{channel + 1}"
        sequence = re.search(r"CSeq: \d+", request)[0]
        self.wfile.write(f"RTSP/1.0 {status}\r\n{sequence}\r\n{header}\r\n\r\n{body}".encode())
        return method
