"""Records what this device computes, for golden cases and for photos."""

import hashlib
from collections.abc import Sequence

import numpy as np

from palm_runtime.bundle.reader import Bundle
from palm_runtime.cli.batch import Picture
from palm_runtime.device.golden import run_golden
from palm_runtime.device.report import Check, PhotoResult, Report, this_platform
from palm_runtime.engine import OnnxEngine
from palm_runtime.finder import PalmFinder


def check(bundle: Bundle, engine: OnnxEngine, photos: Sequence[Picture] = ()) -> Report:
    """A report of the bundle's golden cases, and of its results on `photos`.

    An unreadable photo is an error, since two machines' reports could then not be compared.
    """
    golden = tuple(run_golden(bundle, engine))
    finder = PalmFinder.from_engine(bundle.spec, engine)

    def result_of(picture: Picture) -> PhotoResult:
        if picture.error:
            raise picture.error
        palm = finder.find(picture.path, mask=bundle.spec.gives_masks)
        valleys = None if palm.valleys is None else palm.valleys.astype(float).round(3).tolist()
        digest = hashlib.sha256(picture.path.read_bytes()).hexdigest()
        edges = None if palm.mask is None else mask_edges(palm.mask)
        return PhotoResult(picture.name.as_posix(), digest, palm.score, palm.side, valleys, edges)

    results = tuple(map(result_of, photos))
    return Report(bundle.digest, this_platform(engine), check=Check(golden, results))


def mask_edges(mask: np.ndarray) -> tuple[int, ...]:
    """Where each run of set pixels starts and ends, counting row after row."""
    return tuple(np.flatnonzero(np.diff(mask.ravel() > 0, prepend=False, append=False)).tolist())
