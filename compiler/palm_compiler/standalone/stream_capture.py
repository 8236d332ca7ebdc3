"""Lowers `stream.capture`, and gives a stream model its inputs, outputs and metadata."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from palm_compiler.standalone.layouts import Buffer, argument
from palm_compiler.standalone.result import PROBLEMS, Palm, flag
from palm_compiler.standalone.stream_outputs import HELD, Held, Status, outputs
from palm_compiler.standalone.stream_signature import likeness
from palm_compiler.standalone.stream_state import Layout, Record
from palm_compiler.standalone.stream_tracker import Step, Tracker, Update
from palm_compiler.standalone.tensors import Tensor, choose, constant, join, op
from palm_runtime.result import Problem
from palm_runtime.stream import capture as runtime
from palm_runtime.stream.states import HANDING_OVER, CaptureState, Facts, decide

STATES = list(CaptureState)


class Capture:
    """`options` is the runtime's own capture, which has checked the user's choices."""

    def __init__(self, tracker: Tracker, options: runtime.Capture) -> None:
        self._tracker, self._options, self._spec = tracker, options, tracker.spec
        self._size = tracker.describer.options.roi_size
        self._kept = Layout(traits=tracker.traits_length, palm=HELD.length)  # zero traits: none
        self._counts = Layout(
            count=1,
            hand_id=1,
            captured_ids=2,
            last_corners=(4, 2),
            mean_step=1,
            alike=1,
            better=1,
            on_trial=1,
            firm=1,  # a frame is kept, and is not on trial
            kept=self._kept.length,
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
        packed = argument(np.float32, self._layout.length)
        state = self._layout.unpack(packed)
        update = Update(self._tracker, buffer, state.tracker, state.wants_verdict > 0)
        names: list[str] = []

        def named(palm: Palm, status: Status, held: Held) -> list[Tensor]:
            mask = self._tracker.describer.mask
            values = outputs(palm, status, held, self._layout.length, self._size, mask)
            names[:] = values
            return list(values.values())

        # Each branch makes the outputs itself, so that an idle frame's are plain constants.
        values = choose(
            update.found,
            lambda: named(*self._with_hand(state, update.with_hand())),
            lambda: named(*self._without_hand(state, *update.without_hand())),
        )
        return {"state": packed}, dict(zip(names, values, strict=True))

    def _with_hand(self, state: Record, step: Step) -> tuple[Palm, Status, Held]:
        status, hint = self._count(state, step)

        def captured() -> Held:
            kept = self._layout.unpack(status.state)
            return Held(kept.counts[-HELD.length :], kept.roi.to(np.uint8))

        held = choose(status.progress >= 1, captured, lambda: Held.nothing(self._size))
        return step.palm._replace(hint=hint), status, Held(*held)

    def _without_hand(
        self, state: Record, palm: Palm, tracker: Tensor
    ) -> tuple[Palm, Status, Held]:
        after, index = state.but(tracker=tracker, last_id=0), constant(_index(CaptureState.WAITING))
        status = Status(after, index, constant([0.0]), constant([0], np.int32))
        return palm, status, Held.nothing(self._size)

    def _count(self, state: Record, step: Step) -> tuple[Status, Tensor]:
        """Count a frame with a hand. It also gives the hint, int32 [1]."""
        palm, spec, wanted = step.palm, self._spec, self._options.steady_frames
        before = self._counts.unpack(state.counts)
        suitable = palm.usable
        if self._options.side:
            suitable = suitable & palm.side.equals(int(self._options.side == "right"))
        moved = _step(before.last_corners, palm.roi_corners)
        joined = state.last_id.equals(step.hand_id)
        mean_step = op.where(joined, (before.mean_step + moved) * 0.5, [spec.settled_step])
        steady = joined & (moved < spec.steady_step)

        # The id, the traits and the quality change only on a judged frame.
        firm = before.firm + before.on_trial * steady.float()
        count, alike, better, kept, roi, on_trial, firm = choose(
            step.judged,
            lambda: self._keep(state, before, step, suitable, steady, firm),
            lambda: [
                before.count,
                before.alike * firm,
                before.better,
                before.kept,
                state.roi,
                [0.0],
                firm,
            ],
        )
        had_enough = count >= wanted
        counted = (count + (steady & suitable).float()).clip(high=alike + (wanted - 1))
        count = counted.clip(low=count)
        index, wants_verdict, handed = _decide(
            suitable=suitable,
            usable=palm.usable,
            too_far=flag(palm.problems, Problem.TOO_FAR),
            had_enough=had_enough,
            enough=count >= wanted,
            half=count >= wanted // 2,
            settled=mean_step < spec.settled_step,
            settling=mean_step < 2 * spec.settled_step,
            alike=alike > 0,
            better=better > 0,
        )
        counts = before.but(
            count=count,
            captured_ids=op.where(
                index.equals(_index(CaptureState.CAPTURED)),
                join([step.hand_id, before.captured_ids[0]]),
                before.captured_ids,
            ),
            hand_id=step.hand_id,
            last_corners=palm.roi_corners,
            mean_step=mean_step,
            alike=alike,
            better=better,
            on_trial=on_trial,
            firm=firm,
            kept=kept,
        )
        after = state.but(
            tracker=step.state,
            wants_verdict=wants_verdict,
            last_id=step.hand_id,
            counts=counts,
            roi=roi,
        )
        progress = (op.mod(count, float(wanted), fmod=1) / wanted).clip(low=handed.float())
        refused = index.equals(_index(CaptureState.ADJUSTING))
        hint = op.where(refused, palm.hint, index + len(PROBLEMS))
        return Status(after, index, progress, step.hand_id.to(np.int32)), hint

    def _keep(
        self,
        state: Record,
        before: Record,
        step: Step,
        suitable: Tensor,
        steady: Tensor,
        firm: Tensor,
    ) -> list[Tensor]:
        """Keep a judged frame if it is this hand's best.

        It gives the count so far, whether the kept frame is like this one and whether it is worse
        (0 or 1), that frame's record and ROI, and the new `on_trial` and `firm`.
        """
        palm, wanted, old = step.palm, self._options.steady_frames, self._kept.unpack(before.kept)
        same = before.hand_id.equals(step.hand_id)
        known = before.captured_ids.equals(step.hand_id).float().max(0)
        count, traits = (
            op.where(same, before.count, known * wanted),
            old.traits * (same.float() * firm),
        )
        alike = likeness(traits, step.traits) >= self._spec.same_view
        better = palm.quality > HELD.unpack(old.palm).quality
        taken = suitable & ((steady & better) | ~alike)
        on_trial = (taken & ~(steady | (count >= wanted))).float()
        kept, roi = choose(
            taken,
            lambda: [
                self._kept.pack(traits=step.traits, palm=HELD.pack(**palm._asdict())),
                palm.roi.float().reshape(-1),
            ],
            lambda: [old.but(traits=traits), state.roi],
        )
        return [
            count,
            (alike | taken).float(),
            (better & ~taken).float(),
            kept,
            roi,
            on_trial,
            op.where(taken, 1 - on_trial, firm),
        ]


def _step(before: Tensor, now: Tensor) -> Tensor:
    """float32 [1]: the longest move of an ROI's corner, over its side. Corners are [4, 2]."""
    moves, side = (op.reduce_l2(v, axes=[1], keepdims=0) for v in (now - before, now[1] - now[0]))
    return moves.max(0) / side


def _index(state: CaptureState) -> np.ndarray:
    return np.array([STATES.index(state)], np.int32)


def _decide(**facts: Tensor) -> Sequence[Tensor]:
    """The runtime's `decide`, as a table of all cases, for its `Facts` as bool [1].

    It gives three int32 [1]: the index in STATES, whether to judge, and whether a palm is given.
    """
    cases = [decide(Facts(*case)) for case in product((False, True), repeat=len(facts))]
    table = [(STATES.index(state), judge, state in HANDING_OVER) for state, judge in cases]
    bits = join([facts[name] for name in Facts._fields]).float()
    case = (bits @ 2.0 ** np.arange(len(facts))[::-1, None]).to(int)
    return constant(table, np.int32).take(case).reshape(3).split(1, 1, 1)
