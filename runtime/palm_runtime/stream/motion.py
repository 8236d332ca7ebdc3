"""Smooths a tracked shape, and predicts where it will be in the next frame."""

from typing import NamedTuple

from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.locate.locator import Fit


class Motion(NamedTuple):
    """A turn, zoom and shift from one frame to the next: point p goes to p * spin + shift."""

    spin: complex = 1
    shift: complex = 0


def smoothed(last: Fit, fit: Fit, spec: StreamSpec) -> tuple[Fit, Motion | None]:
    """`fit` drawn towards the last frame's, and the motion to expect; None after a jump.

    Smoothing is strong on a still hand and fades out as it moves, so that the result does not lag.
    """
    before, now = last.shape[:4].tolist(), fit.shape[:4].tolist()
    start, end = sum(before) / 4, sum(now) / 4
    distance, spread, overlap = 0.0, 1e-9, 0j
    for p, q in zip(before, now, strict=True):
        distance += abs(q - p)
        spread += abs(p - start) ** 2
        overlap += (p - start).conjugate() * (q - end)
    distance /= 4 * fit.length
    if distance >= spec.jump or fit.mirrored != last.mirrored:
        return fit, None
    gain = spec.still_gain + (distance / spec.free_step) ** 2
    if gain < 1:
        fit = fit._replace(shape=last.shape + gain * (fit.shape - last.shape))
    else:
        gain = 1
    spin = 1 + gain * (overlap / spread - 1)
    return fit, Motion(spin, start + gain * (end - start) - spin * start)
