"""Reads video files and cameras, and writes videos, through OpenCV."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from palm_runtime.errors import ImageError, OptionError
from palm_runtime.files import WriteError, replacing

DEFAULT_RATE = 30.0
CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
# OpenCV 4.6 reports a video's rotation the wrong way round, except in its build for Windows.
_CLOCKWISE = -1 if cv2.__version__.startswith("4.6.") and sys.platform != "win32" else 1


class Video:
    """Iterates over the BGR frames of a file, or of a camera given by number or device path.

    Frames come as they are stored: `rotation` is the clockwise turn that makes them upright.
    """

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
        if is_number:
            self._stream = cv2.VideoCapture(int(source))
        else:
            with _opencv_name(path) as name:
                self._stream = cv2.VideoCapture(name)
        rate = self._stream.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 1 <= rate <= 1000 else DEFAULT_RATE
        self.rotation = self._take_over_rotation() if is_file else 0

    def _take_over_rotation(self) -> int:
        """Stop OpenCV from turning the frames, which its versions do differently."""
        self._stream.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        degrees = self._stream.get(cv2.CAP_PROP_ORIENTATION_META)
        if self._stream.get(cv2.CAP_PROP_ORIENTATION_AUTO) > 0 or degrees % 90:
            return 0
        return int(degrees) * _CLOCKWISE % 360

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
    """Yield a function that appends a BGR frame.

    The file appears when the block ends, and only if it was written whole.
    """
    codec = CODECS.get(path.suffix.lower())
    if codec is None:
        raise OptionError(f"{path}: expected a name that ends in {' or '.join(CODECS)}")
    writer = cv2.VideoWriter()
    with replacing(path) as draft, _opencv_name(draft) as name:

        def append(picture: np.ndarray) -> None:
            if not writer.isOpened():
                size = picture.shape[1], picture.shape[0]
                if not writer.open(name, cv2.VideoWriter.fourcc(*codec), rate, size):
                    raise WriteError(f"{path}: cannot be written; try another folder, or .avi")
            writer.write(picture)

        try:
            yield append
        finally:
            writer.release()
        if not _is_whole(draft):  # OpenCV reports no failure to write
            raise WriteError(f"{path}: cannot be written whole; check the disk's free space")


def _is_whole(path: Path) -> bool:
    """Whether the lengths of an MP4's or AVI's outer chunks add up to the file's.

    The writer fills them in last of all, and not at all once a write has failed.
    """
    at, length, kinds = 0, path.stat().st_size, set()
    with path.open("rb") as file:
        while len(head := file.read(16)) >= 8:
            if head.startswith(b"RIFF"):
                kind, size = b"RIFF", 8 + int.from_bytes(head[4:8], "little")
            else:  # a length of 1 says that a longer number follows
                kind, size = head[4:8], int.from_bytes(head[:4])
                size = int.from_bytes(head[8:]) if size == 1 else size
            if size <= 8 and kind != b"free":
                return False
            kinds.add(kind)
            at = file.seek(at + max(size, 8))
    return at == length and not kinds.isdisjoint((b"RIFF", b"moov"))


@contextmanager
def _opencv_name(path: Path) -> Iterator[str]:
    """A name by which OpenCV can open `path`: it takes only UTF-8, and crashes on other bytes."""
    name = str(path.absolute())
    if name.encode(errors="replace") == os.fsencode(name):
        yield name
        return
    with TemporaryDirectory() as folder:
        link = Path(folder, "video" + path.suffix * path.suffix.isascii())
        link.symlink_to(name)
        yield str(link)
