"""Writes a Gradle library module: the exported model, and the Kotlin that passes pixels to it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import resources
from pathlib import Path
from xml.sax.saxutils import escape

from palm_compiler.packaging.android_golden import golden_files
from palm_compiler.packaging.android_planes import planes_model
from palm_compiler.packaging.folder import model_card, new_folder, write_files
from palm_compiler.packaging.operators import required_operators
from palm_compiler.standalone.check import check_exported
from palm_compiler.standalone.export import export
from palm_compiler.standalone.model import ExportedModel
from palm_compiler.standalone.options import Options
from palm_runtime.bundle.reader import Bundle
from palm_runtime.errors import BundleError

TEMPLATE = Path(str(resources.files("palm_compiler.targets"))) / "android" / "module"
_KOTLIN, _ASSETS = "src/main/kotlin/palmedge/android", "src/main/assets"
_NAMES = """\
// Written by palm-compile from the model's metadata. Each `hint` is a string resource.
package palmedge.android

/** Why a picture is not fit for a matcher, most urgent first. */
enum class Problem(val hint: Int) {{
{problems}}}

enum class CaptureState(val hint: Int) {{
{states}}}

internal val HINTS = Problem.entries.map {{ it.hint }} + CaptureState.entries.map {{ it.hint }}
"""


def write_module(bundle: Bundle, folder: Path, options: Options | None = None) -> None:
    """Write the module into `folder`, which must be new or empty.

    The model always takes planes and is a stream's: from a state of zeros it serves stills too.
    """
    with new_folder(folder) as draft:
        chosen = replace(options or Options(), pixels="yuv", stream=True, mask=False)
        model = ExportedModel(export(bundle, chosen))
        if faults := [str(check) for check in check_exported(model, bundle) if not check.passed]:
            raise BundleError(f"{bundle.path} cannot be exported: {'; '.join(faults)}")
        write_files(draft, _files(bundle, model))


def _files(bundle: Bundle, model: ExportedModel) -> dict[str, bytes]:
    golden, assets = golden_files(bundle, model)
    models = {"palmedge/palm.onnx": model.data, "palmedge/planes.onnx": planes_model()}
    texts = {
        f"{_KOTLIN}/Golden.kt": golden,
        f"{_KOTLIN}/Names.kt": kotlin_names(model.metadata),
        "src/main/res/values/strings.xml": string_resources(model.metadata),
        "required_operators.config": required_operators(models.values()),
    }
    files = dict(_template())
    files |= {name: text.encode() for name, text in texts.items()}
    files |= {f"{_ASSETS}/{name}": data for name, data in (assets | models).items()}
    if card := model_card(bundle):
        files["MODEL.md"] = card
    return files


def _template() -> Iterator[tuple[str, bytes]]:
    for path in sorted(TEMPLATE.rglob("*")):
        if path.is_file():
            yield path.relative_to(TEMPLATE).as_posix(), path.read_bytes()


def kotlin_names(metadata: Mapping[str, str]) -> str:
    """Enums in the order of the model's indices. Its hints are the problems', then the states'."""
    problems, states = (
        "".join(f"    {name.upper()}(R.string.palmedge_{name}),\n" for name in names.split("\n"))
        for names in (metadata["problems"], metadata["capture_states"])
    )
    return _NAMES.format(problems=problems, states=states)


def string_resources(metadata: Mapping[str, str]) -> str:
    """strings.xml, with a string `palmedge_KEY` for each hint."""
    keys, hints = metadata["hint_keys"].split("\n"), metadata["hints"].split("\n")
    marks = {mark: f"\\{mark}" for mark in "\\'\"@?"}  # these mean something to Android
    lines = [
        f'    <string name="palmedge_{key}">{escape(hint, marks)}</string>\n'
        for key, hint in zip(keys, hints, strict=True)
    ]
    return f'<?xml version="1.0" encoding="utf-8"?>\n<resources>\n{"".join(lines)}</resources>\n'
