"""When another hand, or another fit to the same one, takes the tracked hand's place."""

from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.images.frame import Frame
from palm_runtime.locate.locator import Fit, Locator


class Rivals:
    """`usable` is always the tracked hand's: one that is refused gives way sooner."""

    def __init__(self, locator: Locator, spec: StreamSpec) -> None:
        self._locator, self._spec = locator, spec

    def may_exist(self, frame: Frame, fit: Fit, usable: bool) -> bool:
        """Whether the verifier doubts the fit, or the frame has room for a nearer hand."""
        room = self._spec.longest_rival * min(frame.buffer_size)
        return not self._locator.is_sure(fit) or self._nearer(fit, usable) < room

    def winner(self, frame: Frame, fit: Fit, usable: bool) -> Fit:
        """`fit`, unless a search finds a clearly nearer hand or, for a doubted one, a surer fit."""
        locator, nearer = self._locator, self._nearer(fit, usable)
        rival = locator.find(frame, shortest=nearer * locator.is_sure(fit))
        if rival is None:
            return fit
        if locator.is_sure(rival) and rival.length > nearer:
            return rival
        elsewhere = not locator.same_hand(rival, fit)
        surer = rival.margin > fit.margin + self._spec.convincing_margin * elsewhere
        return rival if surer and not locator.is_sure(fit) else fit

    def _nearer(self, fit: Fit, usable: bool) -> float:
        """The length, in pixels, from which another hand takes over."""
        return fit.length * (self._spec.nearer if usable else self._spec.nearer_than_refused)
