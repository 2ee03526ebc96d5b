"""What the demo shows.

Three concepts show the same ball and differ only in how it moves, so no single frame tells them
apart. The other three differ in appearance. Any of them may stand in any landscape.
"""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from shotrank.arrays import Floats, Image

WIDTH_PX, HEIGHT_PX = 320, 180
FRAME_RATE = 20

_DISSOLVE_FRAMES = 8
_SUBPIXEL_BITS = 4

Colour = tuple[int, int, int]
Painter = Callable[[Image, float], None]
"""Paints a subject onto a frame, as it looks at a time in seconds."""

# Zenith, horizon and nearest ground.
_PALETTES = np.array(
    [
        [(38, 110, 205), (190, 228, 248), (34, 96, 58)],
        [(72, 38, 112), (255, 158, 88), (52, 24, 56)],
        [(6, 10, 38), (48, 76, 136), (6, 12, 26)],
        [(236, 168, 92), (255, 238, 190), (156, 76, 40)],
        [(10, 78, 92), (132, 214, 184), (8, 46, 54)],
        [(150, 140, 214), (255, 204, 208), (84, 72, 138)],
        [(120, 22, 44), (244, 104, 62), (40, 10, 22)],
    ],
    np.float32,
)
_PAINTS: list[Colour] = [
    (240, 62, 54),
    (255, 204, 36),
    (40, 208, 232),
    (250, 96, 186),
    (128, 228, 70),
    (250, 246, 238),
]


def render_shot(concept: str, seed: int, seconds: float = 1.5) -> Iterator[Image]:
    """Yield one shot of a concept at `FRAME_RATE`. The seed picks the landscape and the subject."""
    rng = np.random.default_rng([seed, CONCEPTS.index(concept)])
    palette = _PALETTES[rng.integers(len(_PALETTES))]
    return _film(concept, palette, round(seconds * FRAME_RATE), rng)


def render_take(
    concept: str, times_s: tuple[float, float], seconds: float, rng: Generator
) -> Iterator[Image]:
    """Yield what a fixed camera sees: a landscape, with the concept in it between two times."""
    landscape, paint = _landscape(_PALETTES[0], WIDTH_PX, rng), _SUBJECTS[concept](rng)
    for index in range(round(seconds * FRAME_RATE)):
        frame = landscape.copy()
        if times_s[0] <= (time_s := index / FRAME_RATE) < times_s[1]:
            paint(frame, time_s)
        yield frame


def render_reel(
    concepts: Sequence[str | None], lengths: Sequence[int], rng: Generator
) -> Iterator[Image]:
    """Join shots of so many frames with cuts and one dissolve. None is an empty landscape.

    Neighbours never share a palette.
    """
    palettes = np.cumsum(rng.integers(1, len(_PALETTES), len(concepts))) % len(_PALETTES)
    dissolving = rng.integers(len(concepts) - 1)
    tail: list[Image] = []
    for index, (concept, length) in enumerate(zip(concepts, lengths, strict=True)):
        n_frames = length + (_DISSOLVE_FRAMES if index == dissolving else 0)
        frames = list(_film(concept, _PALETTES[palettes[index]], n_frames, rng))
        for step, old in enumerate(tail):
            share = (step + 1) / (len(tail) + 1)
            cv2.addWeighted(frames[step], share, old, 1 - share, 0, dst=frames[step])
        yield from frames[:length]
        tail = frames[length:]


def _film(concept: str | None, palette: Floats, n_frames: int, rng: Generator) -> Iterator[Image]:
    pan_px = int(rng.choice([-1, 0, 0, 1]))
    landscape = _landscape(palette, WIDTH_PX + n_frames, rng)
    paint = concept and _SUBJECTS[concept](rng)
    start_s = rng.uniform(0, 10)
    for index in range(n_frames):
        left = pan_px * index + (n_frames if pan_px < 0 else 0)
        frame = landscape[:, left : left + WIDTH_PX].copy()
        if paint:
            paint(frame, start_s + index / FRAME_RATE)
        yield frame


def _landscape(palette: Floats, width_px: int, rng: Generator) -> Image:
    """A sky with a sun, behind three ridges of hills or rooftops."""
    zenith, horizon, ground = palette + rng.uniform(-10, 10, (3, 3)).astype(np.float32)
    y = np.arange(HEIGHT_PX, dtype=np.float32)[:, None, None]
    x = np.arange(width_px, dtype=np.float32)[None, :, None]
    sky = zenith + (horizon - zenith) * np.minimum(y / 125, 1)
    from_sun = np.hypot(x - rng.uniform(0, width_px), y - rng.uniform(18, 70)) - rng.uniform(6, 12)
    sunlight = np.maximum(0.8 * np.clip(1 - from_sun, 0, 1), 0.4 * np.exp(-np.abs(from_sun) / 24))
    picture: Image = np.clip(sky + (252 - sky) * sunlight, 0, 255).astype(np.uint8)
    xs = np.arange(-2, width_px + 2, 2)
    is_town = rng.random() < 0.3
    for nearness, base_px in [(0.35, 108), (0.65, 132), (1.0, 158)]:
        if is_town:
            heights = rng.uniform(-24, 14, len(xs))[np.cumsum(rng.random(len(xs)) < 0.14)]
        else:
            waves = np.sin(
                np.outer(xs, rng.uniform(0.6, 1.4) / np.array([52, 21, 8])) + rng.uniform(0, 7, 3)
            )
            heights = waves @ np.array([12, 5, 1.5])
        ridge = np.column_stack([xs, base_px + heights])
        outline = np.vstack([ridge, [(xs[-1], HEIGHT_PX), (xs[0], HEIGHT_PX)]])
        _polygon(picture, outline, tuple(horizon + (ground - horizon) * nearness))
    return picture


