"""`palm-compile export`, and `verify` on what it wrote."""

import shutil
from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper

from lowering import exported
from palm_compiler.cli import export as export_command
from palm_compiler.cli import main
from palm_compiler.standalone.model import ExportedModel
from palm_runtime.bundle.reader import BUILT_IN

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1/small.palm"


def with_weights_reversed(data):
    """A model that still runs, with its largest table of weights in the wrong order."""
    model = onnx.load_from_string(data)
    table = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    table.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(table)[::-1].copy(), table.name))
    return model.SerializeToString()


def test_a_format_1_bundle_exports_and_verifies_against_itself_only(tmp_path, capsys):
    out = str(tmp_path / "palm.onnx")
    flags = ["--pixels", "grey", "--mask", "--ignore", "blurred,too_far", "--roi-size", "64"]
    assert main(["export", str(FORMAT_1), "-o", out, *flags]) == 0
    options = ExportedModel(out).options
    assert (options.pixels, options.mask, options.roi_size) == ("grey", True, 64)
    assert options.ignore == ("too_far", "blurred")
    assert main(["verify", out, "--bundle", str(FORMAT_1)]) == 0
    assert main(["verify", out]) == 1
    assert "--bundle" in capsys.readouterr().out


def test_a_model_that_fails_its_golden_cases_is_not_written(tmp_path, monkeypatch, capsys):
    broken, out = with_weights_reversed(exported(pixels="rgb").data), tmp_path / "palm.onnx"
    monkeypatch.setattr(export_command, "export", lambda *_: broken)
    out.write_bytes(b"old")
    assert main(["export", "-o", str(out)]) == 1
    assert "FAIL  golden" in capsys.readouterr().out
    assert out.read_bytes() == b"old"


def test_the_bundle_is_never_overwritten(tmp_path):
    bundle = shutil.copy(BUILT_IN, tmp_path / "mine.onnx")
    assert main(["export", str(bundle), "-o", str(bundle)]) == 2
    assert bundle.read_bytes() == BUILT_IN.read_bytes()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-o", "other.palm"], ".onnx"),
        (["--ignore", "blured"], "blurred"),
        (["--roi-size", "0"], "roi_size"),
        (["--min-hand", "2"], "min_hand"),
    ],
)
def test_wrong_options_are_named(tmp_path, monkeypatch, capsys, flags, cause):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "-o", "palm.onnx", *flags]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["missing", "empty", "cut", "foreign"])
def test_verify_names_a_file_that_export_did_not_write(tmp_path, capsys, kind):
    path, data = tmp_path / "other.onnx", exported(pixels="rgb").data
    foreign = onnx.load_from_string(data)
    del foreign.metadata_props[:]
    if kind != "missing":
        path.write_bytes(
            {"empty": b"", "cut": data[:9999], "foreign": foreign.SerializeToString()}[kind]
        )
    assert main(["verify", str(path)]) == 1
    assert "other.onnx" in capsys.readouterr().err
