"""`palm-compile package`. test_install.py runs the folders that it writes."""

import re
import zipfile
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from onnxruntime.tools.reduced_build_config_parser import parse_config
from packaging.requirements import Requirement

from palm_compiler.cli import main
from palm_compiler.graphs.building import OPSET, make_graph, node
from palm_compiler.graphs.target import load_target
from palm_compiler.packaging.operators import required_operators
from palm_compiler.packaging.python import write_package
from palm_runtime import BundleError
from palm_runtime.bundle.reader import read_bundle


def package(folder, *options):
    return main(["package", "-o", str(folder), *map(str, options)])


@pytest.mark.parametrize("name", ["linux-x86_64", "linux-aarch64", "linux-armv7", "android-arm64"])
def test_the_requirements_suit_the_target(tmp_path, name):
    assert package(tmp_path, "--target", name) == 0
    lines = (tmp_path / "requirements.txt").read_text().splitlines()
    from_pip = " ".join(line for line in lines if line[0] != "#")
    if name in ("linux-armv7", "android-arm64"):  # PyPI has no onnxruntime for these
        assert not from_pip
        assert "install python" in (tmp_path / "README.md").read_text()
        assert re.search("python3?-pil", (tmp_path / "README.md").read_text())
    else:
        assert "!=1.21.0" in from_pip
        assert "pillow" in from_pip
        assert "scikit" not in from_pip


def test_the_given_bundle_becomes_the_built_in_one(tmp_path):
    mine = tmp_path / "mine.palm"
    with zipfile.ZipFile(mine, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"mine"
        for name, data in read_bundle().files.items():
            archive.writestr(name, data)
    assert package(tmp_path / "out", mine) == 0
    assert (tmp_path / "out/palm_runtime/models/default.palm").read_bytes() == mine.read_bytes()
    assert not list(tmp_path.rglob("*.ckpt"))


def test_required_operators_hold_those_before_and_after_fusion(tmp_path):
    nodes = [node("Gemm", ["features", "w", "b"], "sum"), node("Relu", ["sum"], "output")]
    graph = make_graph(((None, 3), (None, 3)), nodes, {"w": np.eye(3), "b": np.ones(3)})
    (tmp_path / "ops.config").write_text(required_operators([graph.SerializeToString()]))
    operators, _ = parse_config(str(tmp_path / "ops.config"))
    assert operators == {"ai.onnx": {OPSET: {"Gemm", "Relu"}}, "com.microsoft": {1: {"FusedGemm"}}}


def test_android_needs_no_machine_learning_operator(tmp_path):
    assert package(tmp_path, "--target", "android-arm64") == 0
    operators, _ = parse_config(str(tmp_path / "required_operators.config"))
    assert "MatMul" in set().union(*operators["ai.onnx"].values())
    assert "ai.onnx.ml" not in operators


def test_a_bundle_that_does_not_suit_the_target_is_refused(tmp_path):
    with pytest.raises(BundleError, match=r"uses .*Conv"):
        write_package(read_bundle(), replace(load_target(), operators=("Add",)), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_left_alone(tmp_path, capsys):
    (tmp_path / "README.md").write_text("mine")
    assert package(tmp_path) == package(tmp_path / "README.md") == 1
    assert "not empty" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder that stands in for the package index."""
    (tmp_path / "index").mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
    return tmp_path / "index"


@pytest.mark.parametrize(
    ("arch", "python", "versions"),
    [
        ("aarch64", "3.13", ("99", "99")),
        ("aarch64", "3.11", ("1.26", "4.11")),  # picamera2 on Bookworm needs numpy 1
        ("x86_64", "3.11", ("99", "99")),
    ],
)
def test_wheels_are_those_of_the_device(tmp_path, index, arch, python, versions):
    others = [(name, "99") for name in ("onnxruntime", "pillow", "setuptools")]
    chosen = [*zip(("numpy", "opencv_python_headless"), versions, strict=True), *others]
    offered = [("numpy", "1.26"), ("numpy", "99"), *others]
    offered += [("opencv_python_headless", version) for version in ("4.11", "99")]
    for (name, version), cp, machine in product(offered, ("cp311", "cp313"), ("x86_64", "aarch64")):
        file = index / f"{name}-{version}-{cp}-{cp}-manylinux_2_28_{machine}.whl"
        with zipfile.ZipFile(file, "w") as wheel:
            about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            wheel.writestr(f"{name}-{version}.dist-info/METADATA", about)
            wheel.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    assert package(tmp_path / "out", "--target", f"linux-{arch}", "--wheels", python) == 0
    tag = "cp{0}-cp{0}-manylinux_2_28_{1}".format(python.replace(".", ""), arch)
    wheels = {path.name for path in tmp_path.glob("out/wheels/*")}
    assert wheels == {f"{name}-{version}-{tag}.whl" for name, version in chosen}

    lines = (tmp_path / "out/requirements.txt").read_text().splitlines()
    needs = [Requirement(line) for line in lines if line[0] != "#"]
    needs = [n for n in needs if not n.marker or n.marker.evaluate({"python_version": python})]
    numpy = [need.specifier for need in needs if need.name == "numpy"]
    assert next(v for v in ("99", "1.26") if all(v in each for each in numpy)) == versions[0]


def test_missing_wheels_leave_no_folder(tmp_path, index, capsys):
    assert package(tmp_path / "out", "--target", "linux-aarch64", "--wheels") == 1
    assert "no wheels for linux-aarch64" in capsys.readouterr().err
    assert package(tmp_path / "out", "--target", "linux-armv7", "--wheels") == 2
    assert "apt install" in capsys.readouterr().err
    assert package(tmp_path / "out", "--target", "linux-aarch64", "--wheels", "3.9") == 2
    assert "from 3.11 on" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [index]
