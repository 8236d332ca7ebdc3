import io
import json
import random
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest

from bundles import built_in, resealed, with_graph, with_json, with_weights
from palm_compiler.data.drawn import draw_hand
from palm_compiler.graphs.building import make_graph, node
from palm_compiler.model.archive import pack
from palm_runtime import PalmFinder
from palm_runtime.archive import DamagedError, TooLargeError, VersionError
from palm_runtime.bundle.graph_check import OPERATORS
from palm_runtime.bundle.reader import BUILT_IN, MANIFEST, MAX_BYTES, SUMS, read_bundle
from palm_runtime.device.golden import GOLDEN, read_golden
from palm_runtime.errors import BundleError, OptionError

ROOT = Path(__file__).parents[3]
STAGE = "graphs/stage_0.onnx"


def refused(path, kind, words):
    tracemalloc.start()
    try:
        with pytest.raises(kind, match=words) as caught:
            read_bundle(path)
        assert tracemalloc.get_traced_memory()[1] < 3 * MAX_BYTES
    finally:
        tracemalloc.stop()
    assert str(path) in str(caught.value)


def stage(nodes, weights):
    model = make_graph(built_in().spec.graphs()["stage_0"], nodes, weights)
    return {STAGE: model.SerializeToString()}


def matrix():
    (_, rows), (_, columns) = built_in().spec.graphs()["stage_0"]
    return np.ones((rows, columns))


def external(model):
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights.bin")
    model.graph.initializer[0].ClearField("raw_data")


def outer_product():
    nodes = [node("Mul", ["tall", "wide"], "huge"), node("MatMul", ["features", "w"], "output")]
    return stage(nodes, {"tall": np.ones((40_000, 1)), "wide": np.ones(40_000), "w": matrix()})


def wide_activation():
    nodes = [node("Mul", ["features", "deep"], "huge"), node("MatMul", ["features", "w"], "output")]
    return stage(nodes, {"deep": np.ones((1000, 1, 1)), "w": matrix()})


def fixed_batch():
    nodes = [node("MatMul", ["features", "w"], "product"), node("Add", ["product", "b"], "output")]
    return stage(nodes, {"w": matrix(), "b": matrix()[:64]})


def narrower_window(table):
    table["model"]["search"]["window"] -= 1


RESEALED = {
    "newer": (lambda: with_json(lambda t: t.update(format=3, new=1)), VersionError, "newer"),
    "no manifest": (lambda: {MANIFEST: None}, DamagedError, "no manifest.json"),
    "not JSON": (lambda: {MANIFEST: b"{"}, DamagedError, "not valid JSON"),
    "deep JSON": (lambda: {MANIFEST: b"[" * 100_000}, DamagedError, "not valid JSON"),
    "long JSON": (lambda: {MANIFEST: b" " * 10**6}, TooLargeError, "manifest.json"),
    "unknown key": (lambda: with_json(lambda t: t.update(modle=1)), DamagedError, "mean 'model'"),
    "no graph": (lambda: {STAGE: None}, DamagedError, "no graphs/stage_0"),
    "another graph": (lambda: {STAGE: built_in().graphs["search"]}, DamagedError, "input"),
    "cut graph": (lambda: {STAGE: built_in().files[STAGE][:999]}, DamagedError, "truncated"),
    "external data": (lambda: with_graph("stage_0", external), DamagedError, "external data"),
    "operator": (lambda: stage([node("Loop", ["features"], "output")], {}), DamagedError, "Loop"),
    "output shape": (
        lambda: stage([node("Exp", ["features"], "output")], {}),
        DamagedError,
        "needs",
    ),
    "fixed batch": (fixed_batch, DamagedError, "stage_0"),
    "window": (lambda: with_json(narrower_window), DamagedError, "search.window"),
    "NaN": (
        lambda: with_weights("stage_0", lambda w: w.fill(np.nan), "bias"),
        DamagedError,
        "finite",
    ),
    "1e30": (lambda: with_weights("stage_0", lambda w: w.fill(1e30), "bias"), DamagedError, "over"),
    "1e30 mask": (lambda: with_weights("mask_0", lambda w: w.fill(1e30)), DamagedError, "over"),
    "folded constants": (outer_product, TooLargeError, "weights expand"),
    "activations": (wide_activation, TooLargeError, "computes over"),
    "many files": (lambda: {str(i): b"" for i in range(300)}, TooLargeError, "256 files"),
    "inflates": (lambda: {"padding": bytes(MAX_BYTES)}, TooLargeError, "unpacks"),
}


@pytest.mark.parametrize("fault", RESEALED)
def test_a_bad_bundle_with_right_checksums_gets_a_named_error(tmp_path, fault):
    changes, kind, words = RESEALED[fault]
    refused(resealed(tmp_path / "bad.palm", changes()), kind, words)


