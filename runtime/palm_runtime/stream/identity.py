"""Gives each hand in a stream a number, which it keeps through dropped frames."""

from typing import NamedTuple

import numpy as np

from palm_runtime.bundle.stream_spec import StreamSpec


class _Hand(NamedTuple):
    number: int
    traits: np.ndarray | None  # of its last clear frame
    last_seen: float  # the frame's index


_NOBODY = _Hand(0, None, -np.inf)


class Identities:
    """Remembers the hand in view and the one before it, each until it has been gone a while.

    With the one before, a customer keeps their number when a bystander's hand, or one wrong fit,
    briefly takes their place.
    """

    def __init__(self, spec: StreamSpec) -> None:
        self._spec, self._issued = spec, 0
        self.forget()

    def forget(self) -> None:
        """The next hand gets a number that no hand has had."""
        self._current = self._previous = _NOBODY

    def identify(self, now: int, traits: np.ndarray, clear: bool, in_place: bool) -> int:
        """The number, from 1, of the hand that was judged in frame `now`.

        `in_place` says that it lies where the last hand did. `clear` says that nothing spoils its
        ROI: only then do different `traits` show that it is a different palm.
        """
        oldest = now - self._spec.forget_frames
        current, previous = (
            hand if hand.last_seen >= oldest else _NOBODY
            for hand in (self._current, self._previous)
        )
        unproven = not clear or current.traits is None
        if not (self._alike(current, traits) or (current.number and in_place and unproven)):
            leaving = current
            if self._alike(previous, traits):
                current = previous
            else:
                self._issued += 1
                current = _Hand(self._issued, None, now)
            if leaving.traits is not None:
                previous = leaving
        self._current = _Hand(current.number, traits if clear else current.traits, now)
        self._previous = previous
        return current.number

    def seen(self, now: int) -> int:
        """The number of the hand that was followed, unchanged, into frame `now`."""
        number, traits, _ = self._current
        self._current = _Hand(number, traits, now)
        return number

    def _alike(self, hand: _Hand, traits: np.ndarray) -> bool:
        return hand.traits is not None and hand.traits.dot(traits) >= self._spec.same_palm
