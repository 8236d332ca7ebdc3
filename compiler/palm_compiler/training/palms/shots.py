"""Renders one labelled hand as some camera might see it, with at most one fault, or none."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from palm_compiler.geometry import apply, similarity
from palm_compiler.training import augment
from palm_compiler.training.palms import camera, covers, skin
from palm_compiler.training.palms.canvas import Canvas, tinted
from palm_compiler.training.palms.subjects import Subject
from palm_runtime.palm.roi import RoiPlacer

# "mild" is less of any fault than would be refused. "crushed" is JPEG at its worst.
Fault = Literal[
    "none", "mild", "thing", "fingers", "light", "file", "glove", "defocus", "motion", "crushed"
]
COVERS: tuple[Fault, ...] = ("thing", "fingers", "light", "file", "glove")
BLURS: tuple[Fault, ...] = ("defocus", "motion", "crushed")

# Blur in shares of the ROI's side: what a good picture may have, and what takes the lines away.
_DEFOCUS_OK, _DEFOCUS_BAD = 0.012, (0.021, 0.08)  # standard deviations
_DEFOCUS_INFRARED = 0.018  # lenses are seldom corrected for it, and veins bear more
_MOTION_OK, _MOTION_BAD = 0.05, (0.14, 0.4)  # lengths
_BLURRED_SIDE = 70  # pixels; a smaller palm has to be blurred as much as one of this side
_INFRARED = 0.25  # the share of pictures that show veins
_BOXED = 0.1  # the share of the others that a scanner's lamp lights


class View(NamedTuple):
    """The ROI's `side` in pixels, the `tilt` in degrees, and whether the `whole` hand may show."""

    side: float
    tilt: float
    whole: bool


class Shot(NamedTuple):
    """A BGR `picture` and the hand's `shape` in it, complex64 [points].

    `matrix` [3, 3] maps the subject's photo to it. `clean` is the picture before blur, noise and
    compression, and `hidden` is the share of the ROI that is covered.
    """

    picture: np.ndarray
    shape: np.ndarray
    mirrored: bool
    matrix: np.ndarray
    clean: np.ndarray
    hidden: float
    infrared: bool


