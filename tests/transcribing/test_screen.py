from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shotrank.transcribing import ocr
from shotrank.transcribing.captions import stitch
from shotrank.transcribing.screen import read_screen
from shotrank.words.cues import Cue
from tests.transcribing.burning import Caption, burn
from tests.transcribing.talks import AS_SHOWN, rounded, write_talk


class Counting:
    """The real networks, and how often they were used."""

    def __init__(self):
        self.searches, self.readings = 0, 0

    def find(self, image):
        self.searches += 1
        return ocr.load().find(image)

    def read(self, image, corners):
        self.readings += 1
        return ocr.load().read(image, corners)


def read(path, engine=None):
    with path.open("rb") as file:
        return [(it.start_s, it.end_s, it.text) for it in read_screen(engine or ocr.load(), file)]


def test_a_caption_is_seldom_read_and_is_one_row_while_the_picture_moves(talk):
    found = read(talk, counted := Counting())

    assert rounded(found) == AS_SHOWN
    assert np.array([it[:2] for it in found], float) == pytest.approx(
        np.array([it[:2] for it in AS_SHOWN]), abs=0.2
    )
    assert counted.readings < 8
    assert counted.searches < 12


def test_lines_that_come_and_go_together_are_one_row_and_a_return_is_another(extra, tmp_path):
    text = "Last orders\nat the bar"
    shown = [Caption(0, 2, text, 0.14, y=0.5), Caption(4, 5, text, 0.14, y=0.5)]

    found = read(write_talk(tmp_path / "a.mp4", None, shown, 5))

    assert rounded(found) == [(0, 2, "Last orders at the bar"), (4, 5, "Last orders at the bar")]


def test_a_title_that_fills_the_picture_is_read(extra, tmp_path):
    shown = [Caption(1, 3, "END", 0.7, y=0.5)]

    assert rounded(read(write_talk(tmp_path / "a.mp4", None, shown, 3))) == [(1, 3, "END")]


def test_a_photo_is_read_upright_and_at_more_than_a_keyframes_size(extra, tmp_path):
    sign = Caption(0, 1, "No parking on Sundays", 0.04)
    upright = burn(np.full((400, 1100, 3), 90, np.uint8), [sign], 0)
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "sign.jpg", exif=exif, quality=95)

    assert read(tmp_path / "sign.jpg") == [(0, 0, sign.text)]


@pytest.mark.parametrize("size", [(1, 1), (900, 2)])
def test_a_sliver_of_a_photo_has_no_text(extra, tmp_path, size):
    Image.new("RGB", size).save(tmp_path / "sliver.png")

    assert read(tmp_path / "sliver.png") == []


@given(st.lists(st.integers(1, 6), min_size=1, max_size=6), st.sets(st.integers(1, 30)))
def test_captions_that_are_alike_come_out_whole_wherever_the_parts_meet(lengths_s, joins_s):
    ends_s = np.cumsum(lengths_s).tolist()
    whole = [
        Cue(end - it, end, f"Platform {end}") for it, end in zip(lengths_s, ends_s, strict=True)
    ]
    times_s = [0, *sorted(at for at in joins_s if at < ends_s[-1]), ends_s[-1]]

    joined = []
    for start_s, end_s in pairwise(times_s):
        seen_s = max(start_s - 0.25, 0)
        seen = (it for it in whole if it.end_s > seen_s and it.start_s < end_s)
        part = [Cue(max(it.start_s, seen_s), min(it.end_s, end_s), it.text) for it in seen]
        joined = stitch(joined, part, start_s)

    assert joined == whole
