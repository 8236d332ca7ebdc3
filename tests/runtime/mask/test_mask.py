from dataclasses import asdict, replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.data.load import load_photos
from palm_compiler.data.metrics import mask_scores
from palm_compiler.data.photo import POINTS
from palm_compiler.model.reference import ReferenceEngine
from palm_compiler.training import outline
from palm_compiler.training.mask import MaskRecipe, fit_mask
from palm_runtime import Frame, PalmError
from palm_runtime.images.reading import as_frame
from palm_runtime.locate.pose import Pose
from palm_runtime.mask.edge import JUDGED, Edge, trace
from palm_runtime.mask.guided import CoarseMask, hand_mask
from palm_runtime.mask.spec import MaskSpec
from palm_runtime.mask.view import View
from palm_runtime.schema import parse

BLUE = (170, 110, 60)
SPEC = MaskSpec(((0, 0),) * 4, 8, hand_length=64, doubt=4)


def columns(names):
    return [POINTS.index(name) for name in names]


@pytest.fixture(scope="module")
def masked(finder):
    """The built-in mask of a picture, given all of a hand's points: no search, no cascade."""

    def masked(image, points):
        shape = points[columns(finder.spec.cascade.points)].astype(np.complex64)
        return hand_mask(as_frame(image), shape, finder.spec.mask, finder.engine)

    return masked


def overlap(first, second):
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)


def value_at(mask, point):
    return mask[round(point.imag), round(point.real)]


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image,
        lambda image: image // 4,
        lambda image: image[..., ::-1].copy(),
        lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    ],
    ids=["plain", "dim", "swapped", "grey"],
)
def test_it_follows_drawn_hands_in_clutter(masked, change):
    drawn = [draw_hand(seed) for seed in range(6)]
    scores = [mask_scores(masked(change(image), hand.points), hand)[1] for image, hand in drawn]
    assert np.mean(scores) > 0.93


def test_at_full_size_gaps_are_clean_and_the_arm_is_left_out(masked):
    image, hand = draw_hand(3, (2000, 1500), length=1000, background=BLUE)
    mask, point = masked(image, hand.points), dict(zip(POINTS, hand.points, strict=True))
    assert (mask.shape, mask.dtype, set(np.unique(mask))) == ((1500, 2000), np.uint8, {0, 255})
    assert len(cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]) == 1
    up = point["middle_tip"] - point["wrist"]
    assert not value_at(mask, point["wrist"] - 0.1 * up)
    gaps = {"b": ("index", "middle"), "c": ("middle", "ring"), "d": ("ring", "little")}
    for name, fingers in gaps.items():
        valley = point[f"valley_{name}"]
        out = np.mean([point[f"{finger}_tip"] for finger in fingers]) - valley
        assert value_at(mask, valley - 0.05 * out)
        assert not any(value_at(mask, valley + step * out) for step in np.linspace(0.1, 1, 10))


def test_mirrors_and_quarter_turns_give_the_same_mask(masked):
    image, hand = draw_hand(4)
    mask = masked(image, hand.points)
    assert overlap(masked(image[:, ::-1].copy(), 639 - hand.points.conj())[:, ::-1], mask) > 0.995
    turned = masked(cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE), 1j * hand.points + 479)
    assert overlap(np.rot90(turned), mask) > 0.995


def test_a_camera_buffer_gets_an_upright_mask(finder):
    image, hand = draw_hand(1, background=BLUE)
    sideways = cv2.cvtColor(np.rot90(image).copy(), cv2.COLOR_BGR2YUV_I420)
    palm = finder.find(Frame(sideways, "i420", (480, 640), rotation=90), mask=True)
    assert mask_scores(palm.mask, hand)[1] > 0.94


def test_fingers_reach_the_edge_that_cuts_them(masked):
    image, hand = draw_hand(5, length=340, angle=0, centre=320 + 110j, background=BLUE)
    label = hand.mask()
    assert label[0].any()
    assert overlap(masked(image, hand.points)[:3], label[:3]) > 0.85


def test_the_svms_pull_back_a_stray_finger(finder, masked):
    image, hand = draw_hand(6, length=340, angle=0, background=BLUE)
    points, spec = hand.points.copy(), finder.spec.mask
    points[columns(["index_lower", "index_tip", "thumb_upper", "thumb_tip"])] += [7, 16, 10j, 16j]
    coarse = CoarseMask(
        Frame(image), points[columns(finder.spec.cascade.points)], spec, finder.engine
    )
    before = np.zeros_like(hand.mask())
    Edge(trace(coarse.area.prior, spec), coarse.view, spec).fill(before)
    assert mask_scores(before, hand)[1] < 0.92
    assert mask_scores(masked(image, points), hand)[1] > 0.95


