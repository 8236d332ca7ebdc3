"""Plays a bundle's golden pictures and clips to an exported model, and to the runtime.

The two round differently, and the cascade magnifies that by an amount that depends on the bundle
and the picture. So the runtime also plays noisy copies, and each of the model's values may differ
by a few times what noise does to it. A verdict that noise can change is not compared. A small
fault would pass that in every picture, so the typical picture has a tighter limit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palm_compiler.bundling.verify import Check
from palm_compiler.evaluation.clips import noisy
from palm_compiler.standalone.inputs import same_pixels
from palm_compiler.standalone.model import ExportedModel
from palm_compiler.standalone.stream_model import ExportedCapture
from palm_runtime import Frame, FrameError, Palm, PalmFinder, Problem
from palm_runtime.bundle.reader import Bundle
from palm_runtime.device.golden import read_golden
from palm_runtime.device.scenes import Scene, View, render
from palm_runtime.device.steps import Values, distance, thumbnail
from palm_runtime.images.reading import read_image
from palm_runtime.stream.capture import Capture
from palm_runtime.stream.states import CaptureState

NOISE, NOISY_COPIES, NOISE_LIMIT = 2, 12, 2.5  # grey levels; copies; times the largest change
# What a value may always differ by: pixels, shares of 1, and grey levels. Verdicts have no slack.
_SLACK = {"valleys": 0.5, "roi_corners": 0.5, "score": 0.01, "quality": 0.01, "roi": 1, "mask": 20}
# The median picture's valleys may differ by this many times their mean change, plus these pixels.
TYPICAL_LIMIT, _TYPICAL_SLACK = 2, 0.05


def golden_checks(model: ExportedModel, finder: PalmFinder, bundle: Bundle) -> list[Check]:
    """A check for each golden scene that the model can play. `finder` has the model's options."""
    golden, checks, ratios = read_golden(bundle), [], []
    pictures = {case.picture: read_image(bundle.files[case.picture]) for case in golden.cases}
    plain = [Scene(name, (View(name, side=len(each)),)) for name, each in pictures.items()]
    for scene in (*plain, *golden.scenes):
        if scene.call == "find" or model.options.stream:
            images = [render(view, pictures[view.picture]) for view in scene.views]
            try:
                plays = _plays(model, finder, scene, images)
                fault = plays.fault()
                ratios += plays.valley_ratio()
            except FrameError as error:
                fault = f"it fails: {error}"
            checks.append(Check("golden", not fault, f"{scene.name}: {fault or 'as the runtime'}"))
    if ratios:
        ratio = np.median(ratios)
        detail = f"the valleys differ {ratio:.1f} times as much as by noise (limit {TYPICAL_LIMIT})"
        checks.append(Check("golden", bool(ratio <= TYPICAL_LIMIT), f"typically: {detail}"))
    return checks


class _Plays(NamedTuple):
    """One scene's values: the model's, the runtime's, and the runtime's for each noisy copy."""

    found: Values
    expected: Values
    copies: list[Values]

    def fault(self) -> str | None:
        """The first of the model's values that is too far from the runtime's."""
        for name in self.expected:
            gap, *changes = self._distances(name)
            limit = NOISE_LIMIT * max(changes) + _SLACK.get(name.split()[0], 0)
            if gap > limit:
                return f"{name} differs from the runtime's by {gap:.3g} (limit {limit:.3g})"
        return None

    def valley_ratio(self) -> list[float]:
        """How far the model's valleys differ, over what noise does; none if a play has none."""
        if not all("valleys" in each for each in (self.found, self.expected, *self.copies)):
            return []
        gap, *changes = self._distances("valleys")
        return [gap / (sum(changes) / len(changes) + _TYPICAL_SLACK)]

    def _distances(self, name: str) -> list[float]:
        """From the runtime's value to the model's, and then to each copy's."""
        plays, missing = (self.found, *self.copies), np.array(np.nan)
        return [distance(each.get(name, missing), self.expected[name]) for each in plays]


def _plays(
    model: ExportedModel, finder: PalmFinder, scene: Scene, images: Sequence[np.ndarray]
) -> _Plays:
    """Play a scene, whose `images` are BGR. Raises FrameError if the model cannot run."""
    options, rng = model.options, np.random.default_rng(0)

    def play(source: PalmFinder | ExportedModel, images: Sequence[np.ndarray]) -> Values:
        frames = [
            Frame(image, mirrored=view.mirrored and options.pixels == "yuv")
            for image, view in zip(images, scene.views, strict=True)
        ]
        if source is finder:
            frames = [same_pixels(frame, options.pixels) for frame in frames]
        if scene.call == "find":
            return _values(source.find(frames[0], model.gives_masks))
        if source is model:
            return _captured(ExportedCapture(model), frames)
        capture = finder.capture(steady_frames=options.steady_frames, side=options.side)
        return _captured(capture, frames)

    found = play(model, images)
    copies = [play(finder, [noisy(i, NOISE, rng) for i in images]) for _ in range(NOISY_COPIES)]
    return _Plays(found, play(finder, images), copies)


def _captured(capture: Capture | ExportedCapture, frames: Sequence[Frame]) -> Values:
    """The values of each frame. The two renew a verdict on different frames: skip those."""
    values: Values = {}
    for index, frame in enumerate(frames):
        capture.update(frame)
        seen = _values(capture.latest)
        seen = {name: seen[name] for name in ("found", "side", "valleys", "roi") if name in seen}
        seen["capture_state"] = np.array([capture.state == state for state in CaptureState])
        values |= {f"{name} of frame {index}": each for name, each in seen.items()}
    return values


def _values(palm: Palm) -> Values:
    seen = *palm.problems, *palm.ignored
    values = {"found": palm.found, "usable": palm.usable}
    values |= {problem.value: problem in seen for problem in Problem}
    measures: dict[str, object] = {}
    if palm.roi is not None:
        measures = {name: getattr(palm, name) for name in _SLACK if name not in ("roi", "mask")}
        measures |= {"side": palm.side == "right", "roi": thumbnail(palm.roi)}
    if palm.mask is not None:
        measures["mask"] = thumbnail(palm.mask)
    return {name: np.array(value) for name, value in (values | measures).items()}
