"""Lowers `palm.svms`: the SVMs that judge a palm, and how their margins combine."""

from collections.abc import Sequence

from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.points import lengths, times
from palm_compiler.standalone.tensors import Tensor, constant, join, op
from palm_runtime.locate.cascade import as_points
from palm_runtime.palm.svms import Content, Posture, SvmSpec, shear_matrix

Margins = dict[str, Tensor]  # float32 [1], by the names of Content's or Posture's fields


class Svms:
    def __init__(self, spec: SvmSpec, engine: Engine) -> None:
        self.spec, self.engine = spec, engine

    def content(self, features: Tensor) -> Margins:
        return self._run("content", Content._fields, features)

    def posture(self, features: Tensor) -> Margins:
        return self._run("posture", Posture._fields, features)

    def shear(self, shape: Tensor) -> Tensor:
        """float32 [1], of a shape [2, points]."""
        sizes = lengths(
            times(shape, shear_matrix(as_points(self.spec.mean_shape)), constant([1.0]))
        )
        return sizes.min() / (sizes.max() + 1e-9)

    def tilt(self, posture: Margins, shear: Tensor) -> Tensor:
        return posture["leaning"] + (shear - self.spec.flat_shear) * self.spec.shear_weight

    def quality(self, content: Margins, posture: Margins, shear: Tensor, margin: Tensor) -> Tensor:
        terms = join([content["mismatch"], posture["leaning"], shear, margin, [1]])
        return op.sigmoid((terms * self.spec.quality_weights).sum())

    def _run(self, name: str, margins: Sequence[str], features: Tensor) -> Margins:
        if not self.spec.joined:
            return {margin: self.engine.run(margin, features).reshape(1) for margin in margins}
        values = self.engine.run(name, features).reshape(-1).split(*[1] * len(margins))
        return dict(zip(margins, values, strict=True))
