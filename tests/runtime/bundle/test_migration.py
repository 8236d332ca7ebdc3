"""Released files keep their results, and newer ones say that they are newer."""

import json
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pytest

from bundles import built_in, resealed, with_json
from palm_compiler.cli import main as palm_compile
from palm_compiler.data.drawn import write_drawn_set
from palm_compiler.model.archive import pack
from palm_compiler.model.checkpoint import CheckpointError, load_checkpoint
from palm_compiler.packaging.reports import ReportError, read_report
from palm_runtime import PalmFinder
from palm_runtime.archive import DamagedError, VersionError
from palm_runtime.bundle.migration import migrate
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.bundle.versions import FEATURES, FORMAT
from palm_runtime.cli import main as palm_run

OLD = Path(__file__).parents[2] / "fixtures/format-1"
BUNDLE, CHECKPOINT = OLD / "small.palm", OLD / "small.ckpt"
RESULTS = json.loads((OLD / "results.json").read_text())
RECORD = runpy.run_path(str(OLD / "record.py"))
VIEWS = RECORD["views"]()


def run(main, *arguments):
    return main([*map(str, arguments)])


def assert_as_released(found, expected):
    """The limits allow for another processor's or OpenCV's rounding."""
    assert (found["problems"], found["side"]) == (expected["problems"], expected["side"])
    assert found.keys() == expected.keys()
    assert found["score"] == pytest.approx(expected["score"], abs=0.01)
    if "valleys" in expected:
        span = np.hypot(*np.subtract(expected["valleys"][0], expected["valleys"][3]))
        for key in ("valleys", "roi_corners"):
            np.testing.assert_allclose(found[key], expected[key], atol=0.005 * span)
        for key in ("roi", "mask"):
            assert np.abs(np.subtract(found[key], expected[key])).mean() < 1, key


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    path = tmp_path_factory.mktemp("rebuilt") / "small.palm"
    assert run(palm_compile, "build", "--from", CHECKPOINT, "-o", path) == 0
    return path


@pytest.mark.parametrize("view", RESULTS)
def test_a_format_1_bundle_gives_the_results_that_it_gave(view):
    assert_as_released(RECORD["result"](PalmFinder(BUNDLE), VIEWS[view]), RESULTS[view])


@pytest.mark.parametrize("view", RESULTS)
def test_a_format_1_checkpoint_compiles_to_the_results_that_it_gave(rebuilt, view):
    assert_as_released(RECORD["result"](PalmFinder(rebuilt), VIEWS[view]), RESULTS[view])


def test_bundles_and_checkpoints_migrate_alike(rebuilt):
    old, new = read_bundle(BUNDLE).manifest, read_bundle(rebuilt).manifest
    assert (old.format, new.format) == (1, FORMAT)
    assert (old.model, old.recipe) == (new.model, new.recipe)
    assert old.recipe["roi_geometry"] == old.model.roi_geometry == "valleys"


def test_every_command_takes_format_1_files(tmp_path, capsys):
    photos = ["--photos", OLD / "palm.jpg", OLD / "back.jpg"]
    assert run(palm_run, "check", BUNDLE, *photos, "-o", tmp_path / "now.json") == 0
    assert run(palm_run, "bench", BUNDLE, "--calls", 1) == 0
    reports = ["--reports", OLD / "check.json", OLD / "bench.json", tmp_path / "now.json"]
    assert run(palm_compile, "verify", BUNDLE, "--from", CHECKPOINT, *reports) == 0
    assert run(palm_compile, "inspect", BUNDLE) == 0
    assert "format 1," in capsys.readouterr().out
    assert json.loads((tmp_path / "now.json").read_text())["format"] == FORMAT


def test_a_format_1_checkpoint_can_be_adapted(tmp_path):
    write_drawn_set(tmp_path / "drawn", 15)
    arguments = ["--start-from", CHECKPOINT, "--data", tmp_path / "drawn"]
    assert run(palm_compile, "build", *arguments, "-o", tmp_path / "new.palm") == 0
    assert read_bundle(tmp_path / "new.palm").spec.roi_geometry == "valleys"
    assert PalmFinder(tmp_path / "new.palm").find(VIEWS["palm"]).found


@pytest.mark.parametrize(
    "newer", [{"format": FORMAT + 1}, {"format": FORMAT, "features": FEATURES + 1}]
)
def test_a_newer_bundle_or_checkpoint_says_so(tmp_path, newer):
    table = newer | {"unheard of": 1}
    with pytest.raises(VersionError, match=r"newer release.*Upgrade palmedge"):
        read_bundle(resealed(tmp_path / "new.palm", with_json(lambda t: t.update(table))))
    (tmp_path / "new.ckpt").write_bytes(pack({"checkpoint.json": json.dumps(table).encode()}))
    with pytest.raises(CheckpointError, match=r"newer release.*Upgrade palmedge"):
        load_checkpoint(tmp_path / "new.ckpt")


def test_a_newer_report_says_so(tmp_path):
    (tmp_path / "new.json").write_text(json.dumps({"format": FORMAT + 1, "unheard of": 1}))
    with pytest.raises(ReportError, match=r"newer release.*Upgrade palmedge"):
        read_report(tmp_path / "new.json", built_in())


@pytest.mark.parametrize("version", [0, True, "2", 1.5, None])
def test_a_version_that_is_no_number_is_damage(tmp_path, version):
    with pytest.raises(DamagedError, match="expected a version number"):
        read_bundle(resealed(tmp_path / "bad.palm", with_json(lambda t: t.update(format=version))))


def test_users_may_add_metadata_and_members(tmp_path):
    mine = {"site": "gate 3", "cameras": [1, 2]}
    changes = with_json(lambda table: table.update(metadata=mine)) | {"user/LICENCE": b"ours"}
    bundle = read_bundle(resealed(tmp_path / "mine.palm", changes))
    assert (bundle.manifest.metadata, bundle.files["user/LICENCE"]) == (mine, b"ours")


def test_the_migration_leaves_no_setting_to_today_s_defaults():
    stored = json.loads(zipfile.ZipFile(BUNDLE).read("manifest.json"))
    model, spec = migrate(stored["model"], stored["recipe"])[0], read_bundle(BUNDLE).spec
    for part in "search", "judge", "quality", "roi", "mask", "segmenter":
        assert model[part].keys() == vars(getattr(spec, part)).keys(), part
