"""Keeps each finished training step on disk, so that an interrupted build goes on from there."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from palm_compiler import Say
from palm_compiler.model.checkpoint import CheckpointError, load_checkpoint, save_checkpoint
from palm_compiler.model.fitted import Checkpoint


class Steps:
    """The `steps` argument of `train`. `key` is JSON of all that the result depends on."""

    def __init__(self, folder: Path, key: Any, say: Say = print) -> None:
        self._folder, self._say = folder, say
        text = json.dumps([version("palmedge"), key], sort_keys=True)
        self._key = hashlib.sha256(text.encode()).hexdigest()[:16]

    def __call__(self, name: str, fit: Callable[[], Checkpoint]) -> Checkpoint:
        file = self._folder / f"{name}-{self._key}.step"
        with suppress(CheckpointError):  # missing or damaged, so it is fitted
            stored = load_checkpoint(file)
            self._say(f"Resuming: the {name} comes from the interrupted build.")
            return stored
        save_checkpoint(fit(), file)
        # Saving rounds the arrays. Going on from the file makes a resumed build the same build.
        return load_checkpoint(file)

    def clear(self) -> None:
        """Delete the steps, those of other keys too, once the checkpoint is safe."""
        with suppress(OSError):
            for file in self._folder.glob("*.step"):
                file.unlink()
            self._folder.rmdir()
