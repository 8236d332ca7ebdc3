"""Finds the palm in a picture: finger valleys, palmprint ROI, hand mask and guidance."""

from palm_runtime.errors import BundleError, FrameError, ImageError, OptionError, PalmError
from palm_runtime.finder import PalmFinder
from palm_runtime.images.frame import Frame
from palm_runtime.result import Palm, Problem

__all__ = [
    "BundleError",
    "Frame",
    "FrameError",
    "ImageError",
    "OptionError",
    "Palm",
    "PalmError",
    "PalmFinder",
    "Problem",
]
