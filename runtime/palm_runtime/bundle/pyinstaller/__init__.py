"""Tells PyInstaller, through its `pyinstaller40` entry point, where this package's hook is."""

from pathlib import Path


def hook_dirs() -> list[str]:
    return [str(Path(__file__).parent)]
