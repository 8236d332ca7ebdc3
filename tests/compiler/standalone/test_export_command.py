"""`palm-compile export`, and `verify` on what it wrote."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from bundles import built_in
from lowering import exported
from palm_compiler.cli import export as export_command
from palm_compiler.cli import main
from palm_compiler.standalone.export import CHECKSUM, checksum
from palm_compiler.standalone.model import ExportedModel
from palm_runtime.bundle.reader import BUILT_IN

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1/small.palm"


def tables_of(graph):
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            yield from tables_of(attribute.g)


def with_weights_reversed(data, name):
    """A model as a faulty exporter would write it, with a graph's largest table upside down."""
    model, graph = onnx.load_from_string(data), onnx.load_from_string(built_in().graphs[name]).graph
    weights = max(map(numpy_helper.to_array, graph.initializer), key=np.size)
    (table,) = (
        t for t in tables_of(model.graph) if np.array_equal(numpy_helper.to_array(t), weights)
    )
    table.raw_data = numpy_helper.to_array(table)[::-1].tobytes()
    next(each for each in model.metadata_props if each.key == CHECKSUM).value = checksum(model)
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


@pytest.mark.parametrize("graph", ["stage_0", "stage_3", "verify", "content"])
def test_a_model_that_fails_its_golden_cases_is_not_written(tmp_path, monkeypatch, capsys, graph):
    broken, out = with_weights_reversed(exported(pixels="rgb").data, graph), tmp_path / "palm.onnx"
    monkeypatch.setattr(export_command, "export", lambda *_: broken)
    out.write_bytes(b"old")
    assert main(["export", "-o", str(out)]) == 1
    assert "FAIL  golden" in capsys.readouterr().out
    assert out.read_bytes() == b"old"


def test_verify_sees_one_changed_bit_of_a_table(tmp_path, capsys):
    model = onnx.load_from_string(exported(pixels="rgb").data)
    table = max(tables_of(model.graph), key=lambda tensor: len(tensor.raw_data))
    table.raw_data = bytes([table.raw_data[0] ^ 1]) + table.raw_data[1:]
    onnx.save(model, tmp_path / "palm.onnx")
    assert main(["verify", str(tmp_path / "palm.onnx")]) == 1
    assert "FAIL  checksum" in capsys.readouterr().out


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
