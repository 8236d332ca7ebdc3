"""Finds the palm in a picture: finger valleys, palmprint ROI, hand mask and guidance."""

from palm_runtime.errors import BundleError, FrameError, ImageError, OptionError, PalmError
from palm_runtime.finder import PalmFinder
from palm_runtime.images.frame import Frame
from palm_runtime.palm.draw import draw_palm
from palm_runtime.result import Palm, Problem
from palm_runtime.stream.capture import Capture, CaptureState
from palm_runtime.stream.tracker import Tracker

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
