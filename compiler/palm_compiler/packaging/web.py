"""Writes the static site that runs a bundle in a browser, and serves it on this machine."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from pathlib import Path
from typing import Any

import onnx

from palm_compiler.packaging.folder import model_card, new_folder, write_files
from palm_compiler.packaging.onnxruntime_web import runtime_files
from palm_compiler.standalone.export import export
from palm_compiler.standalone.options import Options
from palm_runtime.bundle.reader import Bundle
from palm_runtime.errors import OptionError

# Half a second at 30 Hz: people see the ring fill, and a new camera's exposure settles.
STEADY_FRAMES = 15


def write_site(
    bundle: Bundle, out: Path, onnxruntime_web: Path | None = None, choices: Options | None = None
) -> None:
    """Write the page, its module and `bundle`'s models into `out`, which must be new or empty.

    `onnxruntime_web` is the folder of that npm package. Without it, npm fetches the package.
    `choices` are the export's options; the site sets their `pixels` and `stream` itself.
    """
    with new_folder(out) as draft:
        files = page_files(onnxruntime_web)
        for name, options in site_models(choices or Options()).items():
            model = export(bundle, options)
            files |= {f"{name}.onnx": model, f"{name}.json": metadata_file(model)}
        if card := model_card(bundle):
            files["MODEL.md"] = card
        write_files(draft, files)


def site_models(choices: Options) -> dict[str, Options]:
    """The options of the model for photos and of the one for the camera, by name."""
    rgba, steady = replace(choices, pixels="rgba"), choices.steady_frames
    return {
        "still": replace(rgba, stream=False, steady_frames=None, side=None),
        "stream": replace(
            rgba, stream=True, steady_frames=STEADY_FRAMES if steady is None else steady
        ),
    }


def page_files(onnxruntime_web: Path | None) -> dict[str, bytes]:
    """All of a site but its models, by path."""
    site = resources.files("palm_compiler.targets") / "web" / "site"
    files = {path.name: path.read_bytes() for path in site.iterdir()}
    return files | {f"onnxruntime/{k}": data for k, data in runtime_files(onnxruntime_web).items()}


def metadata_file(model: bytes) -> bytes:
    """An exported model's metadata as JSON, since onnxruntime-web cannot read it from the model."""
    entries = onnx.load_from_string(model).metadata_props
    return json.dumps({entry.key: entry.value for entry in entries}, indent=1).encode()


class _Handler(SimpleHTTPRequestHandler):
    # Windows' registry may call .js plain text, and browsers run no module of that type.
    extensions_map = {".js": "text/javascript", ".wasm": "application/wasm"}  # noqa: RUF012

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # the next site on this port may differ
        super().end_headers()

    def handle(self) -> None:
        with suppress(ConnectionError):  # a tab was closed during a download
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing."""


def open_server(folder: Path, port: int) -> ThreadingHTTPServer:
    """A server of `folder` that only this machine can reach. Port 0 is any free one."""
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), partial(_Handler, directory=str(folder)))
    except (OSError, OverflowError) as error:
        reason = getattr(error, "strerror", None) or "ports go from 0 to 65535"
        raise OptionError(f"--serve: cannot use port {port} ({reason}); name another") from error


def serve(folder: Path, port: int, say: Callable[[str], None]) -> None:
    """Serve `folder` on localhost until Ctrl-C, and `say` its address."""
    with open_server(folder, port) as server, suppress(KeyboardInterrupt):
        say(f"Open http://localhost:{server.server_port}/ in a browser. Ctrl-C stops the server.")
        server.serve_forever()
