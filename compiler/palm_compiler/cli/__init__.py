"""`palm-compile`: one module a command, imported only when it is called."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec

from palm_runtime.cli import dispatch

COMMANDS = {
    "build": "train a model or take a checkpoint, and compile it into a bundle",
    "eval": "measure a bundle's accuracy on labelled photos",
    "verify": "check a bundle against its target, golden cases and checkpoint",
    "inspect": "show what a bundle holds",
    "export": "write the whole pipeline as one ONNX file, for any language",
    "package": "write a folder to copy to a device",
    "label": "write draft labels for a folder of photos",
    "draw": "write a data set of drawn hands",
}
EXTRA = (
    "matplotlib",
    "onnx",
    "pycocotools",
    "scipy",
    "skl2onnx",
    "sklearn",
    "spox",
    "threadpoolctl",
    "tqdm",
)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 a check failed or some input was unreadable, 2 wrong usage."""
    argv = list(sys.argv[1:] if argv is None else argv)
    missing = [module for module in EXTRA if find_spec(module) is None]
    if missing and argv != ["--version"]:
        print(
            f"palm-compile: {', '.join(missing)} not installed. Install the compile extra: "
            "in palmedge's checkout, run pip install '.[compile]'",
            file=sys.stderr,
        )
        return 1
    return dispatch("palm-compile", __name__, COMMANDS, argv)
