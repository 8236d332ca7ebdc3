"""Lowers `stream.scene`: when a scene without a hand is searched, and with which passes.

A searched frame is searched everywhere, where the runtime would keep near the change.
"""

import numpy as np

from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.locator import Fit, Locator
from palm_compiler.standalone.plan import Plan
from palm_compiler.standalone.stream_state import Layout, Record
from palm_compiler.standalone.tensors import Tensor, choose, op, repeat
from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.stream.scene import THUMBNAIL, Search

_PIXELS = THUMBNAIL[0] * THUMBNAIL[1]
SCENE = Layout(thumbnail=_PIXELS, awake=1, frames=1, turn=1)
NOTHING, SOME, ALL = (np.array([search.value], np.float32) for search in Search)


def watch(
    frame: Frame, scene: Record, fresh: Tensor, left: Tensor, spec: StreamSpec
) -> list[Tensor]:
    """The value of `Search` for this frame, float32 [1], and the packed scene after it.

    `fresh` says that this is a stream's first frame, and `left` that its hand has just gone.
    """
    now = frame.thumbnail(np.reshape(THUMBNAIL, (2, 1))).reshape(-1)
    difference = abs(now - scene.thumbnail)

    def compare() -> list[Tensor]:
        peak = op.top_k(difference, [spec.changed_pixels])[0][-1]
        # That the median is under a limit means that most pixels are.
        quiet = ((difference + 0.5) * spec.noise_factor < peak).float().mean(0) > 0.5
        changed = (quiet & (peak > spec.scene_change)) | (peak > spec.certain_change)
        abrupt = fresh | left | (difference.mean(0) > spec.abrupt_change)
        search = op.where(abrupt, ALL, changed.float())
        return [search, op.where(search > 0, now, scene.thumbnail)]

    stirred = fresh | left | (difference.max(0) > spec.scene_change)
    search, thumbnail = choose(stirred, compare, lambda: [NOTHING, scene.thumbnail])
    # Both counts stay small, since a float32 stops counting after some days of frames.
    awake = op.where(search > 0, [float(spec.awake_frames)], op.relu(scene.awake - 1))
    awake = awake * (~fresh).float()
    frames = op.mod(scene.frames + 1, float(spec.sweep_every), fmod=1)
    search = search.clip(low=((awake > 0) | (frames < 1)).float())
    turn = op.mod(scene.turn + search.equals(SOME).float(), float(spec.search_turns), fmod=1)
    return [search, SCENE.pack(thumbnail=thumbnail, awake=awake, frames=frames, turn=turn)]


def search(locator: Locator, frame: Frame, whole: Tensor, turn: Tensor, spec: StreamSpec) -> Fit:
    """`locator.find` if `whole`, a bool [1]; otherwise only the passes of that turn, at first."""

    def attempt(_: Tensor, whole: Tensor, __: Tensor) -> list[Tensor]:
        fit = _ByTurns(locator, whole, turn.to(int), spec.search_turns).find(frame)
        # A search pass that was skipped may hold a larger hand.
        again = ~whole & fit.accepted & (turn > 0)
        return [again, again, fit.packed]

    return locator.unpack(repeat(2, [whole, locator.no_fit().packed], attempt)[1])


class _ByTurns(Locator):
    """Skips the search passes of other turns, unless `whole`."""

    def __init__(self, locator: Locator, whole: Tensor, turn: Tensor, turns: int) -> None:
        super().__init__(locator.spec, locator.engine, locator.min_hand)
        self._search, self._whole, self._turn, self._turns = locator.search, whole, turn, turns

    def search(self, frame: Frame, index: Tensor, best: Fit, planned: Plan | None = None) -> Fit:
        wanted = self._whole | (index % self._turns).equals(self._turn)
        (packed,) = choose(
            wanted,
            lambda: [self._search(frame, index, best, planned).packed],
            lambda: [best.packed],
        )
        return self.unpack(packed)
