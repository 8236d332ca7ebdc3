"""A recipe: the TOML file that says what to train, and how."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from palm_compiler.settings import read_settings
from palm_compiler.training.cascade import CascadeRecipe
from palm_compiler.training.judge import JudgeRecipe
from palm_compiler.training.mask import MaskRecipe
from palm_compiler.training.palms.svms import QualityRecipe
from palm_compiler.training.scenes import SceneRecipe
from palm_compiler.training.search.recipe import SearchRecipe
from palm_compiler.training.segmenter import SegmenterRecipe
from palm_runtime.bundle.reader import BUILT_IN
from palm_runtime.errors import OptionError
from palm_runtime.palm.roi import Geometry
from palm_runtime.schema import Range


@dataclass(frozen=True)
class Recipe:
    """A part whose table is left out is not built. `quality` is built with `judge`."""

    cascade: CascadeRecipe
    scenes: SceneRecipe = SceneRecipe()  # noqa: RUF009
    search: SearchRecipe | None = None
    judge: JudgeRecipe | None = None
    quality: QualityRecipe = QualityRecipe()  # noqa: RUF009
    mask: MaskRecipe | None = None
    segmenter: SegmenterRecipe | None = None
    roi_geometry: Geometry = "default"
    seed: Annotated[int, Range(0, 2**32 - 1)] = 0

    def __post_init__(self) -> None:
        if self.search and not self.cascade.aligned:
            raise OptionError("[search] needs cascade.aligned = true")
        if self.judge and not self.search:
            raise OptionError("[judge] needs a [search], whose proposals it learns from")


def load_recipe(name: str | Path = "default") -> Recipe:
    """A built-in recipe by its name, or a TOML file."""
    built_in = {path.stem: path for path in BUILT_IN.parent.glob("*.toml")}
    return read_settings(Recipe, name, built_in)
