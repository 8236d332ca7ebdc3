"""The experiments of Wang and others, on our photos framed as theirs were."""

import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from harness import save_plot
from palm_compiler.bundling.compile import compile_checkpoint
from palm_compiler.data.metrics import (
    LOCATED,
    WRIST,
    as_complex,
    hand_axis,
    like_left_palm,
    valley_errors,
)
from palm_compiler.data.photo import Hand, Photo
from palm_compiler.evaluation.degrade import on_plain
from palm_compiler.evaluation.plots import cumulative_curves
from palm_compiler.evaluation.table import UNMEASURED, decimal, text_table
from palm_compiler.geometry import apply, similarity
from palm_compiler.graphs.target import load_target
from palm_compiler.training.recipe import Recipe, load_recipe
from palm_compiler.training.scenes import FRAMED_LENGTH, FRAMED_SIDE
from palm_compiler.training.train import train
from palm_runtime import PalmFinder
from photo_sets import PAPER_PHOTOS, hand_of, photos, shuffled, spread_palms, training

TEST_SETS = ("test-phone", "test-rooms", "test-crops")
PAPER, DEFAULT = "Paper recipe", "Default"
UPRIGHT, WHITE = "Upright", "Upright, on white"
# Degrees clockwise, and the published error.
CONDITIONS = {
    UPRIGHT: ((0, 0), 0.04),
    "10° to 30° left": ((-30, -10), 0.05),
    "30° to 45° left": ((-45, -30), 0.06),
    "10° to 30° right": ((10, 30), 0.09),
    "30° to 45° right": ((30, 45), 0.13),
    WHITE: ((0, 0), 0.04),
}
PUBLISHED_POINTS = {"A": 0.08, "B": 0.04, "C": 0.04, "D": 0.05}

# Errors [photos, 4] by finder and condition; infinite for a miss.
Errors = dict[str, dict[str, np.ndarray]]


def run(data: Path, bundle: Path | None) -> str:
    palms = spread_palms(training(data))
    recipe = replace(load_recipe("paper"), segmenter=None)
    finders = {
        PAPER: built(recipe, palms),
        f"On {PAPER_PHOTOS} photos": built(recipe, shuffled(palms)[:PAPER_PHOTOS]),
        "Unreduced picture": built(unreduced(recipe), palms),
        DEFAULT: PalmFinder(bundle),
    }
    tests = [photo for name in TEST_SETS for photo in spread_palms(photos(data, name))]
    errors = measure(finders, tests, CONDITIONS)
    stages = by_stage(finders[PAPER], tests)
    save_plot(plot(errors, stages), "landmarks")
    return (
        f"Trained on {len(palms):,} spread palms and tested on {len(tests)}. Each cell gives "
        f"the mean error of the hands found and, in brackets, the share located.\n\n"
        f"{comparison(errors)}\n\nThe paper recipe on upright hands, stage by stage:\n\n"
        + text_table(
            [
                ["After stage", *map(str, range(len(stages)))],
                ["Mean error", *(decimal(each.mean(), 3) for each in stages)],
            ]
        )
    )


def unreduced(recipe: Recipe) -> Recipe:
    """With its 16 px patches cut from the picture at full size."""
    stages = tuple(
        replace(stage, looks=tuple(replace(look, resolution=FRAMED_SIDE) for look in stage.looks))
        for stage in recipe.cascade.stages
    )
    return replace(recipe, cascade=replace(recipe.cascade, stages=stages))


def built(recipe: Recipe, palms: list[Photo]) -> PalmFinder:
    checkpoint = train(recipe, palms)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "paper.palm")
        compile_checkpoint(checkpoint, path, load_target("exact"))
        return PalmFinder(path)


