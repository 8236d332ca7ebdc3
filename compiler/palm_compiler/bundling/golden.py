"""Records a bundle's golden cases, from drawn hands."""

import dataclasses
from functools import cache
from typing import Literal

import cv2
import numpy as np

from palm_compiler.data.drawn import draw_hand
from palm_compiler.graphs.passes.shrink_weights import heavy_rows
from palm_compiler.model.archive import json_bytes
from palm_compiler.model.fitted import Checkpoint, Fitted, KernelMachine, RbfSvm, Templates
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.device.golden import (
    GOLDEN,
    Case,
    Golden,
    Probe,
    Step,
    distance,
    probe_output,
    trace,
)
from palm_runtime.engine import Engine
from palm_runtime.images.reading import as_frame, read_image
from palm_runtime.locate.locator import Locator

SIZE, HAND_LENGTH, JPEG_QUALITY = (256, 256), 200, 70
# Side and degrees from upright. The first suits cascades that are not aligned.
HANDS: dict[Literal["left", "right"], int] = {"left": 0, "right": 125}

# A probe's tolerance, relative to the size of its outputs, allows for float32 rounding.
# An RBF SVM's margin is a sum of terms that nearly cancel, while their rounding errors do not.
PROBE_TOLERANCE, RBF_TOLERANCE, KERNEL_ALLOWANCE = 1e-5, 2e-4, 4
# Platforms differ as if by a little noise in the pixels and in where they are sampled. How far that
# moves a step depends on the model, so it is measured: the tolerance is SAFETY times the furthest
# of TRIALS, plus a floor.
NOISE, JITTER, TRIALS, SAFETY = 1.0, 0.03, 8, 4
FLOOR, RELATIVE_FLOOR = 0.003, 0.01


def golden_files(checkpoint: Checkpoint, engine: Engine) -> dict[str, bytes]:
    """The bundle's members under golden/. `engine` runs the graphs that the bundle will hold."""
    files, cases = {}, []
    for name, (encoded, valleys) in _drawn_hands().items():
        files[name] = encoded
        cases.append(_case(checkpoint.spec, engine, name, read_image(encoded), valleys))
    probes = {name: _probe(checkpoint, engine, name) for name in checkpoint.spec.graphs()}
    return {GOLDEN: json_bytes(dataclasses.asdict(Golden(probes, tuple(cases)))), **files}


def run_every_graph(spec: ModelSpec, engine: Engine) -> None:
    """Give each of `engine`'s graphs the features of drawn hands."""
    for encoded, valleys in _drawn_hands().values():
        trace(spec, engine, as_frame(encoded), *Locator(spec, engine).start_from(valleys))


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


def _probe(checkpoint: Checkpoint, engine: Engine, name: str) -> Probe:
    model = checkpoint.models[name]
    centre, spread = (_rounded(each) for each in _probe_range(model))
    output = probe_output(engine, name, checkpoint.spec.graphs()[name][0], centre, spread)
    size = distance(output, np.zeros_like(output))
    is_rbf = isinstance(model, RbfSvm)
    tolerance = RBF_TOLERANCE * max(size, 1) if is_rbf else PROBE_TOLERANCE * size
    tolerance *= KERNEL_ALLOWANCE if isinstance(model, KernelMachine) else 1
    return Probe(centre, spread, _step(name, output, max(tolerance, 1e-9)))


def _probe_range(model: Fitted) -> tuple[np.ndarray, np.ndarray]:
    """A centre and spread for the features at which each weight counts about as much as any."""
    if isinstance(model, RbfSvm):
        vectors = model.support_vectors * model.scale + model.mean
        return vectors.mean(axis=0), vectors.std(axis=0) / 2
    if isinstance(model, Templates):
        # All positive, so that a changed weight moves every margin one way, even in 8 bits.
        return np.array([0.3]), np.array([0.15])
    if not isinstance(model, KernelMachine):
        return np.zeros(1), _even_spread(model.weights.reshape(len(model.weights), -1))
    # Far from the centres the kernel is zero, and would go untested. A few columns steer it there.
    matrix, spread = model.projection, _even_spread(model.projection)
    steering = matrix[1:][-4 * matrix.shape[1] :]
    centre = np.linalg.lstsq(steering.T, model.centres.mean(axis=0) - model.offset, rcond=None)[0]
    reach = np.linalg.norm(matrix[-len(spread) :] * spread[:, None])
    return np.r_[0, centre], spread / np.hypot(reach, np.linalg.norm(matrix[: -len(spread)]))


def _even_spread(matrix: np.ndarray) -> np.ndarray:
    """For the last rows' features: 1, but less for the heavy rows."""
    sizes, heavy = np.abs(matrix).mean(axis=1), heavy_rows(matrix)
    typical = np.median(sizes) or 1
    spread = np.where(heavy, typical / np.maximum(sizes, typical), 1)
    return spread[max(heavy.argmax() - 1, 0) :] if heavy.any() else np.ones(1)


def _case(
    spec: ModelSpec, engine: Engine, picture: str, image: np.ndarray, valleys: np.ndarray
) -> Case:
    start, mirrored = Locator(spec, engine).start_from(valleys)
    start = start.astype(complex).round(2)
    random = np.random.default_rng(0)
    expected = trace(spec, engine, as_frame(image), start, mirrored)
    trials = []
    for _ in range(TRIALS):
        noisy = np.clip(np.rint(image + random.normal(0, NOISE, (*image.shape[:2], 1))), 0, 255)
        moved = start + complex(*random.normal(0, JITTER, 2))
        trials.append(trace(spec, engine, as_frame(noisy.astype(np.uint8)), moved, mirrored))
    steps = []
    for name, values in expected.items():
        if all(name in trial for trial in trials):  # a borderline `find` is left out
            floor = FLOOR + RELATIVE_FLOOR * distance(values, np.zeros_like(values))
            furthest = max(distance(trial[name], values) for trial in trials)
            steps.append(_step(name, values, floor + SAFETY * furthest))
    points = tuple((point.real, point.imag) for point in start.tolist())
    return Case(picture, points, mirrored, tuple(steps))


def _step(name: str, values: np.ndarray, tolerance: float) -> Step:
    """With no more digits than the tolerance needs."""
    decimals = 1 - int(np.floor(np.log10(tolerance)))
    rounded = np.ravel(values).astype(float).round(decimals).tolist()
    return Step(name, tuple(rounded), round(tolerance, decimals))


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    return tuple(float(f"{value:.4g}") for value in values)