class Studio:
    """Renders shots before backgrounds from `pool`."""

    def __init__(
        self, placer: RoiPlacer, pool: Sequence[np.ndarray], rng: np.random.Generator
    ) -> None:
        self.placer, self.pool, self.rng = placer, pool, rng

    def shoot(self, subject: Subject, view: View, fault: Fault) -> Shot:
        rng = self.rng
        canvas, shape, matrix = self._place(subject, view)
        mirrored = subject.mirrored != bool(np.linalg.det(matrix) < 0)
        infrared = rng.random() < _INFRARED * (0.3 if fault == "glove" else 1)
        if infrared:
            skin.show_veins(canvas)
        elif subject.is_back and rng.random() < 0.35:
            skin.grow_hair(canvas)
        hidden = self._cover(canvas, subject, fault)
        if rng.random() < (1 if infrared else _BOXED):
            camera.light_scanner(canvas)
        else:
            camera.light_room(canvas)
        if fault == "glove" and not infrared and rng.random() < 0.7:
            skin.put_on_glove(canvas)  # again, so that its colour has not faded
        clean = canvas.picture
        if fault == "mild" and rng.random() < 0.3:
            hidden = covers.lay_thing(canvas, self.pool, rng.uniform(0.02, 0.4))
        self._blur(canvas, fault, infrared)
        self._record(canvas, fault)
        if fault == "file":
            hidden = covers.damage_file(canvas)
        return Shot(canvas.picture, shape, mirrored, matrix, clean, hidden, infrared)

    def _place(self, subject: Subject, view: View) -> tuple[Canvas, np.ndarray, np.ndarray]:
        """The hand on a background, turned, tilted and cropped; its shape; its matrix."""
        rng = self.rng
        gain = 1 / (subject.corners[1] - subject.corners[0])
        matrix = similarity(gain, -gain * subject.corners.mean())
        # Mirrored or not, broader or narrower, and with the fingers fanned out or drawn in.
        stretch = np.diag([rng.choice([-1, 1]) * np.exp(rng.normal(0, 0.035)), 1, 1])
        stretch[2, 1] = rng.triangular(-0.07, 0, 0.07)
        turn = rng.uniform(0, 4) if rng.random() < 0.4 else rng.integers(4) + rng.normal(0, 0.1)
        matrix = similarity(view.side * 1j**turn) @ _lean(view.tilt, rng) @ stretch @ matrix
        shape, corners = apply(matrix, subject.shape), apply(matrix, subject.corners)
        close = not view.whole or rng.random() < 0.25
        kept = np.concatenate((corners, shape[1:4] if close else shape))
        room = view.side * rng.uniform(0.03, 0.8 if view.whole else 0.4, (2, 2))
        low = np.array([kept.real.min(), kept.imag.min()]) - room[0]
        width, height = (np.array([kept.real.max(), kept.imag.max()]) + room[1] - low).astype(int)
        size, matrix = (int(width), int(height)), similarity(1, -complex(*low)) @ matrix
        cutout, into = subject.cutout(view.side / subject.side)
        warp = matrix @ np.linalg.inv(into)
        shape = apply(matrix, subject.shape).astype(np.complex64)
        corners = self.placer.corners(shape, "default")
        scene = augment.background(self.pool, size, rng)
        canvas = Canvas(scene, np.full(size[::-1], 255, np.uint8), corners, rng)
        if cutout.mask is not None:
            canvas.hand = cv2.warpPerspective(cutout.mask, warp, size)
        if rng.random() < 0.15:
            _paint_stripes(canvas)
        canvas.picture = augment.composite(cutout, warp, canvas.picture, rng)
        return canvas, shape, matrix

    def _cover(self, canvas: Canvas, subject: Subject, fault: Fault) -> float:
        match fault:
            case "thing":
                return covers.lay_thing(canvas, self.pool)
            case "fingers" if self.rng.random() < 0.45 and subject.hand.outline:
                return covers.lay_hand(canvas, subject)
            case "fingers":
                return covers.lay_fingers(canvas)
            case "light":
                return covers.cast_hard_light(canvas)
            case "glove":
                skin.put_on_glove(canvas)
                return 1
        return 0

    def _blur(self, canvas: Canvas, fault: Fault, infrared: bool) -> None:
        rng, more = self.rng, max(_BLURRED_SIDE / canvas.side, 1)
        if fault == "defocus":
            softness = _DEFOCUS_INFRARED if infrared else 0
            camera.defocus(canvas, np.hypot(more * log_uniform(rng, *_DEFOCUS_BAD), softness))
        elif fault == "motion":
            camera.shake(canvas, more * log_uniform(rng, *_MOTION_BAD))
        elif infrared and rng.random() < 0.45:
            camera.defocus(canvas, rng.random() * _DEFOCUS_INFRARED)
        elif rng.random() < (0.6 if fault == "mild" else 0.25):
            reach = rng.random() * (2 if fault == "mild" else 1)
            if rng.random() < 0.7:
                camera.defocus(canvas, reach * _DEFOCUS_OK)
            else:
                camera.shake(canvas, reach * _MOTION_OK)

    def _record(self, canvas: Canvas, fault: Fault) -> None:
        """The sensor's noise, and the camera's sharpening and compression."""
        rng, mild = self.rng, fault == "mild"
        if rng.random() < 0.6:
            camera.add_noise(canvas, log_uniform(rng, 0.6, 14 if mild else 6))
        if rng.random() < 0.03:
            camera.add_specks(canvas)
        if rng.random() < 0.15:
            camera.sharpen(canvas)
        if fault == "crushed":
            camera.compress(canvas, int(rng.integers(2, 8)))
        elif rng.random() < 0.6:
            camera.compress(canvas, round(log_uniform(rng, 12 if mild else 35, 96)))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _lean(degrees: float, rng: np.random.Generator) -> np.ndarray:
    """3x3: a plane around the origin, in ROI sides, turned from the camera about a random axis."""
    angle, axis = np.radians(degrees), 1j ** rng.uniform(0, 4)
    depth = np.sin(angle) / log_uniform(rng, 4.5, 20)
    lean = np.array([[np.cos(angle), 0, 0], [0, 1, 0], [depth, 0, 1]])
    return similarity(axis) @ lean @ similarity(1 / axis)


def _paint_stripes(canvas: Canvas) -> None:
    """Bold stripes, which can pass for fingers between the fingers."""
    rng = canvas.rng
    waves = np.sin(canvas.ramp(rng.uniform(0, np.pi)) * np.pi / log_uniform(rng, 0.05, 0.45))
    shade = np.where(waves > 0, np.float32(1), np.float32(rng.uniform(0, 0.6)))
    canvas.picture = tinted(shade, rng.uniform(150, 255) - rng.uniform(0, 80, 3) * rng.random())
