"""Checks an exported model against the runtime, on the bundle that it was made from."""

from collections.abc import Sequence

import onnx

from palm_compiler.bundling.loss import spread_over
from palm_compiler.bundling.verify import Check
from palm_compiler.data.photo import Photo
from palm_compiler.standalone.export import CHECKSUM, checksum, reference
from palm_compiler.standalone.golden import golden_checks
from palm_compiler.standalone.inputs import same_pixels
from palm_compiler.standalone.model import ExportedModel
from palm_runtime import Palm, PalmFinder
from palm_runtime.bundle.reader import Bundle
from palm_runtime.images.reading import Image, as_frame

# On a device, with no runtime at hand, a model's valleys may differ from the stored ones by this
# much of |AD|, or by so many times what slight noise did to them when the bundle was built.
VALLEY_LIMIT, NOISE_LIMIT = 0.03, 3
MIN_AGREEMENT, MAX_PHOTOS = 0.98, 1000


def check_exported(
    model: ExportedModel, bundle: Bundle, photos: Sequence[Photo] = ()
) -> list[Check]:
    """Its file, the bundle's golden cases and, given photos, whether `usable` agrees."""
    parsed = onnx.load_from_string(model.data)
    intact = model.metadata.get(CHECKSUM) == checksum(parsed)
    detail = "as exported" if intact else "its operators or tables have changed; export again"
    checks = [_structure(parsed), Check("checksum", intact, detail)]
    if model.metadata["bundle"] != bundle.digest:
        detail = f"it was not exported from {bundle.path}; name its bundle with --bundle"
        return [*checks, Check("bundle", False, detail)]
    finder = reference(bundle, model.options)
    checks += golden_checks(model, finder, bundle)
    if photos:
        pairs = (both(finder, model, photo.pixels()) for photo in spread_over(photos, MAX_PHOTOS))
        agreed = [expected.usable == palm.usable for expected, palm in pairs]
        passed = agreed.count(False) <= max(1, (1 - MIN_AGREEMENT) * len(agreed))
        detail = f"`usable` as the runtime's on {sum(agreed)} of {len(agreed)}"
        checks.append(Check("photos", passed, detail))
    return checks


def both(
    finder: PalmFinder, model: ExportedModel, image: Image, mask: bool = False
) -> tuple[Palm, Palm]:
    """The runtime's result and the model's, for the pixels that the model takes."""
    frame = same_pixels(as_frame(image), model.options.pixels)
    return finder.find(frame, mask), model.find(image, mask)


def _structure(model: onnx.ModelProto) -> Check:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return Check("structure", False, f"{error!s:.300}")
    opsets = ", ".join(f"{each.domain or 'standard'} {each.version}" for each in model.opset_import)
    return Check(
        "structure", not any(each.domain for each in model.opset_import), f"opset {opsets}"
    )
