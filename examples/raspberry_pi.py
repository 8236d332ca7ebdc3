"""Capture from a Raspberry Pi camera: python examples/raspberry_pi.py ROI.png"""

import sys

import cv2
from picamera2 import Picamera2

from palm_runtime import Frame, PalmFinder

if len(sys.argv) != 2:
    sys.exit(__doc__)
out = sys.argv[1]
capture, palm = PalmFinder().capture(), None
with Picamera2() as camera:
    # YUV420 is I420 with padded rows; the preview configuration makes it full range.
    camera.configure(camera.create_preview_configuration({"format": "YUV420", "size": (800, 600)}))
    stream = camera.camera_configuration()["main"]
    camera.start()
    while palm is None:
        pixels = camera.capture_array()
        frame = Frame(pixels, "i420", stream["size"], stride=stream["stride"], full_range=True)
        palm = capture.update(frame)
        print(f"\r{capture.hint:50}", end="", flush=True)
if not cv2.imwrite(out, palm.roi):
    sys.exit(f"{out}: cannot be written")
print(f"\n{palm.side} palm")
