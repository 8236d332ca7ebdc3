"""What hides part of a palm: things, fingers, hard light, and damage to a JPEG file.

Each function alters the canvas and returns the share of the ROI that it hid.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from palm_compiler.geometry import similarity
from palm_compiler.training import augment
from palm_compiler.training.palms.canvas import Canvas, tinted
from palm_compiler.training.palms.subjects import Subject

_BLOCK = 16  # pixels a side of a JPEG's coded unit


def lay_thing(canvas: Canvas, pool: Sequence[np.ndarray], size: float = 1) -> float:
    """A card, disc, strap or sleeve: plain, printed, or cut from a picture in `pool`."""
    rng = canvas.rng
    mask = canvas.soften(_outline(canvas, size), rng.uniform(0, 0.012))
    if rng.random() < 0.45:
        layer = augment.background(pool, canvas.size, rng)
    else:
        colour = [
            rng.uniform(0, 255, 3),
            rng.uniform(5, 255) + rng.normal(0, 5, 3),
            canvas.colour() * rng.uniform(0.65, 1.35) * rng.normal(1, 0.07, 3),
        ][rng.integers(3)]
        shade = 1 + rng.choice([0, 0.05]) * canvas.blotches(rng.choice([0.02, 0.1, 1]))
        if rng.random() < 0.25:  # print
            starts = rng.uniform(0, 1, (rng.integers(5, 60), 2)) @ [[1], [1j]]
            marks = starts + np.array([0, 1]) * rng.uniform(0.03, 0.3) * 1j ** rng.uniform(0, 4)
            shade *= 1 - canvas.strokes(marks, 0.015) * np.float32(rng.uniform(0.3, 0.9) / 255)
        layer = tinted(shade, colour.clip(0))
    return _lay_with_shadow(canvas, layer, mask)


def lay_fingers(canvas: Canvas) -> float:
    """One to four fingers of a like skin, which reach over the palm from any side."""
    rng = canvas.rng
    way, width = 1j ** rng.uniform(0, 4), rng.uniform(0.2, 0.36)
    count, tip = int(rng.integers(1, 5)), _near_middle(rng, 0.2) + way * rng.uniform(0, 0.5)
    shade = np.zeros(canvas.hand.shape, np.float32)
    mask, roundness = np.zeros_like(canvas.hand), rng.choice([0.1, 0.5]) * rng.random()
    for place in (np.arange(count) - (count - 1) / 2) * width * rng.uniform(0.95, 1.4):
        end = tip + way * complex(rng.normal(0, 0.1), place)
        finger = canvas.strokes(np.array([[end, end - 3 * way * 1j ** rng.normal(0, 0.04)]]), width)
        relief = canvas.soften(finger, width / 5) * np.float32(2 / 255) - 1
        np.copyto(shade, 1 + roundness * (relief - 0.8), where=finger > 0)
        mask = cv2.max(mask, finger)
    shade *= 1 + rng.uniform(0, 0.03) * canvas.blotches(rng.uniform(0.03, 0.2))
    gain = np.exp(rng.choice([-1, 1]) * rng.uniform(0.05, 0.4))
    layer = tinted(shade, canvas.colour() * gain * rng.normal(1, 0.04, 3))
    return _lay_with_shadow(canvas, layer, mask, 0.7)


def lay_hand(canvas: Canvas, subject: Subject) -> float:
    """The subject's own fingers, as those of another hand that reaches over the palm."""
    rng = canvas.rng
    scale = canvas.side / subject.side * rng.uniform(0.9, 1.3)
    picture, mask, wrist, tip = subject.cutout(scale)[0]
    assert mask is not None
    gain = scale * abs(subject.length / (tip - wrist)) * 1j ** rng.uniform(0, 4)
    middle = canvas.place(np.array([_near_middle(rng, 0.3)])).item()
    matrix = similarity(gain, middle - gain * (tip + rng.uniform(0.05, 0.3) * (wrist - tip)))[:2]
    layer = cv2.warpAffine(picture, matrix, canvas.size)
    layer = cv2.convertScaleAbs(layer, alpha=np.exp(rng.normal(0, 0.15)))
    return _lay_with_shadow(canvas, layer, cv2.warpAffine(mask, matrix, canvas.size), 0.6)


