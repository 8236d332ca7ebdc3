"""The search's channels and the SIFT descriptors, against their formulas written out plainly."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palm_compiler.training.search.windows import flipped, turned
from palm_runtime import Frame
from palm_runtime.locate.channels import channels
from palm_runtime.locate.descriptors import describe
from palm_runtime.locate.mosaic import Level
from palm_runtime.locate.search import SearchPass


def texture(shape, seed=0, sigma=1.5):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random(shape), (0, 0), sigma)
    return cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def one(picture, sites, step=1 + 0j, mirrored=False, cell=4):
    sites = np.array([[*sites, step, 1j * step]], np.complex64)
    return describe([Frame(picture, "grey")], sites, [mirrored], cell).reshape(-1, 128)


def plain_sift(picture, x, y, cell):
    """Lowe's descriptor: Gaussian-weighted gradients shared between 4x4x8 bins, clipped at 0.2."""
    down, across = np.gradient(picture.astype(float))
    rows, columns = (np.indices(picture.shape) - np.reshape((y, x), (2, 1, 1))) / cell
    strength = np.hypot(across, down) * np.exp(-(rows**2 + columns**2) / 8)
    turn = np.arctan2(-down, across) * 4 / np.pi
    bins = np.zeros((4, 4, 8))
    for row, column, direction in np.ndindex(bins.shape):
        distances = rows + 1.5 - row, columns + 1.5 - column, (turn - direction + 4) % 8 - 4
        bins[row, column, direction] = (strength * (1 - np.abs(distances)).clip(0).prod(0)).sum()
    bins = np.minimum(bins, 0.2 * np.linalg.norm(bins))
    return 512 * bins.ravel() / np.linalg.norm(bins)


@pytest.mark.parametrize("cell", [2, 3, 4])
def test_a_descriptor_is_lowe_s(cell):
    picture = texture((64, 64))
    expected = plain_sift(picture, 30, 25, cell)
    assert np.abs(one(picture, [30 + 25j], cell=cell)[0] - expected).max() < 2


@given(st.lists(st.complex_numbers(max_magnitude=200), min_size=2, max_size=6), st.integers(2, 5))
def test_a_descriptor_is_the_same_alone_and_in_a_batch(sites, cell):
    picture = texture((90, 120))
    alone = [one(picture, [site], cell=cell)[0] for site in sites]
    assert np.array_equal(one(picture, sites, cell=cell), alone)


def test_a_descriptor_follows_the_hand_s_frame():
    picture = texture((64, 64))
    upright = one(picture, [30.5 + 25.25j])
    assert np.array_equal(one(np.rot90(picture, -1).copy(), [37.75 + 30.5j], 1j), upright)
    # A mirrored hand's site is the conjugate of its place in the buffer.
    assert np.array_equal(one(picture[::-1].copy(), [30.5 - 37.75j], mirrored=True), upright)
    assert not np.array_equal(one(picture, [30 + 25j]), upright)


@pytest.mark.parametrize("site", [0, -50 - 50j, 1e6 + 1e6j])
@pytest.mark.parametrize("shape", [(1, 1), (3, 40)])
def test_points_off_a_tiny_picture_have_descriptors(site, shape):
    assert not one(np.full(shape, 9, np.uint8), [site], 30 + 0j).any()


def test_edge_channels_are_normalised_soft_orientation_bins():
    grey = texture((42, 50))
    pixels = grey.astype(float)

    def slope(dy, dx):
        ahead, behind = (np.roll(pixels, (sign * dy, sign * dx), (0, 1)) for sign in (-1, 1))
        return np.abs(ahead - behind)[1:-1, 1:-1]

    slopes = np.array([slope(0, 1), slope(1, 1), slope(1, 0), slope(1, -1)])
    bins = (slopes - np.roll(slopes, 2, 0)).clip(0).reshape(4, 10, 4, 12, 4).mean(axis=(2, 4))
    expected = bins / (cv2.blur(bins.sum(axis=0), (3, 3)) + 3)
    found = channels(grey, np.zeros((10, 12), np.uint8))[:4]
    assert np.abs(found**2 - expected).max() < 0.02


def test_templates_turn_and_flip_as_the_channels_do():
    grey, colour = texture((42, 42)), texture((10, 10), sigma=0.5)
    cells = channels(grey, colour)
    quarter = channels(np.rot90(grey, -1).copy(), np.rot90(colour, -1).copy())
    assert np.allclose(turned(cells, 1), quarter, atol=1e-5)
    assert np.allclose(flipped(cells), channels(grey[::-1].copy(), colour[::-1].copy()), atol=1e-5)


@pytest.mark.parametrize("quarters", [1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_the_screen_sees_a_hit_alike_at_any_quarter_turn_and_mirrored(finder, quarters, mirrored):
    spec = finder.spec.search
    side, middle = spec.window + 4, 47.5 + 47.5j
    level = Level(middle - 4 * (side - 1) / 2 * (1 + 1j), 4, side, side)
    picture = texture((96, 96))

    def view(picture, template):
        def run(name, cells):
            scores = np.full((1, 2 * spec.rotations, *spec.map_sides(side, side)), -9, np.float32)
            scores[0, template, 2 // spec.row_step, 1] = 1
            return scores

        hits = SearchPass(spec, (level,), 1, 0).hits(
            Frame(picture, "grey"), SimpleNamespace(run=run)
        )
        return hits.features

    other = np.rot90(picture, -quarters)[:: -1 if mirrored else 1].copy()
    template = 1 + quarters * spec.rotations // 4 + mirrored * spec.rotations
    assert np.abs(view(other, template) - view(picture, 1)).max() < 0.05
    assert np.abs(view(other, 1) - view(picture, 1)).max() > 0.2
