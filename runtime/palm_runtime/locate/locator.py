"""From a frame to a fitted hand: search, cascade, judges."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import (
    Cascade,
    CascadeSpec,
    Hands,
    looks_mirrored,
    moved,
    one_hand,
    picture_pose,
    shape_of,
)
from palm_runtime.locate.judge import JudgeSpec
from palm_runtime.locate.screen import Pose, Start, propose
from palm_runtime.locate.search import Pass, SearchSpec, plan

# Two fits whose middles are closer than this, in hand lengths, lie on one hand.
_SAME_HAND = 0.5
# A fit with a lower margin gets no second descent.
_HOPELESS = -0.8
# After it has freed one block this large, glibc keeps the search's scratch arrays in the heap
# instead of mapping fresh pages for each, which costs a fifth of the time on an empty picture.
_SCRATCH_BYTES = 4 << 20


@dataclass(frozen=True)
class LocatorSpec:
    """The parts of a model that locate a hand. A part that is None was left out by the recipe."""

    cascade: CascadeSpec
    search: SearchSpec | None = None
    judge: JudgeSpec | None = None


class Fit(NamedTuple):
    """`shape` is complex64 [points] in buffer pixels, valleys first; `length` is the hand's.

    `mirrored` means that it looks like a right palm. `margin` is the verifier's, or 0 without one.
    """

    shape: np.ndarray
    mirrored: bool
    margin: float
    back: bool
    together: bool
    length: float

    @property
    def accepted(self) -> bool:
        return self.margin >= 0


class Locator:
    """Holds no state between calls, so threads may share it."""

    def __init__(self, spec: LocatorSpec, engine: Engine, min_hand: float | None = None) -> None:
        self.spec, self.engine, self.min_hand = spec, engine, min_hand
        self.cascade = Cascade(spec.cascade)
        np.empty(_SCRATCH_BYTES, np.uint8)

    def find(self, frame: Frame) -> Fit | None:
        """The largest verified hand."""
        best = None
        for index in range(self.passes(frame)):
            doubtful, best = best, self.search(frame, index, best)
            # A doubtful fit may have come from a start that was too large: try one more slice.
            if doubtful or (best and self.is_sure(best)):
                break
        return best

    def passes(self, frame: Frame) -> int:
        """How many slices the search has."""
        return max(1, len(self._plan(frame)))

    def search(self, frame: Frame, index: int, best: Fit | None = None) -> Fit | None:
        """The largest verified hand in one slice of the search; slice 0 has the largest hands."""
        if self.spec.search is None:
            starts = [Start(Pose(*picture_pose(frame), False), np.zeros_like(self.cascade.mean))]
        elif parts := self._plan(frame):
            starts = propose(parts[index], frame, self.engine)
        else:
            return None
        # Only the starts for small hands are false often enough to pay for the gate.
        gated = index > 0 and self.spec.judge is not None
        best = self._best(frame, starts[:1], best, gated)
        rivals = starts[1:]
        if best and self.is_sure(best):
            rivals = _larger_elsewhere(rivals, best)
        return self._best(frame, rivals, best, gated)

    def refine(self, frame: Frame, shape: np.ndarray, mirrored: bool) -> Fit:
        """Run the stages from `shape`, then the judges."""
        return self._descend(one_hand(frame, shape.astype(np.complex64), mirrored))[0]

    def start_from(self, valleys: np.ndarray) -> tuple[np.ndarray, bool]:
        """The mean shape laid over four valleys, and whether it had to be mirrored."""
        mirrored = looks_mirrored(valleys.tolist())
        shape = self.cascade.mean_over((valleys.conj() if mirrored else valleys)[None])[0]
        return shape.conj() if mirrored else shape, mirrored

    def is_sure(self, fit: Fit) -> bool:
        return self.spec.judge is None or fit.margin > self.spec.judge.sure

    def _plan(self, frame: Frame) -> tuple[Pass, ...]:
        search = self.spec.search
        return plan(search, frame.buffer_size, self.min_hand) if search else ()

    def _best(self, frame: Frame, starts: list[Start], best: Fit | None, gated: bool) -> Fit | None:
        """Of fits to one hand the surest wins; of two hands, the larger."""
        if not starts:
            return best
        fits = self._descend(start_hands(self.cascade, frame, starts), gated)
        for rank, fit in enumerate(sorted(fits, key=lambda fit: -fit.margin)):
            if rank == 0 and fit.margin > _HOPELESS and not self.is_sure(fit):
                # From the mean shape in its place, a right fit comes back and a wrong one seldom.
                fit = self.refine(frame, *self.start_from(fit.shape[:4]))
            if fit.accepted and (best is None or _beats(fit, best)):
                best = fit
        return best

    def _descend(self, hands: Hands, gated: bool = False) -> list[Fit]:
        run, judged = self.engine.run, []
        for stage, looks in enumerate(self.spec.cascade.stages):
            features, axes = self.cascade.features(hands, looks)
            if gated and not stage:
                kept = run("gate", features)[:, 0] > 0
                if not kept.any():
                    return []
                hands, features, axes = hands.where(kept), features[kept], axes[kept]
            hands = moved(hands, axes, run(f"stage_{stage}", features))
            judged.append(features)
        verify = back = together = [0.0] * len(hands.shapes)
        if judge := self.spec.judge:
            features = np.concatenate(judged, axis=1)
            verify = run("verify", features)[:, 0].tolist()
            if judge.back:
                back = run("back", features)[:, 0].tolist()
            if judge.together:
                together = run("together", features)[:, 0].tolist()
        return [
            Fit(
                shape_of(hands, i),
                mirrored,
                verify[i],
                back[i] > 0,
                together[i] > 0,
                abs(axes.item(i, 0)),
            )
            for i, mirrored in enumerate(hands.mirrored)
        ]


def start_hands(cascade: Cascade, frame: Frame, starts: list[Start]) -> Hands:
    """The proposed shapes in the buffer."""
    shapes = [axis * (cascade.mean + move) + origin for (axis, origin, _), move in starts]
    mirrored = [start.pose.mirrored for start in starts]
    return Hands([frame] * len(starts), np.array(shapes, np.complex64), mirrored)


def _middle(fit: Fit) -> complex:
    return sum(fit.shape[:4].tolist()) / 4


def _beats(fit: Fit, best: Fit) -> bool:
    if abs(_middle(fit) - _middle(best)) < _SAME_HAND * max(fit.length, best.length):
        return fit.margin > best.margin
    return fit.length > best.length


def _larger_elsewhere(starts: list[Start], best: Fit) -> list[Start]:
    """Starts that may lie on another hand that is larger; a start's length is only rough."""
    middle = _middle(best)
    return [
        Start(pose, move)
        for pose, move in starts
        if abs(pose.axis) > 0.8 * best.length
        and abs(pose.origin - (middle.conjugate() if pose.mirrored else middle))
        > _SAME_HAND * best.length
    ]
