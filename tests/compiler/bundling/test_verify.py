"""That verification passes a good bundle, and fails a bad one at the stage that is wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bundles import built_in, resealed, with_json, with_weights
from palm_compiler.bundling import compile as compiling
from palm_compiler.bundling import optimise
from palm_compiler.bundling.verify import verify
from palm_compiler.cli import main
from palm_compiler.data.drawn import write_drawn_set
from palm_compiler.graphs.passes import Pass, lower_svm, passes_for
from palm_compiler.model.checkpoint import load_checkpoint
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.device import golden

# This model's `back` and `together` are scikit-learn's SVMs.
SMALL = Path(__file__).parents[2] / "fixtures/format-1/small.ckpt"


@pytest.fixture(scope="module")
def checkpoint():
    return load_checkpoint("default")


def failures(bundle, **options):
    return [f"{c.name}: {c.detail}" for c in verify(bundle, **options) if not c.passed]


def negate(weights):
    weights *= -1


def nudge(weights):
    """By int8's smallest step."""
    weights.flat[weights.size // 3] += -1 if weights.flat[weights.size // 3] > 0 else 1


def swap_last_channels(weights):
    weights[:, [-3, -1]] = weights[:, [-1, -3]]


def test_the_built_in_bundle_passes_every_check(checkpoint, tmp_path):
    checks = verify(built_in(), None, checkpoint, write_drawn_set(tmp_path, 3))
    assert [str(check) for check in checks if not check.passed] == []
    assert {"export, end to end", "compression, end to end"} <= {check.name for check in checks}


def test_golden_cases_exercise_every_graph():
    cases, graphs = golden.read_golden(built_in()), built_in().graphs.keys()
    assert cases.probes.keys() == graphs
    assert graphs <= {step.name for case in cases.cases + cases.scenes for step in case.steps}


@pytest.mark.parametrize("name", ["search", "stage_0", "stage_2"])
def test_one_perturbed_weight_is_caught(tmp_path, capsys, name):
    assert main(["verify", str(resealed(tmp_path / "bad.palm", with_weights(name, nudge)))]) == 1
    assert f"FAIL  golden: graphs: first differs at {name}," in capsys.readouterr().out


@pytest.mark.parametrize("name", ["verify", "gate", "mask_0", "segmenter"])
def test_a_flipped_svm_sign_is_caught(checkpoint, tmp_path, name):
    changes = with_weights(name, negate, ("weights_scale", "coefficients", "bias"))
    found = failures(read_bundle(resealed(tmp_path / "bad.palm", changes)), checkpoint=checkpoint)
    assert f"graphs: first differs at {name}," in found[0]
    assert f"compression, graph by graph: first differs at {name}," in found[-1]


def test_channels_swapped_in_the_weights_are_caught(tmp_path):
    path = resealed(tmp_path / "bad.palm", with_weights("search", swap_last_channels))
    assert "first differs at search," in failures(read_bundle(path))[0]


def test_a_changed_setting_is_caught(tmp_path):
    def shift(table):
        table["model"]["cascade"]["stages"][1][0]["resolution"] *= 2

    found = failures(read_bundle(resealed(tmp_path / "bad.palm", with_json(shift))))
    assert "first differs at stage_1" in found[0]


def test_an_export_that_differs_from_the_fitted_arrays_is_caught():
    checkpoint, bundle = load_checkpoint(SMALL), read_bundle(SMALL.with_suffix(".palm"))
    svm = checkpoint.models["back"]
    models = checkpoint.models | {"back": replace(svm, bias=svm.bias + 0.01)}
    (found,) = failures(bundle, checkpoint=replace(checkpoint, models=models))
    assert found.startswith("export, graph by graph: first differs at back")


def test_another_checkpoint_is_refused(checkpoint):
    (found,) = failures(built_in(), checkpoint=replace(checkpoint, data_fingerprint="other"))
    assert "built from another" in found


def test_a_broken_pass_stops_the_build(tmp_path, monkeypatch):
    """The golden cases come from the broken graphs, so only the reference can tell."""

    def flip(model):
        for attribute in model.graph.node[0].attribute:
            if attribute.name in ("coefficients", "intercepts"):
                attribute.floats[:] = -np.array(attribute.floats)
        return lower_svm(model)

    broken = Pass("flip", flip, lossy=False)
    monkeypatch.setattr(optimise, "passes_for", lambda target: [broken, *passes_for(target)])
    with pytest.raises(compiling.BuildError, match="compression, graph by graph: first differs"):
        compiling.compile_checkpoint(load_checkpoint(SMALL), tmp_path / "out.palm")
    assert list(tmp_path.iterdir()) == []
