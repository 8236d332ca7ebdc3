"""The experiments of Gao and Li, on our photos."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from harness import save_plot
from palm_compiler.data.metrics import mask_scores
from palm_compiler.evaluation.plots import LINE_STYLES
from palm_compiler.evaluation.table import UNMEASURED, decimal, percent, text_table
from palm_compiler.model.fitted import Fitted
from palm_compiler.model.reference import ReferenceEngine, evaluate
from palm_compiler.training.recipe import load_recipe
from palm_compiler.training.segmenter import (
    Patches,
    SegmenterRecipe,
    choose_photos,
    fit_patches,
    fit_segmenter,
    labelled_patches,
    sample_patches,
)
from palm_runtime import PalmFinder
from palm_runtime.images.reading import as_frame
from palm_runtime.mask.segmenter import COLOUR_FEATURES, SegmenterSpec, segment
from photo_sets import hand_of, masked, photos, training
from segmentation_baselines import Classifier, Fit, cbcr_network, rgb_network

TEST_SETS = ("test-phone", "test-rooms", "test-people")
ALL = tuple(range(1, 12))
ANALYSIS_PHOTOS = 16  # as in the paper's feature analysis
TRAINING_SIZES = (4, 16, 40, 84)  # 84 is the paper's 70% of 120
DRAWS = 7  # of the training photos, for each figure
SAMPLES, TEST_PATCHES = 2500, 60  # patches for each training, and from each test photo
# From the paper's Table I.
PUBLISHED_PAIRS = {(2, 3): 0.70, (4, 7): 0.59, (1, 10): -0.07, (1, 11): -0.04, (10, 11): -0.84}


class Study:
    """Patches with all eleven features and the neighbours' colours, of which a trial takes some."""

    def __init__(self, data: Path) -> None:
        self.recipe = paper_recipe()
        spec = replace(self.recipe.spec(), features=ALL, neighbours=True)
        self.patches = cache(lambda index: labelled_patches(self.training[index], spec))
        self.training = choose_photos(training(data), self.recipe, np.random.default_rng(0))
        tested = (labelled_patches(photo, spec) for photo in masked(photos(data, "test-phone")))
        self.test = sample_patches(tested, TEST_PATCHES, np.random.default_rng(0))

    def sample(self, count: int, draw: int = 0) -> Patches:
        each = map(self.patches, range(draw * count, (draw + 1) * count))
        return sample_patches(each, SAMPLES // count, np.random.default_rng(draw))

    def svm(self, features: np.ndarray, labels: np.ndarray) -> Classifier:
        model = fit_patches(features, labels, self.recipe, 0)
        return lambda rows: evaluate(model, rows)[:, 0] > 0

    def accuracy(self, fit: Fit, numbers: tuple[int, ...], neighbours: bool, count: int) -> float:
        columns = [number - 1 for number in numbers]
        columns += range(len(ALL), self.test[0].shape[1]) if neighbours else []
        scores = []
        for draw in range(DRAWS):
            features, labels = self.sample(count, draw)
            classify = fit(features[:, columns], labels)
            scores.append(np.mean(classify(self.test[0][:, columns]) == self.test[1]))
        return float(np.mean(scores))


def experiments(data: Path) -> str:
    """Section 5.1 and Figure 7. They do not depend on any bundle."""
    study = Study(data)
    features, labels = study.sample(ANALYSIS_PHOTOS * DRAWS)
    correlations = np.corrcoef(np.column_stack([features[:, : len(ALL)], labels]).T)
    order = tuple(ALL[index] for index in np.argsort(-np.abs(correlations[-1, :-1])))
    added = [study.accuracy(study.svm, order[:n], False, ANALYSIS_PHOTOS) for n in ALL]
    chosen = study.recipe.features
    alone, together = (study.accuracy(study.svm, chosen, n, ANALYSIS_PHOTOS) for n in (False, True))
    methods = {
        "SVM": (study.svm, chosen, True),
        "RGB network": (rgb_network(study.recipe.patch_size), COLOUR_FEATURES, False),
        "CbCr network, k-means": (cbcr_network, COLOUR_FEATURES[1:], False),
    }
    by_size = {
        name: [study.accuracy(*method, count) for count in TRAINING_SIZES]
        for name, method in methods.items()
    }
    save_plot(plot(correlations, order, added, by_size), "segmentation")
    pairs = [decimal(correlations[a - 1, b - 1], 2) for a, b in PUBLISHED_PAIRS]
    tables = [
        [
            ["", "Published", "Here"],
            ["Features most correlated with the label", "1, 10, 11", _list(sorted(order[:3]))],
            *(
                [f"Correlation of features {a} and {b}", decimal(value, 2), here]
                for ((a, b), value), here in zip(PUBLISHED_PAIRS.items(), pairs, strict=True)
            ),
            ["Best set as features are added", _list(chosen), _list(best_set(order, added))],
            [f"Accuracy of {_list(chosen)} alone", "90.37%", percent(alone)],
            ["With the neighbours", "91.87%", percent(together)],
        ],
        [
            ["Training photos", *map(str, TRAINING_SIZES)],
            *([name, *map(percent, scores)] for name, scores in by_size.items()),
        ],
    ]
    return (
        f"Accuracy is over {len(study.test[1]):,} patches of `test-phone`, as the mean of {DRAWS} "
        f"draws of the training photos. Calling every patch background scores "
        f"{percent(1 - study.test[1].mean())}.\n\n" + "\n\n".join(map(text_table, tables))
    )


def comparison(data: Path, bundle: Path | None) -> str:
    """The published accuracy beside that of the paper's recipe and of the bundle."""
    spec, models = paper_segmenter(data)
    engine, finder = ReferenceEngine(models), PalmFinder(bundle)
    methods = {
        "Paper recipe": lambda image: segment(as_frame(image), spec, engine),
        "Default, `segment`": finder.segment,
        "Default, `find(mask=True)`": lambda image: finder.find(image, mask=True).mask,
    }
    rows = [
        ["Accuracy (IoU)", "The paper's photos", *(f"`{name}`" for name in TEST_SETS)],
        ["Published", "94.96%", *[UNMEASURED] * len(TEST_SETS)],
    ]
    sets = [masked(photos(data, name)) for name in TEST_SETS]
    for name, method in methods.items():
        means = [
            np.mean([mask_scores(method(p.pixels()), hand_of(p)) for p in listed], axis=0)
            for listed in sets
        ]
        rows.append([name, UNMEASURED, *(f"{percent(a)} ({decimal(i, 3)})" for a, i in means)])
    return text_table(rows)


def paper_recipe() -> SegmenterRecipe:
    recipe = load_recipe("paper").segmenter
    assert recipe
    return recipe


def paper_segmenter(data: Path) -> tuple[SegmenterSpec, dict[str, Fitted]]:
    return fit_segmenter(training(data), paper_recipe(), load_recipe("paper").seed)


def best_set(order: tuple[int, ...], added: list[float]) -> list[int]:
    return sorted(order[: int(np.argmax(added)) + 1])


def _list(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))


