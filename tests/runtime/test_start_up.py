"""What a new process is spared on its way to a first result."""

import subprocess
import sys
from pathlib import Path

import pytest

import palm_runtime

PHOTO = Path(__file__).parents[2] / "examples/hand.jpg"
UNNEEDED = {
    *("difflib", "hashlib", "pathlib", "zipfile"),
    *(f"PIL.{name}ImagePlugin" for name in ("Bmp", "Gif", "Png", "Tiff", "WebP")),
    *(f"palm_runtime.{name}" for name in ("archive", "cli", "device", "files", "stream")),
    *(f"palm_runtime.{name}" for name in ("bundle.graph_check", "mask.guided", "palm.draw")),
}
# The libraries' own imports are forgotten first, since they would hide ours.
PROGRAM = """
import sys, cv2, onnxruntime, PIL.JpegImagePlugin
for name in sys.argv[2:]:
    sys.modules.pop(name, None)
from palm_runtime import PalmFinder
assert PalmFinder().find(sys.argv[1]).usable
print(*sys.modules)
"""


def test_find_imports_nothing_that_it_does_not_need():
    loaded = subprocess.check_output([sys.executable, "-c", PROGRAM, PHOTO, *UNNEEDED], text=True)
    assert not UNNEEDED.intersection(loaded.split())


def test_palm_run_find_spares_itself_the_checks_of_a_foreign_bundle():
    program = "import sys, palm_runtime.cli; palm_runtime.cli.main(); print(*sys.modules)"
    shown = subprocess.check_output([sys.executable, "-c", program, "find", PHOTO], text=True)
    assert "palm, usable" in shown
    assert not {"palm_runtime.bundle.reader", "palm_runtime.stream"}.intersection(shown.split())


def test_names_that_are_imported_on_first_use_are_like_the_others():
    assert set(palm_runtime.__all__) <= set(dir(palm_runtime))
    names = [name for name in palm_runtime.__all__ if name != "__version__"]
    assert [getattr(palm_runtime, name).__name__ for name in names] == names
    with pytest.raises(AttributeError, match="Trakcer"):
        _ = palm_runtime.Trakcer
