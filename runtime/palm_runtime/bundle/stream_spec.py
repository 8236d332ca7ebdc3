"""The settings of tracking and capture, which a bundle's manifest holds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StreamSpec:
    """The thresholds that decide a stream's results."""
