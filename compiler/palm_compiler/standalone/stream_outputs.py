"""A stream model's outputs: the frame's own result, the capture's, and the next state."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.result import Palm
from palm_compiler.standalone.stream_state import Layout
from palm_compiler.standalone.tensors import Tensor, op

# The fields of the captured palm that are outputs, beside its ROI.
HELD = Layout(valleys=(4, 2), roi_corners=(4, 2), side=1, score=1, quality=1)


class Status(NamedTuple):
    """The capture after a frame: the packed `state`, and three outputs, each [1]."""

    state: Tensor
    capture_state: Tensor
    progress: Tensor
    hand_id: Tensor


class Held(NamedTuple):
    """The captured palm: its `record`, packed as HELD, and its `roi`, flat and in uint8."""

    record: Tensor
    roi: Tensor

    @classmethod
    def nothing(cls, roi_size: int) -> "Held":
        points = np.zeros((4, 2))
        record = HELD.pack(valleys=points, roi_corners=points, side=-1, score=0, quality=0)
        return cls(record, op.expand(np.uint8(0), [roi_size**2]))


def outputs(
    palm: Palm, status: Status, held: Held, state_length: int, roi_size: int, mask: bool
) -> dict[str, Tensor]:
    """All of them by name, each with the shape that it declares."""
    captured = HELD.unpack(held.record)
    return palm.outputs(roi_size, mask) | {
        "next_state": status.state.reshape(state_length),
        "capture_state": status.capture_state.reshape(),
        "progress": status.progress.reshape(),
        "hand_id": status.hand_id.reshape(),
        "captured_roi": held.roi.reshape(roi_size, roi_size),
        "captured_valleys": captured.valleys,
        "captured_roi_corners": captured.roi_corners,
        "captured_side": captured.side.to(np.int32).reshape(),
        "captured_score": captured.score.reshape(),
        "captured_quality": captured.quality.reshape(),
    }
