"""The built-in bundle's short way in gives what the full reader gives."""

import io
import random
import zipfile

import pytest

from bundles import built_in
from palm_runtime import BundleError, PalmFinder
from palm_runtime.bundle import built_in as module
from palm_runtime.bundle import reader
from palm_runtime.bundle.built_in import built_in_model


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Returns a function that makes its bytes the built-in bundle."""
    built_in()  # is cached, and must be read before the swap
    path = tmp_path / "default.palm"
    monkeypatch.setattr(module, "PATH", str(path))
    monkeypatch.setattr(reader, "BUILT_IN", path)
    return path.write_bytes


def test_it_gives_the_model_that_the_full_reader_gives():
    assert built_in_model() == (built_in().spec, built_in().graphs)


def test_damage_never_changes_the_model(install):
    rng, data, refused = random.Random(0), built_in().path.read_bytes(), 0
    for _ in range(60):
        at = rng.randrange(rng.choice([60, len(data)]))
        rest = rng.choice([b"", bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]])
        install(data[:at] + rest)
        model = built_in_model()
        assert model in (None, (built_in().spec, built_in().graphs))
        refused += model is None
    assert refused > 30


def test_a_damaged_or_missing_file_is_named(install):
    with pytest.raises(BundleError, match=r"default\.palm: no such file"):
        PalmFinder()
    data = bytearray(built_in().path.read_bytes())
    data[len(data) // 2] ^= 1
    install(data)
    with pytest.raises(BundleError, match=r"default\.palm: truncated, damaged"):
        PalmFinder()


def test_a_bundle_that_another_program_zipped_still_opens(install):
    class Pipe(io.BytesIO):  # makes zipfile write each member's sizes after it
        def seek(self, *_):
            raise OSError

    with zipfile.ZipFile(pipe := Pipe(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in built_in().files.items():
            archive.writestr(name, data)
    install(pipe.getvalue())
    assert PalmFinder().spec == built_in().spec
