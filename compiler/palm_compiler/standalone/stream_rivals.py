"""Lowers `stream.rivals`: when another fit takes the tracked hand's place."""

from palm_compiler.standalone.locator import Fit, Locator
from palm_compiler.standalone.tensors import Tensor, op
from palm_runtime.bundle.stream_spec import StreamSpec


class Rivals:
    """`usable`, a bool [1], is the tracked hand's. `size` is the buffer's, float32 [2]."""

    def __init__(self, locator: Locator, spec: StreamSpec, size: Tensor) -> None:
        self._locator, self._spec, self._size = locator, spec, size

    def may_exist(self, fit: Fit, usable: Tensor) -> Tensor:
        room = self._size.min(0) * self._spec.longest_rival
        return ~self._locator.is_sure(fit) | (self._nearer(fit, usable) < room)

    def winner(self, fit: Fit, rival: Fit, usable: Tensor) -> Tensor:
        """One of the two, packed. The rival wins if `fit` is not `accepted`."""
        locator = self._locator
        nearer = locator.is_sure(rival) & (rival.length > self._nearer(fit, usable))
        elsewhere = (~locator.same_hand(rival, fit)).float()
        surer = rival.margin > fit.margin + elsewhere * self._spec.convincing_margin
        wins = ~fit.accepted | nearer | (surer & ~locator.is_sure(fit))
        return op.where(wins, rival.packed, fit.packed)

    def _nearer(self, fit: Fit, usable: Tensor) -> Tensor:
        return fit.length * op.where(usable, [self._spec.nearer], [self._spec.nearer_than_refused])
