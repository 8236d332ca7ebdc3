"""Checks an exported model against the runtime, on the bundle that it was made from."""

from collections.abc import Sequence

import numpy as np
import onnx

from palm_compiler.bundling.loss import spread_over
from palm_compiler.bundling.parity import valley_gap
from palm_compiler.bundling.verify import Check
from palm_compiler.data.photo import Photo
from palm_compiler.standalone.export import reference
from palm_compiler.standalone.inputs import frame_of, inputs_of
from palm_compiler.standalone.model import ExportedModel
from palm_runtime import Palm, PalmFinder
from palm_runtime.bundle.reader import Bundle
from palm_runtime.device.golden import Case, read_golden
from palm_runtime.images.reading import Image, as_frame

# The two round luma differently, which the cascade magnifies. Valleys may differ by this much of
# |AD|, or by so many times what slight noise did to a golden case when the bundle was built.
VALLEY_LIMIT, NOISE_LIMIT = 0.03, 3
MIN_ROI_LIKENESS, MIN_MASK_IOU = 0.8, 0.8
MIN_AGREEMENT, MAX_PHOTOS = 0.98, 1000


def check_exported(
    model: ExportedModel, bundle: Bundle, photos: Sequence[Photo] = ()
) -> list[Check]:
    """Its structure, the bundle's golden cases and, given photos, whether `usable` agrees."""
    checks = [_structure(model.data)]
    if model.metadata["bundle"] != bundle.digest:
        detail = f"it was not exported from {bundle.path}; name its bundle with --bundle"
        return [*checks, Check("bundle", False, detail)]
    finder = reference(bundle, model.options)
    for case in read_golden(bundle).cases:
        pair = both(finder, model, bundle.files[case.picture], model.gives_masks)
        fault = _golden_fault(case, *pair)
        checks.append(Check("golden", not fault, f"{case.picture}: {fault or 'as the runtime'}"))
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
    frame = frame_of(inputs_of(as_frame(image), model.options.pixels), model.options.pixels)
    return finder.find(frame, mask), model.find(image, mask)


def _structure(data: bytes) -> Check:
    model = onnx.load_from_string(data)
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return Check("structure", False, f"{error!s:.300}")
    opsets = ", ".join(f"{each.domain or 'standard'} {each.version}" for each in model.opset_import)
    return Check(
        "structure", not any(each.domain for each in model.opset_import), f"opset {opsets}"
    )


def _golden_fault(case: Case, expected: Palm, palm: Palm) -> str | None:
    steps = {step.name: step.tolerance for step in case.steps}
    if expected.found != palm.found:
        # A case has no `find` step if noise alone can lose its hand.
        return f"found is {palm.found}" if "find" in steps else None
    if expected.roi is None or palm.roi is None:
        return None
    limit = max(VALLEY_LIMIT, NOISE_LIMIT * steps.get("find", steps.get("valleys", 0)))
    if (gap := valley_gap(expected, palm)) > limit:
        return f"a valley is {gap:.3f} of |AD| from the runtime's (limit {limit:.3f})"
    if palm.side != expected.side:
        return f"the side is {palm.side}"
    if expected.roi.std() > 1 and not _likeness(expected.roi, palm.roi) > MIN_ROI_LIKENESS:
        return "the ROI is unlike the runtime's"
    if expected.mask is not None and palm.mask is not None:
        shared, either = expected.mask & palm.mask, expected.mask | palm.mask
        if np.count_nonzero(shared) < MIN_MASK_IOU * np.count_nonzero(either):
            return "the mask is unlike the runtime's"
    return None


def _likeness(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation of two pictures."""
    return float(np.corrcoef(one.ravel(), other.ravel())[0, 1]) if other.std() else 0.0
