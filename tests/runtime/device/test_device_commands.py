"""`palm-run check` and `palm-run bench`."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from bundles import resealed, with_json
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.cli import main
from palm_runtime.device.bench import bench
from palm_runtime.device.golden import GOLDEN
from palm_runtime.engine import OnnxEngine

HAND = Path(__file__).parents[3] / "examples/hand.jpg"


def test_check_passes_and_reports_the_platform(tmp_path, capsys):
    assert main(["check", "--threads", "2", "-o", str(tmp_path / "r.json")]) == 0
    assert capsys.readouterr().out.endswith("\npass\n")
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["bundle"] == read_bundle().digest
    assert report["platform"]["onnxruntime"] == onnxruntime.__version__
    assert report["platform"]["numpy"] == np.__version__
    assert report["platform"]["threads"] == 2
    assert {case["stage"] for case in report["check"]["golden"]} == {None}


def test_check_fails_at_the_first_stage_that_differs(tmp_path, capsys):
    def shift(golden):
        for step in golden["cases"][0]["steps"]:
            if step["name"] in ("stage_1", "valleys"):
                step["values"] = [value + 2 * step["tolerance"] for value in step["values"]]

    assert main(["check", str(resealed(tmp_path / "other.palm", with_json(shift, GOLDEN)))]) == 1
    output = capsys.readouterr().out
    assert "first differs at stage_1," in output
    assert output.endswith("\nFAIL\n")


def test_check_records_what_find_returns(finder, tmp_path):
    assert main(["check", "--photos", str(HAND), "-o", str(tmp_path / "r.json")]) == 0
    [photo] = json.loads((tmp_path / "r.json").read_text())["check"]["photos"]
    palm = finder.find(HAND, mask=True)
    np.testing.assert_allclose(photo["valleys"], palm.valleys, atol=1e-3)
    assert photo["side"] == palm.side
    switches = np.bincount(photo["mask"], minlength=palm.mask.size + 1)[:-1]
    assert np.array_equal(switches.cumsum() % 2 * 255, palm.mask.ravel())


def test_an_unreadable_photo_leaves_no_report_with_a_gap(tmp_path, capsys):
    shutil.copy(HAND, tmp_path)
    (tmp_path / "cut.jpg").write_bytes(HAND.read_bytes()[:20])
    assert main(["check", "--photos", str(tmp_path), "-o", str(tmp_path / "r.json")]) == 1
    assert "cut.jpg" in capsys.readouterr().err
    assert not (tmp_path / "r.json").exists()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["check", "--provider", "NoSuchExecutionProvider"], "CPUExecutionProvider"),
        (["bench", "--provider", "NoSuchExecutionProvider"], "CPUExecutionProvider"),
        (["check", "--threads", "0"], "threads"),
        (["check", "--photos", "a.jpg"], "-o"),
        (["bench", "--calls", "0"], "calls"),
    ],
)
def test_wrong_usage_is_an_error(arguments, named, capsys):
    assert main(arguments) == 2
    assert named in capsys.readouterr().err


def test_bench_times_four_scenes_that_are_what_they_claim(tmp_path, capsys):
    assert main(["bench", "--calls", "8", "-o", str(tmp_path / "r.json")]) == 0
    scenes = json.loads((tmp_path / "r.json").read_text())["bench"]["scenes"]
    found = {name: scene["found"] for name, scene in scenes.items()}
    assert found == {"still": 1, "tracking": 1, "empty": 0, "mask": 1}
    assert "search" in scenes["still"]["stages"]
    assert "search" not in scenes["tracking"]["stages"]
    assert any(stage.startswith("mask") for stage in scenes["mask"]["stages"])
    latencies, stages = capsys.readouterr().out.split("features + graph\n")
    assert "p99" in latencies
    assert len(set(map(len, stages.splitlines()))) == 1  # the columns line up


def test_bench_charges_a_graph_s_time_to_that_graph(monkeypatch):
    seconds, run = [0], OnnxEngine.run

    def slow_verifier(engine, name, features):
        seconds[0] += name == "verify"
        return run(engine, name, features)

    monkeypatch.setattr(OnnxEngine, "run", slow_verifier)
    still = bench(None, HAND, calls=2, clock=lambda: seconds[0]).bench.scenes["still"]
    assert still.p50 >= 1000
    assert still.stages["verify"] == (0, still.p50)
    assert sum(itertools.chain(*still.stages.values())) == still.p50
