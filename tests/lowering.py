"""Runs one of the exporter's lowerings alone, so that it can be compared with its runtime step."""

from functools import cache

import numpy as np

from palm_compiler.data.drawn import draw_hand
from palm_compiler.standalone.export import build, export
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.inputs import frame_of, inputs_of
from palm_compiler.standalone.layouts import argument, open_buffer
from palm_compiler.standalone.model import ExportedModel
from palm_compiler.standalone.options import Options
from palm_compiler.standalone.tensors import op
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.engine import onnxruntime
from palm_runtime.images.reading import as_frame


def lowered(step, pixels=None, **examples):
    """A function that runs `step` on arrays like the `examples`, and gives its results as a list.

    With `pixels`, `step` first takes a lowered Frame, and the function a picture.
    """
    arguments = {
        name: argument(array.dtype, *(f"{name}_{axis}" for axis in range(array.ndim)))
        for name, array in examples.items()
    }
    buffer = pixels and open_buffer(pixels)
    results = step(*[Frame(buffer)] if buffer else [], **arguments)
    results = results if isinstance(results, tuple | list) else [results]
    # An output must have a known rank, so each result leaves flat, with its shape.
    outputs = {}
    for index, result in enumerate(results):
        outputs |= {
            f"values_{index}": result.reshape(-1),
            f"shape_{index}": op.shape(result).reshape(-1),
        }
    session = onnxruntime.InferenceSession(
        build((buffer.inputs if buffer else {}) | arguments, outputs)
    )

    def run(image=None, **arrays):
        pictures = inputs_of(as_frame(image), pixels) if pixels else {}
        flat = session.run(None, pictures | examples | arrays)
        return [values.reshape(shape) for values, shape in zip(flat[::2], flat[1::2], strict=True)]

    return run


def same_pixels(image, pixels):
    """The runtime's Frame of what a model for `pixels` is given."""
    return frame_of(inputs_of(as_frame(image), pixels), pixels)


def columns(points):
    """Complex [n] as float32 [2, n]."""
    return np.array([np.real(points), np.imag(points)], np.float32)


def sign(mirrored):
    return np.array([-1 if mirrored else 1], np.float32)


@cache
def hand(seed=1, size=(640, 480), **options):
    """A drawn hand's BGR picture. Do not write to it."""
    return draw_hand(seed, size, **options)[0]


@cache
def exported(bundle=None, **options):
    return ExportedModel(export(read_bundle(bundle), Options(**options)))
