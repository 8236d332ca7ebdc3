"""The settings of a search that is being fitted, and an engine to try it with."""

from dataclasses import dataclass, replace
from typing import Annotated

from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.export import export_model
from palm_compiler.model.fitted import Fitted
from palm_compiler.solvers.kernel import KernelRecipe
from palm_runtime.engine import OnnxEngine
from palm_runtime.errors import OptionError
from palm_runtime.locate.cascade import Cascade
from palm_runtime.locate.search import SearchSpec
from palm_runtime.schema import Range

_HIT_LENIENCE, _START_LENIENCE = 0.2, 0.55  # by how much `lenient` lowers the two thresholds


@dataclass(frozen=True)
class SearchRecipe:
    """A recipe's `[search]` table.

    The templates learn from `positives` scenes with a hand. Negatives come from `rounds` of mining,
    each over `pictures` scenes with a hand and as many without. All the templates are mixtures of
    `rank` filters, so the compiled search convolves only that many.

    Each template is a linear SVM of C `cost`. With `layout.blocks`, they read `codes` numbers for
    each block instead, and are fitted together, with `steps` of descent in each round.

    `screen` and `close_up_screen` size the kernel screens. With `linear`, each screen is a linear
    SVM and a ridge regression instead. A draft of each is fitted on the share `draft` of the
    pictures, and picks the negatives of the rest.
    """

    layout: SearchSpec
    positives: Annotated[int, Range(10, 100_000)] = 14_000
    rounds: Annotated[int, Range(1, 10)] = 3
    codes: Annotated[int, Range(2, 64)] = 12
    steps: Annotated[int, Range(10, 100_000)] = 3_000
    pictures: Annotated[int, Range(1, 50_000)] = 1_500
    cost: Annotated[float, Range(1e-6, 1e3)] = 0.04
    rank: Annotated[int, Range(2, 64)] = 16
    screen: KernelRecipe = KernelRecipe(48, 192, 16)  # noqa: RUF009
    close_up_screen: KernelRecipe = KernelRecipe(32, 128, 24)  # noqa: RUF009
    draft: Annotated[float, Range(0.01, 1)] = 1.0
    linear: bool = False

    def __post_init__(self) -> None:
        if self.layout.rotations % 4:
            raise OptionError("search.layout.rotations: expected a multiple of 4")


def lenient(spec: SearchSpec) -> SearchSpec:
    """`spec` with lower thresholds, which gives more false hits and starts to learn from."""
    hit, start = spec.hit_threshold - _HIT_LENIENCE, spec.threshold - _START_LENIENCE
    if close_up := spec.close_up:
        lower = close_up.hit_threshold - _HIT_LENIENCE, close_up.threshold - _START_LENIENCE
        close_up = replace(close_up, hit_threshold=lower[0], threshold=lower[1])
    return replace(spec, hit_threshold=hit, threshold=start, threshold_step=0, close_up=close_up)


def reach_for(spec: SearchSpec, min_hand: float) -> float | None:
    """The `min_hand` to plan with: the given one, or None if `spec` searches only close-ups."""
    return min_hand if spec.smallest < 1 else None


def search_engine(spec: SearchSpec, cascade: Cascade, **models: Fitted) -> OnnxEngine:
    """An engine that runs these fitted `models`, which are named as the graphs of `spec`."""
    signatures = spec.graphs(len(cascade.mean))
    graphs = {name: export_model(model, signatures[name]) for name, model in models.items()}
    return OnnxEngine(serialise(graphs))
