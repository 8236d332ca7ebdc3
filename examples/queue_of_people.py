"""One ROI for each person in a queue: python examples/queue_of_people.py CAMERA_OR_VIDEO FOLDER"""

import sys
import uuid
from pathlib import Path

import cv2

from palm_runtime import PalmFinder

if len(sys.argv) != 3:
    sys.exit(__doc__)
source, folder = sys.argv[1], Path(sys.argv[2])
camera = cv2.VideoCapture(int(source) if source.isdecimal() else source)
if not camera.isOpened():
    sys.exit(f"{source}: cannot be opened")
camera.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # a phone's video is stored sideways
folder.mkdir(parents=True, exist_ok=True)
capture = PalmFinder().capture()
while (picture := camera.read()[1]) is not None:
    palm = capture.update(picture)
    print(f"\r{capture.progress:4.0%} {capture.hint:60}", end="", flush=True)
    if capture.state == "captured":  # on one frame for each person
        path = folder / f"{uuid.uuid4()}.png"
        path.write_bytes(cv2.imencode(".png", palm.roi)[1].tobytes())
        print(f"\nHand {palm.hand_id}: {palm.side} palm, {path}")
print()
