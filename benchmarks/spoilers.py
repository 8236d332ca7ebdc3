"""Ways to spoil a labelled palm, for scoring. Each is a `Change`, seeded by the picture's pixels.

They share no code and no picture with the covers that the judges are trained on.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from palm_compiler.data.photo import POINTS, Hand
from palm_compiler.evaluation.views import Scene, warp_whole
from palm_compiler.geometry import similarity
from palm_runtime.palm.roi import RoiSpec, roi_corners

HIDDEN = 0.21, 0.5  # the least and the most of the ROI that a cover hides
_LABELLED = RoiSpec(valleys_depth=RoiSpec.depth)  # the default ROI, as far as valleys give it


def labelled_roi(hand: Hand | None) -> tuple[complex, float, np.ndarray]:
    """The middle, side and corners [4] of the ROI that the labelled valleys give, in pixels."""
    assert hand
    corners = roi_corners(hand.points[:4], "valleys", False, _LABELLED)
    return corners.mean(), abs(corners[1] - corners[0]), corners


def card(image: np.ndarray, hand: Hand | None) -> Scene:
    """A square of one colour."""
    rng, (x, y) = _seeded(image), _axes(image, hand)
    mask = _hiding(np.maximum(abs(x), abs(y)), hand, rng)
    return _blend(image, rng.uniform(0, 255, 3), mask), hand


def thing(image: np.ndarray, hand: Hand | None, pictures: Sequence[np.ndarray]) -> Scene:
    """A piece of one of `pictures`, with a wavy outline."""
    rng, (x, y) = _seeded(image), _axes(image, hand)
    waves = 1 + 0.2 * np.sin(rng.integers(2, 6) * np.arctan2(y, x))
    piece = cv2.resize(pictures[int(rng.integers(len(pictures)))], image.shape[1::-1])
    return _blend(image, piece, _hiding(np.hypot(x, y) * waves, hand, rng)), hand


def strap(image: np.ndarray, hand: Hand | None) -> Scene:
    """A ribbed band across the whole picture."""
    rng, (x, y) = _seeded(image), _axes(image, hand)
    cloth = rng.uniform(20, 220, 3) * (1 + 0.06 * np.sin(70 * x))[..., None]
    return _blend(image, cloth, _hiding(abs(y), hand, rng)), hand


def fingers(image: np.ndarray, hand: Hand | None, others: Sequence[Scene]) -> Scene:
    """The fingers of one of the hands in `others`, near enough to the camera to hide enough."""
    rng, (middle, side, _) = _seeded(image), labelled_roi(hand)
    picture, other = others[int(rng.integers(len(others)))]
    assert other
    tip, web = other.points[POINTS.index("middle_tip")], other.points[2]
    y, x = np.indices(picture.shape[:2])
    mask = _mask(other) * (((x + 1j * y - web) / (tip - web)).real > -0.1)
    turn = side / labelled_roi(other)[1] * 1j ** rng.uniform(0, 4)
    for gain in turn * np.arange(1, 3, 0.2):
        matrix = similarity(gain, middle - gain * (tip + web) / 2)[:2]
        cover = cv2.warpAffine(mask, matrix, image.shape[1::-1])
        if cover[_inside(image, hand)].mean() > HIDDEN[0]:
            break
    return _blend(image, cv2.warpAffine(picture, matrix, image.shape[1::-1]), cover), hand


def filler(image: np.ndarray, hand: Hand | None) -> Scene:
    """The grey that a decoder gives for the rows that a JPEG file lacks."""
    rows = -np.indices(image.shape[:2], np.float32)[0]
    return _blend(image, 128, _hiding(rows, hand, _seeded(image))), hand


def hard_shadow(image: np.ndarray, hand: Hand | None) -> Scene:
    """A straight-edged shadow that leaves 0.3 to 0.55 of the pixel values."""
    rng = _seeded(image)
    return _blend(
        image, image * rng.uniform(0.3, 0.55), _hiding(_axes(image, hand)[0], hand, rng)
    ), hand


def dappled(image: np.ndarray, hand: Hand | None) -> Scene:
    """Hard-edged blotches of shade, as under leaves."""
    rng, (x, y) = _seeded(image), _axes(image, hand)
    field = np.sum([np.sin(a * x + b * y + c) for a, b, c in rng.normal(0, 11, (7, 3))], axis=0)
    return _blend(image, image * rng.uniform(0.35, 0.6), _hiding(field, hand, rng)), hand


def gloved(image: np.ndarray, hand: Hand | None) -> Scene:
    """The hand's shading without its lines, in a glove's colour, and half the time knitted."""
    mask = _mask(hand)
    rng, side, (x, y) = _seeded(image), labelled_roi(hand)[1], _axes(image, hand)
    colours = (200, 130, 40), (40, 40, 40), (235, 235, 230), (40, 200, 230), (70, 140, 50)
    grey = cv2.medianBlur(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), int(side / 6) | 1)
    shade = (grey / grey[mask > 0].mean()) ** 0.7
    shade *= 1 + rng.choice([0, 0.12]) * np.sign(np.sin(60 * x) * np.sin(60 * y))
    return _blend(image, shade[..., None] * rng.choice(colours), mask), hand


def defocused(image: np.ndarray, hand: Hand | None, share: float = 0.05) -> Scene:
    """Blurred by a disc whose radius is `share` of the ROI's side."""
    size = 2 * round(share * labelled_roi(hand)[1]) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
    return cv2.filter2D(image, -1, disc / disc.sum()), hand


