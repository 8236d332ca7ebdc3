"""Every setting of a trained model. With the graphs, it defines the model completely."""

from palm_runtime.bundle.stream_spec import StreamSpec
from palm_runtime.engine import Signatures
from palm_runtime.errors import OptionError
from palm_runtime.locate.locator import LocatorSpec
from palm_runtime.mask.segmenter import SegmenterSpec
from palm_runtime.mask.spec import MaskSpec
from palm_runtime.palm.quality import QualitySpec
from palm_runtime.palm.roi import Geometry, RoiSpec
from palm_runtime.records import record


@record
class ModelSpec(LocatorSpec):
    """A part that is None was left out by the recipe."""

    quality: QualitySpec = QualitySpec()
    roi: RoiSpec = RoiSpec()
    stream: StreamSpec = StreamSpec()
    mask: MaskSpec | None = None
    segmenter: SegmenterSpec | None = None
    roi_geometry: Geometry = "default"

    def __post_init__(self) -> None:
        if self.mask and len(self.mask.mean_shape) != len(self.cascade.points):
            raise OptionError("mask.mean_shape and cascade.points differ in length")
        if self.roi.weights and len(self.roi.weights) != len(self.cascade.points):
            raise OptionError("roi.weights and cascade.points differ in length")
        svms, cascade = self.quality.svms, self.cascade
        lengths = 0, cascade.fit_length
        if svms and (svms.mean_shape != cascade.mean_shape or svms.fit_length not in lengths):
            raise OptionError("quality.svms was trained on another cascade")

    @property
    def gives_masks(self) -> bool:
        return bool(self.mask or self.segmenter)

    def graphs(self) -> Signatures:
        """The graphs that this model needs, in the order in which they run."""
        graphs = self.search.graphs(len(self.cascade.points)) if self.search else {}
        graphs |= self.cascade.graphs()
        if self.judge:
            graphs |= self.judge.graphs(self.cascade)
        for part in (self.quality, self.mask, self.segmenter):
            graphs |= part.graphs() if part else {}
        return graphs
