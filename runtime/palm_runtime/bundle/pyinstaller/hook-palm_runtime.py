"""What PyInstaller cannot see in the imports: the built-in bundle, and modules loaded by name."""

from pathlib import Path

from palm_runtime.bundle.reader import BUILT_IN

_PACKAGE = Path(__file__).parents[2]
_MODULES = (path.relative_to(_PACKAGE).with_suffix("").parts for path in _PACKAGE.rglob("*.py"))

# The model card carries the credits that the training data asks for.
datas = [(str(path), "palm_runtime/models") for path in [BUILT_IN, *BUILT_IN.parent.glob("*.md")]]
hiddenimports = ["palm_runtime.models"] + [
    ".".join(("palm_runtime", *parts))
    for parts in _MODULES
    if "pyinstaller" not in parts and not parts[-1].startswith("__")
]
