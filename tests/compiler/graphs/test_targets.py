import re
from dataclasses import replace

import pytest

from bundles import built_in
from palm_compiler.graphs.target import load_target, profiles, target_faults
from palm_runtime.errors import OptionError

DEVICES = ["linux-x86_64", "linux-aarch64", "linux-armv7", "android-arm64"]
PROFILE = profiles()["portable"].read_text()


@pytest.mark.parametrize("name", DEVICES)
def test_the_built_in_bundle_suits_every_device(name):
    target, portable = load_target(name), load_target()
    assert target.name == name
    assert target_faults(built_in(), target) == []
    assert all(limit <= getattr(target.budget, key) for key, limit in vars(portable.budget).items())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"opset": 11}, "stops at 8 and 11"),
        ({"ir_version": 7}, "stops at 7 and 13"),
        ({"operators": ("MatMul", "Add", "Cast", "Mul")}, "search uses .*Conv"),
    ],
)
def test_a_bundle_past_a_targets_limits_has_faults(changes, words):
    assert re.search(words, target_faults(built_in(), replace(load_target(), **changes))[0])


def test_a_profile_as_windows_saves_it(tmp_path):
    (tmp_path / "Mine.TOML").write_text(PROFILE, "utf-8-sig", newline="\r\n")
    assert load_target(tmp_path / "Mine.TOML") == load_target()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (PROFILE.replace("precision", "precison").encode(), "did you mean 'precision'"),
        (PROFILE.replace("located", "locate").encode(), "'budget.locate'; did you mean 'located'"),
        (PROFILE.replace('"int8"', '"in8"').encode(), "did you mean 'int8'"),
        (PROFILE.replace("MatMul", "Matmul").encode(), "did you mean 'MatMul'"),
        (PROFILE.replace("opset = 13", "opset = 21").encode(), "needs at least 10"),
        (PROFILE.replace("0.001", "0,001").encode(), "not valid TOML.*line"),
        (PROFILE.replace("opset = ", "opset =\xa0").encode(), r"opset =\\xa013"),
        (PROFILE.encode("utf-16"), "save it as UTF-8"),
        (b"a = " + b"[\n" * 9000, "nested too deeply"),
        (b"a" + b".a" * 30_000 + b" = 1", "line 1 is"),
        (b"#" * 100_000, "over the limit"),
        (b"", "missing key"),
    ],
    ids=range(12),
)
def test_a_bad_profile_is_named_with_its_cause(tmp_path, data, words):
    (tmp_path / "mine.toml").write_bytes(data)
    with pytest.raises(OptionError, match=rf"mine\.toml: .*{words}"):
        load_target(tmp_path / "mine.toml")


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(OptionError, match="did you mean 'linux-armv7'"):
        load_target("linux-arm7")
