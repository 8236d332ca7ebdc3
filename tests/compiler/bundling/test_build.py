"""`palm-compile build` and `inspect`, as a user runs them."""

import sys
from functools import partial

import pytest

from bundles import built_in
from palm_compiler.bundling import optimise, parity
from palm_compiler.bundling.history import history_of
from palm_compiler.cli import main
from palm_compiler.data.check import checked_photos
from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.data.metrics import as_complex, valley_error
from palm_compiler.graphs.building import rewrite, weights_of
from palm_compiler.graphs.export import export
from palm_compiler.graphs.passes import Pass, shrink_weights
from palm_compiler.graphs.target import load_target, profiles
from palm_compiler.model.checkpoint import load_checkpoint
from palm_runtime import PalmFinder
from palm_runtime.bundle.reader import read_bundle

PROFILE = profiles()["portable"].read_text()
CASCADE_ONLY = """
[scenes]
per_hand = 10
[cascade]
points = ["valley_a", "valley_b", "valley_c", "valley_d"]
aligned = false
[[cascade.stages]]
[[cascade.stages.looks]]
resolution = 40
cell = 3
points = ["valley_a", "valley_b", "valley_c", "valley_d"]
"""


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    write_drawn_set(folder, 24)
    return folder


def build(*arguments):
    return main(["build", *map(str, arguments)])


def profile(folder, old, new):
    assert old in PROFILE
    (folder / "mine.toml").write_text(PROFILE.replace(old, new))
    return folder / "mine.toml"


def test_the_same_inputs_give_the_same_bytes(tmp_path, capsys):
    for name in ("one.palm", "two.palm"):
        assert build("--from", "default", "-o", tmp_path / name) == 0
    assert (tmp_path / "one.palm").read_bytes() == (tmp_path / "two.palm").read_bytes()
    assert "The loss was not measured" in capsys.readouterr().out
    assert read_bundle(tmp_path / "one.palm").manifest.loss is None


def test_an_older_opset_and_other_precision_still_find_the_hand(tmp_path):
    target = profile(tmp_path, "ir_version = 8\nopset = 13", "ir_version = 6\nopset = 11")
    target.write_text(target.read_text().replace('"int8"', '"float16"').replace("1_000_", "9_000_"))
    assert build("--from", "default", "--target", target, "-o", tmp_path / "out.palm") == 0
    image, hand = draw_hand(0)
    palm = PalmFinder(tmp_path / "out.palm").find(image)
    assert valley_error(as_complex(palm.valleys), hand.points) < 0.1


def test_photos_measure_the_loss(tmp_path, drawn, capsys):
    assert build("--from", "default", "--data", drawn, "-o", tmp_path / "out.palm") == 0
    printed = capsys.readouterr().out
    assert "loss so far: error" in printed and "| built-in" in printed and "verified" in printed
    history = history_of(read_bundle(tmp_path / "out.palm"))
    assert history.loss.views > 0 and history.loss == history.passes[-1].loss


def test_a_broken_size_budget_leaves_the_previous_bundle(tmp_path, capsys):
    (tmp_path / "out.palm").write_bytes(b"previous")
    target = profile(tmp_path, "1_000_000", "1000")
    assert build("--from", "default", "--target", target, "-o", tmp_path / "out.palm") == 1
    assert "over the budget of 1,000" in capsys.readouterr().err
    assert (tmp_path / "out.palm").read_bytes() == b"previous"
    assert {path.name for path in tmp_path.iterdir()} == {"out.palm", "mine.toml"}


def test_a_pass_that_ruins_a_graph_is_stepped_back_even_without_photos(tmp_path, capsys):
    target = profile(tmp_path, "factor_error = 0.02", "factor_error = 0.5")
    assert build("--from", "default", "--target", target, "-o", tmp_path / "out.palm") == 0
    assert "left as it was, since its outputs differed" in capsys.readouterr().out
    assert main(["inspect", str(tmp_path / "out.palm")]) == 0
    assert "stepped back for " in capsys.readouterr().out


def test_only_the_graph_that_breaks_a_budget_is_stepped_back(drawn, monkeypatch):
    """With the graph-by-graph check out of the way, the photos alone must show the harm."""
    checkpoint, said = load_checkpoint("default"), []
    last = f"stage_{len(checkpoint.spec.cascade.stages) - 1}"
    harmed = export(checkpoint)[last]

    def shift(model, by):
        if model != harmed:
            return shrink_weights(model, "float16")
        return rewrite(model, model.graph.node, {"bias": weights_of(model)["bias"] + by})

    careless = Pass("careless", partial(shift, by=0.02), True, milder=partial(shift, by=1e-5))
    monkeypatch.setattr(optimise, "passes_for", lambda target: [careless])
    monkeypatch.setattr(parity, "COMPRESSION_LIMIT", 100)
    photos = checked_photos([drawn], said.append)[:6]
    _, history = optimise.optimise(checkpoint, load_target(), photos, said.append)
    (report,) = history.passes
    assert list(report.stepped_back) == [last] and "verify" in report.graphs
    assert f"stepped back for {last}: compressed less, since the loss in error" in said[-1]
    assert history.loss.error < 0.001


