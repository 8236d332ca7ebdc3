"""What the Android self-check should get from a bundle's golden pictures, as Kotlin source."""

import numpy as np

from palm_compiler.standalone.check import NOISE_LIMIT, VALLEY_LIMIT
from palm_compiler.standalone.model import ExportedModel
from palm_compiler.standalone.stream_model import ExportedTracker
from palm_runtime import Palm
from palm_runtime.bundle.reader import Bundle
from palm_runtime.device.golden import read_golden
from palm_runtime.images.reading import read_image

RUNS = 100  # timed runs of each picture, after a first that is not timed
# A phone's JPEG decoder, and its rounding, may move the quality and the ROI's mean by this much.
_QUALITY_LIMIT, _ROI_LEVELS = 0.15, 6.0
_SOURCE = """\
// Written by palm-compile from the model's results on the build machine.
package palmedge.android

/** `find` and `track` hold side, quality, the ROI's mean and the valleys, with their tolerances. */
internal class Golden(val asset: String, val find: Expected, val track: Expected)

internal typealias Expected = List<Pair<Float, Float>>

internal const val GOLDEN_RUNS = {runs}
internal val GOLDEN = listOf(
{cases})
"""


def golden_files(bundle: Bundle, model: ExportedModel) -> tuple[str, dict[str, bytes]]:
    """Golden.kt, and the pictures by their paths among the assets."""
    cases, pictures = [], {}
    for index, case in enumerate(read_golden(bundle).cases):
        asset = f"palmedge/golden{index}.jpg"
        pictures[asset] = bundle.files[case.picture]
        image, tracker = read_image(pictures[asset]), ExportedTracker(model)
        palms = [tracker.update(image) for _ in range(RUNS + 1)]
        noise = next((step.tolerance for step in case.steps if step.name == "find"), 0)
        limit = max(VALLEY_LIMIT, NOISE_LIMIT * noise)
        first, last = (_expected(palm, limit) for palm in (palms[0], palms[-1]))
        cases.append(f'    Golden("{asset}", listOf({first}), listOf({last})),\n')
    return _SOURCE.format(runs=RUNS, cases="".join(cases)), pictures


def _expected(palm: Palm, valley_limit: float) -> str:
    """`valley_limit` is a share of the distance from valley A to valley D."""
    if palm.valleys is None or palm.roi is None:
        return "-1f to 0f"
    pixels = valley_limit * np.linalg.norm(palm.valleys[3] - palm.valleys[0])
    pairs = [
        (palm.side == "right", 0),
        (palm.quality, _QUALITY_LIMIT),
        (palm.roi.mean(), _ROI_LEVELS),
        *((value, pixels) for value in palm.valleys.ravel()),
    ]
    return ", ".join(f"{value:.2f}f to {tolerance:.2f}f" for value, tolerance in pairs)
