"""Moves a shape to where its hand looks as it did in an earlier frame.

The stages know only hands in general, so they correct a small offset by about half. The graph
`follow` reads how the last stage's descriptors have changed, which pins this hand far closer.
"""

import math

import numpy as np

from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade, Hands, descriptor_length, moved, one_hand, shape_of
from palm_runtime.locate.descriptors import patch_reach
from palm_runtime.locate.locator import Fit

_DEFAULT = StreamSpec()


def as_a_whole(cascade: Cascade) -> np.ndarray:
    """float32 [2 * points, 2 * points]: keeps only the shift, turn and zoom of the valleys' moves.

    Left to itself, a valley with little to hold on to wanders off. A hand that really changes its
    shape stops looking alike, and gets a new fit.
    """
    axis, origin = np.hsplit(cascade.valley_pose_matrix, 2)
    matrix = np.zeros((len(cascade.mean),) * 2, np.complex64)
    matrix[:4] = axis * cascade.mean + origin
    return np.stack((matrix, 1j * matrix), axis=1).view(np.float32).reshape(2 * len(matrix), -1)


class Follower:
    """Follows hands with one cascade's last stage. It holds no state between calls."""

    def __init__(self, cascade: Cascade, engine: Engine, spec: StreamSpec = _DEFAULT) -> None:
        self._cascade, self._engine, self._spec = cascade, engine, spec
        self._as_a_whole = as_a_whole(cascade)
        stage = cascade.spec.stages[-1]
        self._length = descriptor_length(stage)
        self._points = [cascade.spec.points.index(name) for each in stage for name in each.points]
        if any(each.anchors for each in stage):
            self._points = []
        # In hand lengths: to the corner of a turned patch, and a pixel for interpolation.
        self._reach = max((math.sqrt(2) * patch_reach(p.cell) + 1) / p.resolution for p in stage)

    def appearance(self, frame: Frame, fit: Fit) -> np.ndarray:
        """float32 [d]: the last stage's descriptors at the fit, which `follow` looks for."""
        return self._cascade.features(self._near(frame, fit)[0], -1)[0][0, : self._length]

    def follow(self, frame: Frame, start: Fit, appearance: np.ndarray) -> np.ndarray | None:
        """The shape near `start` that has this appearance, or None if the hand looks different."""
        hands, origin = self._near(frame, start)
        needed = self._spec.follow_likeness**2 * float(appearance.dot(appearance))
        for _ in range(self._spec.follow_steps):
            features, axes = self._cascade.features(hands, -1)
            seen = features[:, : self._length]
            update = self._engine.run("follow", seen - appearance).dot(self._as_a_whole)
            hands = moved(hands, axes, update)
            row = seen[0]
            if float(row.dot(appearance)) ** 2 > needed * float(row.dot(row)):
                return shape_of(hands) + origin
        return None

    def _near(self, frame: Frame, fit: Fit) -> tuple[Hands, complex]:
        """The hand in a window round its patches, which is cheap to make grey; its origin."""
        origin = 0j
        if self._points:
            points = fit.shape.tolist()
            seen = [points[i] for i in self._points]
            frame, origin = frame.window(seen, self._reach * fit.length)
        return one_hand(frame, fit.shape - origin, fit.mirrored), origin
