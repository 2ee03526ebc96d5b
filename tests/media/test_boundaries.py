import csv
from fractions import Fraction
from itertools import islice, pairwise

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.boundaries import Tally, real_transitions
from benchmarks.decks import DECKS, Deck, talk
from benchmarks.edits import read_video
from benchmarks.treatments import TREATMENTS, boxed, noisy
from shotrank.media.cutting import cut_into_shots
from tests.media.footage import BLUE, GREEN, RED, WHITE, blend, boundaries, plain, scene, segment


def frames_of(images):
    return (av.VideoFrame.from_ndarray(np.ascontiguousarray(image)) for image in images)


def shots_in(images, rate=25):
    return list(cut_into_shots(frames_of(images), Fraction(rate)))


def found_in(images, rate=25):
    return boundaries(shots_in(images, rate))


@given(st.lists(st.integers(6, 40), min_size=1, max_size=5), st.sampled_from([10, 25, 60]))
def test_cuts_are_frame_exact_and_shots_tile_the_video(lengths, rate):
    images = [image for seed, length in enumerate(lengths) for image in scene(seed, length)]

    shots = shots_in(images, rate)

    assert [shot.frames for shot in shots] == lengths
    assert shots[0].start_s == 0
    assert all(earlier.end_s == later.start_s for earlier, later in pairwise(shots))
    assert shots[-1].end_s == pytest.approx(sum(lengths) / rate)


def test_two_frame_shot_is_found():
    assert found_in(scene(1, 30) + scene(2, 2) + scene(3, 30)) == [30, 32]


def test_cuts_between_plain_colours_are_found():
    assert found_in(plain(RED, 20) + plain(GREEN, 20) + plain(BLUE, 20)) == [20, 40]
    assert found_in(plain(RED, 20) + plain(0, 1) + plain(GREEN, 20)) == [20, 21]


def kindred_scenes(*lengths):
    """Shots of one brightness and hue, so that only their shapes tell them apart."""
    takes = (scene(seed, length) for seed, length in enumerate(lengths))
    greys = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for take in takes for image in take)
    evened = (cv2.normalize(grey, None, 40, 200, cv2.NORM_MINMAX) for grey in greys)
    return [cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB) for grey in evened]


@pytest.mark.parametrize("name", TREATMENTS)
def test_bars_and_darkness_hide_no_cut_and_make_none(name):
    images = (cv2.resize(image, (320, 240)) for image in kindred_scenes(15, 15, 15))

    assert found_in(map(TREATMENTS[name], images)) == [15, 30]