def shaken(image: np.ndarray, hand: Hand | None, share: float = 0.2) -> Scene:
    """Smeared along a line whose length is `share` of the ROI's side."""
    reach = share * labelled_roi(hand)[1] / 2
    end, middle = reach * 1j ** _seeded(image).uniform(0, 2), int(reach) + 1
    line = np.zeros((2 * middle + 1,) * 2, np.uint8)
    x, y = round(end.real), round(end.imag)
    cv2.line(line, (middle - x, middle - y), (middle + x, middle + y), (1,))
    return cv2.filter2D(image, -1, line / line.sum()), hand


def compressed(image: np.ndarray, hand: Hand | None, low: int = 40, high: int = 90) -> Scene:
    """Saved as a JPEG file, at a quality from `low` to `high`."""
    options = cv2.IMWRITE_JPEG_QUALITY, int(_seeded(image).integers(low, high + 1))
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, options)[1], 1)), hand


def leant(image: np.ndarray, hand: Hand | None, degrees: float) -> Scene:
    """Turned about an axis through the palm, and seen from 3 of the picture's long sides away."""
    axis, angle = 1j ** _seeded(image).uniform(0, 4), np.radians(degrees)
    lean = np.diag([1, np.cos(angle), 1])
    lean[2, 1] = np.sin(angle) / (3 * max(image.shape))
    centred = similarity(axis, -axis * labelled_roi(hand)[0])
    return warp_whole(image, hand, similarity(1 / axis) @ lean @ centred)


def before_stripes(image: np.ndarray, hand: Hand | None) -> Scene:
    """The hand cut out and laid on black and white stripes, 10 to 40 pixels wide."""
    mask = _mask(hand)
    across = _axes(image, hand)[0] * labelled_roi(hand)[1] / _seeded(image).uniform(10, 40)
    stripes = (20 + 215 * (np.floor(across) % 2))[..., None]
    return _blend(image, stripes, 1 - mask), hand


def _mask(hand: Hand | None) -> np.ndarray:
    mask = hand.mask() if hand else None
    assert mask is not None
    return mask / np.float32(255)


def _seeded(image: np.ndarray) -> np.random.Generator:
    return np.random.default_rng(int(image[::7, ::7].sum()))


def _axes(image: np.ndarray, hand: Hand | None) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's place in ROI sides, from near the ROI's middle, along axes at any angle."""
    rng, (middle, side, _) = _seeded(image[::-1, 1:]), labelled_roi(hand)
    y, x = np.indices(image.shape[:2], np.float32)
    origin = middle + side * complex(*rng.uniform(-0.25, 0.25, 2))
    places = (x + 1j * y - np.complex64(origin)) * np.complex64(1j ** rng.uniform(0, 4) / side)
    return np.asarray(places.real), np.asarray(places.imag)


def _inside(image: np.ndarray, hand: Hand | None) -> np.ndarray:
    corners = labelled_roi(hand)[2]
    outline = np.stack((corners.real, corners.imag), axis=1).round().astype(np.int32)
    return cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), outline, (1,)) > 0


def _hiding(field: np.ndarray, hand: Hand | None, rng: np.random.Generator) -> np.ndarray:
    """The mask, 0 or 1, of the lowest values of `field`, as many as hide a share in HIDDEN."""
    level = np.quantile(field[_inside(field, hand)], rng.uniform(*HIDDEN))
    return (field <= level).astype(np.float32)


def _blend(image: np.ndarray, layer: np.ndarray | float, mask: np.ndarray) -> np.ndarray:
    share = cv2.GaussianBlur(mask, (3, 3), 0.7)
    front = np.broadcast_to(np.clip(layer, 0, 255).astype(np.uint8), image.shape).copy()
    return cv2.blendLinear(front, image, share, 1 - share)
