import pytest

from palm_compiler.packaging.folder import new_folder, write_files
from palm_runtime.files import WriteError


def test_a_folder_that_fills_meanwhile_is_kept_and_the_draft_goes(tmp_path):
    with pytest.raises(WriteError), new_folder(tmp_path / "out") as draft:
        write_files(draft, {"a/ours": b"1"})
        write_files(tmp_path / "out", {"theirs": b"2"})
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["out", "theirs"]
