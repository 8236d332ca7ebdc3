"""Cut the palmprint out of one photo: python examples/photo.py PHOTO ROI.png"""

import sys

import cv2

from palm_runtime import PalmFinder

if len(sys.argv) != 3:
    sys.exit(__doc__)
photo, out = sys.argv[1:]
palm = PalmFinder().find(photo)
if not palm.usable:
    sys.exit(palm.problems[0].hint)
if not cv2.imwrite(out, palm.roi):
    sys.exit(f"{out}: cannot be written")
print(f"{palm.side} palm, valleys at {palm.valleys.round().tolist()}")
