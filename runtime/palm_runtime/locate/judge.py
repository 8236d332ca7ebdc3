"""The SVMs that say whether a fitted shape is an open hand, and how it is held."""

from dataclasses import dataclass

from palm_runtime.engine import Signatures
from palm_runtime.locate.cascade import CascadeSpec, descriptor_length


@dataclass(frozen=True)
class JudgeSpec:
    """SVMs on the joined features of all the stages; a positive margin is yes.

    A fit with a `verify` margin over `sure` needs no second try, and only such a fit can be usable.
    A fit with a margin of `hopeless` or less gets no second try either.
    `back` and `together` say whether the model has those two. Two more graphs come with them:
    `gate` drops hopeless starts by the first stage's features, and `follow` tracks a judged hand.
    """

    sure: float
    back: bool
    together: bool
    hopeless: float = -0.8

    @property
    def complete(self) -> bool:
        return self.back and self.together

    def graphs(self, cascade: CascadeSpec) -> Signatures:
        lengths = [cascade.feature_length(stage) for stage in cascade.stages]
        names = ["verify"] + ["back"] * self.back + ["together"] * self.together
        changes = descriptor_length(cascade.stages[-1])
        return {
            "gate": ((None, lengths[0]), (None, 1)),
            **dict.fromkeys(names, ((None, sum(lengths)), (None, 1))),
            "follow": ((None, changes), (None, 2 * len(cascade.points))),
        }