def framed(
    image: np.ndarray, hand: Hand, condition: str, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """One left hand that fills a square picture, a little off centre and scale; and its valleys."""
    rng = np.random.default_rng(seed)
    if condition == WHITE:
        image = on_plain(image, hand)[0]
    axis = hand_axis(hand)
    to_unit = similarity(-1j / axis, 1j / axis * (hand.points[WRIST] + axis / 2))
    pose = complex(rng.normal(0, 0.06), np.radians(rng.uniform(*CONDITIONS[condition][0])))
    middle = complex(*rng.normal(0.5, 0.03, 2))
    placed = similarity(FRAMED_SIDE * FRAMED_LENGTH * np.exp(pose), FRAMED_SIDE * middle)
    matrix = placed @ np.diag([1 if like_left_palm(hand) else -1, 1, 1]) @ to_unit
    size = FRAMED_SIDE, FRAMED_SIDE
    picture = cv2.warpAffine(image, matrix[:2], size, borderMode=cv2.BORDER_REPLICATE)
    return picture, apply(matrix, hand.points[:4])


def measure(
    finders: dict[str, PalmFinder], tests: list[Photo], conditions: Collection[str]
) -> Errors:
    errors = {name: {c: np.full((len(tests), 4), np.inf) for c in conditions} for name in finders}
    for index, photo in enumerate(tests):
        image = photo.pixels()
        for condition in conditions:
            picture, label = framed(image, hand_of(photo), condition, index)
            for name, finder in finders.items():
                if (valleys := finder.find(picture).valleys) is not None:
                    errors[name][condition][index] = valley_errors(as_complex(valleys), label)
    return errors


def by_stage(finder: PalmFinder, tests: list[Photo]) -> list[np.ndarray]:
    """Each upright photo's error at the mean shape, then after each stage."""
    spec, cascade = finder.spec, finder.spec.cascade
    shortened = {
        str(count): PalmFinder.from_engine(
            replace(spec, cascade=replace(cascade, stages=cascade.stages[:count])), finder.engine
        )
        for count in range(1, len(cascade.stages) + 1)
    }
    mean = as_complex(np.array(cascade.mean_shape)) * FRAMED_SIDE + (FRAMED_SIDE - 1) * (0.5 + 0.5j)
    labels = [framed(p.pixels(), hand_of(p), UPRIGHT, index)[1] for index, p in enumerate(tests)]
    after = [errors[UPRIGHT] for errors in measure(shortened, tests, [UPRIGHT]).values()]
    return [errors.mean(axis=1) for errors in (valley_errors(mean, np.array(labels)), *after)]


def comparison(errors: Errors) -> str:
    def cell(values: np.ndarray, share: bool = True) -> str:
        found = values[np.isfinite(values)]
        mean = decimal(found.mean(), 3) if len(found) else UNMEASURED
        return f"{mean} ({np.mean(values < LOCATED):.1%})" if share else mean

    rows = [["", "Published", *errors]]
    for condition, (_, published) in CONDITIONS.items():
        cells = (cell(each[condition].mean(axis=1)) for each in errors.values())
        rows.append([condition, str(published), *cells])
    for index, (point, published) in enumerate(PUBLISHED_POINTS.items()):
        cells = (cell(each[UPRIGHT][:, index], share=False) for each in errors.values())
        rows.append([f"Upright, point {point}", str(published), *cells])
    return text_table(rows)


def plot(errors: Errors, stages: list[np.ndarray]) -> Figure:
    paper, default = (
        {condition: each.mean(axis=1) for condition, each in errors[name].items()}
        for name in (PAPER, DEFAULT)
    )
    turns = [condition for condition in CONDITIONS if condition != WHITE]
    panels = {
        "Paper recipe, by stage": {f"stage {i}": each for i, each in enumerate(stages)},
        "Paper recipe, by point": dict(zip("ABCD", errors[PAPER][UPRIGHT].T, strict=True)),
        "Paper recipe, by rotation": {turn: paper[turn] for turn in turns},
        "By background": {
            f"{name}, {background}": each[condition]
            for name, each in (("paper", paper), ("default", default))
            for background, condition in (("as taken", UPRIGHT), ("white", WHITE))
        },
        "Default, by point": dict(zip("ABCD", errors[DEFAULT][UPRIGHT].T, strict=True)),
        "Default, by rotation": {turn: default[turn] for turn in turns},
    }
    figure = Figure((11, 6.6), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(2, 3).flat, panels.items(), strict=True):
        cumulative_curves(axes, curves, title, limit=0.2)
    return figure