@pytest.mark.parametrize("name", [MANIFEST, STAGE, GOLDEN, "extra"])
def test_an_altered_member_is_named(tmp_path, name):
    files = built_in().files
    (tmp_path / "bad.palm").write_bytes(pack(files | {name: files.get(name, b"") + b" "}))
    refused(tmp_path / "bad.palm", DamagedError, f"{name}' was altered")


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_truncated_bundle_is_refused(tmp_path, share):
    (tmp_path / "cut.palm").write_bytes(BUILT_IN.read_bytes()[: int(share * built_in().size)])
    refused(tmp_path / "cut.palm", DamagedError, "truncated")


def test_paths_that_are_not_bundles(tmp_path):
    with (tmp_path / "huge.palm").open("wb") as file:
        file.truncate(1 << 32)
    refused(tmp_path / "huge.palm", TooLargeError, "over the limit")
    refused(tmp_path / "absent.palm", BundleError, "no such file")
    refused(tmp_path, BundleError, "not a file")
    refused(BUILT_IN.with_suffix(".ckpt"), DamagedError, "no manifest.json")
    with pytest.raises(OptionError, match="path"):
        read_bundle(BUILT_IN.read_bytes())


def test_a_member_is_not_inflated_past_its_declared_size(tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, bytes(4 * MAX_BYTES))
        archive.getinfo(MANIFEST).file_size = 10
    (tmp_path / "bad.palm").write_bytes(buffer.getvalue())
    refused(tmp_path / "bad.palm", DamagedError, "CRC")


def test_any_zip_program_may_repack_a_bundle(tmp_path):
    with zipfile.ZipFile(tmp_path / "手 again.palm", "w") as archive:
        archive.mkdir("graphs")
        for name, data in reversed(built_in().files.items()):
            archive.writestr(name, data)
    assert read_bundle(tmp_path / "手 again.palm").digest == built_in().digest


def near_an_end(rng, data):
    """A damaged copy. Zip and ONNX files keep their structure at the two ends."""
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        data[rng.randrange(-min(1500, len(data)), min(400, len(data)))] = rng.randrange(256)
    return bytes(data)


def test_fuzzed_files_are_refused_or_unchanged(tmp_path):
    rng, data, errors = random.Random(0), BUILT_IN.read_bytes(), 0
    for _ in range(200):
        (tmp_path / "fuzzed.palm").write_bytes(near_an_end(rng, data))
        try:
            assert read_bundle(tmp_path / "fuzzed.palm").files == built_in().files
        except BundleError:
            errors += 1
    assert errors > 100


def leaves(table):
    """Every (container, key) of parsed JSON; of a list, only the first item."""
    for key in table if isinstance(table, dict) else range(min(len(table), 1)):
        yield table, key
        if isinstance(table[key], dict | list):
            yield from leaves(table[key])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # damaged weights may overflow
def test_fuzzed_contents_with_right_checksums_are_refused_or_run(tmp_path):
    rng, image, ran = random.Random(0), draw_hand(0, (160, 120))[0], 0
    values = [None, True, -1, 0, 1, 2, 4, 0.5, 1e9, float("nan"), "x", [], [[]], {}]

    def edit(table):
        container, key = rng.choice(list(leaves(table["model"])))
        container[key] = rng.choice(values)

    for trial in range(120):
        name = rng.choice([name for name in built_in().files if name.endswith(".onnx")])
        changes = with_json(edit) if trial % 2 else {name: near_an_end(rng, built_in().files[name])}
        with suppress(BundleError):
            PalmFinder(resealed(tmp_path / "fuzzed.palm", changes)).find(image, mask=True)
            ran += 1
    assert 0 < ran < 90


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table["probes"].pop("stage_0"),
        lambda table: table["probes"]["stage_0"].update(centre=[]),
        lambda table: table["cases"][0].update(picture="../outside.jpg"),
        lambda table: table["cases"][0]["start"].pop(),
        lambda table: table["cases"].clear(),
        lambda table: table["scenes"].clear(),
        lambda table: table["scenes"][0]["views"][0].update(picture="manifest.json"),
        lambda table: table["scenes"][0]["views"][0].update(side=100_000),
    ],
)
def test_golden_cases_must_fit_the_bundle(tmp_path, edit):
    bundle = read_bundle(resealed(tmp_path / "bad.palm", with_json(edit, GOLDEN)))
    with pytest.raises(DamagedError, match=GOLDEN):
        read_golden(bundle)


def test_the_format_page_names_every_key_graph_and_tensor():
    page = (ROOT / "docs/bundle-format.md").read_text()
    manifest, golden = (json.loads(built_in().files[name]) for name in (MANIFEST, GOLDEN))
    manifest["recipe"] = None  # its keys have their own page
    golden["probes"] = list(golden["probes"].values())
    keys = {key for table in (manifest, golden) for _, key in leaves(table) if isinstance(key, str)}
    graphs = {name.rstrip("0123456789") + "N" * name[-1].isdigit() for name in built_in().graphs}
    names = keys | graphs | {"features", "output", MANIFEST, SUMS, GOLDEN, *OPERATORS}
    assert [name for name in sorted(names) if f"`{name}`" not in page] == []