@pytest.mark.parametrize("target", ["portable", "exact"])
def test_a_bundle_whose_loss_was_not_measured_is_not_called_verified(tmp_path, capsys, target):
    assert build("--from", "default", "--target", target, "-o", tmp_path / "out.palm") == 0
    assert main(["verify", str(tmp_path / "out.palm")]) == 0
    printed = capsys.readouterr().out
    assert printed.count("loss was not measured") == 2 and "verified" not in printed


def test_metadata_goes_into_the_bundle(tmp_path, capsys):
    notes = ["--metadata", "site=gate 3", "--metadata", "rule=a=b"]
    assert build("--from", "default", *notes, "-o", tmp_path / "out.palm") == 0
    assert read_bundle(tmp_path / "out.palm").manifest.metadata == {"site": "gate 3", "rule": "a=b"}
    assert main(["inspect", str(tmp_path / "out.palm")]) == 0
    assert '  site = "gate 3"' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("a.palm", "--from a.palm"),
        ("a.ckpt", "--start-from a.ckpt --data photos"),
        ("a.pending.ckpt", "--start-from a.pending.ckpt --data photos"),
    ],
)
def test_an_output_that_is_an_input_is_refused(tmp_path, monkeypatch, capsys, name, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(b"trained")
    assert build(*arguments.split(), "-o", "a.palm") == 2
    assert "would replace the input" in capsys.readouterr().err
    assert (tmp_path / name).read_bytes() == b"trained"


def test_training_writes_a_checkpoint_that_compiles_to_the_same_bundle(tmp_path, drawn, capsys):
    (tmp_path / "recipe.toml").write_text(CASCADE_ONLY)
    train = [tmp_path / "recipe.toml", "--data", drawn, "--seed", 3, "-o", tmp_path / "out/a.palm"]
    assert build(*train, "--target", profile(tmp_path, "1_000_000", "1000")) == 1
    assert "a.pending.ckpt" in capsys.readouterr().out
    assert not (tmp_path / "out/a.ckpt").exists()

    assert build(*train) == 0
    assert "Resuming" in capsys.readouterr().out
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"a.palm", "a.ckpt"}
    assert read_bundle(tmp_path / "out/a.palm").manifest.recipe["seed"] == 3
    assert build("--from", tmp_path / "out/a.ckpt", "--data", drawn, "-o", tmp_path / "b.palm") == 0
    assert (tmp_path / "b.palm").read_bytes() == (tmp_path / "out/a.palm").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("-o a.palm", 2, "give --data"),
        ("tiny --from default -o a.palm", 2, "takes no recipe"),
        ("--from default -o a.ckpt", 2, "ends in .palm"),
        ("--from absent.ckpt -o a.palm", 1, "absent.ckpt: not a usable checkpoint: no such file"),
        ("--from default --metadata site -o a.palm", 2, "KEY=VALUE"),
        ("--data . --seed -1 -o a.palm", 2, "seed"),
        ("--data . -o file/a.palm", 1, "cannot be written"),
    ],
)
def test_wrong_usage_is_explained(tmp_path, monkeypatch, capsys, arguments, status, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    assert build(*arguments.split()) == status
    assert words in capsys.readouterr().err


def test_without_the_extra_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    assert main(["inspect"]) == 1
    assert "pip install '.[compile]'" in capsys.readouterr().err


def test_inspect_shows_graphs_costs_recipe_and_data(capsys):
    assert main(["inspect"]) == 0
    lines = capsys.readouterr().out.splitlines()
    (_, inputs), (_, outputs) = built_in().spec.graphs()["stage_3"]
    (row,) = (line for line in lines if line.startswith("| stage_3"))
    assert f"?x{inputs}" in row and f"{len(built_in().graphs['stage_3']):,}" in row
    assert f"{inputs * outputs:,}" in row and "MatMul" in row
    assert f"Data:    {built_in().manifest.data_fingerprint}" in lines
    assert "  cascade.aligned = true" in lines
    assert any(line.startswith('  cascade.points = ["valley_a", ') for line in lines)
