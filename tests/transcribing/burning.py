"""Footage with captions burnt in."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont


class Caption(NamedTuple):
    """`size`, `x` and `y` are shares of the frame's height, width and height."""

    start_s: float
    end_s: float
    text: str
    size: float = 0.05
    x: float = 0.5
    y: float = 0.88
    style: str = "outlined"


def burn(image, captions, time_s):
    showing = [it for it in captions if it.start_s <= time_s < it.end_s]
    if not showing:
        return image
    draw = ImageDraw.Draw(canvas := Image.fromarray(image))
    for it in showing:
        size_px = round(it.size * canvas.height)
        at = it.x * canvas.width, it.y * canvas.height
        how = {"font": ImageFont.load_default(size_px), "anchor": "mm", "align": "center"}
        if it.style == "boxed":
            box = (
                np.array(draw.textbbox(at, it.text, **how)) + np.array([-1, -1, 1, 1]) * size_px / 3
            )
            draw.rectangle(box.tolist(), "navy")
        outline_px = max(size_px // 20, 1) if it.style == "outlined" else 0
        draw.text(at, it.text, "white", stroke_width=outline_px, stroke_fill="black", **how)
    return np.asarray(canvas)
