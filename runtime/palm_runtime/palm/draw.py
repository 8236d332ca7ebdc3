"""Draws a result over its picture."""

import cv2
import numpy as np

from palm_runtime.images.reading import Image, as_frame
from palm_runtime.result import Palm, summary

LONGEST_SIDE = 1280
GOOD, BAD, VALLEY, OUTLINE = (80, 220, 60), (40, 90, 255), (0, 230, 255), (255, 200, 0)


def draw_palm(image: Image, palm: Palm, caption: str | None = None) -> np.ndarray:
    """A new upright BGR picture of `palm` over the `image` that it was found in.

    It is at most 1280 pixels long, and shows the valleys, the ROI's outline (green if usable, else
    red), any mask's outline, and `caption`, by default the side and the problems.
    """
    frame = as_frame(image)
    scale = min(LONGEST_SIDE / max(frame.size), 1)
    width, height = (max(round(side * scale), 1) for side in frame.buffer_size)
    picture = frame.upright_image(cv2.cvtColor(frame.colour((width, height)), cv2.COLOR_YCrCb2BGR))
    unit = max(width, height, 320) / 640
    line, colour = max(round(2 * unit), 1), GOOD if palm.usable else BAD

    def pixels(points: np.ndarray) -> np.ndarray:
        return ((points + 0.5) * scale - 0.5).round().astype(np.int32)

    def write(text: str, x: float, y: float, ink: tuple[int, int, int]) -> None:
        for shift, shade in ((line // 2 + 1, (0, 0, 0)), (0, ink)):
            at = int(x + shift), int(y + shift)
            cv2.putText(
                picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.6 * unit, shade, line, cv2.LINE_AA
            )

    if palm.mask is not None:
        mask = cv2.resize(palm.mask, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        outlines = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(picture, outlines, -1, OUTLINE, line // 2 + 1, cv2.LINE_AA)
    if palm.valleys is not None and palm.roi_corners is not None:
        cv2.polylines(picture, [pixels(palm.roi_corners)], True, colour, line, cv2.LINE_AA)
        for name, (x, y) in zip("ABCD", pixels(palm.valleys).tolist(), strict=True):
            cv2.circle(picture, (x, y), 2 * line, VALLEY, -1, cv2.LINE_AA)
            write(name, x + 6 * unit, y - 6 * unit, VALLEY)
    write(summary(palm) if caption is None else caption, 10 * unit, 24 * unit, colour)
    return picture
