"""The tracker on clips made by moving real photos, with sensor noise of sigma 3.

Jitter is the root mean square step of a valley from frame to frame on a still hand. Lag is how
far the result trails `find` on the same frame along the hand's motion. Both are in |AD|.

--bundle may also name a model that was exported with --stream.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness import parser, save_json
from palm_compiler.data.metrics import LOCATED, as_complex, valley_error
from palm_compiler.data.photo import Photo
from palm_compiler.evaluation.clips import clip
from palm_compiler.evaluation.table import decimal, percent, text_table
from palm_compiler.evaluation.views import Scene
from palm_compiler.standalone.model import is_exported
from palm_compiler.standalone.stream_model import ExportedStreams
from palm_runtime import Palm, PalmFinder
from photo_sets import hand_of, photos, shuffled, spread_palms

FRAMES, RECOVERY = 20, 3
SPEEDS = {"still": 0, "moving": 1, "fast": 3}
Streams = PalmFinder | ExportedStreams


def follow(
    update: Callable[[np.ndarray], Palm], scenes: list[Scene]
) -> tuple[np.ndarray, np.ndarray]:
    """(found, label) valleys, each complex [frames, 4]; NaN where no hand was found."""
    results = [(update(image).valleys, hand.points[:4]) for image, hand in scenes if hand]
    found = [np.full(4, np.nan) if xy is None else as_complex(xy) for xy, _ in results]
    return np.array(found), np.array([label for _, label in results])


def errors(found: np.ndarray, label: np.ndarray) -> np.ndarray:
    return np.array([valley_error(*pair) for pair in zip(found, label, strict=True)])


def lag(found: np.ndarray, plain: np.ndarray, label: np.ndarray) -> np.ndarray:
    motion = np.diff(label, axis=0)
    behind = ((plain - found)[1:] * motion.conj()).real / np.abs(motion)
    return behind.mean(axis=1) / np.abs(label[1:, 0] - label[1:, 3])


def jitter(found: np.ndarray, label: np.ndarray) -> float:
    return np.sqrt(np.mean(np.abs(np.diff(found, axis=0)) ** 2)) / abs(label[0, 0] - label[0, 3])


def measure(finder: Streams, listed: list[Photo], speed: float) -> dict[str, str]:
    """One stream, which cuts from clip to clip, every other time through an empty scene."""
    tracker, clips, lags, jitters = finder.tracker(), [], [], []
    for seed, photo in enumerate(listed):
        scenes = list(clip(photo.pixels(), hand_of(photo), FRAMES, speed=speed, seed=seed))
        for _ in range(seed % 2 * (1 + seed % 3)):
            tracker.update(np.full_like(scenes[0][0], 128))
        (found, label), (plain, _) = follow(tracker.update, scenes), follow(finder.find, scenes)
        clips.append([errors(found, label), errors(plain, label)])
        if speed:
            lags.append(lag(found, plain, label))
        else:
            jitters.append([jitter(each[RECOVERY:], label) for each in (found, plain)])
    tracked, searched = np.swapaxes(clips, 0, 1)
    figures = {
        "located": percent((tracked < LOCATED).mean()),
        "located, once on the hand": percent((tracked[:, RECOVERY - 1 :] < LOCATED).mean()),
        "located by find": percent((searched < LOCATED).mean()),
        "mean error": decimal(tracked[tracked < LOCATED].mean()),
        "mean error of find": decimal(searched[searched < LOCATED].mean()),
        f"on the hand within {RECOVERY} frames of a cut": percent(
            (tracked[:, :RECOVERY] < LOCATED).any(axis=1).mean()
        ),
    }
    if speed:
        return figures | {"lag, median": decimal(np.nanmedian(lags))}
    ours, plain = np.transpose(jitters)
    return figures | {
        "jitter, median clip": decimal(np.nanmedian(ours)),
        "jitter, 95th percentile": decimal(np.nanpercentile(ours, 95)),
        "jitter of find, median clip": decimal(np.nanmedian(plain)),
    }


def stream_parser(description: str | None) -> argparse.ArgumentParser:
    options = parser(description)
    options.add_argument("--sets", nargs="+", default=["test-phone", "test-rooms"])
    options.add_argument("--most", type=int, help="use only this many photos")
    return options


def open_streams(path: Path | None, threads: int = 1) -> Streams:
    """A bundle's finder, or an exported model."""
    return (
        ExportedStreams(path) if path and is_exported(path) else PalmFinder(path, threads=threads)
    )


def chosen(args: argparse.Namespace) -> tuple[Streams, list[Photo]]:
    """What `stream_parser`'s options say is measured, and on which photos."""
    listed = [photo for name in args.sets for photo in spread_palms(photos(args.data, name))]
    # Similar shots lie next to each other, and a cut between them would be no cut.
    return open_streams(args.bundle), shuffled(listed)[: args.most]


def main() -> None:
    args = stream_parser(__doc__).parse_args()
    finder, listed = chosen(args)
    figures = {name: measure(finder, listed, speed) for name, speed in SPEEDS.items()}
    names = dict.fromkeys(name for column in figures.values() for name in column)
    rows = [[name, *(column.get(name, "-") for column in figures.values())] for name in names]
    print(text_table([[f"{len(listed)} clips of {FRAMES} frames", *figures], *rows]))
    save_json(args.json, figures)


if __name__ == "__main__":
    main()
