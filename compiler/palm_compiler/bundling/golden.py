"""Records a bundle's golden cases, from drawn hands."""

import dataclasses
from functools import cache
from typing import Literal

import cv2
import numpy as np

from palm_compiler.bundling.probes import record_probe
from palm_compiler.bundling.scenes import CLOSE_UP, EMPTY, LEFT, RIGHT, SCENES, record_scene
from palm_compiler.bundling.tolerances import TRIALS, measured_step, noisy
from palm_compiler.data.drawn import draw_hand
from palm_compiler.model.archive import json_bytes
from palm_compiler.model.fitted import Checkpoint
from palm_runtime import PalmFinder
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.device.golden import GOLDEN, Golden
from palm_runtime.device.scenes import render
from palm_runtime.device.trace import Case, trace
from palm_runtime.engine import Engine
from palm_runtime.images.reading import as_frame, read_image
from palm_runtime.locate.locator import Locator

SIZE, HAND_LENGTH, JPEG_QUALITY = (256, 256), 200, 70
# Side and degrees from upright. The first suits cascades that are not aligned.
HANDS: dict[Literal["left", "right"], int] = {"left": 0, "right": 125}
JITTER = 0.03  # pixels by which a trial moves a trace's start, as another platform's sampling may


def golden_files(checkpoint: Checkpoint, engine: Engine) -> dict[str, bytes]:
    """The bundle's members under golden/. `engine` runs the graphs that the bundle will hold."""
    spec, hands = checkpoint.spec, _drawn_hands()
    files = {name: encoded for name, (encoded, _) in hands.items()}
    pictures = {name: read_image(encoded) for name, encoded in files.items()}
    probes = {name: record_probe(checkpoint, engine, name) for name in spec.graphs()}
    cases = tuple(_case(spec, engine, name, pictures[name], hands[name][1]) for name in hands)
    traced = {step.name for case in cases for step in case.steps}
    scenes = tuple(record_scene(spec, engine, scene, pictures, traced) for scene in SCENES)
    return {GOLDEN: json_bytes(dataclasses.asdict(Golden(probes, cases, scenes))), **files}


def run_every_graph(spec: ModelSpec, engine: Engine) -> None:
    """Give each of `engine`'s graphs the features of drawn hands."""
    for encoded, valleys in _drawn_hands().values():
        trace(spec, engine, as_frame(encoded), *Locator(spec, engine).start_from(valleys))
    finder = PalmFinder.from_engine(spec, engine)
    for view in (LEFT, RIGHT, CLOSE_UP, EMPTY):
        finder.find(render(view, read_image(_drawn_hands()[view.picture][0])))


@cache
def _drawn_hands() -> dict[str, tuple[bytes, np.ndarray]]:
    """A JPEG file and its valleys, complex [4], by the name that it has in a bundle."""
    hands, middle = {}, complex(*SIZE) / 2
    for seed, (side, angle) in enumerate(HANDS.items()):
        image, hand = draw_hand(
            seed, SIZE, length=HAND_LENGTH, angle=angle, centre=middle, side=side
        )
        _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        hands[f"golden/{side}.jpg"] = encoded.tobytes(), hand.points[:4]
    return hands


def _case(
    spec: ModelSpec, engine: Engine, picture: str, image: np.ndarray, valleys: np.ndarray
) -> Case:
    """The trace of `image`, from the mean shape laid over its labelled `valleys`."""
    start, mirrored = Locator(spec, engine).start_from(valleys)
    start = start.astype(complex).round(2)
    expected = trace(spec, engine, as_frame(image), start, mirrored)
    moves = np.random.default_rng(0).normal(0, JITTER, 2 * TRIALS).view(complex)
    trials = [
        trace(spec, engine, as_frame(noisy(image, seed)), start + move, mirrored)
        for seed, move in enumerate(moves)
    ]
    steps = (measured_step(name, values, trials) for name, values in expected.items())
    points = tuple((point.real, point.imag) for point in start.tolist())
    return Case(picture, points, mirrored, tuple(filter(None, steps)))
