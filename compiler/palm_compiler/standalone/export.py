"""Links the lowerings and a bundle's graphs into one ONNX file."""

from hashlib import sha256

import spox
from onnx import ModelProto, helper

from palm_compiler.standalone.describer import Describer
from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.layouts import open_buffer
from palm_compiler.standalone.locator import Locator
from palm_compiler.standalone.options import CONTRACT, Options, Pixels
from palm_compiler.standalone.result import HINTS, PROBLEMS
from palm_compiler.standalone.stream_capture import Capture
from palm_compiler.standalone.stream_tracker import Tracker
from palm_compiler.standalone.tensors import Tensor
from palm_compiler.standalone.tidy import tidy
from palm_runtime import PalmFinder
from palm_runtime.bundle.reader import Bundle
from palm_runtime.engine import OnnxEngine
from palm_runtime.errors import BundleError, OptionError
from palm_runtime.schema import parse

CHECKSUM = "checksum"  # a key of the metadata


def export(bundle: Bundle, options: Options) -> bytes:
    """The exported model, as the contents of its file."""
    finder = reference(bundle, options)
    buffer, engine = open_buffer(parse(Pixels, options.pixels, "pixels")), Engine(bundle.graphs)
    if options.mask and not bundle.spec.gives_masks:
        raise BundleError(f"{bundle.path} gives no masks; add [mask] to its recipe")
    locator = Locator(bundle.spec, engine, finder.locator.min_hand)
    describer = Describer(finder.describer, engine, options.mask)
    inputs, metadata = buffer.inputs, _metadata(bundle, options, finder)
    if options.stream:
        choices = finder.capture(steady_frames=options.steady_frames, side=options.side)
        capture = Capture(Tracker(locator, describer), choices)
        state, outputs = capture.update(buffer)
        inputs, metadata = inputs | state, metadata | capture.metadata()
    elif options.steady_frames is not None or options.side:
        raise OptionError("--steady-frames and --side are for a camera: add --stream")
    else:
        frame = Frame(buffer)
        palm = describer.describe(frame, locator.find(frame))
        outputs = palm.outputs(finder.describer.roi_size, options.mask)
    return build(inputs, outputs, metadata)


def reference(bundle: Bundle, options: Options) -> PalmFinder:
    """The runtime with the same options. Making it checks them."""
    return PalmFinder.from_engine(
        bundle.spec,
        OnnxEngine(bundle.graphs),
        roi_size=options.roi_size,
        roi_geometry=options.roi_geometry,
        ignore=options.ignore,
        min_hand=options.min_hand,
    )


def build(
    inputs: dict[str, Tensor], outputs: dict[str, Tensor], metadata: dict[str, str] | None = None
) -> bytes:
    """An ONNX file that computes `outputs` from `inputs`."""
    arguments, results = ({name: t.var for name, t in side.items()} for side in (inputs, outputs))
    model = tidy(spox.build(arguments, results))
    model.producer_name = model.graph.name = "palmedge"
    helper.set_model_props(model, (metadata or {}) | {CHECKSUM: checksum(model)})
    return model.SerializeToString()


def checksum(model: ModelProto) -> str:
    """The SHA-256 of all the operators and tables, in hexadecimal."""
    return sha256(model.graph.SerializeToString(deterministic=True)).hexdigest()


def _metadata(bundle: Bundle, options: Options, finder: PalmFinder) -> dict[str, str]:
    describer = finder.describer
    return {
        "palmedge": CONTRACT,
        "bundle": bundle.digest,
        "pixels": options.pixels,
        "stream": str(int(options.stream)),
        "roi_size": str(describer.roi_size),
        "roi_geometry": describer.roi_geometry,
        "ignore": "\n".join(problem for problem in PROBLEMS if problem in describer.ignore),
        "min_hand": str(finder.locator.min_hand or ""),
        "problems": "\n".join(PROBLEMS),
        "hints": "\n".join(HINTS),
    }
