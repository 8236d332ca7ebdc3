"""Every setting of a trained model. With the graphs, it defines the model completely."""

from dataclasses import dataclass

from palm_runtime.cascade import CascadeSpec
from palm_runtime.engine import Signatures
from palm_runtime.errors import OptionError
from palm_runtime.judge import JudgeSpec
from palm_runtime.mask import MaskSpec
from palm_runtime.quality import QualitySpec
from palm_runtime.roi import Geometry
from palm_runtime.search import SearchSpec
from palm_runtime.segmenter import SegmenterSpec


@dataclass(frozen=True)
class ModelSpec:
    """A part that is None was left out by the recipe."""

    cascade: CascadeSpec
    search: SearchSpec | None = None
    judge: JudgeSpec | None = None
    quality: QualitySpec = QualitySpec()  # noqa: RUF009
    mask: MaskSpec | None = None
    segmenter: SegmenterSpec | None = None
    roi_geometry: Geometry = "default"

    def __post_init__(self) -> None:
        if self.mask and len(self.mask.mean_shape) != len(self.cascade.points):
            raise OptionError("mask.mean_shape and cascade.points differ in length")

    @property
    def gives_masks(self) -> bool:
        return bool(self.mask or self.segmenter)

    def graphs(self) -> Signatures:
        """The graphs that this model needs, in the order in which they run."""
        graphs = self.search.graphs(len(self.cascade.points)) if self.search else {}
        graphs |= self.cascade.graphs()
        if self.judge:
            graphs |= self.judge.graphs(self.cascade)
        for part in (self.mask, self.segmenter):
            graphs |= part.graphs() if part else {}
        return graphs
