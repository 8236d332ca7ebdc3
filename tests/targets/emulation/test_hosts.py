"""The comparison of a host with Python must catch the mistakes that a host can make."""

import sys
from pathlib import Path

import pytest

from bundles import built_in
from host_lines import Expected, compare
from hosts import Host, run_host, write_frames
from palm_compiler.standalone.options import Options

ROOT = Path(__file__).parents[3]
LINES = "a 1 1 0 12 0.9 0.8 120 200 300 250 200 300 200 350 250\nb 0 0 -1 0 0 0 0 0 0 0 0 0 0 0 0"


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("a 1 1 0", "a 1 1 1", "found or side differs"),
        ("200 300 250", "210 300 250", "the valleys' worst"),
        ("200 300 250", "203 300 250", "95th percentile"),
        ("120", "90", "the ROI's mean"),
        ("0.8", "nan", "the quality"),
        ("b 0", "c 0", "no line"),
        (" 350 250", "", "no line"),
    ],
)
def test_a_wrong_line_is_a_fault(old, new, fault):
    assert not compare(Expected(LINES), f"a host's own chatter\n{LINES}\n").faults
    assert fault in " ".join(compare(Expected(LINES), LINES.replace(old, new)).faults)


def test_wrong_hints_are_a_fault():
    wrong = LINES.replace(" 12 ", " 11 ").replace("-1 0", "-1 1")
    assert "the hint differs" in " ".join(compare(Expected(LINES), wrong).faults)


def test_a_host_passes_fails_or_is_skipped(tmp_path):
    folder = tmp_path / "frames"
    expected = write_frames(folder, built_in(), Options("yuv"), [ROOT / "examples/hand.jpg"] * 3)
    for command, result in (
        ([str(ROOT / "targets/emulation/run_frames.py")], "pass"),
        (["-c", "raise SystemExit(77)"], "skipped"),
        (["-c", "raise SystemExit(3)"], "FAIL"),
        (["-c", "pass"], "FAIL"),
    ):
        row = run_host(Host("host", "yuv", [sys.executable, *command]), False, folder, expected)
        assert (row.cells["Result"], bool(row.faults)) == (result, result == "FAIL")


def test_a_clips_limit_still_catches_a_dropped_state_and_a_late_frame(tmp_path):
    folder = tmp_path / "frames"
    expected = write_frames(folder, built_in(), Options("grey", stream=True), [])
    script = (ROOT / "targets/emulation/run_frames.py").read_text()
    forgetful = script.replace('= outputs["next_state"]', '= outputs["next_state"] * 0')
    assert forgetful != script
    host = Host("host", "grey", [sys.executable, "-c", forgetful])
    assert "the hint differs" in " ".join(run_host(host, True, folder, expected).faults)
    names, results = zip(*(line.split(" ", 1) for line in expected.lines.split("\n")), strict=True)
    late = "\n".join(map(" ".join, zip(names, (results[0], *results), strict=False)))
    assert "the valleys' worst" in " ".join(compare(expected, late).faults)
