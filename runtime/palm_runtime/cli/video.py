"""Video files and cameras, through OpenCV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from palm_runtime.errors import ImageError, OptionError
from palm_runtime.files import WriteError, replacing

DEFAULT_RATE = 30.0
CODECS = {".mp4": "mp4v", ".avi": "MJPG"}


class Video:
    """Iterates over the BGR frames of a file, or of a camera given by number or device path."""

    def __init__(self, source: str) -> None:
        self.source, path = source, Path(source)
        try:
            is_file, is_device, is_folder = path.is_file(), path.is_char_device(), path.is_dir()
        except OSError:
            is_file = is_device = is_folder = False
        is_number = not is_file and source.isdecimal() and len(source) < 4
        # OpenCV would also open URLs; an absolute path cannot be taken for one.
        if not (is_file or is_device or is_number):
            cause = "a folder" if is_folder else "no such file"
            raise ImageError(f"{source}: {cause}; give a video file or a camera's number")
        self.is_camera = not is_file
        self._stream = cv2.VideoCapture(int(source) if is_number else str(path.absolute()))
        rate = self._stream.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 1 <= rate <= 1000 else DEFAULT_RATE

    def __iter__(self) -> Iterator[np.ndarray]:
        more, picture = self._stream.read()
        if not more:
            fix = "check that it is connected and free" if self.is_camera else "convert it to MP4"
            kind = "camera" if self.is_camera else "video"
            raise ImageError(f"{self.source}: this {kind} gives no frames; {fix}")
        while more:
            yield picture
            more, picture = self._stream.read()

    def close(self) -> None:
        self._stream.release()


@contextmanager
def recording(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a BGR frame. The file appears when the block ends."""
    codec = CODECS.get(path.suffix.lower())
    if codec is None:
        raise OptionError(f"{path}: expected a name that ends in {' or '.join(CODECS)}")
    writer = cv2.VideoWriter()
    with replacing(path.absolute()) as draft:

        def append(picture: np.ndarray) -> None:
            if not writer.isOpened():
                size = picture.shape[1], picture.shape[0]
                if not writer.open(str(draft), cv2.VideoWriter.fourcc(*codec), rate, size):
                    raise WriteError(f"{path}: cannot be written; try another folder, or .avi")
            writer.write(picture)

        try:
            yield append
        finally:
            writer.release()
