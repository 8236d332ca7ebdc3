"""Supervised Descent: each stage moves a shape by a function of its SIFT descriptors.

A shape is a row of complex points, x + iy in buffer pixels, with the four valleys first. The model
knows one hand, a left palm; a mirrored hand is held as its complex conjugate, which is such a hand.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Annotated, NamedTuple

import numpy as np

from palm_runtime.engine import Signatures
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.locate.descriptors import Coordinate, Patches, describe
from palm_runtime.locate.pose import pose_matrix
from palm_runtime.records import record
from palm_runtime.schema import Range, suggest

StagePatches = Annotated[tuple[Patches, ...], Range(1, 4)]
RunGraph = Callable[[str, np.ndarray], np.ndarray]


@record
class CascadeSpec:
    """The shape's named `points`, and the patches that each of the `stages` describes.

    `mean_shape` is the (x, y) of each point in the hand frame, and `pose_weights` say how much each
    counts in fitting a pose. Without `aligned`, the upright picture stands in for the hand frame:
    the origin is in its middle, and one unit is its short side.
    """

    points: Annotated[tuple[str, ...], Range(4, 32)]
    mean_shape: tuple[tuple[Coordinate, Coordinate], ...]
    pose_weights: tuple[Annotated[float, Range(0.001, 1)], ...]
    stages: Annotated[tuple[StagePatches, ...], Range(1, 12)]
    aligned: bool

    def __post_init__(self) -> None:
        if not len(self.points) == len(self.mean_shape) == len(self.pose_weights):
            raise OptionError("cascade: points, mean_shape and pose_weights differ in length")
        if len(set(self.mean_shape)) < 4:
            raise OptionError("cascade.mean_shape: the points coincide")
        for stage in self.stages:
            _check_patches(stage, self.points)

    def feature_length(self, stage: StagePatches) -> int:
        """The width of a stage's input: its descriptors, then the shape if `aligned`."""
        return descriptor_length(stage) + 2 * len(self.points) * self.aligned

    @property
    def fit_length(self) -> int:
        """The width of all the stages' inputs joined, which the verifier and the judges read."""
        return sum(map(self.feature_length, self.stages))

    def graphs(self) -> Signatures:
        return {
            f"stage_{i}": ((None, self.feature_length(stage)), (None, 2 * len(self.points)))
            for i, stage in enumerate(self.stages)
        }


def descriptor_length(stage: StagePatches) -> int:
    """The number of descriptor values that a stage reads."""
    return sum(patches.length for patches in stage)


def _check_patches(stage: StagePatches, points: Sequence[str]) -> None:
    """Raise an OptionError unless all the patches lie on something that the shape has."""
    for patches in stage:
        if not patches.length:
            raise OptionError("a look needs points or anchors")
        for name in patches.points:
            if name not in points:
                raise OptionError(f"a look names the point {name!r}; {suggest(name, points)}")


class Hands(NamedTuple):
    """A batch of n hands: each one's frame, shape (complex64 [n, points]) and mirroring."""

    frames: Sequence[Frame]
    shapes: np.ndarray
    mirrored: Sequence[bool]

    def take(self, rows: slice) -> "Hands":
        return Hands(self.frames[rows], self.shapes[rows], self.mirrored[rows])

    def where(self, kept: np.ndarray | list[bool]) -> "Hands":
        """Those for which `kept`, bool [n], is true."""
        frames, mirrored = list(compress(self.frames, kept)), list(compress(self.mirrored, kept))
        return Hands(frames, self.shapes[kept], mirrored)


class Descent(NamedTuple):
    """The n fitted `hands`; all the stages' `features`, float32 [n, d]; and their last `axes`."""

    hands: Hands
    features: np.ndarray
    axes: np.ndarray


class _Layout(NamedTuple):
    """How one product serves a stage whose input is `length` wide.

    `shapes @ matrix` holds the axis once for each point, the points less the origin, and then the
    sites of each of the `groups`. Each has its cell, its columns there and those in the input.
    """

    matrix: np.ndarray
    groups: list[tuple[float, slice, slice]]
    length: int