@given(
    st.integers(0, 99),
    st.sampled_from([(1, 1), (2, 300), (48, 64, 3)]),
    st.sampled_from([0, 1e-3, 5, 60, 1e5]),
    st.sampled_from([0, 30, -1e4, 1e7j]),
)
def test_senseless_points_still_give_a_mask(masked, seed, shape, spread, centre):
    random = np.random.default_rng(seed)
    image = random.integers(0, 256, shape, np.uint8) * np.uint8(seed % 2)
    with np.errstate(invalid="raise", divide="raise"):
        mask = masked(image, centre + spread * outline.gaussian(random, len(POINTS)))
    assert mask.shape == shape[:2]
    assert set(np.unique(mask)) <= {0, 255}


def filled(margins, zoom, judged=0.0):
    """The mask of margins over a view of 64 px a hand length, in a buffer `zoom` times as large."""
    view = View(Pose(64 * zoom, -0.5 - 0.5j, False), 0, 16, 16, 64)
    edge, mask = Edge(trace(margins, SPEC), view, SPEC), np.zeros((64 * zoom, 64 * zoom), np.uint8)
    edge.move(np.full(JUDGED * len(edge.points), judged, np.float32))
    edge.fill(mask)
    return mask


def test_small_pieces_and_holes_go_and_large_ones_stay():
    margins = np.full((64, 64), -1, np.float32)
    margins[5:40, 5:40] = margins[45:57, 45:57] = 1
    margins[20:32, 20:32] = -1
    wanted = filled(margins, 4)
    assert overlap(wanted[2::4, 2::4], margins > 0) > 0.95
    assert not wanted[104, 104]
    margins[10:12, 10:12], margins[50:52, 10:12], margins[3, 50] = -1, 1, 1
    assert np.array_equal(filled(margins, 4), wanted)


@pytest.mark.parametrize("zoom", [2, 8, 30])
@pytest.mark.parametrize("judged", [-5, 0, 0.5, 5])
def test_the_edge_of_a_disc_moves_as_it_is_judged(zoom, judged):
    margins = (20 - np.hypot(*(np.indices((64, 64)) - 31.5))).astype(np.float32)
    radius = np.sqrt(np.count_nonzero(filled(margins, zoom, judged)) / np.pi) / zoom
    assert radius == pytest.approx(
        20 + np.clip(judged, -1, 1) * JUDGED / 2 * SPEC.edge_step * 64, abs=0.15
    )


@pytest.fixture(scope="module")
def handful(tmp_path_factory):
    return write_drawn_set(tmp_path_factory.mktemp("drawn"), 8)


def test_a_traced_outline_encloses_the_mask(handful):
    hand = handful[0].hand
    corners = outline.traced_outline(hand).view(float).reshape(-1, 2).round().astype(np.int32)
    assert overlap(cv2.fillPoly(np.zeros_like(hand.mask()), [corners], 255), hand.mask()) > 0.95


def test_a_handful_of_photos_trains_a_mask_repeatably(handful, finder):
    names, recipe = finder.spec.cascade.points, MaskRecipe(scenes=40, iterations=40, centres=12)
    (spec, models), (_, again) = (fit_mask(handful, names, recipe, 0) for _ in range(2))
    assert parse(MaskSpec, asdict(spec)) == spec
    assert list(models) == list(spec.graphs())
    assert models["mask_1"].graph == again["mask_1"].graph
    scores = []
    for image, hand in map(draw_hand, range(6)):
        mask = hand_mask(Frame(image), hand.points[columns(names)], spec, ReferenceEngine(models))
        scores.append(mask_scores(mask, hand)[1])
    assert np.mean(scores) > 0.9


def test_fitting_says_what_the_labels_lack(handful):
    bare = [replace(photo, hand=replace(photo.hand, outline=None)) for photo in handful[:3]]
    with pytest.raises(PalmError, match="no hand has a mask"):
        fit_mask(bare, POINTS[:4], MaskRecipe(), 0)


def test_the_hand_length_must_tile_the_view():
    with pytest.raises(PalmError, match="50 is no multiple of 16"):
        parse(MaskRecipe, {"hand_length": 50})


def test_phone_photos(finder, data):
    photos = load_photos([data / "test-phone"])
    scores = [mask_scores(finder.find(p.pixels(), mask=True).mask, p.hand) for p in photos]
    accuracy, iou = np.mean(scores, axis=0)
    assert accuracy >= 0.975
    assert iou >= 0.92


@pytest.mark.parametrize(
    "change",
    [
        {"sure": 0.1},
        {"padding": 0.0},
        {"reach": 0.5},
        {"wrist_zone": 0.3},
        {"smoothing": 0.5},
        {"edge_step": 0.03},
        {"longest_side": 1.0},
    ],
    ids=str,
)
def test_the_manifest_decides_the_mask(finder, change):
    image, hand = draw_hand(8, length=340)
    shape = hand.points[columns(finder.spec.cascade.points)]
    spec = replace(finder.spec.mask, doubt=1.0)  # so that the edge has unjudged pixels beside it
    plain, changed = (
        hand_mask(Frame(image), shape, each, finder.engine)
        for each in (spec, replace(spec, **change))
    )
    assert (plain != changed).any()
