"""Chooses a bundle's golden scenes, and records what `PalmFinder` returns for them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from palm_compiler.bundling.tolerances import TRIALS, measured_step, noisy, rounded_step
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.device.scenes import Scene, View, play, render
from palm_runtime.device.steps import Step
from palm_runtime.engine import Engine
from palm_runtime.result import Problem

LEFT, RIGHT = View("golden/left.jpg"), View("golden/right.jpg")
# A near tie between two hits can give another platform another start, which no trial may have met.
# These floors allow for that. Those of points are shares of the frame's side.
POINT_FLOOR = 0.004
FLOORS = {"score": 0.03, "quality": 0.03, "roi": 3.0, "roi pattern": 0.2, "mask": 4.0}
FLOORS["share searched"] = 0.15
# The search samples the same pixels everywhere. Noise, brightened, would hide a real difference.
SEARCH_TOLERANCE = 0.015
CLIP_STEP = 1  # pixels a frame: steady enough for a capture


def _clip() -> Iterator[View]:
    """A hand that is too dark and then is captured, a cut to another hand, and no hand."""
    views = [replace(LEFT, gain=15)] * 3
    views += [LEFT if index == 2 else replace(LEFT, blur=2) for index in range(14)]
    views += [RIGHT] * 14 + [replace(LEFT, shuffled=True)] * 3
    return (replace(v, shift=(CLIP_STEP * i, 0)) for i, v in enumerate(views))


# A model may rightly refuse a drawn hand. The clip must get as far as a capture all the same.
_CLIP_IGNORES = [each.value for each in Problem if each not in (Problem.NO_HAND, Problem.TOO_DARK)]
SCENES = (
    Scene("left hand", (LEFT,)),
    Scene("right hand", (RIGHT,)),
    Scene("mirror image", (replace(LEFT, mirrored=True),)),
    Scene("dim", (replace(LEFT, gain=15),)),
    Scene("burnt out", (replace(LEFT, gain=400),)),
    Scene("blurred", (replace(LEFT, blur=6),)),
    Scene("far", (replace(RIGHT, margin=320, side=640),)),
    Scene("near", (replace(LEFT, margin=-56),)),
    Scene("cut off", (replace(LEFT, shift=(0, 125)),)),
    Scene("large", (replace(RIGHT, side=1800),)),
    Scene("empty", (replace(LEFT, shuffled=True),)),
    Scene("empty and dark", (replace(LEFT, shuffled=True, gain=10),)),
    Scene("clip", tuple(_clip()), tuple(_CLIP_IGNORES)),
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
        is_graph = name.removesuffix(" features") in spec.graphs()
        # The search comes before any choice, and it alone sees the frame's size and light.
        if is_graph and name in traced and name != "search features":
            continue
        if name == "search features":
            steps.append(rounded_step(name, values, SEARCH_TOLERANCE))
            continue
        floor = FLOORS.get("quality" if name.endswith("quality") else name)
        if name.endswith(("valleys", "roi_corners")):
            floor = POINT_FLOOR * scene.views[0].side
        steps.append(measured_step(name, values, trials, floor))
    return replace(scene, steps=tuple(filter(None, steps)))
