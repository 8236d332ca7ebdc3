"""Makes a colour picture of a hand look as a palm-vein scanner would see it."""

import cv2
import numpy as np

from palm_compiler.geometry import whole_pixels

# BGR gains of cameras that have no infrared filter: grey, pink and violet.
_TINTS = np.array([[1, 1, 1], [1, 1, 1], [0.92, 0.74, 1.1], [1.15, 0.72, 0.95]], np.float32)


def scanner(
    picture: np.ndarray,
    hand: np.ndarray,
    centre: complex,
    length: float,
    rng: np.random.Generator,
    wrist: complex | None = None,
) -> np.ndarray:
    """BGR `picture` lit by one near lamp, which may burn the palm and leaves the rest dark.

    `hand` is the uint8 mask, `centre` is the palm's middle and `length` the hand's, in pixels.
    Masks end at the wrist, so with a `wrist` a forearm is added.
    """
    inside = hand.astype(np.float32) / 255
    red = picture[..., 2].astype(np.float32)
    skin = red / (cv2.mean(red, hand)[0] + 1)
    if wrist is not None:
        away = (wrist - centre) / abs(wrist - centre) * length * np.exp(1j * rng.normal(0, 0.15))
        corners = wrist + away * np.array([-0.1 - 0.15j, -0.1 + 0.15j, 1.5 + 0.24j, 1.5 - 0.24j])
        arm = cv2.fillConvexPoly(np.zeros_like(hand), whole_pixels(corners), [255]) > hand
        skin[arm], inside[arm] = 1, 1
    # Infrared goes deep into skin: every tone is equally bright, and the creases fade.
    soft = cv2.GaussianBlur(skin, (0, 0), length * rng.uniform(0.003, 0.012))
    skin = np.maximum(soft, 0.01) ** rng.uniform(0.35, 1)
    # Fingers are round, so their edges face away from the lamp.
    rounded = cv2.GaussianBlur(inside, (0, 0), length * rng.uniform(0.008, 0.035))
    skin *= 1 - rng.uniform(0, 1.3) * np.minimum(1 - rounded, 0.6)

    lamp = centre + length * complex(*rng.normal(0, 0.09, 2))
    y, x = np.ogrid[: picture.shape[0], : picture.shape[1]]
    distance = ((x - lamp.real) ** 2 + (y - lamp.imag) ** 2) / (length * rng.uniform(0.2, 0.7)) ** 2
    light = (rng.uniform(110, 450) / (1 + distance) ** 1.5).astype(np.float32)
    room = red * 0.7 * rng.random() ** 2
    grey = inside * skin * light + (1 - inside) * room + 25 * rng.random() ** 2
    tint = _TINTS[rng.integers(len(_TINTS))] ** rng.uniform(0.4, 1.4)
    return cv2.merge([cv2.convertScaleAbs(grey, alpha=float(gain)) for gain in tint])
