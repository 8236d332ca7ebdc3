"""Compare two palms: python examples/enrol_and_verify.py ENROLLED_PHOTO NEW_PHOTO

A Gabor competitive code, to show how the ROI feeds a matcher. It is no security product: its
threshold is not calibrated, and it would accept a printed photo.
"""

import sys

import cv2
import numpy as np

from palm_runtime import PalmFinder

ORIENTATIONS, CODE_SIZE, MAX_SHIFT = 6, 64, 5
THRESHOLD = 0.25  # codes of different palms lie at about 0.3 to 0.5


def competitive_code(roi: np.ndarray) -> np.ndarray:
    """At each pixel, the orientation along which the skin is darkest."""
    small = cv2.resize(roi, (CODE_SIZE, CODE_SIZE), interpolation=cv2.INTER_AREA)
    responses = []
    for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
        kernel = cv2.getGaborKernel((17, 17), sigma=2.2, theta=angle, lambd=8, gamma=0.5, psi=0)
        responses.append(cv2.filter2D(small, cv2.CV_32F, kernel - kernel.mean()))
    return np.argmin(responses, axis=0)


def distance(enrolled: np.ndarray, new: np.ndarray) -> float:
    """The mean angle between two codes, 0 to 1, at the shift where they agree best."""
    middle = enrolled[MAX_SHIFT:-MAX_SHIFT, MAX_SHIFT:-MAX_SHIFT]
    steps = np.abs(np.lib.stride_tricks.sliding_window_view(new, middle.shape) - middle)
    angles = np.minimum(steps, ORIENTATIONS - steps) / (ORIENTATIONS / 2)
    return float(angles.mean(axis=(2, 3)).min())


if len(sys.argv) != 3:
    sys.exit(__doc__)
finder = PalmFinder()
palms = [finder.find(photo) for photo in sys.argv[1:]]
for photo, palm in zip(sys.argv[1:], palms, strict=True):
    if not palm.usable:
        sys.exit(f"{photo}: {palm.problems[0].hint}")
enrolled, new = palms
apart = distance(competitive_code(enrolled.roi), competitive_code(new.roi))
same = enrolled.side == new.side and apart < THRESHOLD
print(f"{'same palm' if same else 'different palms'} (distance {apart:.3f})")
