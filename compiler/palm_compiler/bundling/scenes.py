"""Chooses a bundle's golden scenes, and records what `PalmFinder` returns for them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np

from palm_compiler.bundling.tolerances import TRIALS, measured_step, noisy, rounded_step
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.device.scenes import Scene, View, play, render
from palm_runtime.device.steps import Step
from palm_runtime.engine import Engine
from palm_runtime.result import Problem

LEFT, RIGHT = View("golden/left.jpg"), View("golden/right.jpg")
DIM, SOFT, EMPTY = replace(LEFT, gain=15), replace(LEFT, blur=2), replace(LEFT, shuffled=True)
CLOSE_UP = replace(LEFT, margin=-70, pan=(2, 14), side=288)
# A near tie between two hits can give another platform another start, which no trial may have met.
# These floors allow for that. Those of points are shares of the frame's side.
POINT_FLOOR = 0.004
FLOORS = {"score": 0.03, "quality": 0.03, "roi": 3.0, "roi pattern": 0.2, "mask": 4.0}
FLOORS |= {"share searched": 0.15, "share fitted": 0.15}
# The search samples the same pixels everywhere. Noise, brightened, would hide a real difference.
SEARCH_TOLERANCE = 0.015
CLIP_STEP = 1  # pixels a frame: steady enough for a capture


def _clip(name: str, call: Literal["track", "capture"], *shots: tuple[View, int]) -> Scene:
    """Each shot is a view and its number of frames. The whole clip drifts to the right."""
    views = [view for view, frames in shots for _ in range(frames)]
    drifting = (replace(view, shift=(CLIP_STEP * i, 0)) for i, view in enumerate(views))
    # A model may rightly refuse a drawn hand. The clip must get as far as a capture all the same.
    ignore = (each.value for each in Problem if each not in (Problem.NO_HAND, Problem.TOO_DARK))
    return Scene(name, tuple(drifting), call, tuple(ignore))


SCENES = (
    Scene("left hand", (LEFT,)),
    Scene("right hand", (RIGHT,)),
    Scene("mirror image", (replace(LEFT, mirrored=True),)),
    Scene("dim", (DIM,)),
    Scene("burnt out", (replace(LEFT, gain=400),)),
    Scene("blurred", (replace(LEFT, blur=6),)),
    Scene("far", (replace(RIGHT, margin=320, side=640),)),
    Scene("near", (replace(LEFT, margin=-56),)),
    Scene("close-up", (CLOSE_UP,)),
    Scene("cut off", (replace(LEFT, shift=(0, 125)),)),
    Scene("large", (replace(RIGHT, side=1800),)),
    Scene("empty", (EMPTY,)),
    Scene("empty and dark", (replace(EMPTY, gain=10),)),
    _clip("tracking", "track", (LEFT, 10), (DIM, 2), (LEFT, 6), (RIGHT, 4), (EMPTY, 3), (RIGHT, 3)),
    _clip("capture", "capture", (DIM, 3), (SOFT, 3), (LEFT, 1), (SOFT, 9), (RIGHT, 12), (EMPTY, 2)),
)


def record_scene(
    spec: ModelSpec,
    engine: Engine,
    scene: Scene,
    pictures: Mapping[str, np.ndarray],
    traced: set[str],
) -> Scene:
    """`scene` with its steps. `traced` names the steps that the traces cover already."""
    frames = [render(view, pictures[view.picture]) for view in scene.views]
    expected = play(spec, engine, scene, frames)
    trials = [
        play(spec, engine, scene, (noisy(frame, seed) for frame in frames))
        for seed in range(TRIALS)
    ]
    steps: list[Step | None] = []
    for name, values in expected.items():
        # The search comes before any choice, and it alone sees the frame's size and light.
        if name.startswith("search") and name.endswith(" features"):
            steps.append(rounded_step(name, values, SEARCH_TOLERANCE))
            continue
        if name in traced and name.removesuffix(" features") in spec.graphs():
            continue
        floor = FLOORS.get("quality" if name.endswith("quality") else name)
        if name.endswith(("valleys", "roi_corners")):
            floor = POINT_FLOOR * scene.views[0].side
        steps.append(measured_step(name, values, trials, floor))
    return replace(scene, steps=tuple(filter(None, steps)))
