"""Lowers `mask.features`: what the mask's first SVM gets for each pixel of the view."""

import cv2
import numpy as np

from palm_compiler.standalone.channels import blurred
from palm_compiler.standalone.frame import grid
from palm_compiler.standalone.points import QUARTER_TURN, lengths
from palm_compiler.standalone.tensors import Tensor, count_to, join, op
from palm_runtime.images.planes import NEUTRAL
from palm_runtime.mask import features as runtime
from palm_runtime.mask.features import BINS, NEAR, WIDE
from palm_runtime.mask.spec import AREA_FEATURES, MaskSpec

_CHAMFER = 0.97  # OpenCV's distance transform over the true distance, on average
_MOST_PRIOR, _HISTOGRAM_BLUR = 12, 0.6


def outline_prior(corners: Tensor, size: Tensor, spec: MaskSpec) -> Tensor:
    """float32 [h, w]: the distance to the polygon of `corners` [2, n], positive inside.

    Both they and `size` [2, 1] are in the view's pixels. The runtime measures the distance on a
    raster that covers half a pixel too much, and this imitates that.
    """
    width, height = size.split(1, 1)
    on_arm = corners[1] > height - spec.wrist_zone * spec.hand_length
    starts = corners + on_arm.float() * height * [[0], [1]]
    ends = starts.take(np.roll(np.arange(spec.vertices), -1), 1)
    middles, half = (starts + ends) * 0.5, lengths(ends - starts) * 0.5 + 1e-6
    along = (ends - starts + [[2e-6], [0]]) / (2 * half)
    pixels = grid(size)

    def offsets(direction: Tensor) -> Tensor:
        return op.gemm(pixels, direction, -(middles * direction).sum(0), transA=1)

    aside, beyond = offsets(QUARTER_TURN @ along), op.relu(abs(offsets(along)) - half)
    distance = op.sqrt((aside * aside + beyond * beyond).min(1)).reshape(
        -1, width.to(int).reshape(1)
    )

    # A pixel is inside if an odd number of sides cross its row to its left.
    rows, (x, y), (dx, dy) = count_to(height).reshape(-1, 1), starts.split(1, 1), along.split(1, 1)
    crosses = (y > rows) ^ (ends[1] > rows)
    at = op.where(crosses, x + (rows - y) * dx / dy, np.inf)
    left = (op.unsqueeze(at, [2]) < count_to(width)).float().sum(1, keep=False)
    signed = distance * ((left.to(np.int32) % 2).float() * 2 - 1)
    pixels = signed * _CHAMFER + (signed > -0.5).float() - 0.5
    return (pixels / (runtime.PRIOR_UNIT * spec.hand_length)).clip(-_MOST_PRIOR, _MOST_PRIOR)


def area_features(picture: Tensor, prior: Tensor, seen: Tensor) -> Tensor:
    """float32 [h * w, AREA_FEATURES]: the runtime's `Area.features`, for every pixel.

    `picture` is YCrCb [1, 3, h, w], `prior` is [h, w], and `seen` is 1 or 0 for each pixel.
    """
    prior = op.unsqueeze(prior, [0, 1])
    seen = seen.reshape(op.shape(prior))
    hand, ground = (prior > 0).float() * seen, (prior < runtime.GROUND).float() * seen
    mean = (picture * hand).sum(2, 3) / hand.sum().clip(1)
    dark = mean[:, 0] * runtime.DARK_SHARE + runtime.DARK_LEVEL
    light, usual_light = picture[:, 0] + dark, mean[:, 0] + dark
    chroma = (picture[:, 1:] - NEUTRAL) / light - (mean[:, 1:] - NEUTRAL) / usual_light
    luma = op.log(light / usual_light)
    colours = join([luma, chroma * runtime.CHROMA_GAIN], 1)
    odds = _colour_odds(colours, hand, ground)

    gradient = _cross_max(picture) + _cross_max(-picture)
    edges = op.round((gradient * runtime.EDGE_WEIGHTS.reshape(3, 1, 1)).sum(1)).clip(high=255)
    energy, near, wide = edges * edges, NEAR[0], WIDE[0]
    weight, usual = blurred(energy, near), blurred(edges, wide) + 1
    rise = (_slopes(luma) * _slopes(prior)).sum(1)
    planes = [
        prior,
        blurred(prior, wide) - prior,
        colours[:, :2],
        odds,
        blurred(odds, near),
        blurred(odds, wide),
        op.sqrt(op.sqrt((colours * colours).sum(1))),
        (prior * weight - blurred(energy * prior, near)) / (weight + 1),
        edges / usual,
        op.log(usual),
        op.tanh(rise * runtime.RISE_GAIN / usual),
        op.tanh((luma - blurred(luma, near)) * runtime.RIDGE_GAIN / usual),
    ]
    return join(planes, 1).reshape(AREA_FEATURES, -1).T


def _colour_odds(colours: Tensor, hand: Tensor, ground: Tensor) -> Tensor:
    steps = op.floor((colours * runtime.BINS_PER_UNIT + BINS / 2).clip(0, BINS - 1))
    bins = (steps * np.reshape([BINS**2, BINS, 1], (3, 1, 1))).sum(1)
    # Three histograms end to end: of neither side, of the hand and of the ground.
    keys = (bins + (hand + 2 * ground) * BINS**3).reshape(-1).to(int)
    used, _, _, counts = op.unique(keys)
    counts = op.scatter_elements(op.expand(0.0, [3 * BINS**3]), used, counts.float())
    counts = counts.reshape(3, BINS, BINS, BINS)[1:]
    blur = cv2.GaussianBlur(np.eye(BINS, dtype=np.float32), (1, NEAR[1]), _HISTOGRAM_BLUR)
    smooth = (blur @ (blur @ counts).reshape(2, BINS, -1)).reshape(2, -1)
    on_hand, around = (smooth / (counts.reshape(2, -1).sum(1) + 1) + runtime.RARE).split(1, 1)
    return op.log(on_hand / around).reshape(-1).take(bins.to(int))


def _cross_max(planes: Tensor) -> Tensor:
    """The highest of each pixel and its four neighbours."""
    across = op.max_pool(planes, kernel_shape=[1, 3], pads=[0, 1, 0, 1])[0]
    return op.max([across, op.max_pool(planes, kernel_shape=[3, 1], pads=[1, 0, 1, 0])[0]])


def _slopes(plane: Tensor) -> Tensor:
    """[1, 2, h, w]: the central differences across and down."""
    padded = op.pad(plane, [0, 0, 1, 1] * 2, mode="reflect")
    across = padded[:, :, 1:-1, 2:] - padded[:, :, 1:-1, :-2]
    return join([across, padded[:, :, 2:, 1:-1] - padded[:, :, :-2, 1:-1]], 1)
