"""Checks a camera buffer against its description, and finds its planes."""

import operator
from typing import Any

import numpy as np

from palm_runtime.errors import FrameError
from palm_runtime.images.planes import Planes, Size
from palm_runtime.schema import suggest

MAX_SIDE = 32_766  # OpenCV's warps index with 16 bits
_PAGE = 4096
_PACKED = {"bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4, "grey": 1, "yuyv": 2}  # bytes a pixel
FORMATS = (*_PACKED, "nv21", "nv12", "i420")


def buffer_planes(
    data: Any, format: str, size: Any, stride: Any, luma_rows: Any, full_range: Any
) -> Planes:
    """The planes of one buffer: an array with the picture's shape, or flat bytes and a size."""
    full_range = flag(full_range, "full_range")
    if format == "bgr" and size is stride is luma_rows is None and _is_plain_bgr(data):
        return Planes(data, format)  # the usual case: worth a short cut
    name = str(format).lower().replace("gray", "grey")
    if name not in FORMATS:
        raise FrameError(f"unknown format {format!r:.40}; {suggest(name, FORMATS)}")
    array, depth = _array(data, name), _PACKED.get(name, 1)
    if array.ndim == 1 and size is None:
        raise FrameError(f"a flat {name} buffer needs size=(width, height)")
    if array.ndim > 1 and size is None:
        rows = array.shape[0] if name in _PACKED else array.shape[0] * 2 // 3
        size = (array.shape[1] // (2 if name == "yuyv" and array.ndim == 2 else 1), rows)
        _check_shape(array, name, rows)
    elif array.ndim == 3:
        _check_shape(array, name, len(array))
    size = _size(size)
    if name not in _PACKED:
        return Planes(*_yuv420(array, name, size, stride, luma_rows), not full_range)
    if luma_rows is not None:
        raise FrameError(f"expected luma_rows only with nv21, nv12 or i420, not with {name}")
    if name == "yuyv" and size[0] % 2:
        raise FrameError(f"expected an even width for yuyv, not {size[0]}")
    main = _plane(array, name, size, stride, depth, depth)
    if name == "yuyv":
        return Planes(main, name, (main[:, 1::2, 1], main[:, ::2, 1]), not full_range)
    return Planes(main, name)


def android_planes(
    planes: tuple[Any, Any, Any], size: Any, strides: tuple[Any, Any, Any], full_range: bool
) -> Planes:
    """The planes of Android's YUV_420_888, from its Y, U and V buffers.

    `strides` are the bytes between luma rows, between chroma rows, and between chroma pixels.
    """
    y, u, v = (_array(plane, f"{name} plane") for plane, name in zip(planes, "YUV", strict=True))
    if size is None and y.ndim != 2:
        raise FrameError("flat planes need size=(width, height)")
    size = _size(y.shape[::-1] if size is None else size)
    step = _whole(strides[2], "uv_pixel_stride", 1)
    cr = _plane(v, "V plane", _half(size), strides[1], step)
    cb = _plane(u, "U plane", _half(size), strides[1], step)
    luma = _plane(y, "Y plane", size, strides[0])
    return Planes(luma, "grey", (cr, cb), not flag(full_range, "full_range"))


def flag(value: Any, name: str) -> bool:
    """`value` as a bool. Text is refused, since "false" would count as true."""
    if value is False or value is True:
        return value
    if isinstance(value, int | np.bool_ | np.integer) and value in (0, 1):
        return bool(value)
    raise FrameError(f"{name}: expected True or False, not {value!r:.40}")


def _is_plain_bgr(data: Any) -> bool:
    if type(data) is not np.ndarray or data.ndim != 3 or data.dtype.char != "B":
        return False
    height, width, depth = data.shape
    return (
        depth == 3 and data.size > 0 and max(height, width) <= MAX_SIDE and data.flags.c_contiguous
    )


def _yuv420(
    array: np.ndarray, name: str, size: Size, stride: Any, luma_rows: Any
) -> tuple[np.ndarray, str, tuple[np.ndarray, np.ndarray]]:
    """The luma, its order, and the (V, U) planes of an nv21, nv12 or i420 buffer."""
    (width, height), (columns, rows) = size, _half(size)
    if stride is None:
        stride = array.shape[1] if array.ndim == 2 else None
    packed = stride is None
    stride = _whole(width if packed else stride, "stride", width)
    stored_rows = height if luma_rows is None else _whole(luma_rows, "luma_rows", height, "rows")
    start, flat = stride * stored_rows, array.reshape(-1)
    if name == "i420":
        step, chroma_stride = 1, (stride + 1) // 2
        u_at, v_at = start, start + chroma_stride * ((stored_rows + 1) // 2)
    else:
        step, chroma_stride = 2, max(stride, 2 * columns)
        u_at, v_at = (start, start + 1) if name == "nv12" else (start + 1, start)
    needed = max(u_at, v_at) + chroma_stride * (rows - 1) + step * (columns - 1) + 1
    _check_length(flat, needed, name, size, packed and luma_rows is None)
    if luma_rows is None:
        _check_spare_rows(flat, max(u_at, v_at) + chroma_stride * rows, stride, name, size)
    cr, cb = (
        np.ndarray((rows, columns), np.uint8, flat, at, (chroma_stride, step))
        for at in (v_at, u_at)
    )
    luma = np.ndarray((height, width), np.uint8, flat, 0, (stride, 1))
    return luma, "grey", (cr, cb)


def _check_spare_rows(flat: np.ndarray, whole: int, stride: int, name: str, size: Size) -> None:
    """Refuse a buffer that has rows to spare: after the luma, they would shift the colour.

    `whole` is the length with every row padded. Drivers may round that up to whole pages.
    """
    spare = len(flat) - whole
    if spare >= stride and not (spare == -whole % _PAGE and spare % stride):
        raise FrameError(
            f"expected {whole} bytes for {size[0]}x{size[1]} {name}, not {len(flat)}; give "
            f"luma_rows, the rows before the chroma ({size[1]} if the spare bytes are at the end)"
        )


def _plane(
    array: np.ndarray, name: str, size: Size, stride: Any, step: int = 1, depth: int = 1
) -> np.ndarray:
    """A [height, width] or [height, width, depth] view, of pixels `step` bytes apart."""
    width, height = size
    shape = (height, width, depth)[: 3 if depth > 1 else 2]
    if array.shape == shape:
        # OpenCV copes with padded rows, but copies any other view on every call.
        return array if array.strides[0] > 0 and array[0].flags.c_contiguous else array.copy()
    if array.ndim > 1 and len(array) != height:
        raise FrameError(f"expected {height} rows of {name}, not an array of shape {array.shape}")
    if stride is None and array.ndim > 1:
        stride = array[0].size
    row, flat = step * (width - 1) + depth, np.ascontiguousarray(array).reshape(-1)
    packed = stride is None
    stride = _whole(step * width if packed else stride, f"row stride of {name}", row)
    _check_length(flat, stride * (height - 1) + row, name, size, packed)
    return np.ndarray(shape, np.uint8, flat, 0, (stride, step, 1)[: len(shape)])


def _array(data: Any, name: str) -> np.ndarray:
    if not isinstance(data, np.ndarray):
        try:
            data = np.asarray(memoryview(data))
        except TypeError:
            raise FrameError(
                f"expected {name} pixels as bytes or a uint8 array, not {type(data).__name__}"
            ) from None
        if data.itemsize == 1:  # Java's bytes are signed
            data = data.view(np.uint8)
    if data.dtype != np.uint8:
        raise FrameError(f"expected {name} pixels as uint8 (0 to 255), not {data.dtype}")
    if not 1 <= data.ndim <= 3:
        raise FrameError(f"expected one {name} picture, not an array of shape {data.shape}")
    return data if name in _PACKED or name.endswith("plane") else np.ascontiguousarray(data)


def _check_shape(array: np.ndarray, name: str, height: int) -> None:
    depth = _PACKED.get(name, 1)
    fits = array.shape[2] == depth if array.ndim == 3 else depth <= 2
    if not fits or (name not in _PACKED and len(array) != height * 3 // 2):
        wanted = "height" if name in _PACKED else "height * 3 / 2"
        wanted += ", width" if depth == 1 else f", width, {depth}"
        raise FrameError(f"expected a {name} array of shape ({wanted}), not {array.shape}")


def _check_length(flat: np.ndarray, needed: int, name: str, size: Size, packed: bool) -> None:
    # Padded rows read as packed would be a sheared picture, and no error.
    if len(flat) < needed or (packed and len(flat) >= needed + size[1] + 1):
        raise FrameError(
            f"expected {'' if packed else 'at least '}{needed} bytes for {size[0]}x{size[1]} "
            f"{name}, not {len(flat)}; check the format, size and stride"
        )


def _size(size: Any) -> Size:
    try:
        width, height = map(operator.index, size)
    except (TypeError, ValueError):
        raise FrameError(f"expected size=(width, height) in pixels, not {size!r:.40}") from None
    if not (1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE):
        raise FrameError(f"expected sides of 1 to {MAX_SIDE} pixels, not {width}x{height}")
    return width, height


def _half(size: Size) -> Size:
    return (size[0] + 1) // 2, (size[1] + 1) // 2


def _whole(value: Any, name: str, least: int, unit: str = "bytes") -> int:
    if not isinstance(value, int | np.integer) or not least <= value < 2**31:
        raise FrameError(f"{name}: expected at least {least} {unit}, not {value!r:.40}")
    return int(value)