def _polygon(frame: Image, points_px: Floats, colour: tuple[float, ...]) -> None:
    points = np.round(points_px * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(frame, [points], [float(value) for value in colour], cv2.LINE_AA, _SUBPIXEL_BITS)


def _disc(frame: Image, x_px: float, y_px: float, radius_px: float, colour: Colour) -> None:
    x, y, radius = (round(value * 2**_SUBPIXEL_BITS) for value in (x_px, y_px, radius_px))
    cv2.circle(frame, (x, y), radius, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)


def _turned(points: list[tuple[float, float]], angle: float) -> Floats:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.asarray(np.dot(points, [[cos, sin], [-sin, cos]]), np.float64)


def _paint(rng: Generator) -> Colour:
    return _PAINTS[rng.integers(len(_PAINTS))]


def _ball(route: Callable[[float], tuple[float, float]]) -> Callable[[Generator], Painter]:
    """A ball that follows `route`, from a phase in radians to an offset from the centre."""

    def subject(rng: Generator) -> Painter:
        red, green, blue = _paint(rng)
        radius, reach = rng.uniform(14, 22), rng.uniform(0.8, 1.1)
        centre = rng.uniform((148, 82), (172, 98))
        speed = rng.uniform(6, 10) * rng.choice([-1, 1])

        def paint(frame: Image, time_s: float) -> None:
            x, y = centre + reach * np.array(route(speed * time_s))
            for size, light in [(1, 0.55), (0.88, 0.8), (0.68, 1)]:
                shift = 0.55 * radius * (1 - size)
                shade = round(red * light), round(green * light), round(blue * light)
                _disc(frame, x - shift, y - shift, radius * size, shade)
            _disc(frame, x - 0.36 * radius, y - 0.36 * radius, 0.17 * radius, (255, 255, 255))

        return paint

    return subject


def _bounce(phase: float) -> tuple[float, float]:
    return 16 * np.sin(phase / 9), 58 - 115 * abs(np.sin(phase / 1.6))


def _orbit(phase: float) -> tuple[float, float]:
    return 66 * np.cos(phase), 56 * np.sin(phase)


def _swing(phase: float) -> tuple[float, float]:
    angle = 0.6 * np.sin(phase)
    return 150 * np.sin(angle), 150 * np.cos(angle) - 140


def _sailboat(rng: Generator) -> Painter:
    sail, size, x_px = _paint(rng), rng.uniform(42, 72), rng.uniform(100, 220)
    heading, sea_px = rng.choice([-1, 1]), rng.uniform(122, 146)
    parts: list[tuple[list[tuple[float, float]], Colour]] = [
        ([(-0.62, -0.2), (0.72, -0.2), (0.42, 0.1), (-0.5, 0.1)], (96, 48, 34)),
        ([(-0.56, -0.27), (0.0, -1.35), (0.0, -0.27)], sail),
        ([(0.06, -0.27), (0.06, -1.15), (0.6, -0.27)], (250, 246, 238)),
    ]
    xs = np.linspace(0, WIDTH_PX, 65)

    def paint(frame: Image, time_s: float) -> None:
        position = np.array([x_px + 30 * np.sin(time_s / 2), sea_px + 2 * np.sin(3 * time_s)])
        for points, colour in parts:
            outline = _turned(points, 0.08 * np.sin(2.5 * time_s)) * (heading * size, size)
            _polygon(frame, position + outline, colour)
        for row, colour in enumerate([(44, 124, 176), (28, 96, 150), (18, 70, 122)]):
            crest = sea_px + 15 * row + 2.5 * np.sin(xs / (8 + 3 * row) + (2 + row) * time_s)
            corners = [(WIDTH_PX, HEIGHT_PX), (0, HEIGHT_PX)]
            _polygon(frame, np.vstack([np.column_stack([xs, crest]), corners]), colour)

    return paint


def _windmill(rng: Generator) -> Painter:
    colour, size, speed = _paint(rng), rng.uniform(38, 62), rng.uniform(1, 2.5)
    hub = rng.uniform((80, 58), (240, 92))
    tower = np.array([(-5, -4), (5, -4), (20, HEIGHT_PX), (-20, HEIGHT_PX)])
    blade = [(0, -0.03), (1, -0.03), (1, 0.24), (0.25, 0.17), (0.25, 0.03), (0, 0.03)]

    def paint(frame: Image, time_s: float) -> None:
        _polygon(frame, hub + tower, (206, 192, 176))
        for quarter in range(4):
            _polygon(
                frame, hub + size * _turned(blade, speed * time_s + quarter * np.pi / 2), colour
            )
        _disc(frame, hub[0], hub[1], 4, (60, 40, 36))

    return paint


def _snow(rng: Generator) -> Painter:
    n_flakes = rng.integers(30, 70)
    starts = rng.uniform(0, (WIDTH_PX, HEIGHT_PX), (n_flakes, 2))
    radii = rng.uniform(0.8, 2.6, n_flakes)
    velocities = np.outer(radii, (rng.uniform(-12, 12), rng.uniform(18, 34)))

    def paint(frame: Image, time_s: float) -> None:
        places = (starts + velocities * time_s) % (WIDTH_PX, HEIGHT_PX)
        for (x, y), radius in zip(places.tolist(), radii.tolist(), strict=True):
            _disc(frame, x, y, radius, (255, 255, 255))

    return paint


_SUBJECTS: dict[str, Callable[[Generator], Painter]] = {
    "bounce": _ball(_bounce),
    "orbit": _ball(_orbit),
    "swing": _ball(_swing),
    "sailboat": _sailboat,
    "snow": _snow,
    "windmill": _windmill,
}
CONCEPTS = tuple(_SUBJECTS)
