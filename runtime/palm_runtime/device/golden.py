"""Runs a bundle's golden cases, to show that this device computes what the build machine did.

There are three kinds: probes test each graph alone, traces each step of the pipeline, and scenes
what a caller gets.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from palm_runtime.archive import DamagedError
from palm_runtime.bundle.reader import Bundle, read_table
from palm_runtime.device.probes import Probe, probe_output
from palm_runtime.device.scenes import Scene, play, render
from palm_runtime.device.steps import Outcome, compare
from palm_runtime.device.trace import Case, trace
from palm_runtime.engine import Engine
from palm_runtime.errors import OptionError, PalmError
from palm_runtime.images.reading import as_frame, read_image
from palm_runtime.schema import Range, parse

GOLDEN = "golden/cases.json"
SIDES = range(256, 513)  # pixels of a stored picture, which a scene may crop or enlarge


@dataclass(frozen=True)
class Golden:
    """The contents of GOLDEN. `cases` are the traces. Format 1 has no scenes."""

    probes: dict[str, Probe]
    cases: Annotated[tuple[Case, ...], Range(1, 8)]
    scenes: Annotated[tuple[Scene, ...], Range(0, 32)] = ()


def run_golden(bundle: Bundle, engine: Engine) -> list[Outcome]:
    """The outcome of the probes, which is called "graphs", then of each trace and each scene."""
    golden, spec = read_golden(bundle), bundle.spec
    pictures = {case.picture: _picture(bundle, case.picture) for case in golden.cases}
    outputs, steps = {}, []
    for name, (shape, _) in spec.graphs().items():
        probe = golden.probes[name]
        outputs[name] = probe_output(engine, name, shape, probe.centre, probe.spread)
        steps.append(probe.step)
    outcomes = [compare("graphs", steps, outputs)]
    for case in golden.cases:
        found = trace(spec, engine, as_frame(pictures[case.picture]), case.shape, case.mirrored)
        outcomes.append(compare(case.picture, case.steps, found))
    for scene in golden.scenes:
        frames = (render(view, pictures[view.picture]) for view in scene.views)
        outcomes.append(compare(scene.name, scene.steps, play(spec, engine, scene, frames)))
    return outcomes


def read_golden(bundle: Bundle) -> Golden:
    """The bundle's golden cases; a DamagedError if they do not fit its model."""
    try:
        golden: Golden = parse(Golden, read_table(bundle.files, GOLDEN))
        for name, (shape, _) in bundle.spec.graphs().items():
            probe = golden.probes.get(name)
            lists = (probe.centre, probe.spread) if probe else ((),)
            if not all(1 <= len(each) <= (shape[-1] or 1) for each in lists):
                raise OptionError(f"no probe fits the graph {name!r}")
        points = len(bundle.spec.cascade.points)
        for case in golden.cases:
            if case.picture not in bundle.files or len(case.start) != points:
                raise OptionError(f"the case {case.picture!r:.60} does not fit the bundle")
        if bundle.manifest.format > 1 and not golden.scenes:
            raise OptionError("it has no scenes")
        pictures = {case.picture for case in golden.cases}
        for scene in golden.scenes:
            if any(view.picture not in pictures for view in scene.views):
                raise OptionError(f"the scene {scene.name!r:.60} shows an unknown picture")
    except PalmError as error:
        raise DamagedError(f"{bundle.path}: {GOLDEN}: {error}. Rebuild the bundle.") from error
    return golden


def _picture(bundle: Bundle, name: str) -> np.ndarray:
    try:
        picture = read_image(bundle.files[name])
        if picture.ndim != 3 or any(side not in SIDES for side in picture.shape[:2]):
            raise OptionError(f"expected colour, and {SIDES[0]} to {SIDES[-1]} pixels a side")
    except PalmError as error:
        raise DamagedError(f"{bundle.path}: {name}: {error}") from error
    return picture
