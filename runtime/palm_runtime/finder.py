"""The public entry point: a picture in, a Palm out.

What `find` does not need is imported on first use, which keeps a program's start short.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from palm_runtime.bundle.built_in import built_in_model
from palm_runtime.bundle.spec import ModelSpec
from palm_runtime.describer import Describer
from palm_runtime.engine import Engine, OnnxEngine
from palm_runtime.images.reading import Image, as_frame
from palm_runtime.locate.locator import Locator
from palm_runtime.palm.roi import Geometry
from palm_runtime.result import Palm, Problem
from palm_runtime.schema import Range, parse

if TYPE_CHECKING:
    from palm_runtime.stream.capture import Capture
    from palm_runtime.stream.tracker import Tracker


class PalmFinder:
    """Finds the palm in pictures. Threads can share a finder, and it pickles for processes.

    `bundle` is a .palm file, or None for the built-in one. `threads` and `providers` are
    onnxruntime's. The ROI is `roi_size` pixels a side, and BGR if `roi_colour` is set. `min_hand`
    is the shortest hand to search for, from wrist to fingertip, as a share of the picture's short
    side. Problems in `ignore` leave a result usable, and `limits` replaces some of the bundle's
    limits for refusing a palm. docs/api.md lists their names.
    """

    def __init__(
        self,
        bundle: str | os.PathLike[str] | None = None,
        *,
        threads: int = 1,
        providers: Sequence[str] | None = None,
        roi_size: int = 128,
        roi_geometry: Geometry | None = None,
        roi_colour: bool = False,
        min_hand: float | None = None,
        ignore: Iterable[Problem | str] = (),
        limits: Mapping[str, float] | None = None,
    ) -> None:
        spec, graphs = _model(bundle)
        self._start(
            spec,
            OnnxEngine(graphs, threads, providers, trusted=bundle is None),
            min_hand,
            roi_size=roi_size,
            roi_geometry=roi_geometry,
            roi_colour=roi_colour,
            ignore=ignore,
            limits=limits,
        )

    @classmethod
    def from_engine(cls, spec: ModelSpec, engine: Engine, **options: Any) -> "PalmFinder":
        """The same pipeline on another engine, such as the compiler's reference."""
        finder = cls.__new__(cls)
        finder._start(spec, engine, **options)
        return finder

    def _start(
        self, spec: ModelSpec, engine: Engine, min_hand: float | None = None, **options: Any
    ) -> None:
        self.spec, self.engine = spec, engine
        self.describer = Describer(spec, engine, **options)
        min_hand = parse(Annotated[float, Range(0.03, 1)] | None, min_hand, "min_hand")
        self.locator = Locator(spec, engine, min_hand)

    @property
    def gives_masks(self) -> bool:
        """Whether the bundle can serve `mask=True`."""
        return self.spec.gives_masks

    def find(self, image: Image, mask: bool = False, *, mirrored: bool = False) -> Palm:
        """The largest open hand in a picture, with its mask if `mask` is set.

        `image` is a BGR or grey uint8 array, a path, encoded bytes, an open binary file, a Pillow
        image or a Frame. `mirrored` says that it is a mirror image, as many selfies are.
        """
        frame = as_frame(image, mirrored)
        return self.describer.describe(frame, self.locator.find(frame), mask)

    def find_all(self, image: Image, mask: bool = False, *, mirrored: bool = False) -> list[Palm]:
        """Every open hand in a picture, largest first, and at most eight. It may be empty."""
        frame = as_frame(image, mirrored)
        return [self.describer.describe(frame, fit, mask) for fit in self.locator.find_all(frame)]

    def tracker(self) -> "Tracker":
        """For one stream: quicker and steadier than `find` on each frame."""
        from palm_runtime.stream.tracker import Tracker

        return Tracker(self.locator, self.describer)

    def capture(self, **options: Any) -> "Capture":
        """For one stream: waits for the best steady, usable frame. The options are `Capture`'s."""
        from palm_runtime.stream.capture import Capture

        return Capture(self.tracker(), **options)

    def segment(self, image: Image) -> np.ndarray:
        """uint8, 0 or 255: what looks like a hand by colour and texture alone, open or not."""
        return self.describer.segment(as_frame(image))


def _model(bundle: str | os.PathLike[str] | None) -> tuple[ModelSpec, dict[str, bytes]]:
    """A bundle's spec, and its ONNX files by graph name."""
    if bundle is None and (model := built_in_model()):
        return model
    from palm_runtime.bundle.reader import read_bundle

    loaded = read_bundle(bundle)
    return loaded.spec, loaded.graphs
