"""Lowers `stream.rivals`: when another fit takes the tracked hand's place."""

from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.locator import Fit, Locator
from palm_compiler.standalone.tensors import Tensor, op
from palm_runtime.bundle.stream_spec import StreamSpec


class Rivals:
    """`usable`, a bool [1], is always the tracked hand's."""

    def __init__(self, locator: Locator, spec: StreamSpec, frame: Frame) -> None:
        self._locator, self._spec, self._frame = locator, spec, frame

    def may_exist(self, fit: Fit, usable: Tensor) -> Tensor:
        """bool [1]: whether the verifier doubts the fit, or there is room for a nearer hand."""
        room = self._frame.short_side * self._spec.longest_rival
        return ~self._locator.is_sure(fit) | (self._nearer(fit, usable) < room)

    def winner(self, fit: Fit, rival: Fit, usable: Tensor) -> Tensor:
        """The tracked `fit` or its `rival`, packed."""
        locator = self._locator
        nearer = locator.is_sure(rival) & (rival.length > self._nearer(fit, usable))
        elsewhere = (~locator.same_hand(rival, fit)).float()
        surer = rival.margin > fit.margin + elsewhere * self._spec.convincing_margin
        wins = nearer | (surer & ~locator.is_sure(fit))
        return op.where(wins, rival.packed, fit.packed)

    def _nearer(self, fit: Fit, usable: Tensor) -> Tensor:
        return fit.length * op.where(usable, [self._spec.nearer], [self._spec.nearer_than_refused])