def cast_hard_light(canvas: Canvas) -> float:
    """A hard-edged shadow, stripes or blotches. The smaller of light and dark counts as hidden."""
    rng, kind = canvas.rng, canvas.rng.random()
    if kind < 0.45:
        mask = _outline(canvas, 1)
    else:
        if kind < 0.8:
            field = canvas.blotches(rng.uniform(0.07, 0.5))
        else:
            waves = canvas.ramp(rng.uniform(0, np.pi)) * rng.uniform(7, 50)
            field = np.sin(waves + rng.uniform(0, 7))
        mask = (field > rng.uniform(-0.5, 0.5)) * np.uint8(255)
    mask = canvas.soften(mask, rng.uniform(0.002, 0.018))
    dark = rng.uniform(0.2, 0.68)
    bright = dark ** -rng.choice([0, rng.random()])
    canvas.light(np.float32(bright) - mask * np.float32(bright * (1 - dark) / 255))
    share = canvas.share(mask)
    return min(share, 1 - share)


def damage_file(canvas: Canvas) -> float:
    """From one row of blocks on, the picture is a decoder's filler, or is displaced and tinted."""
    rng = canvas.rng
    start = canvas.place(np.array([_near_middle(rng, 0.45)])).item()
    x, y = int(start.real), int(start.imag)
    turns = int(rng.integers(4))  # a camera's rows may run either way across the hand
    mask = np.zeros_like(canvas.hand)
    mask[max(y, 0) :], mask[max(y - _BLOCK, 0) :, max(x, 0) :] = 255, 255
    mask = cv2.resize(np.rot90(mask, turns), canvas.size, interpolation=cv2.INTER_NEAREST)
    share = canvas.share(mask)
    if rng.random() < 0.55:
        filler = [(128, 128, 128), (128, 128, 128), (0, 135, 0), (0, 0, 0)][rng.integers(4)]
        canvas.picture[mask > 0] = filler
        return share
    shift = round(rng.choice([-1, 1]) * rng.uniform(0.12, 0.6) * canvas.side)
    moved = np.roll(canvas.picture, shift, axis=1 - turns % 2)
    offset = rng.choice([-1, 1]) * rng.uniform(8, 50) + rng.normal(0, 10, 3)
    canvas.lay((moved + offset).clip(0, 255).astype(np.uint8), mask)
    return min(share, 1 - share)


def _outline(canvas: Canvas, size: float) -> np.ndarray:
    """The uint8 mask of a random shape, most often over a fifth to a half of the ROI."""
    rng, kind = canvas.rng, canvas.rng.random()
    middle, turns = _near_middle(rng, 0.35), rng.uniform(0, 4)
    way = 1j ** (turns if rng.random() < 0.5 else int(turns))
    area = size * np.exp(rng.triangular(np.log(0.16), np.log(0.24), np.log(1.6)))
    box = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
    if kind < 0.2 and size == 1:  # from one side
        return canvas.polygon(0.5 + 0.5j + way * (6 * box + 3.5 - min(area, 1)))
    if kind < 0.4 and size == 1:  # straps
        count = rng.choice([1, 1, 2, 3])
        places = (np.arange(count)[:, None] - (count - 1) / 2) * rng.uniform(0.3, 0.5)
        straps = (middle + 0.5 + 0.5j) / 2 + way * (1j * places + np.array([-3, 3]))
        return canvas.strokes(straps, min(area, 0.7) / count)
    if kind < 0.7:
        points = box
    else:
        count = rng.choice([5, 7, 32])
        points = 0.58 * 1j ** np.linspace(0, 4, count, endpoint=False)
        points = points * rng.uniform(0.7, 1.4, count) if count < 32 else points
    long = np.exp(rng.uniform(0, 0.4))
    return canvas.polygon(middle + way * area**0.5 * (points.real * long + 1j * points.imag / long))


def _lay_with_shadow(
    canvas: Canvas, layer: np.ndarray, mask: np.ndarray, chance: float = 0.4
) -> float:
    rng = canvas.rng
    if rng.random() < chance:
        length = rng.uniform(0.3, 1.2) * canvas.side
        canvas.picture = augment.shadowed(canvas.picture, mask, length / 2, rng)
    canvas.lay(layer, mask)
    canvas.hand = cv2.max(canvas.hand, mask)
    return canvas.share(mask)


def _near_middle(rng: np.random.Generator, reach: float) -> complex:
    return complex(*rng.uniform(0.5 - reach, 0.5 + reach, 2))
