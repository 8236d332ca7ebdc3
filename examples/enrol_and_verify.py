"""Verify a palm: python examples/enrol_and_verify.py ENROLLED_PHOTO... NEW_PHOTO

Give one enrolled photo for each palm. The matcher is a Gabor competitive code, to show how the ROI
feeds one. It is no security product, and it would accept a printed photo.
"""

import sys
from itertools import combinations

import cv2
import numpy as np

from palm_runtime import PalmFinder

ORIENTATIONS, CODE_SIZE, MAX_SHIFT = 6, 64, 5
STRANGERS = 0.3  # about the least distance between different palms; used if only one is enrolled
SAFETY = 0.85  # a match must be this much nearer than any two different palms are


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


def threshold_for(rois: list[np.ndarray]) -> float:
    """From the distance between the two enrolled palms that are most alike."""
    pairs = combinations(map(competitive_code, rois), 2)
    return SAFETY * min((distance(*pair) for pair in pairs), default=STRANGERS)


if len(sys.argv) < 3:
    sys.exit(__doc__)
finder, photos = PalmFinder(), sys.argv[1:]
palms = [finder.find(photo) for photo in photos]
for photo, palm in zip(photos, palms, strict=True):
    if not palm.usable:
        sys.exit(f"{photo}: {palm.problems[0].hint}")
*enrolled, new = palms
threshold, code = threshold_for([palm.roi for palm in enrolled]), competitive_code(new.roi)
distances = [
    distance(competitive_code(palm.roi), code) if palm.side == new.side else 1 for palm in enrolled
]
nearest = int(np.argmin(distances))
verdict = f"same palm as {photos[nearest]}" if distances[nearest] < threshold else "different palms"
print(f"{verdict} (distance {distances[nearest]:.3f}, threshold {threshold:.3f})")
