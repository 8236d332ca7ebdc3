"""`palm-compile build` and `inspect`, as a user runs them."""

import sys

import pytest

from bundles import built_in
from palm_compiler.bundling.history import history_of
from palm_compiler.bundling.loss import Loss
from palm_compiler.cli import main
from palm_compiler.data.drawn import draw_hand, write_drawn_set
from palm_compiler.data.metrics import as_complex, valley_error
from palm_compiler.graphs.target import Budget, profiles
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
    assert "loss so far: error" in printed and "| built-in" in printed
    history = history_of(read_bundle(tmp_path / "out.palm"))
    assert history.loss.views > 0 and history.loss == history.passes[-1].loss


def test_a_broken_size_budget_leaves_the_previous_bundle(tmp_path, capsys):
    (tmp_path / "out.palm").write_bytes(b"previous")
    target = profile(tmp_path, "1_000_000", "1000")
    assert build("--from", "default", "--target", target, "-o", tmp_path / "out.palm") == 1
    assert "over the budget of 1,000" in capsys.readouterr().err
    assert (tmp_path / "out.palm").read_bytes() == b"previous"
    assert {path.name for path in tmp_path.iterdir()} == {"out.palm", "mine.toml"}


def test_a_pass_that_loses_too_much_fails_the_build(tmp_path, drawn, capsys):
    target = profile(tmp_path, "factor_error = 0.02", "factor_error = 0.5")
    out = tmp_path / "out.palm"
    assert build("--from", "default", "--data", drawn, "--target", target, "-o", out) == 1
    assert "the loss in " in capsys.readouterr().err and not out.exists()


def test_a_rate_may_be_over_its_budget_by_one_view_and_no_more():
    def faults(lost):
        return Loss(20, 0.0, lost / 20, None, None, None, hands=20, empty=0).faults(Budget(1))

    assert faults(1) == []
    assert faults(2) == ["the loss in located, 0.1000, is 0.0900 over the budget of 0.01"]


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


def test_noise_in_the_error_of_a_few_views_does_not_fail_a_build():
    def faults(hands):
        return Loss(hands, 0.002, 0.0, None, None, None, hands=hands, empty=0).faults(Budget(1))

    assert faults(48) == []
    assert faults(400) == ["the loss in error, 0.0020, is 0.0010 over the budget of 0.001"]
