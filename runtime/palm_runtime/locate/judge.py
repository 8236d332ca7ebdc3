"""The settings of the SVMs that say whether a fitted shape is an open hand."""

from typing import Annotated

from palm_runtime.engine import Signatures
from palm_runtime.locate.cascade import CascadeSpec, descriptor_length
from palm_runtime.records import record
from palm_runtime.schema import Range


@record
class JudgeSpec:
    """The verifier, `verify`, reads all the stages' features. A positive margin accepts the fit.

    A fit with a margin over `sure` needs no second try, and only such a fit can be usable. One at
    `hopeless` or less gets no second try either. With `close_up_from`, the verifier gives a second
    margin, for hands longer than that times the root of the picture's area: their fingers are out
    of view, and by the same standard a fist would pass as a hand. Such a hand is also fitted as the
    other hand. The better fit stays, and loses what the worse one's margin has over `mirror_doubt`.

    Each of the first `gates` stages has a gate, which drops hopeless starts by that stage's
    features. The first search pass's starts are too seldom false to pay for that, so they skip the
    gates unless the screen's margin is under `gate_under`.

    `follow` tracks a verified hand. `back` and `together` say whether the model has the linear SVMs
    of those names.
    """

    sure: float
    back: bool
    together: bool
    hopeless: float = -0.8
    close_up_from: Annotated[float, Range(0.5, 3)] | None = None
    mirror_doubt: float = -0.15
    gates: Annotated[int, Range(1, 12)] = 1
    gate_under: float | None = None

    @property
    def complete(self) -> bool:
        return self.back and self.together

    @property
    def gate_names(self) -> tuple[str, ...]:
        """The gates' graphs, in the order of their stages."""
        return ("gate", *(f"gate_{stage}" for stage in range(1, self.gates)))

    def gates_for(self, search_pass: int, margin: float) -> tuple[str, ...]:
        """The gates that a start must pass, by its search pass's index and its screen's margin."""
        weak = self.gate_under is not None and margin < self.gate_under
        return self.gate_names if search_pass or weak else ()

    def is_close_up(self, length: float, size: tuple[int, int]) -> bool:
        """Whether the second margin judges a hand `length` pixels long, in a frame of `size`."""
        start = self.close_up_from
        return start is not None and length**2 > start**2 * size[0] * size[1]

    def graphs(self, cascade: CascadeSpec) -> Signatures:
        names = ["back"] * self.back + ["together"] * self.together
        changes = descriptor_length(cascade.stages[-1])
        gated = zip(self.gate_names, cascade.stages, strict=False)
        return {
            **{name: ((None, cascade.feature_length(stage)), (None, 1)) for name, stage in gated},
            "verify": ((None, cascade.fit_length), (None, 2 if self.close_up_from else 1)),
            **dict.fromkeys(names, ((None, cascade.fit_length), (None, 1))),
            "follow": ((None, changes), (None, 2 * len(cascade.points))),
        }