def plot(
    correlations: np.ndarray,
    order: tuple[int, ...],
    added: list[float],
    by_size: dict[str, list[float]],
) -> Figure:
    figure = Figure(figsize=(9, 7), layout="constrained")
    (to_label, pairs), (adding, sizes) = figure.subplots(2, 2)
    to_label.bar(ALL, np.abs(correlations[-1, :-1]))
    to_label.set(title="Correlation with the label", xlabel="feature", ylabel="|r|", xticks=ALL)
    cells = pairs.pcolormesh(ALL, ALL, correlations[:-1, :-1], cmap="RdBu_r", vmin=-1, vmax=1)
    pairs.set(title="Correlation between features", xticks=ALL, yticks=ALL, ylim=(11.5, 0.5))
    figure.colorbar(cells)
    adding.plot([f"+{number}" for number in order], 100 * np.array(added), "o-")
    adding.set(title="As features are added", xlabel="feature", ylabel="accuracy, %")
    for style, (name, scores) in zip(LINE_STYLES, by_size.items(), strict=False):
        sizes.plot(TRAINING_SIZES, 100 * np.array(scores), f"o{style}", label=name)
    sizes.set(title="By training size", xlabel="photos", ylabel="accuracy, %")
    sizes.legend(frameon=False)
    return figure
