"""A stand-in for a camera, which sends a file to its first viewer at the pace of real time.

Usage: python camera.py VIDEO PORT
"""

import sys
import time

import av

path, port = sys.argv[1:]
with av.open(path) as video, av.open(f"tcp://127.0.0.1:{port}?listen", "w", "mpegts") as viewer:
    copies = {stream: viewer.add_stream_from_template(stream) for stream in video.streams}
    viewer.start_encoding()  # Waits for the viewer.
    started_s = time.monotonic()
    for packet in video.demux():
        if packet.size:
            time.sleep(max(0, started_s + packet.dts * packet.time_base - time.monotonic()))
            packet.stream = copies[packet.stream]
            viewer.mux(packet)
