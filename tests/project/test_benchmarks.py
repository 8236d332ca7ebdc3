"""The benchmarks' own machinery: a fault here would misreport every figure."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.data.metrics import as_complex, like_left_palm, valley_error
from palm_compiler.evaluation.views import turn_matrix, warp_whole
from paper_landmarks import UPRIGHT, framed
from papers import PAGE, PARTS, with_part
from peer import Answer, PeerFinder, Worker
from races import interleave


class Scripted:
    """A contender that takes as many milliseconds as its picture says, and once far longer."""

    def __init__(self, slowness, log):
        self.slowness, self.log = slowness, log

    def run(self, task, pictures):
        self.log.append(task)
        seconds = self.slowness * (0.1 if len(self.log) == 1 else 0.001)
        return [Answer(seconds * p, seconds * p / 2, [0] if p < 6 else None) for p in pictures]


def test_contenders_alternate_and_one_slow_round_does_not_count():
    log = []
    turns = [(Scripted(1, log), "a", [500, 1, 2, 6]), (Scripted(10, log), "b", [500, 1, 2, 6])]
    ours, peer = interleave(iter([turns]), rounds=3, skip=1)
    assert "".join(log) == "abbaab"
    assert ours == pytest.approx((3, 2, 2 / 3, 0.5))
    assert peer[:2] == pytest.approx((30, 20))


def test_the_worker_answers_as_the_finder_does(finder):
    image = draw_hand(1)[0]
    with Worker(sys.executable, "palmedge") as worker:
        hand, blank = worker.run("find", [image, np.zeros_like(image)])
    assert np.array(hand.points) == pytest.approx(finder.find(image).valleys, abs=0.01)
    assert blank.points is None


def test_valleys_from_joints_follow_a_turn_and_a_mirror(tmp_path):
    photos = [photo for photo in write_drawn_set(tmp_path, 60) if photo.hand]
    scene = draw_hand(999, (320, 240))
    unseen = [scene, warp_whole(*scene, turn_matrix(130, mirrored=True))]
    hands = iter([photo.hand for photo in photos] + [hand for _, hand in unseen])

    class Oracle:
        def run(self, task, pictures):
            joints, (height, width) = next(hands).points[4:], pictures[0].shape[:2]
            return [
                Answer(0, 0, [((p.real + 0.5) / width, (p.imag + 0.5) / height) for p in joints])
            ]

    peer = PeerFinder(Oracle(), photos)
    for image, hand in unseen:
        assert valley_error(as_complex(peer.find(image).valleys), hand.points) < 0.03


@pytest.mark.parametrize("side", ["left", "right"])
def test_framing_gives_an_upright_left_hand(finder, side):
    image, hand = draw_hand(2, angle=200, side=side)
    picture, valleys = framed(image, hand, UPRIGHT, 0)
    assert like_left_palm(replace(hand, points=valleys))
    assert valleys[0].imag > valleys[1:].imag.max()
    assert valley_error(as_complex(finder.find(picture).valleys), valleys) < 0.1


@pytest.mark.parametrize("part", PARTS)
def test_each_part_has_its_place_on_the_page(part):
    page = PAGE.read_text("utf-8")
    once = with_part(page, part, "first")
    assert with_part(once, part, "second") == once.replace("-->\nfirst\n", "-->\nsecond\n") != once
    assert once.count("\n## ") == page.count("\n## ")
