"""Whether other frames are predicted from a packet's, as the first bytes of its headers say."""

import re
from collections.abc import Iterator
from typing import Any, cast

import av

CODECS = ("h264", "hevc", "mpeg2video")

_START_CODE = re.compile(b"\0\0\1(?=...)", re.DOTALL)
_LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}
"""The byte of an avcC or hvcC record whose lowest two bits give the size of a unit's length."""

_MPEG2_PICTURE, _MPEG2_B = 0, 3
_H264_SLICES = range(1, 6)
_HEVC_SLICES, _HEVC_UNREFERENCED = range(32), range(0, 10, 2)


class References:
    """Reads one stream. Unless it is in one of the `CODECS`, every frame counts as a reference."""

    def __init__(self, decoder: av.VideoCodecContext) -> None:
        self._codec, record = decoder.name, decoder.extradata or b""
        at = _LENGTH_SIZE_AT.get(self._codec, len(record))
        self._length_bytes = (record[at] & 3) + 1 if at < len(record) and record[0] == 1 else 0
        self._top_layer = 0

    def include(self, packet: av.Packet[Any]) -> bool:
        headers = self._headers(memoryview(cast(bytes, packet)))
        match self._codec:
            case "mpeg2video":
                types = (third >> 3 & 7 for code, _, third in headers if code == _MPEG2_PICTURE)
                return next(types, None) != _MPEG2_B
            case "h264":
                slices = (first for first, *_ in headers if first & 31 in _H264_SLICES)
                return next((first >> 5 > 0 for first in slices), True)
            case "hevc":
                for first, second, _ in headers:
                    if first >> 1 in _HEVC_SLICES:
                        # Its type only says that frames of its own temporal layer do without it.
                        self._top_layer = max(self._top_layer, layer := second & 7)
                        return first >> 1 not in _HEVC_UNREFERENCED or layer < self._top_layer
        return True

    def _headers(self, data: memoryview) -> Iterator[memoryview]:
        """The first three bytes of each unit."""
        if not self._length_bytes:
            yield from (data[it.end() : it.end() + 3] for it in _START_CODE.finditer(data))
            return
        at = 0
        while (start := at + self._length_bytes) + 3 <= len(data):
            yield data[start : start + 3]
            at = start + int.from_bytes(data[at:start])
