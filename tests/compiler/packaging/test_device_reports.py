"""Comparing the reports of several machines."""

import codecs
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from palm_compiler.cli import main
from palm_compiler.packaging import reports
from palm_compiler.packaging.reports import ReportError, compare_reports, edges_iou
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.cli import main as palm_run
from palm_runtime.cli.checking import mask_edges
from palm_runtime.device.report import Check, PhotoResult, Platform, Report
from palm_runtime.device.steps import Outcome

PLATFORM = Platform("Linux", "aarch64", "A53", 4, "3.11", "2", "5", "1", 1, ("CPU",))
LOST = {"valleys": None, "side": None, "mask": None, "score": 0.0}


@pytest.fixture(scope="module")
def bundle():
    return read_bundle()


def valleys(shift):
    """|AD| is 100, and B is `shift` off."""
    return (0.0, 0.0), (30.0, float(shift)), (60.0, 0.0), (100.0, 0.0)


def saved(path, bundle, changed=0, stage=None, **changes):
    """A report of 40 hands, the first `changed` of them with `changes`."""
    photos = [PhotoResult(f"{i}.jpg", str(i), 0.9, "left", valleys(0), (0, 100)) for i in range(40)]
    photos[:changed] = [replace(photo, **changes) for photo in photos[:changed]]
    check = Check((Outcome("graphs", stage, 2.0),), tuple(photos))
    Report(bundle.digest, PLATFORM, check).save(path)
    return path


@pytest.mark.parametrize(
    ("changed", "changes", "fault"),
    [
        (40, {"valleys": valleys(0.9)}, None),
        (3, {"valleys": valleys(1.1)}, "95th percentile is 0.0110"),
        (1, {"valleys": valleys(2.9)}, None),
        (1, {"valleys": valleys(3.1)}, "0.jpg: a valley is 0.0310 away"),
        (1, {"side": "right"}, "0.jpg: found or side differs"),
        (1, LOST, "0.jpg: found or side differs"),
        (20, {"mask": (1, 100)}, None),
        (40, {"mask": (2, 100)}, "mean IoU is 0.9800"),
        (1, {"mask": None}, "mean IoU is 0.9750"),
        (0, {"stage": "stage_2"}, "first differs at stage_2"),
    ],
)
def test_each_limit_holds_and_can_be_broken(bundle, tmp_path, changed, changes, fault):
    first = saved(tmp_path / "laptop.json", bundle)
    second = saved(tmp_path / "board.json", bundle, changed, **changes)
    text, passed = compare_reports([first, second], bundle)
    assert passed == (fault is None) == ("FAIL" not in text)
    assert (fault or "board") in text


@pytest.mark.parametrize(("score", "passes"), [(0.55, True), (0.65, False)])
def test_only_a_borderline_hand_may_be_lost(bundle, tmp_path, score, passes):
    paths = [
        saved(tmp_path / "a.json", bundle, 1, score=score),
        saved(tmp_path / "b.json", bundle, 1, **LOST),
    ]
    assert compare_reports(paths, bundle)[1] == compare_reports(paths[::-1], bundle)[1] == passes


def test_photos_without_a_hand_prove_nothing(bundle, tmp_path):
    paths = [saved(tmp_path / name, bundle, 40, **LOST) for name in ("a.json", "b.json")]
    text, passed = compare_reports(paths, bundle)
    assert not passed
    assert "no hand" in text


def test_other_photos_are_not_compared(bundle, tmp_path):
    paths = [saved(tmp_path / "a.json", bundle), saved(tmp_path / "b.json", bundle, 1, sha256="x")]
    with pytest.raises(ReportError, match=r"b\.json: its photos"):
        compare_reports(paths, bundle)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda data: data[:200], "not a report"),
        (lambda data: b"[" * 100_000, "not a report"),
        (lambda data: data.replace(b"[0, 100]", b"[100, 0]"), "rising"),
        (lambda data: data.replace(b"0.9", b"NaN"), "score"),
        (lambda data: data.replace(b'"bundle": "', b'"bundle": "0'), "another bundle"),
        (lambda data: data + b" " * reports.MAX_BYTES, "over 32 MB"),
    ],
)
def test_a_bad_report_is_refused_by_name(bundle, tmp_path, damage, named):
    path = saved(tmp_path / "r.json", bundle)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ReportError, match=rf"r\.json.*{named}"):
        compare_reports([path], bundle)


def test_a_report_saved_again_on_windows_reads_the_same(bundle, tmp_path):
    path = saved(tmp_path / "r.json", bundle)
    expected = compare_reports([path], bundle)
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    assert compare_reports([path], bundle) == expected


@given(arrays(bool, (2, 5, 6)))
def test_iou_from_edges_equals_iou_from_pixels(masks):
    union = masks.any(axis=0).sum()
    expected = masks.all(axis=0).sum() / union if union else 1
    assert edges_iou(*map(mask_edges, masks.astype(np.uint8))) == pytest.approx(expected)


def test_verify_shows_checks_and_timings_in_one_table(bundle, tmp_path, capsys):
    checked, timed = str(tmp_path / "checked.json"), str(tmp_path / "timed.json")
    assert palm_run(["check", "-o", checked]) == 0
    assert palm_run(["bench", "--calls", "2", "-o", timed]) == 0
    assert main(["verify", str(bundle.path), "--reports", checked, timed]) == 0
    header, _, *rows = [row for row in capsys.readouterr().out.split("\n") if row[:1] == "|"][-4:]
    assert "Golden" in header
    assert "Tracking ms" in header
    assert [row.split()[1] for row in rows] == ["checked", "timed"]
    failed = saved(tmp_path / "failed.json", bundle, stage="verify")
    assert main(["verify", str(bundle.path), "--reports", checked, str(failed)]) == 1
