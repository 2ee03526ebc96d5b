"""What labels say of the windows of a long shot."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.training.ranges import Role, roles

LETTERS = dict(zip(Role, "PTS/n.", strict=True))
WINDOWS = [
    SimpleNamespace(
        start_s=at, end_s=at + 2, peak_start_s=max(at - 0.5, 0), peak_end_s=min(at + 2.5, 16)
    )
    for at in range(0, 16, 2)
]


def label(positive, start_s=None, end_s=1e18):
    ends = {"start_s": start_s or 0, "end_s": end_s, "whole": start_s is None}
    return SimpleNamespace(positive=positive, concept_id=1, **ends)


def read(*said, implied_no=False):
    return "".join(LETTERS[it] for it in roles(WINDOWS, said, None, implied_no=implied_no))


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ([label(True, 4, 8)], "..PP...."),
        ([label(True, 5, 9)], "../P/..."),
        ([label(True, 4.8, 5.3)], "..P....."),
        ([label(True, 5, 9), label(False)], "nn/P/nnn"),
        ([label(False, 0, 4), label(True, 5, 9)], "nn/P/..."),
        ([label(False, 4, 8), label(True, 4, 12)], "..nnPP.."),
        ([label(False), label(True, 4, 8)], "nnnnnnnn"),
        ([label(True)], "TTTTTTTT"),
        ([label(True, 0, 16)], "SSSSSSSS"),
        ([label(True, 0, 60)], "PPPPPPPP"),
        ([label(False, 0, 4), label(True)], "nnTTTTTT"),
        ([label(True, 4, 8), label(True)], "..PP...."),
        ([label(True, 15, 30)], "......./"),
    ],
)
def test_each_window_has_the_role_that_the_labels_give_it(said, expected):
    assert read(*said) == expected


def test_the_rest_of_a_video_that_is_listed_whole_is_negative():
    assert read(label(True, 4, 8), implied_no=True) == "nnPPnnnn"


@given(st.floats(0, 15), st.floats(0.1, 10))
def test_a_yes_within_a_no_always_gives_a_positive_and_is_never_negative(start_s, length_s):
    end_s = min(start_s + length_s, 16)

    found = read(label(True, start_s, end_s), label(False))

    assert "P" in found
    for window, letter in zip(WINDOWS, found, strict=True):
        assert letter != "n" or min(end_s, window.end_s) - max(start_s, window.start_s) <= 0.5
