"""The mask's edge as closed loops of points, and the second SVM's features across it.

Points are complex numbers x + iy in a view's pixels. Only a short line of samples through each is
read from the picture, so the cost follows the edge's length and not the hand's area.
"""

from itertools import accumulate, pairwise

import cv2
import numpy as np

from palm_runtime.images.frame import Frame, level_for
from palm_runtime.locate.descriptors import fixed_point
from palm_runtime.mask.features import Area, norm
from palm_runtime.mask.spec import EDGE_FEATURES, MaskSpec
from palm_runtime.mask.view import View

# These constants are part of the features' formulas: a trained SVM holds only for these values.
# Margins are enlarged ZOOM times before tracing, and about one point in STRIDE is kept.
ZOOM, STRIDE = 2, 3
# The SVM judges JUDGED samples on each line. AROUND more at each end only feed the features.
JUDGED, AROUND = 6, 2
OFFSETS = (np.arange(JUDGED + 2 * AROUND, dtype=np.float32) - (JUDGED - 1) / 2 - AROUND)[:, None]
MIDDLE = slice(AROUND, -AROUND)
LUMA_WEIGHT = 0.6  # in an edge's strength, where chroma has 1


def trace(margins: np.ndarray, spec: MaskSpec) -> list[np.ndarray]:
    """The loops, each complex64 [points], around the positive part of `margins` [height, width].

    Specks and small holes are dropped. With y down, the hand lies to the left of a loop's way.
    """
    hand = (cv2.resize(margins, None, None, ZOOM, ZOOM) > 0).view(np.uint8)
    loops = [
        _thinned(contour[:, 0])
        for contour in cv2.findContours(hand, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        if cv2.contourArea(contour) > spec.speck * (ZOOM * spec.hand_length) ** 2
    ]
    return [(loop + (0.5 + 0.5j)) / ZOOM - (0.5 + 0.5j) for loop in loops if len(loop) > 2]


def _thinned(contour: np.ndarray) -> np.ndarray:
    """About one in STRIDE of a contour's pixels, int32 [n, 2], as complex64.

    A pixel is kept where the contour enters a square of a fixed grid and stays for a second pixel.
    Taking every third instead would let one changed pixel shift all the points after it.
    """
    squares = (np.concatenate([contour[-1:], contour, contour[:1]]) // STRIDE).view(np.int64)[:, 0]
    enters = squares[1:] != squares[:-1]
    return contour.astype(np.float32).view(np.complex64)[:, 0][enters[:-1] & ~enters[1:]]


class Edge:
    """The mask's edge, from `trace`'s loops.

    `points` are those of all loops, end to end, and `normals` their unit vectors out of the hand.
    Both are complex64 [points].
    """

    def __init__(self, loops: list[np.ndarray], view: View, spec: MaskSpec) -> None:
        self._view, self._spec = view, spec
        self._step = spec.edge_step * view.hand_length  # between samples, in the view's pixels
        self._cuts = [0, *accumulate(map(len, loops))]
        self._before, self._after = _neighbours(self._cuts)
        points = np.concatenate(loops)
        self._on_wrist = points.imag > view.size[1] - 1
        before, after = points[self._before], points[self._after]
        across = (after - before) * 1j
        self.normals = across / (np.abs(across) + 1e-6)
        # A contour runs through the hand's last pixels, half a pixel inside the edge.
        self.points = points + self.normals * (0.5 / ZOOM)
        self.points += spec.smoothing * (before + after - 2 * points)

    def samples(self) -> np.ndarray:
        """complex64 [samples, points]: a line across the edge at each point, going outwards."""
        return self.points + self.normals * (OFFSETS * self._step)

    def features(self, frame: Frame, area: Area, margins: np.ndarray) -> np.ndarray:
        """float32 [JUDGED * points, EDGE_FEATURES], given the first SVM's `margins` of the view.

        Luma is read from the frame, which is finer than the view; colour comes from `area`.
        """
        samples, view = self.samples(), self._view
        level = level_for(abs(view.pose.axis) * self._spec.edge_step)
        luma = area.log_luma(sample(frame.grey(level), view.to_buffer(samples, level)))
        coarse = sample(cv2.merge([margins, area.odds, *area.colours[1:]]), samples)
        margin, odds, red, blue = cv2.split(coarse)

        colours = np.array([luma * LUMA_WEIGHT, red, blue])
        rises = colours[:, 1:] - colours[:, :-1]
        edges = norm(rises)
        energy = (edges * edges + 1e-5).cumsum(axis=0)
        usual = np.sqrt(energy[-1] / len(edges)) + 0.01
        edges, rises = edges / usual, rises[0] / usual
        inner, outer = slice(AROUND - 1, -AROUND), slice(AROUND, AROUND + JUDGED)
        passed = energy[inner] / energy[-1]  # the share of the line's edges that lie further in
        planes = [
            OFFSETS[MIDDLE],
            margin[MIDDLE],
            margin[-1],
            odds[MIDDLE],
            luma[MIDDLE],
            red[MIDDLE],
            passed,
            passed.take(self._before, axis=1) + passed.take(self._after, axis=1),
            edges[inner],
            edges[outer],
            rises[inner],
            rises[outer],
            np.log(usual),
            np.tanh(luma[0] + luma[1] - luma[-2] - luma[-1]),
        ]
        table = np.empty((EDGE_FEATURES, *passed.shape), np.float32)
        for index, plane in enumerate(planes):
            table[index] = plane
        return cv2.transpose(table.reshape(EDGE_FEATURES, -1))

    def move(self, judged: np.ndarray) -> None:
        """Move the points by the second SVM's margins, [JUDGED * points, 1].

        A point goes half a step out for each of its samples that is hand, and in for each other.
        """
        steps = judged.reshape(JUDGED, -1).clip(-1, 1).sum(axis=0) / 2
        self.points = self.points + self.normals * (steps * self._step)

    def fill(self, mask: np.ndarray) -> None:
        """Paint the inside of the loops with 255 in `mask`, uint8 of the buffer's size."""
        view, cuts = self._view, self._cuts
        pixel = view.hand_length / abs(view.pose.axis)
        # fillPoly covers the pixels that the outline touches, half a pixel too many.
        points = self.points - self.normals * (pixel / 2)
        points.imag[self._on_wrist] = view.size[1] - 0.5
        points = view.to_buffer(points)
        if STRIDE / ZOOM / pixel > self._spec.longest_side:
            points, cuts = _rounded(points, cuts)
        # Whole pixels, since versions of OpenCV fill fractional ones differently.
        corners = points.view(np.float32).reshape(-1, 2).clip(-1, max(mask.shape))
        corners = np.rint(corners).astype(np.int32)
        cv2.fillPoly(mask, [corners[start:end] for start, end in pairwise(cuts)], (255,))


def sample(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Bilinear samples of `picture` at `points`, complex64 [h, w]. Outside it, its edge repeats."""
    maps = fixed_point(points.real, points.imag)
    return cv2.remap(picture, *maps, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _neighbours(cuts: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each point's previous and next index. Loop i holds the points cuts[i] to cuts[i + 1]."""
    before, after = np.arange(-1, cuts[-1] - 1), np.arange(1, cuts[-1] + 1)
    for start, end in pairwise(cuts):
        before[start], after[end - 1] = end - 1, start
    return before, after


def _rounded(points: np.ndarray, cuts: list[int]) -> tuple[np.ndarray, list[int]]:
    """The loops with their corners cut twice (Chaikin): four times the points, and their cuts."""
    for _ in range(2):
        beside = points[np.stack(_neighbours(cuts), axis=1)]
        points, cuts = (0.75 * points[:, None] + 0.25 * beside).ravel(), [2 * cut for cut in cuts]
    return points, cuts
