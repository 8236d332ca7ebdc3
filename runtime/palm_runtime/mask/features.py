"""The features that the mask's first SVM gets for each pixel of the view.

Colours are compared with those of this photo's own hand and background, never with a model of
skin, so that skin tone, coloured light and grey pictures need no special case. The constants here
are part of the features' formulas: a trained SVM holds only for these values.
"""

import cv2
import numpy as np

from palm_runtime.mask.spec import AREA_FEATURES
from palm_runtime.mask.view import View

# The prior is a pixel's signed distance to the predicted outline, in this many hand lengths.
PRIOR_UNIT = 1 / 40
# Added to luma before ratios are taken, so that noise in the dark counts for little.
DARK_SHARE, DARK_LEVEL = 0.3, 4.0
CHROMA_GAIN = 4.0
RISE_GAIN, RIDGE_GAIN = 20, 150  # from log luma to the grey levels of the edges
BINS, RARE = 16, 3e-4  # of a colour histogram each way, and the share added to each bin
BINS_PER_UNIT = np.array([6, 12, 12], np.float32)[:, None, None]
EDGE_WEIGHTS = np.array([[0.5, 2, 2]], np.float32)  # of Y, Cr and Cb
CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8)
GROUND = -0.6  # the prior below which a pixel is a sample of the background
NEAR, WIDE = (3, 3), (7, 7)


def outline_prior(outline: np.ndarray, view: View, wrist_zone: float) -> np.ndarray:
    """float32 [height, width] of the view: the distance to `outline`, positive inside.

    `outline` is complex [vertices] in the hand frame. Its corners within `wrist_zone` hand lengths
    of the view's bottom are moved out of it, since the arm goes on there and shows no edge.
    """
    width, height = view.size
    corners = ((outline - view.start) * view.hand_length).astype(np.complex64)
    corners[corners.imag > height - wrist_zone * view.hand_length] += 1j * height
    corners = corners.view(np.float32).reshape(-1, 2).clip(-1e4, 1e4)
    inside = np.zeros((height, width), np.uint8)
    # Versions of OpenCV agree only on the anti-aliased fill. Above 190 it has a plain fill's size.
    cv2.fillPoly(inside, [(corners * 16).astype(np.int32)], (255,), cv2.LINE_AA, shift=4)
    inside = (inside > 190).view(np.uint8)
    depth: np.ndarray = cv2.distanceTransform(inside, cv2.DIST_L2, 3)
    depth -= cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
    # fillPoly covers the pixels that the outline touches, half a pixel too many.
    return ((depth - 0.5) * (1 / (PRIOR_UNIT * view.hand_length))).clip(-12, 12)


class Area:
    """The view's pixels, with their colours measured against the hand's.

    `picture` is uint8 YCrCb [h, w, 3], `prior` is from `outline_prior`, and `seen` is uint8 [h, w]:
    1 where the view lies in the buffer. `colours` [3, h, w] are log luma, Cr over luma and Cb over
    luma, each less the value for the hand's mean colour. `odds` [h, w] is the log of how much more
    common each pixel's colour is on the hand than around it.
    """

    def __init__(self, picture: np.ndarray, prior: np.ndarray, seen: np.ndarray) -> None:
        self._picture, self.prior, self.seen = picture, prior, seen
        hand, ground = (prior > 0).view(np.uint8) & seen, (prior < GROUND).view(np.uint8) & seen
        luma, red, blue = cv2.mean(picture, hand)[:3]
        self._dark = np.float32(DARK_SHARE * luma + DARK_LEVEL)
        self._unit = np.float32(1 / (luma + self._dark))
        self.colours = np.array(cv2.split(picture), np.float32)
        gain = CHROMA_GAIN / (self.colours[0] + self._dark)
        for plane, mean in zip(self.colours[1:], (red, blue), strict=True):
            plane[:] = (plane - 128) * gain - (mean - 128) * CHROMA_GAIN * self._unit
        self.colours[0] = self.log_luma(self.colours[0])
        self.odds = _colour_odds(self.colours, hand, ground)

    def log_luma(self, luma: np.ndarray) -> np.ndarray:
        """float32: the log of luma (0 to 255) over the hand's mean luma, damped in the dark."""
        return np.log((luma.astype(np.float32, copy=False) + self._dark) * self._unit)

    def features(self, pixels: np.ndarray) -> np.ndarray:
        """float32 [n, AREA_FEATURES] for `pixels`, n flat indices into the view."""
        prior, odds, luma = self.prior, self.odds, self.colours[0]
        gradient = cv2.morphologyEx(self._picture, cv2.MORPH_GRADIENT, CROSS)
        edges = cv2.transform(gradient, EDGE_WEIGHTS).astype(np.float32)
        energy = edges * edges
        weight, usual = cv2.blur(energy, NEAR), cv2.blur(edges, WIDE) + 1
        rise = _slope(luma, 1, 0) * _slope(prior, 1, 0) + _slope(luma, 0, 1) * _slope(prior, 0, 1)
        planes = [
            prior,
            cv2.blur(prior, WIDE) - prior,
            *self.colours[:2],
            odds,
            cv2.blur(odds, NEAR),
            cv2.blur(odds, WIDE),
            np.sqrt(norm(self.colours)),
            # How much further inside the outline the pixel lies than the edges beside it.
            (prior * weight - cv2.blur(energy * prior, NEAR)) / (weight + 1),
            edges / usual,
            np.log(usual),
            np.tanh(rise * RISE_GAIN / usual),
            np.tanh((luma - cv2.blur(luma, NEAR)) * RIDGE_GAIN / usual),
        ]
        return cv2.transpose(np.array(planes).reshape(AREA_FEATURES, -1)).take(pixels, axis=0)


def _colour_odds(colours: np.ndarray, hand: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """float32 [h, w]: the log ratio of two colour histograms, of the `hand` and `ground` masks."""
    steps = (colours * BINS_PER_UNIT + BINS / 2).clip(0, BINS - 1).astype(np.uint8)
    bins = (steps[0].astype(np.intp) * BINS + steps[1]) * BINS + steps[2]
    shares = []
    for side in hand, ground:
        counts = np.bincount(bins[side.view(bool)], minlength=BINS**3).astype(np.float32)
        smooth = cv2.GaussianBlur(counts.reshape(BINS, BINS, BINS), NEAR, 0.6)
        shares.append(smooth * (1 / (cv2.countNonZero(side) + 1)) + RARE)
    return np.log((shares[0] / shares[1]).take(bins))


def _slope(plane: np.ndarray, across: int, down: int) -> np.ndarray:
    return cv2.Sobel(plane, -1, across, down, ksize=1)


def norm(planes: np.ndarray) -> np.ndarray:
    """The Euclidean length along the first axis of [3, ...]."""
    squares = planes * planes
    return np.sqrt(squares[0] + squares[1] + squares[2])