def test_cuts_are_found_where_bars_come_and_go():
    sizes = [(320, 240), (100, 240), (100, 240), (320, 80), (320, 80), (320, 240)]
    images = kindred_scenes(*[12] * len(sizes))

    barred = [boxed(image, sizes[index // 12], (320, 240)) for index, image in enumerate(images)]

    assert found_in(barred) == [12, 24, 36, 48, 60]


@pytest.mark.parametrize("name", ["wide in 9:16", "gain 0.3"])
def test_dissolve_and_fade_are_found_in_bars_and_in_the_dark(name):
    first, second, third, black = scene(1, 42), scene(2, 64), scene(3, 42), plain(0, 12)
    images = first[:30] + blend(first[30:], second[:12]) + second[12:52]
    images += blend(second[52:], black) + black[:4] + blend(black, third[:12]) + third[12:]

    found = found_in(map(TREATMENTS[name], images))

    assert found == [pytest.approx(36, abs=6), pytest.approx(100, abs=3)]


def test_noise_in_the_dark_is_no_cut():
    cv2.setRNGSeed(0)

    assert found_in(noisy(image, 6) for image in plain(8, 60, (320, 240))) == []


@pytest.mark.parametrize("ground", [0, 255])
@pytest.mark.parametrize("speed", [1, 4])
def test_object_that_crosses_a_plain_ground_is_no_cut(ground, speed):
    [empty] = plain(ground, 1, (320, 240))
    lefts = speed * np.clip(np.arange(-15, 65), 0, 50)

    assert found_in(cv2.circle(empty.copy(), (50 + x, 120), 30, RED, -1) for x in lefts) == []


def test_cut_is_found_where_only_the_ground_changes_colour():
    grounds = plain((0, 0, 120), 15, (320, 240)) + plain((90, 0, 0), 15, (320, 240))

    images = (cv2.rectangle(image.copy(), (130, 90, 60, 60), WHITE, -1) for image in grounds)

    assert found_in(images) == [15]


def test_cut_is_found_under_writing_that_stays():
    grounds = plain((150, 60, 60), 15, (320, 240)) + plain((50, 110, 60), 15, (320, 240))

    images = (cv2.putText(image.copy(), "LIVE", (40, 90), 0, 1, WHITE, 2) for image in grounds)

    assert found_in(images) == [15]


def test_frame_that_mixes_both_sides_of_a_cut_is_no_shot():
    old, new = scene(1, 31), scene(2, 31)

    [found] = found_in(old[:30] + blend(old[30:], new[:1]) + new[1:])

    assert found in (30, 31)


@pytest.mark.parametrize("name", DECKS)
def test_each_slide_is_one_shot(name):
    deck = DECKS[name]._replace(fade_frames=DECKS[name].fade_frames // 2)
    length = 70 if deck.builds else 20

    found = found_in(talk(deck, 3, length, scene(1, 30, speed=1)), rate=10)

    assert found == pytest.approx([length, 2 * length], abs=deck.fade_frames)


def test_slides_of_one_frame_each_are_cut():
    assert found_in(talk(Deck(), 4, 1, []), rate=Fraction(1, 5)) == [1, 2, 3]


def test_body_that_moves_between_sparse_frames_is_no_new_slide():
    room, body = scene(1, 1, (320, 240))[0], scene(2, 1, (70, 150))[0] // 4
    images = [room.copy() for _ in range(4)]
    for index, image in enumerate(images):
        image[30:180, 40 + 50 * index : 110 + 50 * index] = body

    assert found_in((noisy(image, 3) for image in images), rate=1) == []


def test_body_that_jumps_over_dropped_frames_is_no_cut():
    [body] = scene(2, 1, (45, 150))
    images = [image.copy() for image in scene(1, 40, (320, 240))]
    for index, image in enumerate(images):
        left = 40 if index < 20 else 190
        image[40:190, left : left + 45] = body

    assert found_in(images) == []


def test_writing_over_a_camera_picture_is_no_new_slide():
    room = cv2.resize(scene(1, 1, (40, 30))[0], (320, 240), interpolation=cv2.INTER_CUBIC)
    images = [room.copy() for _ in range(40)]
    for index, image in enumerate(images):
        cv2.circle(image, (180 + 2 * index, 170), 20, WHITE, -1)
        for row, word in enumerate(
            ["harbour tide", "survey"] if index < 20 else ["depth", "margin"]
        ):
            cv2.putText(image, word, (20, 40 + 50 * row), 0, 0.8, WHITE, 2)

    assert found_in(images) == []


def test_nudged_camera_is_no_new_slide():
    [slide] = talk(Deck(), 1, 1, [])

    assert found_in([slide] * 15 + [np.roll(slide, (2, 4), (0, 1))] * 15) == []


@pytest.mark.parametrize("length", [1, 4])
@pytest.mark.parametrize("light", [80, 255])
def test_flash_is_no_cut(length, light):
    images = scene(1, 80)
    images[40 : 40 + length] = [cv2.add(images[40], (light,) * 3)] * length

    assert found_in(images) == []


def test_fast_pan_is_no_cut():
    assert found_in(scene(1, 90, speed=[0] * 35 + [3, 8] + [14] * 16 + [8, 3] + [0] * 35)) == []


def test_repeated_frames_do_not_turn_motion_into_cuts():
    pan = scene(1, 25, speed=[0, 4, 8] + [14] * 19 + [8, 4, 0])

    assert found_in([image for image in pan for _ in range(3)]) == []


@pytest.mark.parametrize("length", [8, 25, 45])
def test_dissolve_gives_one_boundary_inside_it(length):
    old, new = scene(1, 50 + length), scene(2, 50 + length)

    [found] = found_in(old[:50] + blend(old[50:], new[:length]) + new[length:])

    assert 50 <= found <= 50 + length


def test_wipe_gives_one_boundary_inside_it():
    old, new = scene(1, 74), scene(2, 74)
    wipe = [np.hstack([new[i][:, : 4 * i], old[50 + i][:, 4 * i :]]) for i in range(24)]

    [found] = found_in(old[:50] + wipe + new[24:])

    assert 50 <= found <= 74


@pytest.mark.parametrize("level", [0, 255])
def test_fade_gives_one_boundary_where_the_picture_returns(level):
    old, new, blank = scene(1, 62), scene(2, 62), plain(level, 12)

    images = old[:50] + blend(old[50:], blank) + blank[:4] + blend(blank, new[:12]) + new[12:]

    assert found_in(images) == [pytest.approx(66, abs=2)]


def test_slow_fade_in_is_no_dissolve_as_well():
    take, black = scene(1, 100), plain(0, 40)

    assert len(found_in(black + blend(black, take[:40]) + take[40:])) == 1


def test_opening_and_closing_fades_make_no_shots():
    take, black = scene(1, 100), plain(0, 15)

    images = black[:2] + blend(black, take[:15]) + take[15:85] + blend(take[85:], black) + black[:2]

    assert found_in(images) == []


@pytest.mark.parametrize(
    ("takes_s", "starts_s"),
    [([130], [0, 60, 120]), ([50, 40], [0, 50]), ([30, 60], [0, 30, 60]), ([60.4], [0])],
)
def test_long_take_is_split_on_the_minute(takes_s, starts_s):
    takes = (scene(seed, round(5 * length_s)) for seed, length_s in enumerate(takes_s))

    shots = shots_in([image for take in takes for image in take], rate=5)

    assert [shot.start_s for shot in shots] == pytest.approx(starts_s)


def test_shot_is_yielded_within_four_seconds_of_its_end():
    frames = frames_of(scene(1, 100) + scene(2, 700))
    shots = cut_into_shots(frames, Fraction(10))

    ends_s = next(shots).end_s, next(shots).end_s

    assert ends_s == pytest.approx((10, 60))
    assert len(list(frames)) >= 800 - 640


def test_broadcast_footage_reaches_an_f1_of_85_percent(outside):
    tally = Tally()
    for path, transitions in real_transitions(outside / "data").items():
        tally.add(boundaries(segment(path.read_bytes())[1]), transitions)

    assert tally.f1 >= 0.85


@pytest.mark.parametrize("name", ["wide in 9:16", "gain 0.3"])
def test_news_keeps_its_cuts_in_bars_and_in_the_dark(outside, name):
    images = islice(read_video(outside / "data/cuts/news.mp4"), 480)

    assert found_in(map(TREATMENTS[name], images), rate=30) == [73, 235, 301, 370, 452]


def test_body_that_leans_within_bars_is_no_dissolve(outside):
    [clip] = (outside / "data/workout").rglob("v_WallPushups_g16_c02.*")

    assert found_in(islice(read_video(clip), 0, None, 2)) == []


def test_single_takes_stay_whole(outside):
    folder = outside / "data/workout"
    with (folder / "labels.csv").open() as labels:
        clips = [row["path"] for row in csv.DictReader(labels) if row["split"] == "train"][::13]

    whole = [len(segment((folder / clip).read_bytes())[1]) == 1 for clip in clips]

    assert np.mean(whole) >= 0.97
