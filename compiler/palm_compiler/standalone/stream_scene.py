"""Lowers `stream.scene`: when a scene without a hand is searched, and with which passes.

A searched frame is searched everywhere, where the runtime would keep near the change.
"""

from typing import Any

import numpy as np

from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.stream_state import Layout, Record
from palm_compiler.standalone.tensors import Tensor, choose, join, op
from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.stream.scene import THUMBNAIL, Search

_PIXELS = THUMBNAIL[0] * THUMBNAIL[1]
# `awake` counts the frames that are still to be searched, and `frames` those since the last sweep.
SCENE = Layout(thumbnail=_PIXELS, awake=1, frames=1, turn=1)
NOTHING, SOME, ALL = (np.array([search.value], np.float32) for search in Search)


def watch(
    frame: Frame, scene: Record, fresh: Tensor, left: Tensor, spec: StreamSpec
) -> list[Tensor]:
    """The value of `Search` for this frame, float32 [1], and the packed scene after it.

    `fresh` says that this is a stream's first frame, and `left` that its hand has just gone.
    """
    now = frame.thumbnail(THUMBNAIL)
    difference, restart, frames = abs(now - scene.thumbnail), fresh | left, scene.frames + 1

    def stirred() -> list[Any]:
        peak = op.top_k(difference, [spec.changed_pixels])[0][-1]
        # That the median is under a limit means that most pixels are.
        quiet = ((difference + 0.5) * spec.noise_factor < peak).float().mean(0) > 0.5
        changed = (quiet & (peak > spec.scene_change)) | (peak > spec.certain_change)
        abrupt = restart | (difference.mean(0) > spec.abrupt_change)
        woken = changed | abrupt
        awake = op.where(woken, [float(spec.awake_frames)], op.relu(scene.awake - 1))
        awake = op.where(fresh, [0.0], awake)
        sweep = frames >= spec.sweep_every
        search = op.where(abrupt, ALL, (changed | sweep | (awake > 0)).float())
        after = SCENE.pack(
            thumbnail=op.where(woken, now, scene.thumbnail),
            awake=awake,
            frames=op.where(sweep, [0.0], frames),
            turn=op.mod(scene.turn + search.equals(SOME).float(), float(spec.search_turns), fmod=1),
        )
        return [search, after]

    # One test settles nearly every frame of a day.
    signs = join([difference.max(0), scene.awake, frames, restart.float()])
    calm = (signs - [spec.scene_change, 0, spec.sweep_every - 1, 0]).max(0) <= 0
    return choose(calm, lambda: [NOTHING, scene.but(frames=frames)], stirred)
