"""Runs an exported model from Python, so that it can be scored and compared like a finder."""

import os
import re
from pathlib import Path

import numpy as np

from palm_compiler.standalone.inputs import Inputs, inputs_of
from palm_compiler.standalone.options import CONTRACT, Options
from palm_compiler.standalone.tidy import ERROR_PREFIX
from palm_runtime import BundleError, FrameError, Palm, PalmError, Problem
from palm_runtime.archive import read_capped
from palm_runtime.bundle.reader import MAX_BYTES
from palm_runtime.engine import onnxruntime
from palm_runtime.images.reading import Image, as_frame
from palm_runtime.schema import parse

Outputs = dict[str, np.ndarray]
_CAUSE = re.compile(f"Name:'{ERROR_PREFIX}(.+?)' Status")


def is_exported(path: str | os.PathLike[str] | None) -> bool:
    """Whether a command's argument names an exported model rather than a bundle."""
    return path is not None and Path(path).suffix.lower() == ".onnx"


class ExportedModel:
    """An .onnx file that `export` wrote, or its contents. Threads may share it."""

    def __init__(self, source: bytes | str | os.PathLike[str]) -> None:
        name = "the exported model" if isinstance(source, bytes) else os.fspath(source)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 4
        try:
            self.data = (
                source if isinstance(source, bytes) else read_capped(Path(source), MAX_BYTES)
            )
            self.session = onnxruntime.InferenceSession(
                self.data, settings, ["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors share no narrower base class
            raise BundleError(f"{name}: cannot load it: {error!s:.300}") from error
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        if self.metadata.get("palmedge") != CONTRACT:
            raise BundleError(f"{name}: this palm-compile's export did not write it; export again")
        self._names = [output.name for output in self.session.get_outputs()]
        self.gives_masks = "mask" in self._names
        try:
            self.problems = [Problem(line) for line in self.metadata["problems"].split("\n")]
            self.options: Options = parse(Options, self._stated_options())
        except (KeyError, ValueError, PalmError) as error:
            raise BundleError(f"{name}: its metadata is damaged ({error}); export again") from error

    def find(self, image: Image, mask: bool = False) -> Palm:
        """As `PalmFinder.find`. To a stream model it is a stream's first frame."""
        if mask and not self.gives_masks:
            raise BundleError("this model gives no masks; export it with --mask")
        inputs = inputs_of(as_frame(image), self.options.pixels)
        outputs = self.run(inputs | self.first_state())
        return self.palm(outputs, mask)

    def run(self, inputs: Inputs) -> Outputs:
        """Every output by name. A FrameError says what is wrong with the inputs."""
        try:
            return dict(zip(self._names, self.session.run(None, inputs), strict=True))
        except Exception as error:
            cause = _CAUSE.search(str(error))
            raise FrameError(cause[1] if cause else f"{error!s:.300}") from error

    def first_state(self) -> Inputs:
        """The input that starts a stream afresh; a still model has none."""
        wanted = [each for each in self.session.get_inputs() if each.name == "state"]
        return {each.name: np.zeros(each.shape, np.float32) for each in wanted}

    def next_state(self, outputs: Outputs) -> Inputs:
        """The input that goes on with a stream from these outputs."""
        return {"state": outputs["next_state"]} if self.options.stream else {}

    def palm(self, outputs: Outputs, mask: bool = False) -> Palm:
        """The outputs as the runtime's result."""
        problems, ignored = (
            tuple(self.problems[index] for index in np.flatnonzero(outputs[name]))
            for name in ("problems", "ignored")
        )
        if not outputs["found"]:
            return Palm(problems)
        return Palm(
            problems=problems,
            score=float(outputs["score"]),
            valleys=outputs["valleys"],
            roi=outputs["roi"],
            roi_corners=outputs["roi_corners"],
            side="right" if outputs["side"] else "left",
            mask=outputs["mask"] if mask else None,
            quality=float(outputs["quality"]),
            ignored=ignored,
        )

    def _stated_options(self) -> dict[str, object]:
        stated = self.metadata
        return {
            "pixels": stated["pixels"],
            "stream": stated["stream"] == "1",
            "mask": self.gives_masks,
            "roi_size": int(stated["roi_size"]),
            "roi_geometry": stated["roi_geometry"],
            "ignore": stated["ignore"].split(),
            "min_hand": float(stated["min_hand"]) if stated["min_hand"] else None,
            "steady_frames": int(stated.get("steady_frames", 0)) or None,
            "side": stated.get("side") or None,
        }
