"""Guide a hand until it is captured: python examples/webcam.py CAMERA_NUMBER_OR_VIDEO ROI.png"""

import sys

import cv2

from palm_runtime import PalmFinder

if len(sys.argv) != 3:
    sys.exit(__doc__)
source, out = sys.argv[1:]
camera = cv2.VideoCapture(int(source) if source.isdecimal() else source)
camera.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # a phone's video is stored sideways
capture, palm = PalmFinder().capture(), None
while palm is None:
    more, picture = camera.read()
    if not more:
        sys.exit("\nThe frames ended before a capture.")
    palm = capture.update(picture)
    print(f"\r{capture.hint:50}", end="", flush=True)
if not cv2.imwrite(out, palm.roi):
    sys.exit(f"{out}: cannot be written")
print(f"\n{palm.side} palm")
