"""Renders talks whose slides change at known frames."""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 640, 360
WORDS = "harbour tide survey budget result method sample vessel season depth signal review margin"
WHITE, BLACK, NAVY, SLATE = (255, 255, 255), (0, 0, 0), (20, 50, 110), (30, 32, 38)


class Deck(NamedTuple):
    ground: tuple[int, int, int] = WHITE
    ink: tuple[int, int, int] = BLACK
    band: tuple[int, int, int] | None = NAVY
    text_px: int = 18
    charts: bool = False
    builds: bool = False
    pointer: bool = False
    presenter: bool = False
    subtitles: bool = False
    fade_frames: int = 0


DECKS = {
    "title band": Deck(),
    "bare, small text": Deck(band=None, text_px=12),
    "dark theme": Deck(SLATE, (170, 170, 170), None),
    "charts": Deck(charts=True),
    "presenter inset": Deck(presenter=True),
    "pointer and subtitles": Deck(pointer=True, subtitles=True),
    "bullet builds": Deck(builds=True),
    "bare bullet builds, large text": Deck(BLACK, WHITE, None, 28, builds=True),
    "cross-fades and builds": Deck(builds=True, fade_frames=10),
}


def talk(deck, slides, slide_frames, presenter, seed=0) -> Iterator[np.ndarray]:
    """Show each slide for `slide_frames`. `presenter` is footage for the inset."""
    random = np.random.default_rng(seed)
    inset = cycle([*presenter, *presenter[::-1]])
    shown, pointer, subtitle = None, (0, 0), ""
    for _ in range(slides):
        stages = _stages(deck, random)
        for index in range(slide_frames):
            stage, age = divmod(index, -(-slide_frames // len(stages)))
            if shown is None or age >= deck.fade_frames:
                shown = stages[stage]
            share = (age + 1) / (deck.fade_frames + 1)
            image = cv2.addWeighted(shown, 1 - min(share, 1), stages[stage], min(share, 1), 0)
            if index % 13 == 0:
                pointer = random.integers((WIDTH, HEIGHT))
            if index % 31 == 20:
                subtitle = _words(random, 6)
            if deck.presenter:
                image[70:205, -190:-10] = cv2.resize(next(inset), (180, 135))
            if deck.pointer:
                cv2.fillPoly(image, [np.add(pointer, [(0, 0), (0, 20), (14, 14)])], (200, 0, 0))
            if deck.subtitles:
                cv2.putText(image, subtitle, (60, 340), cv2.FONT_HERSHEY_SIMPLEX, 0.8, deck.ink, 2)
            yield image


def _stages(deck, random):
    """A slide as each bullet is added, or only whole if the deck has no builds."""
    slide = Image.new("RGB", (WIDTH, HEIGHT), deck.ground)
    draw = ImageDraw.Draw(slide)
    if deck.band:
        draw.rectangle((0, 0, WIDTH, 60), deck.band)
    font = ImageFont.load_default(deck.text_px + 8)
    draw.text((24, 14), _words(random, 3).title(), WHITE if deck.band else deck.ink, font)
    for left in range(440, 600, 40) if deck.charts else ():
        draw.rectangle((left, random.integers(80, 260), left + 30, 280), (230, 120, 20))
    stages = [np.array(slide)]
    for row in range(random.integers(2, 5)):
        bullet = "- " + _words(random, random.integers(3, 7))
        draw.text((40, 90 + 40 * row), bullet, deck.ink, ImageFont.load_default(deck.text_px))
        stages.append(np.array(slide))
    return stages if deck.builds else stages[-1:]


def _words(random, count):
    return " ".join(random.choice(WORDS.split(), count, replace=False))
