"""Runs a folder of raw frames through palmedge.js in Chromium, and prints a line for each.

    run_in_browser.py FOLDER

docs/emulation.md describes the folder and the lines.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

from palm_compiler.packaging.folder import write_files
from palm_compiler.packaging.web import metadata_file, open_server, page_files

WEB = Path(__file__).resolve().parent
ONNXRUNTIME_WEB = WEB / "node_modules/onnxruntime-web"
TOOLS_MISSING = 77


def has_tools() -> bool:
    browser = os.environ.get("CHROMIUM", "chromium")
    return bool(shutil.which("node") and shutil.which(browser) and ONNXRUNTIME_WEB.exists())


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """Serve `folder` from a thread, and yield its address."""
    with open_server(folder, 0) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def frames_site(folder: Path) -> Iterator[str]:
    """Serve the module with the folder's model and frames, and yield the address."""
    with tempfile.TemporaryDirectory() as scratch:
        site, metadata = Path(scratch), metadata_file((folder / "model.onnx").read_bytes())
        write_files(site, page_files(ONNXRUNTIME_WEB) | {"model.json": metadata})
        for path in folder.iterdir():
            (site / path.name).symlink_to(path.resolve())
        (site / "index.html").write_text("<!doctype html>")
        with serving(site) as address:
            yield address


def main(arguments: Sequence[str]) -> int:
    if not has_tools():
        print("Node.js, Chromium or node_modules is missing: run .ci/web", file=sys.stderr)
        return TOOLS_MISSING
    with frames_site(Path(arguments[0])) as address:
        return subprocess.call(["node", WEB / "tests/run_frames.js", address])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
