"""Runs a capture over a video or a camera."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from palm_runtime.cli.video import Video, recording
from palm_runtime.errors import OptionError
from palm_runtime.images.frame import Frame
from palm_runtime.palm.draw import overlay
from palm_runtime.result import Palm
from palm_runtime.stream.capture import Capture


def watch(
    capture: Capture,
    source: str,
    show: Callable[[float, str], None],
    annotated: Path | None = None,
    mirrored: bool = False,
) -> Palm | None:
    """The best capture of a whole file, or a camera's first. Ctrl-C ends either early.

    `show(seconds, hint)` is called whenever the hint changes.
    """
    if annotated and annotated.resolve() == Path(source).resolve():
        raise OptionError(f"{annotated}: this is the source itself; choose another name")
    with ExitStack() as stack:
        video = stack.enter_context(closing(Video(source)))
        append = stack.enter_context(recording(annotated, video.rate)) if annotated else None
        stack.enter_context(suppress(KeyboardInterrupt))
        hint = None
        for index, picture in enumerate(video):
            frame = Frame(picture, mirrored=mirrored)
            captured = capture.update(frame)
            if capture.hint != hint:
                hint = capture.hint
                show(index / video.rate, hint)
            if append:
                append(overlay(frame, capture.latest, hint))
            if captured and video.is_camera:
                break
    return capture.best
