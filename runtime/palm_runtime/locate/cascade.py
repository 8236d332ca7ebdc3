"""Supervised Descent: each stage moves a shape by a function of its SIFT descriptors.

A shape is a row of complex points, x + iy in buffer pixels. The model knows one hand, a left
palm; a mirrored hand is held as its complex conjugate, which is such a hand.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Annotated, NamedTuple

import numpy as np

from palm_runtime.engine import Signatures
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.descriptors import Coordinate, Look, describe
from palm_runtime.schema import Range, suggest

Looks = Annotated[tuple[Look, ...], Range(1, 4)]


@dataclass(frozen=True)
class CascadeSpec:
    """`mean_shape` is in the hand's frame: fingers towards -y, one unit from wrist to fingertip.

    Without `aligned`, the frame is the upright picture's instead: origin in its middle, one unit
    its short side.
    """

    points: Annotated[tuple[str, ...], Range(4, 32)]
    mean_shape: tuple[tuple[Coordinate, Coordinate], ...]
    pose_weights: tuple[Annotated[float, Range(0.001, 1)], ...]
    stages: Annotated[tuple[Looks, ...], Range(1, 12)]
    aligned: bool

    def __post_init__(self) -> None:
        if not len(self.points) == len(self.mean_shape) == len(self.pose_weights):
            raise OptionError("cascade: points, mean_shape and pose_weights differ in length")
        if len(set(self.mean_shape)) < 4:
            raise OptionError("cascade.mean_shape: the points coincide")
        for looks in self.stages:
            _check_looks(looks, self.points)

    def feature_length(self, looks: Looks) -> int:
        return descriptor_length(looks) + 2 * len(self.points) * self.aligned

    def graphs(self) -> Signatures:
        return {
            f"stage_{i}": ((None, self.feature_length(looks)), (None, 2 * len(self.points)))
            for i, looks in enumerate(self.stages)
        }


def descriptor_length(looks: Looks) -> int:
    return sum(look.length for look in looks)


def _check_looks(looks: Looks, points: Sequence[str]) -> None:
    """Raise an OptionError unless each look describes something that the shape has."""
    for look in looks:
        if not look.length:
            raise OptionError("a look needs points or anchors")
        for name in look.points:
            if name not in points:
                raise OptionError(f"a look names the point {name!r}; {suggest(name, points)}")


class Hands(NamedTuple):
    """A batch: for each hand its frame, its shape (complex64 [n, points]) and its mirroring."""

    frames: Sequence[Frame]
    shapes: np.ndarray
    mirrored: Sequence[bool]

    def take(self, rows: slice) -> "Hands":
        return Hands(self.frames[rows], self.shapes[rows], self.mirrored[rows])

    def where(self, kept: np.ndarray) -> "Hands":
        frames, mirrored = list(compress(self.frames, kept)), list(compress(self.mirrored, kept))
        return Hands(frames, self.shapes[kept], mirrored)


class Cascade:
    """The geometry and features of the stages; their weights are in the graphs."""

    def __init__(self, spec: CascadeSpec) -> None:
        self.spec = spec
        self.mean = _complex(spec.mean_shape)
        self._pose = pose_matrix(self.mean, np.array(spec.pose_weights))
        self._valley_pose = pose_matrix(self.mean[:4], np.ones(4))
        self._sites: dict[int, tuple[Look, np.ndarray]] = {}

    def pose(self, hands: Hands) -> np.ndarray:
        """complex64 [n, 2]: the axis and origin that put frame point p at axis * p + origin."""
        if self.spec.aligned:
            return hands.shapes.dot(self._pose)
        return np.array([picture_pose(frame) for frame in hands.frames], np.complex64)

    def mean_over(self, valleys: np.ndarray) -> np.ndarray:
        """The mean shape [n, points], laid over each of the valleys [n, 4]."""
        pose = valleys.dot(self._valley_pose)
        return (pose[:, :1] * self.mean + pose[:, 1:]).astype(np.complex64)

    def features(self, hands: Hands, looks: Looks) -> tuple[np.ndarray, np.ndarray]:
        """float32 [n, d] descriptors, then the shape in its frame; and the frames' axes [n, 1]."""
        pose, features = self.pose(hands), self.descriptors(hands, looks)
        axes = pose[:, :1]
        if self.spec.aligned:
            shapes = (hands.shapes - pose[:, 1:]) / axes
            features = np.concatenate((features, shapes.view(np.float32)), axis=1)
        return features, axes

    def descriptors(self, hands: Hands, looks: Looks) -> np.ndarray:
        """float32 [n, d]: the roots of each look's SIFT values."""
        frames, known, mirrored = hands
        if not self.spec.aligned:
            known = np.concatenate((known, self.pose(hands)), axis=1)
        parts = [
            describe(frames, known.dot(self._site_matrix(look)), mirrored, look.cell)
            for look in looks
        ]
        return np.sqrt(np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0])

    def _site_matrix(self, look: Look) -> np.ndarray:
        """A look's sites and steps are linear in the points, and in the picture's pose."""
        # Hashing a Look costs more than the product; keeping it alive keeps its id unique.
        if id(look) not in self._sites:
            identity = np.eye(len(self.mean) + 2 * (not self.spec.aligned), dtype=np.complex64)
            axis, origin = np.hsplit(self._pose if self.spec.aligned else identity[:, -2:], 2)
            points = identity[:, [self.spec.points.index(name) for name in look.points]]
            step = axis / look.resolution
            matrix = np.hstack((points, axis * _complex(look.anchors) + origin, step, 1j * step))
            self._sites[id(look)] = look, matrix
        return self._sites[id(look)][1]


def looks_mirrored(valleys: Sequence[complex]) -> bool:
    """Whether four valleys run as those of a right palm, or of a left hand's back, do."""
    a, b, _, d = valleys
    return ((d - b).conjugate() * (a - b)).imag < 0


def one_hand(frame: Frame, shape: np.ndarray, mirrored: bool) -> Hands:
    """From complex64 [points] in buffer pixels; `shape_of` is the way back."""
    return Hands([frame], (shape.conj() if mirrored else shape)[None], [mirrored])


def shape_of(hands: Hands, index: int = 0) -> np.ndarray:
    return hands.shapes[index].conj() if hands.mirrored[index] else hands.shapes[index]


def moved(hands: Hands, axes: np.ndarray, update: np.ndarray) -> Hands:
    """Apply a stage's output, float32 [n, 2 * points] in the hands' frames."""
    return Hands(hands.frames, hands.shapes + axes * update.view(np.complex64), hands.mirrored)


def pose_matrix(mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[points, 2]: shape @ this is the weighted least-squares (axis, origin) from `mean` to it."""
    root = np.sqrt(weights)
    design = np.stack((mean * root, root), axis=1)
    return (np.linalg.pinv(design) * root).T.astype(np.complex64, order="C")


def picture_pose(frame: Frame) -> tuple[complex, complex]:
    """The axis and origin of the upright picture's own frame, in buffer pixels."""
    width, height = frame.size
    middle = complex(width - 1, height - 1) / 2
    origin, end = frame.to_buffer(np.array([middle, middle + min(width, height)]))
    return end - origin, origin


def _complex(pairs: Sequence[tuple[float, float]]) -> np.ndarray:
    return np.array([complex(x, y) for x, y in pairs], np.complex64)
