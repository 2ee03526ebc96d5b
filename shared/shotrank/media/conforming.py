"""Decoded frames made fit for an H.264 track, without leaving YUV or mixing their fields."""

from contextlib import suppress
from functools import lru_cache
from typing import cast

import av
from av.filter import Graph
from av.filter.context import FilterContext

from shotrank.media.colour import HDR_TRANSFERS, Colour
from shotrank.media.pictures import Geometry
from shotrank.media.writing import FieldOrder

_MATRICES = {0.2126: "bt709", 0.299: "bt601", 0.2627: "bt2020"}
"""By the weight of red."""


def is_plain(frame: av.VideoFrame) -> bool:
    """Whether a frame is YUV that needs no turning and no tone mapping."""
    geometry = Geometry.of(frame)
    is_upright = (geometry.transposed, geometry.row_step, geometry.column_step) == (False, 1, 1)
    is_yuv = frame.format.name.startswith(("yuv4", "yuvj4", "uyvy", "yuyv", "nv"))
    return is_upright and is_yuv and frame.color_trc not in HDR_TRANSFERS


def field_order(frame: av.VideoFrame) -> FieldOrder | None:
    """PyAV does not say which field comes first, and headers are often wrong. A filter knows."""
    if not frame.interlaced_frame:
        return None
    graph = Graph()
    graph.link_nodes(
        _source(graph, frame.width, frame.height, frame.format.name),
        graph.add("select", "eq(interlace_type,BOTTOMFIRST)"),
        graph.add("buffersink"),
    ).configure()
    graph.push(frame)
    with suppress(av.BlockingIOError):
        graph.pull()
        return "bff"
    return "tff"


def _source(graph: Graph, width_px: int, height_px: int, format: str) -> FilterContext:
    return graph.add("buffer", f"video_size={width_px}x{height_px}:pix_fmt={format}:time_base=1")


class Conformer:
    """Gives plain frames square pixels, even sides, 8-bit 4:2:0 and BT.709's matrix."""

    def __init__(self, width_px: int, height_px: int, is_interlaced: bool) -> None:
        # Each field's colour has a quarter of the rows. NTSC's 486 get two black ones below.
        self._extra_px = height_px % 4 if is_interlaced else 0
        self._size, self._is_interlaced = f"{width_px}:{height_px + self._extra_px}", is_interlaced
        self._graph = lru_cache(1)(self._build)

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        graph = self._graph(frame.width, frame.height, frame.format.name, Colour.of(frame))
        graph.push(frame)
        return cast(av.VideoFrame, graph.pull())

    def _build(self, width_px: int, height_px: int, format: str, colour: Colour) -> Graph:
        graph = Graph()
        matrix = _MATRICES[colour.red_and_blue_weights[0]]
        scaling = (
            f"{self._size}:interl={self._is_interlaced:d}:in_color_matrix={matrix}:"
            f"in_range={'pc' if colour.full_range else 'tv'}:out_color_matrix=bt709:out_range=tv"
        )
        graph.link_nodes(
            _source(graph, width_px, height_px, format),
            graph.add("pad", f"iw:ih+{self._extra_px}") if self._extra_px else graph.add("null"),
            graph.add("scale", scaling),
            graph.add("format", "yuv420p"),
            graph.add("buffersink"),
        ).configure()
        return graph
