from dataclasses import replace

import numpy as np
import pytest

from palm_compiler.data.drawn import draw_hand
from palm_runtime import Frame
from palm_runtime.locate.cascade import Hands
from palm_runtime.locate.locator import Locator
from palm_runtime.locate.screen import Screened


class Shut:
    """An engine whose graph `gate` refuses every start. It lists the graphs that it has run."""

    def __init__(self, engine, gate):
        self.engine, self.gate, self.ran = engine, gate, []

    def run(self, name, features):
        self.ran.append(name)
        output = self.engine.run(name, features)
        return np.full_like(output, -1) if name == self.gate else output


@pytest.fixture(scope="module")
def frame():
    return Frame(draw_hand(2, length=380, centre=320 + 240j)[0])


def locator_of(finder, engine, gate_under):
    judge = replace(finder.spec.judge, gate_under=gate_under)
    return Locator(replace(finder.spec, judge=judge), engine)


@pytest.mark.parametrize(("gate", "skipped"), [("gate", "stage_0"), ("gate_1", "stage_1")])
def test_either_gate_ends_a_weak_start_before_its_stage(finder, frame, gate, skipped):
    engine = Shut(finder.engine, gate)
    assert locator_of(finder, engine, 100.0).search(frame, 0) is None
    assert gate in engine.ran and skipped not in engine.ran


@pytest.mark.parametrize("gate_under", [None, -100.0])
def test_a_strong_start_of_the_first_pass_meets_no_gate(finder, frame, gate_under):
    engine = Shut(finder.engine, "gate")
    assert locator_of(finder, engine, gate_under).search(frame, 0).accepted
    assert "gate" not in engine.ran


def test_a_start_of_a_later_pass_meets_the_gates_however_strong(finder):
    small = Frame(draw_hand(2, length=150, centre=320 + 240j)[0])
    assert finder.locator.find(small)
    assert locator_of(finder, Shut(finder.engine, "gate_1"), -100.0).find(small) is None


def test_a_hand_that_the_second_gate_drops_takes_its_earlier_features_along(finder, frame):
    fit, cascade = finder.locator.find(frame), finder.locator.cascade
    shape = fit.shape.conj() if fit.mirrored else fit.shape
    hands = Hands([frame] * 2, np.array([shape + 30, shape]), [fit.mirrored] * 2)

    def run(name, features):
        margins = {"gate": [[1], [1]], "gate_1": [[-1], [1]]}.get(name)
        return np.array(margins) if margins else finder.engine.run(name, features)

    both = cascade.descend(hands, run)
    kept = cascade.descend(hands, run, ("gate", "gate_1"))
    assert np.array_equal(kept.features[0, :128], both.features[1, :128])
    assert np.abs(kept.hands.shapes - both.hands.shapes[1:]).max() < 0.5


def test_starts_come_best_first_and_lie_in_the_disc_that_holds_them_all(finder, frame):
    search_pass = replace(finder.locator.plan_for(frame)[0], threshold=-5.0)
    screened = Screened(search_pass, frame, finder.engine)
    starts = screened.starts()
    assert len(starts) == search_pass.spec.candidates
    assert [start.margin for start in starts] == sorted(start.margin for start in starts)[::-1]
    assert [start.pose for start in screened.starts(1)] == [starts[0].pose]
    furthest = max(abs(start.pose.to_picture(0j)) for start in starts)
    assert screened.all_within(0j, 2000) and not screened.all_within(0j, furthest - 1)
