"""The version numbers that bundles, checkpoints and device reports carry."""

from typing import Any

from palm_runtime.bundle.migration import migrate
from palm_runtime.errors import DamagedError, VersionError

# The layout of the files and the keys of their tables.
FORMAT = 2
# The formulas that turn pixels into each graph's input. Weights fit only the formulas that they
# were trained on, so any change to those needs a new number.
FEATURES = 1


def version_of(table: dict[str, Any], key: str, newest: int) -> int:
    """`table[key]`, a version from 1 to `newest`. A later one raises a VersionError."""
    version = table.get(key)
    if type(version) is not int or version < 1:
        raise DamagedError(f"{key}: expected a version number, not {version!r:.20}")
    if version > newest:
        raise VersionError(
            f"it comes from a newer release of palmedge: its {key} version is {version!s:.20}, "
            f"and this release reads up to {newest}"
        )
    return version


def in_current_format(table: dict[str, Any], model_key: str) -> dict[str, Any]:
    """A bundle's manifest or a checkpoint's index, ready to parse. `format` stays as written.

    `model_key` is where `table` keeps its model table.
    """
    if version_of(table, "format", FORMAT) > 1:
        version_of(table, "features", FEATURES)
        return table
    model, recipe = table.get(model_key), table.get("recipe")
    if not (isinstance(model, dict) and isinstance(recipe, dict)):
        raise DamagedError(f"{model_key} or recipe is missing, or is not a table")
    model, recipe = migrate(model, recipe)
    return table | {"features": 1, model_key: model, "recipe": recipe}
