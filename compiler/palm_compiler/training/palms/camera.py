"""What lamps, lenses, sensors and codecs do to a picture of a hand."""

import cv2
import numpy as np

from palm_compiler.training.infrared import scanner
from palm_compiler.training.palms.canvas import Canvas, grey_of, tinted

_HAND_LENGTH = 3.1  # in ROI sides


def light_room(canvas: Canvas) -> None:
    """Visible light of any colour, with soft shadows and sheen, and a camera's tone curve."""
    rng = canvas.rng
    if rng.random() < 0.5:
        gain = np.exp(rng.uniform(0, 0.22) * canvas.blotches(rng.uniform(0.5, 1.5)))
        if rng.random() < 0.3:  # the soft shadow of a phone
            edge = (canvas.ramp(rng.uniform(0, 7)) + rng.normal(0, 0.3)) / rng.uniform(0.14, 0.4)
            gain *= 1 - rng.uniform(0.05, 0.22) * (1 + np.tanh(edge))
        canvas.light(gain)
    if rng.random() < 0.12:  # the sheen of a flash on damp skin
        sheen = np.maximum(canvas.blotches(rng.uniform(0.15, 0.5)) - 0.3, 0)
        sheen *= 1 + 0.4 * canvas.blotches(0.025)
        canvas.picture = cv2.add(canvas.picture, tinted(sheen, np.full(3, rng.uniform(8, 35))))
    # Paler or deeper skin and any white balance, about the hand's own colour.
    saturation = 0 if rng.random() < 0.2 else np.exp(rng.triangular(-1.4, 0, 0.4))
    mixture = saturation * np.eye(3) + (1 - saturation) * rng.dirichlet([2, 6, 5])
    if saturation:
        warmth = rng.normal(0, 0.08) * np.array([-1, 0, 1])
        mixture = mixture * np.exp(warmth + rng.normal(0, 0.03, 3))[:, None]
    own = (mixture @ canvas.colour()).mean() + 1
    canvas.picture = cv2.transform(canvas.picture, mixture * min(140 / own, 1))
    own, kind = min(own, 140), rng.random()
    level = rng.uniform(12, 55) if kind < 0.1 else rng.uniform(55, 215)
    level = rng.uniform(215, 290) if kind > 0.93 else level
    contrast = np.exp(rng.normal(-0.05, 0.27))
    curve = min(level, 4 * own) * (np.arange(256) / own) ** contrast
    canvas.picture = cv2.LUT(canvas.picture, curve.clip(0, 255).round().astype(np.uint8))


def light_scanner(canvas: Canvas) -> None:
    """One infrared lamp near the palm: a dark background, dim fingers, perhaps a burnt middle."""
    rng = canvas.rng
    if rng.random() < 0.2:  # as the locator's scenes have it
        centre, length = canvas.corners.mean(), _HAND_LENGTH * canvas.side
        canvas.picture = scanner(canvas.picture, canvas.hand, centre, length, rng)
        return
    hand = canvas.hand * np.float32(1 / 255)
    shade = grey_of(canvas.picture)
    shade /= cv2.mean(shade, canvas.hand)[0] + 1
    relief = canvas.soften(hand, rng.uniform(0.02, 0.08))
    shade *= (
        hand * relief ** rng.uniform(0, 1.5) + (1 - hand) * rng.choice([0.05, 0.6]) * rng.random()
    )
    across, down = (canvas.ramp(turn) + rng.normal(0, 0.2) for turn in (0, np.pi / 2))
    lamp = 1 / (1 + (across**2 + down**2) * np.exp(rng.uniform(-2.5, 0.4))) ** 1.5
    peak = rng.uniform(60, 220) if rng.random() < 0.75 else rng.uniform(220, 300)
    shade = shade * lamp + rng.uniform(0, 0.12)
    if rng.random() < 0.5:
        canvas.picture = tinted(shade, np.full(3, peak))
        return
    # A colour sensor without its filter: pink to violet, and another tint away from the middle.
    blue, red = np.exp(rng.uniform(-0.03, rng.choice([0.25, 0.6]), 2))
    gains, drift = np.array([blue, 1, red]), rng.normal(0, 0.08, 3)
    gains *= peak / gains.mean()
    planes = [shade * (1 + drift[i] * (1 - lamp)) * gains[i] for i in range(3)]
    canvas.picture = cv2.convertScaleAbs(cv2.merge(planes))


def defocus(canvas: Canvas, sigma: float) -> None:
    """A Gaussian or a disc, whose standard deviation is `sigma` of the ROI's side."""
    radius = 2 * sigma * canvas.side
    if radius < 2 or radius > 9 or canvas.rng.random() < 0.5:
        canvas.picture = canvas.soften(canvas.picture, sigma)
        return
    places = np.arange(-int(radius + 1), int(radius + 2))
    _convolve(canvas, np.clip(radius + 0.5 - np.hypot(places[:, None], places), 0, 1))


def shake(canvas: Canvas, length: float) -> None:
    """Straight motion over `length` of the ROI's side, of the camera or of the hand alone."""
    half = length * canvas.side / 2
    places = np.arange(-int(half + 1), int(half + 2))
    turned = (places + 1j * places[:, None]) * np.exp(1j * canvas.rng.uniform(0, np.pi))
    line = np.clip(1 - np.abs(turned.imag), 0, 1) * np.clip(half + 0.5 - np.abs(turned.real), 0, 1)
    sharp = canvas.picture
    _convolve(canvas, line)
    if canvas.rng.random() < 0.25:
        reach = cv2.filter2D(canvas.hand, -1, 4 * line / line.sum())
        canvas.lay(sharp, 255 - reach)


def sharpen(canvas: Canvas) -> None:
    """A phone's unsharp mask or local contrast."""
    amount = canvas.rng.uniform(0.3, 1.3)
    soft = canvas.soften(canvas.picture, canvas.rng.uniform(0.008, 0.04))
    canvas.picture = cv2.addWeighted(canvas.picture, 1 + amount, soft, -amount, 0)


def add_noise(canvas: Canvas, sigma: float) -> None:
    """Sensor noise of `sigma` grey levels. A grey picture stays grey."""
    coloured = np.ptp(canvas.colour()) > 0 and canvas.rng.random() < 0.5
    planes = [canvas.noise() for _ in range(3)] if coloured else [canvas.noise()] * 3
    noise = cv2.merge(planes)
    canvas.picture = cv2.addWeighted(canvas.picture, 1, noise, sigma, 0, dtype=cv2.CV_8U)


def add_specks(canvas: Canvas) -> None:
    """Dead and hot pixels, or dust."""
    noise, rare = canvas.noise(), canvas.rng.uniform(2.3, 3.3)
    canvas.picture = canvas.picture.copy()
    canvas.picture[noise > rare], canvas.picture[noise < -rare] = 255, 0


def compress(canvas: Canvas, quality: int) -> None:
    data = cv2.imencode(".jpg", canvas.picture, (cv2.IMWRITE_JPEG_QUALITY, int(quality)))[1]
    canvas.picture = np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))


def _convolve(canvas: Canvas, kernel: np.ndarray) -> None:
    canvas.picture = cv2.filter2D(canvas.picture, -1, (kernel / kernel.sum()).astype(np.float32))
