"""Lowers `stream.identity`: the numbers of the hand in view and of the one before it."""

from palm_compiler.standalone.stream_signature import likeness
from palm_compiler.standalone.stream_state import Layout, Record
from palm_compiler.standalone.tensors import Tensor, op
from palm_runtime.bundle.stream_spec import StreamSpec


def layout(traits: int) -> Layout:
    """Traits of zeros stand for none. `previous_age` is in frames, as of the last judged one."""
    return Layout(
        issued=1, number=1, traits=traits, previous=1, previous_traits=traits, previous_age=1
    )


def identify(
    known: Record, clock: Record, traits: Tensor, clear: Tensor, in_place: Tensor, spec: StreamSpec
) -> Tensor:
    """The packed record after a judged frame, whose hand is then its `number`."""
    present = clock.since_seen <= spec.forget_frames
    age = known.previous_age + clock.since_judged
    own = known.traits * present.float()
    has_traits = likeness(own, own) > 0
    stays = (likeness(own, traits) >= spec.same_palm) | (present & in_place & ~(clear & has_traits))
    alike = likeness(known.previous_traits, traits) >= spec.same_palm
    returns, leaves = ~stays & alike & (age <= spec.forget_frames), ~stays & has_traits
    issued = known.issued + (~(stays | returns)).float()
    kept = op.where(stays, own, known.previous_traits * returns.float())
    return known.but(
        issued=issued,
        number=op.where(stays, known.number, op.where(returns, known.previous, issued)),
        traits=op.where(clear, traits, kept),
        previous=op.where(leaves, known.number, known.previous),
        previous_traits=op.where(leaves, own, known.previous_traits),
        previous_age=op.where(leaves, clock.since_seen, age),
    )