class Cascade:
    """The geometry and features of the stages. Their weights are in the graphs."""

    def __init__(self, spec: CascadeSpec) -> None:
        self.spec = spec
        self.mean = as_points(spec.mean_shape)
        self.pose_matrix = pose_matrix(self.mean, np.array(spec.pose_weights))
        self.valley_pose_matrix = pose_matrix(self.mean[:4], np.ones(4))
        self._layouts = list(map(self._layout, spec.stages))
        self._names = list(spec.graphs())

    def descend(self, hands: Hands, run: RunGraph, gates: Sequence[str] = ()) -> Descent | None:
        """Move the hands through every stage. `run(name, features)` evaluates a graph.

        The graphs named in `gates`, one for each of the first stages, drop hopeless hands by their
        stage's features. The result is None if they drop them all.
        """
        seen: list[np.ndarray] = []
        for stage, name in enumerate(self._names):
            features, axes = self.features(hands, stage)
            if stage < len(gates):
                kept = [margin > 0 for (margin,) in run(gates[stage], features).tolist()]
                if not any(kept):
                    return None
                if not all(kept):
                    hands, features, axes = hands.where(kept), features[kept], axes[kept]
                    seen = [earlier[kept] for earlier in seen]
            hands = moved(hands, axes, run(name, features))
            seen.append(features)
        return Descent(hands, np.concatenate(seen, axis=1), axes)

    def pose(self, hands: Hands) -> np.ndarray:
        """complex64 [n, 2]: each hand's axis and origin, as in `Pose`."""
        if self.spec.aligned:
            return hands.shapes.dot(self.pose_matrix)
        return np.array([picture_pose(frame) for frame in hands.frames], np.complex64)

    def mean_over(self, valleys: np.ndarray) -> np.ndarray:
        """The mean shape, complex64 [n, points], laid over each row of `valleys` [n, 4]."""
        pose = valleys.dot(self.valley_pose_matrix)
        return (pose[:, :1] * self.mean + pose[:, 1:]).astype(np.complex64)

    def features(self, hands: Hands, stage: int) -> tuple[np.ndarray, np.ndarray]:
        """A stage's input, float32 [n, d], and the hands' axes, complex64 [n, points].

        The input is the descriptors and then, if `aligned`, the shape in the hand frame. A hand's
        axis is repeated for each point, since NumPy is quickest on arrays of one shape.
        """
        frames, known, mirrored = hands
        if not self.spec.aligned:
            known = np.concatenate((known, self.pose(hands)), axis=1)
        (matrix, groups, length), count = self._layouts[stage], len(self.mean)
        known, features = known.dot(matrix), np.empty((len(known), length), np.float32)
        for cell, sites, columns in groups:
            np.sqrt(describe(frames, known[:, sites], mirrored, cell), features[:, columns])
        axes = known[:, :count]
        if self.spec.aligned:
            shapes = features[:, -2 * count :].view(np.complex64)
            np.divide(known[:, count : 2 * count], axes, shapes)
        return features, axes

    def _layout(self, stage: StagePatches) -> _Layout:
        """A patch's centre is a point of the shape or a fixed place in its pose, and the pose is
        linear in the shape, so one product gives all the `sites` that `describe` takes.

        Without `aligned`, a row of shapes ends in the picture's axis and origin.
        """
        count = len(self.mean)
        identity = np.eye(count + 2 * (not self.spec.aligned), dtype=np.complex64)
        axis, origin = np.hsplit(self.pose_matrix if self.spec.aligned else identity[:, -2:], 2)
        parts, groups, column = [axis.repeat(count, axis=1), identity[:, :count] - origin], [], 0
        for patches in stage:
            start, step = sum(part.shape[1] for part in parts), axis / patches.resolution
            points = identity[:, [self.spec.points.index(name) for name in patches.points]]
            anchors = axis * as_points(patches.anchors) + origin
            parts.append(np.hstack((points, anchors, step, 1j * step)))
            sites = slice(start, start + parts[-1].shape[1])
            groups.append((patches.cell, sites, slice(column, column := column + patches.length)))
        return _Layout(np.hstack(parts), groups, self.spec.feature_length(stage))


def one_hand(frame: Frame, shape: np.ndarray, mirrored: bool) -> Hands:
    """A batch of one, from complex64 [points] in buffer pixels. `shape_of` is the way back."""
    return Hands([frame], (shape.conj() if mirrored else shape)[None], [mirrored])


def shape_of(hands: Hands, index: int = 0) -> np.ndarray:
    """complex64 [points]: one hand's shape in buffer pixels, no longer conjugated."""
    return hands.shapes[index].conj() if hands.mirrored[index] else hands.shapes[index]


def moved(hands: Hands, axes: np.ndarray, update: np.ndarray) -> Hands:
    """The hands after a stage's output, float32 [n, 2 * points] in the hand frame."""
    return Hands(hands.frames, hands.shapes + axes * update.view(np.complex64), hands.mirrored)


def picture_pose(frame: Frame) -> tuple[complex, complex]:
    """The axis and origin, in buffer pixels, of the upright picture's short side and middle."""
    width, height = frame.size
    middle = complex(width - 1, height - 1) / 2
    origin, end = frame.to_buffer(np.array([middle, middle + min(width, height)]))
    return end - origin, origin


def as_points(pairs: Sequence[tuple[float, float]]) -> np.ndarray:
    """A manifest's (x, y) pairs as complex64 [n]."""
    return np.array([complex(x, y) for x, y in pairs], np.complex64)
