"""The SVMs that judge a palm: what they read, what they give, and how their margins combine."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from palm_runtime.engine import Engine, Signatures
from palm_runtime.locate.cascade import as_points
from palm_runtime.locate.descriptors import Coordinate
from palm_runtime.palm.features import LENGTH
from palm_runtime.records import record
from palm_runtime.schema import Range

Weight = Annotated[float, Range(-1000, 1000)]


class Content(NamedTuple):
    """Margins from the palm's patch; positive is yes. `mismatch` is "a matcher would reject it"."""

    covered: float
    blurred: float
    back_skin: float
    mismatch: float


class Posture(NamedTuple):
    """Margins from the fit's descriptors; positive is yes."""

    back_shape: float
    closed: float
    leaning: float


@record
class SvmSpec:
    """The graphs `content` and `posture`; or, unless `joined`, one graph for each of their margins.

    `posture` reads `fit_length` descriptors of a cascade with this `mean_shape`. With a length of
    0 there is no such graph. A hand's shear, see `shear_matrix`, adds to its `leaning` margin:
    `shear_weight` times what it has over `flat_shear`. The quality is the logistic function of
    `quality_weights` times (mismatch, leaning, shear, the verifier's margin, 1).
    """

    mean_shape: Annotated[tuple[tuple[Coordinate, Coordinate], ...], Range(4, 32)]
    fit_length: Annotated[int, Range(0, 1 << 20)]
    joined: bool
    shear_weight: Weight
    flat_shear: Annotated[float, Range(0, 1)]
    quality_weights: tuple[Weight, Weight, Weight, Weight, Weight]

    def graphs(self) -> Signatures:
        graphs: Signatures = {}
        for name, kind, length in (
            ("content", Content, LENGTH),
            ("posture", Posture, self.fit_length),
        ):
            widths = {name: len(kind._fields)} if self.joined else dict.fromkeys(kind._fields, 1)
            graphs |= {each: ((None, length), (None, widths[each])) for each in widths if length}
        return graphs


class Svms:
    """Runs the graphs of an SvmSpec."""

    def __init__(self, spec: SvmSpec, engine: Engine) -> None:
        self.spec, self.engine = spec, engine
        self._affine = shear_matrix(as_points(spec.mean_shape))

    def content(self, features: np.ndarray) -> Content:
        """From `describe_patch`'s features [1, LENGTH]."""
        return Content(*self._run("content", Content._fields, features))

    def posture(self, features: np.ndarray) -> Posture:
        """From a fit's features [1, fit_length]."""
        return Posture(*self._run("posture", Posture._fields, features))

    def shear(self, shape: np.ndarray) -> float:
        """Of complex [points], mirrored or not: 0 for the mean shape, 0.27 at a 55 degree tilt."""
        less, more = sorted(map(abs, shape.dot(self._affine).tolist()))
        return less / (more + 1e-9)

    def tilt(self, posture: Posture, shear: float) -> float:
        """The margin of `tilted`."""
        return posture.leaning + self.spec.shear_weight * (shear - self.spec.flat_shear)

    def quality(self, content: Content, posture: Posture, shear: float, margin: float) -> float:
        """0 to 1. `margin` is the verifier's."""
        a, b, c, d, e = self.spec.quality_weights
        odds = a * content.mismatch + b * posture.leaning + c * shear + d * margin + e
        return 0.5 + 0.5 * math.tanh(odds / 2)

    def _run(self, name: str, margins: tuple[str, ...], features: np.ndarray) -> list[float]:
        if self.spec.joined:
            return self.engine.run(name, features)[0].tolist()
        return [self.engine.run(margin, features).item() for margin in margins]


def shear_matrix(mean: np.ndarray) -> np.ndarray:
    """complex64 [points, 2]: `shape @ this` is (a, b) in shape = a * mean + b * conj(mean) + c.

    The shear of that least-squares fit is the smaller of |a| and |b| over the larger.
    """
    design = np.stack((mean, mean.conj(), np.ones_like(mean)), axis=1)
    return np.linalg.pinv(design)[:2].T.astype(np.complex64, order="C")
