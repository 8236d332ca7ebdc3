"""Makes many plausible camera pictures from one labelled photo.

Pictures are uint8 BGR [h, w, 3], masks uint8 [h, w], sizes (width, height), and points complex
numbers x + iy in pixels. A `matrix` is a 3x3 homography from a cutout's pixels to a scene's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from palm_compiler.geometry import apply, similarity, whole_pixels

Size = tuple[int, int]
_SWAP = 0.55  # share of pictures in which the hand is cut out and put on another background
# Shares of pictures that lose their colour, get a recoloured or skin-coloured background, or glare.
_GREY, _RECOLOURED, _CAMOUFLAGED, _GLARE = 0.15, 0.25, 0.25, 0.12


class Cutout(NamedTuple):
    """A photo to paste into scenes, with its hand's mask if it has one.

    `wrist` and `tip`, the middle fingertip, are in the photo's pixels.
    """

    picture: np.ndarray
    mask: np.ndarray | None
    wrist: complex
    tip: complex


def random_tilt(rng: np.random.Generator, most: float) -> np.ndarray:
    """The 3x3 homography of a plane that leans up to `most` degrees, in a random direction.

    It maps hand lengths to hand lengths, and keeps the origin in place.
    """
    angle = np.radians(rng.triangular(-most, 0, most))
    direction = np.exp(2j * np.pi * rng.random())
    tilt = np.array([[np.cos(angle), 0, 0], [0, 1, 0], [np.sin(angle) / rng.uniform(1.2, 3), 0, 1]])
    return similarity(direction) @ tilt @ similarity(1 / direction)


def background(pool: Sequence[np.ndarray], size: Size, rng: np.random.Generator) -> np.ndarray:
    """A picture of `size`: a random, turned crop of one from `pool`, or a plain surface."""
    if not pool or rng.random() < 0.12:
        tone = rng.uniform(10, 245) + rng.normal(0, 18, 3) + rng.normal(0, 12, (3, 3, 1))
        return cv2.resize(tone.clip(0, 255).astype(np.uint8), size)
    source = pool[int(rng.integers(len(pool)))]
    height, width = source.shape[:2]
    step = min(min(width, height) / max(size) * rng.uniform(0.3, 1), 1.6)
    turn = rng.random() if rng.random() < 0.6 else rng.integers(4) / 4
    gain = step * np.exp(2j * np.pi * turn)
    middle = complex(width * rng.uniform(0.25, 0.75), height * rng.uniform(0.25, 0.75))
    matrix = similarity(gain, middle - gain * complex(*size) / 2)[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part = cv2.warpAffine(source, matrix, size, flags=flags, borderMode=cv2.BORDER_REFLECT)
    if rng.random() < _RECOLOURED:  # for more variety than the few photos have
        mixture = rng.normal(0, 0.35, (3, 3)) + rng.choice([-0.33, 0.33])
        tone = rng.uniform(70, 190) * np.array([0.8, 0.9, 1.2]) ** rng.uniform(-0.5, 1.5)
        part = cv2.transform(part, np.c_[mixture, tone - mixture @ cv2.mean(part)[:3]])
    return part


def composite(
    cutout: Cutout, matrix: np.ndarray, scene: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A new picture: the cutout warped by `matrix`, over the background `scene`.

    At random it pastes only the masked hand, or the whole photo with feathered edges. A forearm may
    be drawn on `scene` itself.
    """
    size = scene.shape[1], scene.shape[0]
    front = cv2.warpPerspective(cutout.picture, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    wrist, tip = apply(matrix, np.array([cutout.wrist, cutout.tip]))
    length = abs(tip - wrist)
    if cutout.mask is None:
        hand: np.ndarray = np.zeros(scene.shape[:2], np.uint8)
    else:
        hand = cv2.warpPerspective(cutout.mask, matrix, size)
        if rng.random() < 0.7:
            _draw_forearm(scene, front, wrist, tip, rng)
    if cutout.mask is not None and rng.random() < _SWAP:
        if rng.random() < _CAMOUFLAGED:
            scene = camouflaged(scene, cutout.picture, cutout.mask, rng)
        if rng.random() < 0.35:
            scene = shadowed(scene, hand, length, rng)
        alpha = cv2.GaussianBlur(hand, (3, 3), rng.uniform(0.3, 0.9))
    else:
        whole = cv2.warpPerspective(np.full(cutout.picture.shape[:2], 255, np.uint8), matrix, size)
        feather = (int(length * rng.uniform(0.02, 0.15)) | 1,) * 2
        alpha = cv2.max(cv2.blur(whole, feather), hand)
    share = alpha * np.float32(1 / 255)
    return cv2.blendLinear(front, scene, share, 1 - share)


def cover_fingertips(
    picture: np.ndarray, cutout: Cutout, matrix: np.ndarray, rng: np.random.Generator
) -> None:
    """Paint a plain bar over the fingertips in `picture`, as a scanner's guide would hide them."""
    wrist, tip = apply(matrix, np.array([cutout.wrist, cutout.tip]))
    up = (tip - wrist) * np.exp(1j * rng.normal(0, 0.2))
    corners = wrist + up * (rng.uniform(0.7, 0.95) + np.array([-3j, 3j, 3 + 3j, 3 - 3j]))
    colour = np.add(cv2.mean(picture)[:3], rng.normal(0, 40))
    cv2.fillConvexPoly(picture, whole_pixels(corners), colour.tolist(), cv2.LINE_AA)


def _draw_forearm(
    scene: np.ndarray, front: np.ndarray, wrist: complex, tip: complex, rng: np.random.Generator
) -> None:
    """Paint a forearm or sleeve on `scene`, since masks and tight crops end at the wrist.

    The skin's colour comes from `front`, the warped photo.
    """
    up = tip - wrist
    x, y = np.clip(whole_pixels(wrist + 0.12 * up), 0, np.subtract(front.shape[1::-1], 1))
    colour = front[y, x] * rng.uniform(0.75, 1.02) if rng.random() < 0.8 else rng.uniform(0, 255, 3)
    half, away = 1j * up * rng.uniform(0.14, 0.18), -2 * up * np.exp(1j * rng.normal(0, 0.25))
    top = wrist + 0.1 * up
    corners = np.array([top - half, top + half, top + away + 1.8 * half, top + away - 1.8 * half])
    cv2.fillConvexPoly(scene, whole_pixels(corners), colour.tolist(), cv2.LINE_AA)


def camouflaged(
    scene: np.ndarray, picture: np.ndarray, hand: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`scene`, tinted towards the mean colour of `picture` under the mask `hand`."""
    skin = np.multiply(cv2.mean(picture, hand)[:3], rng.uniform(0.7, 1.3))
    tint = rng.uniform(0.3, 0.8)
    return cv2.transform(scene, np.column_stack([np.eye(3) * (1 - tint), skin * tint]))


def shadowed(
    scene: np.ndarray, hand: np.ndarray, length: float, rng: np.random.Generator
) -> np.ndarray:
    """`scene` with a soft, shifted shadow of the mask `hand`, which is `length` pixels long."""
    shift = complex(*rng.normal(0, 0.06 * length, 2))
    shadow = cv2.warpAffine(hand, similarity(1, shift)[:2], hand.shape[::-1])
    shadow = cv2.blur(shadow, (int(length * rng.uniform(0.02, 0.12)) | 1,) * 2)
    light = cv2.convertScaleAbs(shadow, alpha=-rng.uniform(0.15, 0.6), beta=255)
    return cv2.multiply(scene, cv2.merge((light,) * 3), scale=1 / 255)


def photograph(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`picture` as a random camera would take it.

    Exposure and white balance always change. Uneven light, glare, blur, noise, JPEG compression and
    loss of colour each come by chance.
    """
    size = picture.shape[1], picture.shape[0]
    if rng.random() < 0.4:
        light = rng.uniform(120, 255, (4, 4, 1)).astype(np.uint8).repeat(3, axis=2)
        picture = cv2.multiply(picture, cv2.resize(light, size), scale=1 / 200)
    exposure = rng.uniform(0.15, 0.5) if rng.random() < 0.12 else np.exp(rng.normal(0, 0.18))
    curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.2))
    table = 255 * curve * exposure * np.exp(rng.normal(0, 0.06, 3))
    if rng.random() < _GLARE:  # a light behind the hand
        table += rng.uniform(0.15, 0.55) * (rng.uniform(150, 250) + rng.normal(0, 10, 3) - table)
    picture = cv2.LUT(picture, table.clip(0, 255).round().astype(np.uint8)[None])
    if rng.random() < 0.15:
        picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 1.6))
    if rng.random() < 0.3:
        noise = rng.standard_normal(picture.shape[:2], np.float32) * rng.uniform(1, 4)
        picture = cv2.add(picture, cv2.merge((noise,) * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.2:
        quality = cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))
        picture = np.asarray(cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], 1))
    if rng.random() < _GREY:
        picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    return picture
