import cv2
import numpy as np
import pytest

from shotrank.features import sift
from shotrank.features.extractors import GridMoments, GridSift, corners, honeycomb
from tests.features.pictures import grey_texture


def plain_sift(channel, row_px, column_px, cell_px, rooted):
    """SIFT as it is defined, one bin at a time."""
    smooth = cv2.GaussianBlur(channel.astype(float), (5, 5), cell_px / 6)
    down, across = (slope[1:-1, 1:-1] for slope in np.gradient(np.pad(smooth, 1, "reflect")))
    ys, xs = np.indices(channel.shape)
    bins = np.zeros((4, 4, 8))
    for row, column, orientation in np.ndindex(bins.shape):
        turn = np.angle((across + 1j * down) * np.exp(-2j * np.pi * orientation / 8))
        distances = [
            (ys - row_px) / cell_px - (row - 1.5),
            (xs - column_px) / cell_px - (column - 1.5),
            turn / (2 * np.pi / 8),
        ]
        shares = np.prod(np.maximum(1 - np.abs(distances), 0), axis=0)
        bins[row, column, orientation] = np.sum(np.hypot(across, down) * shares)
    strength = min(np.linalg.norm(bins) / (sift.FAINT * 4 * cell_px**2), 1)
    clipped = np.minimum(bins.ravel() / np.linalg.norm(bins), 0.2) ** (0.5 if rooted else 1)
    return strength * clipped / np.linalg.norm(clipped)


@pytest.mark.parametrize(("cell_px", "rooted", "contrast"), [(6, 1, 1), (4, 0, 1), (5, 1, 0.02)])
def test_grid_sift_equals_the_plain_definition(cell_px, rooted, contrast):
    channel = grey_texture(0, 31, 38) * contrast
    grid = GridSift(channel, cell_px)
    centres_px = grid.positions * channel.shape - 0.5

    expected = [plain_sift(channel, *centre, cell_px, rooted) for centre in centres_px]

    np.testing.assert_allclose(grid.extract(channel, bool(rooted)), expected, atol=2e-3)


def test_point_sift_equals_the_plain_definition_even_over_the_edge():
    channel = grey_texture(1, 31, 38)
    points_px = np.array([[15, 19], [0, 0], [30, 37], [9.5, 20.25]])

    expected = [plain_sift(channel, *point, 3.6, False) for point in points_px]

    np.testing.assert_allclose(sift.point_sift(channel, points_px, 3.6, False), expected, atol=2e-3)


def test_a_flat_patch_is_all_zeros():
    assert np.abs(sift.grid_sift(np.full((24, 24), 77, np.float32), 6, True)).max() < 1e-3


@pytest.mark.parametrize("make", [lambda c: GridSift(c, 6), lambda c: GridMoments(c, 6, side=4)])
def test_mirroring_a_patch_reorders_its_descriptor(make):
    patch = grey_texture(2, 24, 24)
    extractor = make(patch)

    [descriptor], [flipped] = (extractor.extract(p, True) for p in (patch, patch[:, ::-1].copy()))

    np.testing.assert_allclose(descriptor[extractor.mirror], flipped, atol=2e-3, rtol=1e-4)


def test_moments_are_the_mean_and_doubled_deviation_of_each_cell():
    channel = grey_texture(3, 26, 27)
    cells = channel[:10, :10].reshape(2, 5, 2, 5)
    expected = np.dstack([cells.mean(axis=(1, 3)), 2 * cells.std(axis=(1, 3))]).ravel()

    first = GridMoments(channel, 5, side=2).extract(channel, True)[0]

    np.testing.assert_allclose(first, expected, rtol=1e-3)


def test_the_papers_grid_shifts_alternate_rows_by_half_a_step():
    points_px = honeycomb(np.zeros((30, 30), np.float32)).positions * 30 - 0.5

    assert points_px.round().tolist() == [
        [row, column + shift] for row, shift in [(6, 3), (12, 0), (18, 3)] for column in (6, 12, 18)
    ]


def spot(sigma_px):
    ys, xs = np.indices((160, 160))
    return (200 * np.exp(-((ys - 60) ** 2 + (xs - 100) ** 2) / (2 * sigma_px**2))).astype("f4")


def test_harris_laplace_finds_a_spot_and_describes_it_alike_at_any_size():
    descriptors = []
    for sigma_px in (2, 4):
        found = corners(spot(sigma_px))
        assert np.abs(found.positions * 160 - (60.5, 100.5)).max() < 1.5 * sigma_px
        descriptors.append(found.extract(spot(sigma_px), False)[0])

    assert descriptors[0] @ descriptors[1] > 0.9


def test_a_straight_edge_has_no_corners_and_is_described_at_its_centre():
    edge = np.zeros((100, 100), np.float32)
    edge[:, 30:] = 255

    np.testing.assert_allclose(corners(edge).positions, [[0.5, 0.5]], atol=0.03)
