"""Lowers `stream.capture`, and gives a stream model its inputs, outputs and metadata."""

from typing import Any

import numpy as np

from palm_compiler.standalone.layouts import Buffer, argument
from palm_compiler.standalone.points import lengths
from palm_compiler.standalone.result import PROBLEMS, flag
from palm_compiler.standalone.stream_signature import likeness
from palm_compiler.standalone.stream_state import Layout, Record
from palm_compiler.standalone.stream_tracker import Step, Tracker
from palm_compiler.standalone.tensors import Tensor, choose, constant, join, op
from palm_runtime.result import Problem
from palm_runtime.stream import capture as runtime
from palm_runtime.stream.capture import CaptureState

STATES = list(CaptureState)
# The fields of the captured palm that are outputs, beside its ROI.
_HELD = Layout(valleys=(4, 2), roi_corners=(4, 2), side=1, score=1, quality=1)


class Capture:
    """`options` is the runtime's own capture, which has checked the user's choices."""

    def __init__(self, tracker: Tracker, options: runtime.Capture) -> None:
        self._tracker, self._options, self._spec = tracker, options, tracker.spec
        self._size = tracker.describer.options.roi_size
        self._counts = Layout(
            count=1,
            hand_id=1,
            captured_ids=2,
            last_corners=(4, 2),
            held_traits=tracker.traits_length,  # zeros while no frame is held
            held=_HELD.length,
        )
        self._layout = Layout(
            tracker=tracker.layout.length,
            wants_verdict=1,
            last_id=1,  # of the last frame's hand, or 0
            counts=self._counts.length,
            roi=self._size**2,
        )

    def metadata(self) -> dict[str, str]:
        keys: list[Problem | CaptureState] = [*PROBLEMS, *STATES]
        return {
            "capture_states": "\n".join(STATES),
            "hint_keys": "\n".join(keys),
            "hints": "\n".join(key.hint for key in keys),
            "steady_frames": str(self._options.steady_frames),
            "side": self._options.side or "",
        }

    def update(self, buffer: Buffer) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The model's further inputs, and all its outputs, by name."""
        packed, size = argument(np.float32, self._layout.length), self._size
        state = self._layout.unpack(packed)
        step = self._tracker.step(buffer, state.tracker, state.wants_verdict > 0)

        def waiting() -> list[Any]:
            after = state.but(tracker=step.state, last_id=0)
            return [
                after,
                _index(CaptureState.WAITING),
                [0.0],
                np.zeros(1, np.int32),
                step.palm.hint,
            ]

        after, index, progress, hand_id, hint = choose(
            step.palm.found, lambda: self._count(state, step), waiting
        )

        def captured() -> list[Tensor]:
            kept = self._layout.unpack(after)
            return [self._counts.unpack(kept.counts).held, kept.roi.to(np.uint8)]

        nothing = np.zeros(_HELD.length, np.float32)
        nothing[-3] = -1
        held, roi = choose(
            progress >= 1, captured, lambda: [nothing, op.expand(np.uint8(0), [size * size])]
        )
        palm = _HELD.unpack(held)
        outputs = step.palm._replace(hint=hint).outputs(size, self._tracker.describer.mask)
        return {"state": packed}, outputs | {
            "next_state": after.reshape(self._layout.length),
            "capture_state": index.reshape(),
            "progress": progress.reshape(),
            "hand_id": hand_id.reshape(),
            "captured_roi": roi.reshape(size, size),
            "captured_valleys": palm.valleys,
            "captured_roi_corners": palm.roi_corners,
            "captured_side": palm.side.to(np.int32).reshape(),
            "captured_score": palm.score.reshape(),
            "captured_quality": palm.quality.reshape(),
        }

    def _count(self, state: Record, step: Step) -> list[Tensor]:
        """For a frame with a hand: the next state, the index in STATES, progress, id and hint."""
        palm, spec, wanted = step.palm, self._spec, self._options.steady_frames
        before = self._counts.unpack(state.counts)
        same = before.hand_id.equals(step.hand_id)
        known = before.captured_ids.equals(step.hand_id).float().max(0)
        count = op.where(same, before.count, known * wanted)
        had_enough, traits = count >= wanted, before.held_traits * same.float()
        suitable = palm.usable
        if self._options.side:
            suitable = suitable & palm.side.equals(int(self._options.side == "right"))
        alike, counted = likeness(traits, step.traits) >= spec.same_view, step.judged & suitable
        joined, moved = (
            state.last_id.equals(step.hand_id),
            _step(before.last_corners, palm.roi_corners),
        )
        steady, settling = (
            joined & (moved < spec.steady_step),
            ~joined | (moved < spec.settling_step),
        )
        count = count + (counted & steady & ~had_enough).float()
        better = palm.quality > _HELD.unpack(before.held).quality
        taken = counted & ((steady & better) | (~alike & (steady | had_enough)))
        traits, held, roi = choose(
            taken,
            lambda: [step.traits, _HELD.pack(**palm._asdict()), palm.roi.float().reshape(-1)],
            lambda: [traits, before.held, state.roi],
        )
        handed = (alike | taken) & (count >= wanted)
        new, refused = handed & ~had_enough, ~handed & ~palm.usable
        index = _first(
            (new, CaptureState.CAPTURED),
            (handed, CaptureState.DONE),
            (refused, CaptureState.ADJUSTING),
            (suitable, CaptureState.HOLDING),
            otherwise=CaptureState.WRONG_SIDE,
        )
        near = ~handed & (refused | suitable) & ~flag(palm.problems, Problem.TOO_FAR)
        counts = before.but(
            count=count,
            hand_id=step.hand_id,
            captured_ids=op.where(
                new, join([step.hand_id, before.captured_ids[0]]), before.captured_ids
            ),
            last_corners=palm.roi_corners,
            held_traits=traits,
            held=held,
        )
        after = state.but(
            tracker=step.state,
            wants_verdict=settling & (near | (handed & ~taken & better)),
            last_id=step.hand_id,
            counts=counts,
            roi=roi,
        )
        progress = op.where(handed, [1.0], op.mod(count, float(wanted), fmod=1) / wanted)
        hint = op.where(refused, palm.hint, index + len(PROBLEMS))
        return [after, index, progress, step.hand_id.to(np.int32), hint]


def _step(before: Tensor, now: Tensor) -> Tensor:
    """float32 [1]: the longest move of an ROI's corner, over its side. Corners are [4, 2]."""
    return lengths((now - before).T).max(0) / lengths((now[1] - now[0]).T)


def _index(state: CaptureState) -> np.ndarray:
    return np.array([STATES.index(state)], np.int32)


def _first(*cases: tuple[Tensor, CaptureState], otherwise: CaptureState) -> Tensor:
    """int32 [1]: the index of the state of the first case that holds."""
    result = constant(_index(otherwise))
    for holds, state in reversed(cases):
        result = op.where(holds, _index(state), result)
    return result
