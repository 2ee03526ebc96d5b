"""The contact sheet: a card for each shot, and a band of cards for each concept."""

import importlib.resources
import io
from collections.abc import Sequence
from functools import cache
from math import ceil
from pathlib import Path

import PIL.Image
from PIL import ImageDraw, ImageFont, ImageOps

from shotrank.errors import ShotrankError
from shotrank.formats.excerpts import Excerpt, clock, group_by, one_line

MAX_CARDS = 600
"""With `_COLUMNS`, this keeps the sheet well within the 65,500 pixels that a JPEG may be high."""

_COLUMNS = 6
_CARD_WIDTH_PX, _KEYFRAME_PX, _TOMOGRAPH_PX, _CAPTION_PX = 288, 162, 80, 58
_SEAM_PX, _GAP_PX, _MARGIN_PX, _HEADING_PX, _FOOTER_PX = 2, 16, 32, 52, 20
_CARD_HEIGHT_PX = _KEYFRAME_PX + _SEAM_PX + _TOMOGRAPH_PX + _CAPTION_PX
_PAPER, _CARD, _INK, _FAINT, _ACCENT = "#101319", "#1d222c", "#f2f4f8", "#929bad", "#ffbe3d"
_LEGEND = (
    "Below each keyframe, its tomographs: the centre row and the centre column, time running down."
)


def write_sheet(excerpts: Sequence[Excerpt], path: Path) -> None:
    """Draw each concept's best shots as a JPEG, or as a PNG if the name says so."""
    bands = group_by(excerpts, lambda excerpt: excerpt.title)
    most_concepts = MAX_CARDS // _COLUMNS
    if not 0 < len(bands) <= most_concepts:
        raise ShotrankError(
            f"a contact sheet shows 1 to {most_concepts} concepts, not {len(bands)}"
        )
    most_cards = most_concepts // len(bands) * _COLUMNS
    columns = min(_COLUMNS, max(3, *map(len, bands.values())))
    step_x, step_y = _CARD_WIDTH_PX + _GAP_PX, _CARD_HEIGHT_PX + _GAP_PX
    heights = [
        _HEADING_PX + ceil(len(shots[:most_cards]) / columns) * step_y for shots in bands.values()
    ]
    inner_width = columns * step_x - _GAP_PX
    size = inner_width + 2 * _MARGIN_PX, sum(heights) + _MARGIN_PX + _FOOTER_PX

    sheet = PIL.Image.new("RGB", size, _PAPER)
    draw = ImageDraw.Draw(sheet)
    rounded = PIL.Image.new("L", (4 * _CARD_WIDTH_PX, 4 * _CARD_HEIGHT_PX))
    ImageDraw.Draw(rounded).rounded_rectangle((0, 0, *rounded.size), 32, 255)
    rounded = rounded.reduce(4)  # Pillow draws no smooth edges of its own.
    top = _MARGIN_PX // 2
    for (concept, shots), height in zip(bands.items(), heights, strict=True):
        baseline = top + _HEADING_PX - 14
        font = _font(24, bold=True)
        draw.text((_MARGIN_PX, baseline), _fit(concept, font, inner_width - 240), _INK, font, "ls")
        if len(shots) > most_cards:
            note = f"first {most_cards:,} of {len(shots):,}"
            draw.text((_MARGIN_PX + inner_width, baseline), note, _FAINT, _font(14), "rs")
        for index, shot in enumerate(shots[:most_cards]):
            row, column = divmod(index, columns)
            corner = _MARGIN_PX + column * step_x, top + _HEADING_PX + row * step_y
            sheet.paste(_card(shot), corner, rounded)
            shot.on_progress(shot.duration_s)
        top += height
    if any(shots[0].frame_rate for shots in bands.values()):
        draw.text((_MARGIN_PX, top), _LEGEND, _FAINT, _font(13))
    sheet.save(path, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=92, subsampling=0)


def _card(shot: Excerpt) -> PIL.Image.Image:
    card = PIL.Image.new("RGB", (_CARD_WIDTH_PX, _CARD_HEIGHT_PX), _CARD)
    caption_top = _CARD_HEIGHT_PX - _CAPTION_PX
    if (keyframe := shot.view("keyframe")) is not None:
        size = _CARD_WIDTH_PX, _KEYFRAME_PX if shot.frame_rate else caption_top
        card.paste(ImageOps.pad(PIL.Image.fromarray(keyframe), size, color="black"))
    half_px = (_CARD_WIDTH_PX - _SEAM_PX) // 2
    for name, left in [("ch", 0), ("cv", half_px + _SEAM_PX)]:
        if (tomograph := shot.view(name)) is not None:
            squeezed = PIL.Image.fromarray(tomograph).resize((half_px, _TOMOGRAPH_PX))
            card.paste(squeezed, (left, _KEYFRAME_PX + _SEAM_PX))

    draw = ImageDraw.Draw(card)
    left, right, first, second = 12, _CARD_WIDTH_PX - 12, caption_top + 25, caption_top + 46
    draw.text((left, first), f"#{shot.rank}", _INK, _font(16, bold=True), "ls")
    if shot.wrong:
        draw.text((right, first), "marked wrong", _FAINT, _font(16, bold=True), "rs")
    elif shot.score is not None:
        draw.text((right, first), f"{shot.score:.3f}", _ACCENT, _font(16, bold=True), "rs")
        for share, colour in [(1, _PAPER), (min(max(shot.score, 0), 1), _ACCENT)]:
            draw.rectangle((84, first - 8, 84 + round(share * 130), first - 5), colour)
    start = clock(shot.in_s)[:-2].removeprefix("00:")
    when = f"{start} · {shot.duration_s:.1f} s" if shot.frame_rate else ""
    font = _font(12)
    draw.text((right, second), when, _FAINT, font, "rs")
    room_px = right - left - font.getlength(when) - 10
    draw.text((left, second), _fit(shot.file_name, font, room_px), _FAINT, font, "ls")
    return card


def _fit(text: str, font: ImageFont.FreeTypeFont, width_px: float) -> str:
    """Shorten in the middle: names that belong together tend to differ at the end."""
    text = shown = one_line(text)
    kept = min(len(text) // 2, 60)
    while kept and (len(shown) > 121 or font.getlength(shown) > width_px):
        shown = f"{text[:kept]}…{text[-kept:]}"
        kept -= 1
    return shown


@cache
def _font(size_px: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which comes with matplotlib and knows far more scripts than Pillow's font."""
    fonts = importlib.resources.files("matplotlib") / "mpl-data" / "fonts" / "ttf"
    file = fonts / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")
    return ImageFont.truetype(io.BytesIO(file.read_bytes()), size_px)
