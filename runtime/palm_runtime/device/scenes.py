"""Golden scenes: what `PalmFinder` returns for altered copies of a bundle's drawn pictures."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np

from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.device.steps import Recorder, Step, Values, thumbnail
from palm_runtime.engine import Engine
from palm_runtime.finder import PalmFinder
from palm_runtime.images.frame import Frame
from palm_runtime.result import Palm, Problem
from palm_runtime.schema import Range
from palm_runtime.stream.capture import Capture
from palm_runtime.stream.tracker import Tracker

Offset = Annotated[int, Range(-4096, 4096)]
_STRIPS = 10


@dataclass(frozen=True)
class View:
    """How to make a frame from a stored picture. The changes apply in this order.

    All are integer arithmetic, so that every platform makes the same frame.
    """

    picture: str
    shuffled: bool = False  # cut into 10x10 tiles and mixed, which leaves no hand
    margin: Annotated[int, Range(-96, 512)] = 0  # edge pixels repeated on each side, or cut off
    pan: tuple[Offset, Offset] = (0, 0)  # pixels by which that window moves right and down
    side: Annotated[int, Range(32, 2048)] = 384  # of the square that it is resized to
    shift: tuple[Offset, Offset] = (0, 0)  # right and down; what leaves comes in opposite
    blur: Annotated[int, Range(0, 32)] = 0  # the radius of a box filter
    gain: Annotated[int, Range(0, 1000)] = 100  # per cent of each level
    mirrored: bool = False  # the frame is declared a mirror image; its pixels stay as they are


@dataclass(frozen=True)
class Scene:
    """A picture for `find`, or a clip for a tracker or a capture. `ignore` is the finder's."""

    name: str
    views: Annotated[tuple[View, ...], Range(1, 64)]
    call: Literal["find", "track", "capture"] = "find"
    ignore: tuple[str, ...] = ()
    steps: Annotated[tuple[Step, ...], Range(0, 1024)] = ()


def render(view: View, picture: np.ndarray) -> np.ndarray:
    """The view's BGR frame, made from the BGR `picture`."""
    frame = shuffled(picture) if view.shuffled else picture
    rows, columns = (np.arange(-view.margin, side + view.margin) for side in frame.shape[:2])
    frame = frame.take(rows + view.pan[1], 0, mode="clip")
    frame = frame.take(columns + view.pan[0], 1, mode="clip")
    frame = cv2.resize(frame, (view.side, view.side), interpolation=cv2.INTER_LINEAR_EXACT)
    frame = np.roll(frame, view.shift, axis=(1, 0))
    if view.blur:
        width = 2 * view.blur + 1
        sums = cv2.boxFilter(frame, cv2.CV_32S, (width, width), normalize=False)
        frame = (sums // width**2).astype(np.uint8)
    return cv2.LUT(frame, np.minimum(np.arange(256) * view.gain // 100, 255).astype(np.uint8))


def shuffled(picture: np.ndarray) -> np.ndarray:
    """Clutter with the picture's edges and skin, but no hand."""
    for axis in (0, 1):
        strips = np.array_split(picture, _STRIPS, axis)
        picture = np.concatenate([strips[3 * i % _STRIPS] for i in range(_STRIPS)], axis)
    return picture


def play(spec: ModelSpec, engine: Engine, scene: Scene, frames: Iterable[np.ndarray]) -> Values:
    """The values of the scene's steps. `frames` has a BGR picture for each of its views."""
    recorder = Recorder(engine)
    finder = PalmFinder.from_engine(spec, recorder, ignore=scene.ignore)
    pairs = zip(frames, scene.views, strict=True)
    shown = (Frame(frame, mirrored=view.mirrored) for frame, view in pairs)
    if scene.call == "track":
        return _tracked(finder.tracker(), recorder, shown)
    if scene.call == "capture":
        return _captured(finder.capture(), shown)
    palm = finder.find(next(shown), mask=spec.gives_masks)
    return recorder.steps | _verdict(palm) | _measurements(palm)


def _tracked(tracker: Tracker, recorder: Recorder, frames: Iterable[Frame]) -> Values:
    values: Values = {}
    searched, fitted, last_id = [], [], None
    for index, frame in enumerate(frames):
        recorder.steps = {}
        palm = tracker.update(frame)
        searched.append("search" in recorder.steps)
        fitted.append("stage_0" in recorder.steps)
        same_hand = {"same hand": np.array(palm.found and palm.hand_id == last_id)}
        values |= _of_frame(index, _outline(palm) | same_hand)
        last_id = palm.hand_id if palm.found else last_id
    shares = {"share searched": searched, "share fitted": fitted}
    return values | {name: np.mean(each, keepdims=True) for name, each in shares.items()}


def _captured(capture: Capture, frames: Iterable[Frame]) -> Values:
    values: Values = {}
    for index, frame in enumerate(frames):
        palm = capture.update(frame)
        found = {capture.state.value: np.array(True), "returned": np.array(palm is not None)}
        if palm:
            found |= {"side": np.array(palm.side == "right"), "quality": np.array(palm.quality)}
        values |= _of_frame(index, found)
    return values


def _of_frame(index: int, values: Values) -> Values:
    return {f"frame {index} {name}": each for name, each in values.items()}


def _outline(palm: Palm) -> Values:
    values = {"found": np.array(palm.found), "usable": np.array(palm.usable)}
    if palm.valleys is not None:
        values |= {"side": np.array(palm.side == "right"), "valleys": palm.valleys}
    return values


def _verdict(palm: Palm) -> Values:
    problems = {problem.value: np.array(problem in palm.problems) for problem in Problem}
    return problems | _outline(palm)


def _measurements(palm: Palm) -> Values:
    values = {"score": np.array(palm.score), "quality": np.array(palm.quality)}
    if palm.roi is not None and palm.roi_corners is not None:
        values |= {"roi_corners": palm.roi_corners, "roi": thumbnail(palm.roi)}
        # Most of a thumbnail is the palm's mean level. This is the pattern on it.
        values["roi pattern"] = (values["roi"] - values["roi"].mean()) / (values["roi"].std() + 1)
    return values if palm.mask is None else values | {"mask": thumbnail(palm.mask)}
