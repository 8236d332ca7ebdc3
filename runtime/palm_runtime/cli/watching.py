"""Runs a capture over the frames of a video or a camera."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

from palm_runtime.cli.video import Video, recording
from palm_runtime.images.frame import Frame
from palm_runtime.palm.draw import draw_palm
from palm_runtime.result import Palm
from palm_runtime.stream.capture import Capture, CaptureState


def watch(
    capture: Capture,
    video: Video,
    on_hint: Callable[[float, str], None],
    on_capture: Callable[[float, Palm], bool],
    annotated: Path | None = None,
    mirrored: bool = False,
) -> None:
    """Feed `capture` until the video ends, `on_capture` returns False, or Ctrl-C is pressed.

    `on_hint` is called whenever the hint changes, and `on_capture` once for each hand captured.
    Both first get the seconds from the start. `annotated` is a video file to write.
    """
    writing = recording(annotated, video.rate) if annotated else nullcontext()
    with writing as append, suppress(KeyboardInterrupt):
        hint = None
        for index, picture in enumerate(video):
            frame = Frame(picture, rotation=video.rotation, mirrored=mirrored)
            palm, seconds = capture.update(frame), index / video.rate
            if capture.hint != hint:
                hint = capture.hint
                on_hint(seconds, hint)
            if append:
                append(draw_palm(frame, capture.latest, hint))
            if palm and capture.state == CaptureState.CAPTURED and not on_capture(seconds, palm):
                break
