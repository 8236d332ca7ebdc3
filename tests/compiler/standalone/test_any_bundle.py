"""Bundles unlike the built-in one export with no edit."""

from dataclasses import replace

import numpy as np
import pytest

from bundles import built_in
from lowering import lowered
from palm_compiler.bundling.compile import compile_checkpoint
from palm_compiler.bundling.parity import valley_gap
from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.graphs.building import ML_DOMAIN
from palm_compiler.graphs.export import export_model
from palm_compiler.graphs.target import load_target
from palm_compiler.solvers.svm import rbf_svm, train_rbf
from palm_compiler.standalone.check import both, check_exported
from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.export import export, reference
from palm_compiler.standalone.model import ExportedModel
from palm_compiler.standalone.options import Options
from palm_compiler.training.recipe import load_recipe
from palm_compiler.training.train import train
from palm_runtime import BundleError, Frame
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.engine import OnnxEngine


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """No search, no judges, stages in the picture's frame, and only a segmenter; in float32."""
    folder, recipe = tmp_path_factory.mktemp("paper"), load_recipe("paper")
    cascade = replace(recipe.cascade, stages=recipe.cascade.stages[:2])
    scenes, segmenter = replace(recipe.scenes, per_hand=40), replace(recipe.segmenter, samples=300)
    recipe = replace(recipe, cascade=cascade, scenes=scenes, segmenter=segmenter)
    checkpoint = train(recipe, write_drawn_set(folder / "photos", 30))
    compile_checkpoint(checkpoint, folder / "paper.palm", load_target("exact"))
    return read_bundle(folder / "paper.palm")


@pytest.mark.parametrize("options", [Options(mask=True), Options("yuv"), Options("yuv", True)])
def test_the_papers_model(paper, options):
    model = ExportedModel(export(paper, options))
    assert [str(check) for check in check_exported(model, paper) if not check.passed] == []
    image = draw_hand(7, (320, 240), length=190, angle=0, centre=160 + 120j, side="left")[0]
    expected, palm = both(reference(paper, options), model, Frame(np.rot90(image), rotation=90))
    assert valley_gap(expected, palm) < 0.03
    assert palm.problems == expected.problems


def test_scikit_learns_operators_are_lowered():
    features = np.random.default_rng(0).normal(size=(80, 5)).astype(np.float32)
    svm = rbf_svm(*train_rbf(features, np.abs(features[:, 0]) > 0.6, cost=1, gamma=0.2))
    graph = export_model(svm, ((None, 5), (None, 1)))
    assert any(node.domain == ML_DOMAIN for node in graph.graph.node)
    graphs = {"svm": graph.SerializeToString()}
    (ours,) = lowered(lambda rows: Engine(graphs).run("svm", rows), rows=features)()
    np.testing.assert_allclose(ours, OnnxEngine(graphs).run("svm", features), atol=1e-4)


def test_a_mask_needs_a_bundle_that_has_one():
    bundle = built_in()
    spec = replace(bundle.spec, mask=None, segmenter=None)
    with pytest.raises(BundleError, match="gives no masks"):
        export(replace(bundle, manifest=replace(bundle.manifest, model=spec)), Options(mask=True))
