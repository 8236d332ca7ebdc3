from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bundles import built_in
from palm_runtime.engine import OnnxEngine, onnxruntime
from palm_runtime.errors import BundleError, OptionError


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"providers": ["AbsentExecutionProvider"]}, "it has .*CPUExecutionProvider"),
        ({"providers": "CPU"}, "no 'CPU'"),
        ({"threads": 0}, "threads"),
        ({"threads": "2"}, "threads"),
    ],
)
def test_bad_options_are_errors(options, words):
    with pytest.raises(OptionError, match=words):
        OnnxEngine(built_in().graphs, **options)


def test_a_provider_that_onnxruntime_drops_is_an_error(monkeypatch):
    monkeypatch.setattr(onnxruntime.InferenceSession, "get_providers", lambda self: [])
    with pytest.raises(OptionError, match="did not start"):
        OnnxEngine(built_in().graphs)


def test_only_the_masks_graphs_wait_for_their_first_use():
    engine = OnnxEngine({"segmenter": b"not a graph"})
    with pytest.raises(BundleError, match="segmenter"):
        engine.run("segmenter", np.zeros((1, 1), np.float32))
    with pytest.raises(BundleError, match="stage_0"):
        OnnxEngine({"stage_0": b"not a graph"})


@pytest.mark.parametrize("name", ["stage_0", "mask_outline"])
def test_threads_can_share_an_engine(name):
    width = built_in().spec.graphs()[name][0][1]
    rng = np.random.default_rng(0)
    batches = [rng.random((1 + index % 5, width), np.float32) for index in range(200)]
    shared, alone = OnnxEngine(built_in().graphs), OnnxEngine(built_in().graphs)
    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(lambda batch: shared.run(name, batch), batches))
    for batch, output in zip(batches, outputs, strict=True):
        np.testing.assert_array_equal(output, alone.run(name, batch))
