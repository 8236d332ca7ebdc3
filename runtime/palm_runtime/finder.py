"""The public entry point: a picture in, a Palm out."""

import os
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from palm_runtime.bundle.reader import read_bundle
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.describer import Describer
from palm_runtime.engine import Engine, OnnxEngine
from palm_runtime.images.reading import Image, as_frame
from palm_runtime.locate.locator import Locator
from palm_runtime.palm.roi import Geometry
from palm_runtime.result import Palm
from palm_runtime.schema import Range, parse
from palm_runtime.stream.capture import Capture
from palm_runtime.stream.tracker import Tracker


class PalmFinder:
    """Finds the palm in pictures. One finder can be shared between threads.

    `bundle` is a .palm file, or None for the built-in one. `min_hand` is the shortest hand to
    search for, from wrist to fingertip, as a share of the picture's short side.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str] | None = None,
        *,
        threads: int = 1,
        providers: Sequence[str] | None = None,
        roi_size: int = 128,
        roi_geometry: Geometry | None = None,
        min_hand: float | None = None,
    ) -> None:
        loaded = read_bundle(bundle)
        engine = OnnxEngine(loaded.graphs, threads, providers)
        self._start(loaded.spec, engine, roi_size, roi_geometry, min_hand)

    @classmethod
    def from_engine(cls, spec: ModelSpec, engine: Engine, **options: Any) -> "PalmFinder":
        """The same pipeline on another engine, such as the compiler's reference."""
        finder = cls.__new__(cls)
        finder._start(spec, engine, **options)
        return finder

    def _start(
        self,
        spec: ModelSpec,
        engine: Engine,
        roi_size: int = 128,
        roi_geometry: Geometry | None = None,
        min_hand: float | None = None,
    ) -> None:
        self.spec, self.engine = spec, engine
        self.describer = Describer(spec, engine, roi_size, roi_geometry)
        min_hand = parse(Annotated[float, Range(0.03, 1)] | None, min_hand, "min_hand")
        self.locator = Locator(spec, engine, min_hand)

    def find(self, image: Image, mask: bool = False) -> Palm:
        """`image` is a BGR or grey uint8 array, a path, encoded bytes or a Frame."""
        frame = as_frame(image)
        return self.describer.describe(frame, self.locator.find(frame), mask)

    def tracker(self) -> Tracker:
        """For one stream: quicker and steadier than `find` on each frame."""
        return Tracker(self.locator, self.describer)

    def capture(self) -> Capture:
        """For one stream: waits for the sharpest steady, usable frame."""
        return Capture(self.tracker())

    def segment(self, image: Image) -> np.ndarray:
        """uint8, 0 or 255: what looks like a hand by colour and texture alone, open or not."""
        return self.describer.segment(as_frame(image))
