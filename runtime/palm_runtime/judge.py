"""The SVMs that say whether a fitted shape is an open hand, and how it is held."""

from dataclasses import dataclass

from palm_runtime.cascade import CascadeSpec
from palm_runtime.engine import Signatures


@dataclass(frozen=True)
class JudgeSpec:
    """SVMs on the joined features of all the stages; a positive margin is yes.

    A fit with a `verify` margin over `sure` needs no second try, and only such a fit can be usable.
    `back` and `together` say whether the model has those two. Only a judged hand can be
    tracked, so the graph `follow` comes with them.
    """

    sure: float
    back: bool
    together: bool

    @property
    def complete(self) -> bool:
        return self.back and self.together

    def graphs(self, cascade: CascadeSpec) -> Signatures:
        length = sum(cascade.feature_length(looks) for looks in cascade.stages)
        names = ["verify"] + ["back"] * self.back + ["together"] * self.together
        changes = sum(look.length for look in cascade.stages[-1])
        graphs: Signatures = dict.fromkeys(names, ((None, length), (None, 1)))
        return graphs | {"follow": ((None, changes), (None, 2 * len(cascade.points)))}
