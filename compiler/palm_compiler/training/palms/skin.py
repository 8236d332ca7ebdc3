"""Changes to the hand's own surface: veins, hair and gloves."""

import colorsys

import cv2
import numpy as np

from palm_compiler.training.palms.canvas import Canvas, grey_of, tinted


def show_veins(canvas: Canvas) -> None:
    """Skin as near infrared shows it: faint, soft lines over a net of veins."""
    rng = canvas.rng
    grey = grey_of(canvas.picture)
    smooth = _smoothed(canvas, grey, rng.uniform(0.012, 0.04))
    shade = (smooth + rng.uniform(0.05, 0.8) * (grey - smooth)) / _level(canvas, grey)
    shade = 1 + (shade - 1) * rng.uniform(0.3, 1)
    for count, width in ((rng.integers(3, 9), 0.035), (rng.integers(4, 16), 0.018)):
        curves = _curves(rng, count, rng.uniform(0.5, 1.3), 0.35, rng.choice([0.5, 2]))
        veins = canvas.strokes(curves, width * rng.uniform(0.6, 1.5))
        depth = np.float32(np.exp(rng.uniform(np.log(0.02), np.log(0.2))) / 255)
        shade *= 1 - depth * canvas.soften(veins, rng.uniform(0.008, 0.025))
    shade += rng.uniform(0, 0.015) * canvas.blotches(rng.uniform(0.05, 0.2))
    canvas.lay(tinted(shade, np.full(3, rng.uniform(130, 180))), canvas.hand)


def grow_hair(canvas: Canvas) -> None:
    """Fine dark hairs that lean one way, thicker towards the wrist."""
    rng = canvas.rng
    count = int(rng.integers(60, 500))
    roots = rng.uniform(-0.2, 1.2, count) + 1j * rng.triangular(-0.3, 1.2, 1.3, count)
    turns = rng.uniform(0, np.pi) + rng.normal(0, 0.4, (count, 1))
    turns = turns + rng.normal(0, 0.3, (count, 3))
    hairs = roots[:, None] + np.cumsum(np.exp(1j * turns), axis=1) * rng.uniform(0.02, 0.06)
    mask = cv2.min(canvas.strokes(hairs, 0), canvas.hand)
    depth = rng.uniform(0.08, 0.45) * min(canvas.side / 140, 1)
    canvas.light(1 - mask * np.float32(depth / 255))


def put_on_glove(canvas: Canvas) -> None:
    """Rubber, leather or cloth over the hand, which keeps the hand's shading."""
    rng = canvas.rng
    grey, kind = grey_of(canvas.picture), rng.random()
    # In a colour that no skin has under any lamp, even a glove that shows the lines is known.
    foreign = rng.random() < 0.45
    hue = rng.uniform(0.16, 0.65) if foreign else rng.random()
    saturation = rng.uniform(0.35, 0.95) if foreign else rng.choice([0.08, 0.9]) * rng.random()
    colour = 255 * np.array(colorsys.hsv_to_rgb(hue, saturation, rng.uniform(0.15, 0.95)))[::-1]
    woven = kind < 0.5
    sigma = rng.uniform(0 if foreign or woven else 0.04, 0.1)
    shade = _smoothed(canvas, grey, sigma) / _level(canvas, grey)
    if woven:
        shade *= 1 + rng.uniform(0.05, 0.25) * _weave(canvas)
    elif kind < 0.7:  # folds, each with a bright and a dark flank
        curves = _curves(rng, rng.integers(3, 12), rng.uniform(0.3, 0.9), 0.12, 2)
        folds = canvas.soften(canvas.strokes(curves, rng.uniform(0.015, 0.05)), 0.012)
        flanks = cv2.Sobel(folds, cv2.CV_32F, *rng.permutation(2).tolist())
        shade *= 1 + flanks * np.float32(rng.uniform(0.15, 0.5) / (np.abs(flanks).max() + 1))
    canvas.lay(tinted(shade, colour), cv2.dilate(canvas.hand, np.ones((2, 2), np.uint8)))


def _weave(canvas: Canvas) -> np.ndarray:
    """float32 ribs, checks or grain, from about -1 to 1."""
    rng = canvas.rng
    period, turn = max(rng.uniform(0.03, 0.14), 3 / canvas.side), rng.uniform(0, np.pi)
    kind = rng.integers(4)
    if kind == 0:
        return canvas.blotches(period / 2)
    first, second = (np.sin(canvas.ramp(turn + each) * 2 * np.pi / period) for each in (0, 1.57))
    return (first, first * second, (first + second) / 1.5)[kind - 1]


def _curves(
    rng: np.random.Generator, count: int | np.integer, length: float, bend: float, fan: float
) -> np.ndarray:
    """Complex [count, 9] random walks over the ROI, up to about `fan` radians from upright."""
    turns = rng.normal(np.pi / 2, fan, (count, 1)) + rng.normal(0, bend, (count, 9)).cumsum(axis=1)
    walks = np.exp(1j * turns).cumsum(axis=1) * length / 8
    return walks - walks[:, 4:5] + rng.uniform(-0.1, 1.1, (count, 2)) @ [[1], [1j]]


def _smoothed(canvas: Canvas, grey: np.ndarray, sigma: float) -> np.ndarray:
    """A blur that takes in nothing from outside the hand."""
    weight = canvas.hand + np.float32(0.01)
    return canvas.soften(grey * weight, sigma) / canvas.soften(weight, sigma)


def _level(canvas: Canvas, grey: np.ndarray) -> float:
    return cv2.mean(grey, canvas.hand)[0] + 1
