"""Finds the palm in a picture: finger valleys, palmprint ROI, hand mask and guidance."""

from importlib import import_module
from typing import TYPE_CHECKING

from palm_runtime.errors import BundleError, FrameError, ImageError, OptionError, PalmError
from palm_runtime.finder import PalmFinder
from palm_runtime.images.frame import Frame
from palm_runtime.result import Palm, Problem

__version__ = "0.2.0"

__all__ = [
    "BundleError",
    "Capture",
    "CaptureState",
    "Frame",
    "FrameError",
    "ImageError",
    "OptionError",
    "Palm",
    "PalmError",
    "PalmFinder",
    "Problem",
    "Tracker",
    "__version__",
    "draw_palm",
]

# These are imported on first use, which keeps a program's start short.
_MODULE_OF = {
    "Capture": "stream.capture",
    "CaptureState": "stream.capture",
    "Tracker": "stream.tracker",
    "draw_palm": "palm.draw",
}

if TYPE_CHECKING:
    from palm_runtime.palm.draw import draw_palm
    from palm_runtime.stream.capture import Capture, CaptureState
    from palm_runtime.stream.tracker import Tracker
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULE_OF})
