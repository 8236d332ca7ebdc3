"""Turns a picture that the runtime takes into the inputs of an exported model."""

import cv2
import numpy as np

from palm_compiler.standalone.options import Pixels
from palm_runtime import Frame, FrameError

Inputs = dict[str, np.ndarray]


def inputs_of(frame: Frame, pixels: Pixels) -> Inputs:
    """The frame as a model for these `pixels` takes it, converted only if it has to be."""
    if pixels == "yuv":
        return _planes(frame)
    if frame.mirrored:
        raise FrameError(f"a model for {pixels} pixels takes no mirrored frames; export it for yuv")
    if pixels == "grey":
        image = frame.grey(0)
    else:
        image, order = frame.planes.main, frame.planes.order
        if order[:3] not in ("bgr", "rgb"):
            image, order = cv2.cvtColor(frame.colour(frame.buffer_size), cv2.COLOR_YCrCb2BGR), "bgr"
        if order != pixels:
            image = cv2.cvtColor(image, getattr(cv2, f"COLOR_{order}2{pixels}".upper()))
    return {"image": np.ascontiguousarray(frame.upright_image(image))}


def frame_of(inputs: Inputs, pixels: Pixels) -> Frame:
    """A Frame of the very pixels that a model is given, for the runtime to be compared on."""
    if pixels != "yuv":
        return Frame(inputs["image"], pixels)
    width, height, y_stride, uv_stride, step, rotation, mirrored = inputs["layout"].tolist()
    return Frame.from_planes(
        inputs["y"],
        inputs["u"],
        inputs["v"],
        size=(width, height),
        y_stride=y_stride,
        uv_stride=uv_stride,
        uv_pixel_stride=step,
        rotation=rotation,
        mirrored=mirrored,
        full_range=True,
    )


def same_pixels(frame: Frame, pixels: Pixels) -> Frame:
    """The frame as it is after conversion for a model that takes these `pixels`."""
    return frame_of(inputs_of(frame, pixels), pixels)


def _planes(frame: Frame) -> Inputs:
    """The planes as most phones give them: V and U interleaved, and rows padded to 64 bytes."""
    width, height = frame.buffer_size
    columns, rows, stride = (width + 1) // 2, (height + 1) // 2, -(-width // 64) * 64
    luma, chroma = np.zeros((height, stride), np.uint8), np.zeros((rows, stride), np.uint8)
    luma[:, :width] = frame.grey(0)
    chroma[:, : 2 * columns] = frame.colour((columns, rows))[..., 1:].reshape(rows, -1)
    end = stride * (rows - 1) + 2 * columns
    layout = width, height, stride, stride, 2, frame.rotation, frame.mirrored
    return {
        "y": luma.ravel()[: stride * (height - 1) + width],
        "u": chroma.ravel()[1:end],
        "v": chroma.ravel()[: end - 1],
        "layout": np.array(layout, np.int32),
    }
