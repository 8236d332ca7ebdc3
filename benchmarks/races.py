"""Two contenders take turns on the same pictures. Each race gives rows of paired figures."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from camera_formats import encode
from palm_compiler.evaluation.clips import clip, noisy
from palm_runtime.images.reading import write_image
from peer import Worker
from photo_sets import evenly, hand_of, photos, resized, write_twelve_megapixels

VGA, FULL_HD = (640, 480), (1920, 1080)
TURN = 25  # stills that one contender does before the other
CLIPS, CLIP_FRAMES = 7, 30
BIG_PHOTOS = 16
IDLE_SCENES, IDLE_FRAMES, PEER_IDLE_FRAMES = 4, 380, 30


class Side(NamedTuple):
    """`found` is the share of pictures with a hand; `busy` is CPU time over elapsed time."""

    mean: float
    median: float
    found: float | None = None
    busy: float | None = None


class Row(NamedTuple):
    name: str
    unit: str
    ours: Side
    peer: Side


@dataclass(frozen=True)
class Track:
    """What every race runs on."""

    data: Path
    bundle: Path | None
    ours: Worker
    peer: Worker
    rounds: int


# One contender's turn: who does what, on which pictures.
Turn = tuple[Worker, str, list[np.ndarray]]


def interleave(heats: Iterator[list[Turn]], rounds: int, skip: int = 0) -> list[Side]:
    """For each contender, milliseconds over all pictures, less the first `skip` of each turn.

    A picture's time is its median over the rounds. Who goes first alternates.
    """
    results = []
    for turns in heats:
        runs: list[list] = [[] for _ in turns]
        for index in range(rounds):
            for place, (worker, task, pictures) in list(enumerate(turns))[:: (-1) ** index]:
                answers = worker.run(task, pictures)[skip:]
                runs[place].append([(a.seconds, a.cpu_seconds, bool(a.points)) for a in answers])
        results.append(np.median(runs, axis=1))
    return [
        Side(1e3 * wall.mean(), 1e3 * np.median(wall), found.mean(), cpu.sum() / wall.sum())
        for wall, cpu, found in np.concatenate(results, axis=1).transpose(0, 2, 1)
    ]


def _stills(track: Track, name: str, task: str, step: int = 1) -> list[Side]:
    pictures = [resized(photo) for photo in photos(track.data, name)[::step]]
    # Each turn starts with a spare picture, which absorbs the switch of process.
    turns = ([pictures[at - 1], *pictures[at : at + TURN]] for at in range(0, len(pictures), TURN))
    heats = ([(track.ours, task, turn), (track.peer, "find", turn)] for turn in turns)
    return interleave(heats, track.rounds, skip=1)


def find(track: Track) -> Iterator[Row]:
    for name in "test-phone", "test-rooms":
        yield Row(f"find, {name}", "ms", *_stills(track, name, "find"))


def empty(track: Track) -> Iterator[Row]:
    yield Row("find, test-empty", "ms", *_stills(track, "test-empty", "find", step=3))


def mask(track: Track) -> Iterator[Row]:
    yield Row("find with mask, test-phone", "ms", *_stills(track, "test-phone", "mask"))


def tracker(track: Track) -> Iterator[Row]:
    """A clip's first frame, in which both have to search, is not counted."""

    def heats() -> Iterator[list[Turn]]:
        for seed, photo in enumerate(evenly(photos(track.data, "test-phone"), CLIPS)):
            filmed = partial(clip, photo.pixels(), hand_of(photo), CLIP_FRAMES, seed=seed)
            small = [image for image, _ in filmed(VGA)]
            large = [encode(image, "nv21") for image, _ in filmed(FULL_HD)]
            yield [
                (track.ours, "track", small),
                (track.peer, "track", small),
                (track.ours, "track-nv21", large),
            ]

    ours, peer, ours_large = interleave(heats(), track.rounds, skip=1)
    yield Row("tracker, 640x480", "ms", ours, peer)
    yield Row("tracker, NV21 1920x1080 (peer: 640x480)", "ms", ours_large, peer)


def idle(track: Track) -> Iterator[Row]:
    """Still scenes with sensor noise, long enough for our slow sweep to count in the mean."""

    def heats() -> Iterator[list[Turn]]:
        rng = np.random.default_rng(0)
        scenes = [photo for photo in photos(track.data, "test-empty") if photo.scene == "empty"]
        for photo in evenly(scenes, IDLE_SCENES):
            still = cv2.resize(photo.pixels(), VGA)
            yield [(track.ours, "track", [noisy(still, 3, rng) for _ in range(IDLE_FRAMES)])]

    # The peer does the same work on every frame, so a few of its frames will do.
    ours = list(heats())
    theirs = ([(track.peer, "track", frames[:PEER_IDLE_FRAMES])] for [(_, _, frames)] in ours)
    sides = (interleave(each, track.rounds, skip=5)[0] for each in (iter(ours), theirs))
    yield Row("tracker, empty and still scene", "ms", *sides)


def process(track: Track) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for photo in photos(track.data, "test-phone")[::5]:
            paths.append(Path(folder, photo.path.name).with_suffix(".jpg"))
            write_image(paths[-1], resized(photo))
        workers = track.ours, track.peer
        peaks = [int(_run([*worker.command, *paths])[1]) / 1024 for worker in workers]
        times = _launches([[*worker.command, paths[0]] for worker in workers], track.rounds)
    yield Row("new process to first result", "ms", *map(_side, times))
    yield Row("peak memory", "MiB", *(Side(peak, peak) for peak in peaks))


def folder(track: Track) -> Iterator[Row]:
    """The second row takes away the time of a run on one photo, so start-up does not count."""
    listed = photos(track.data, "test-phone")
    with tempfile.TemporaryDirectory() as place:
        paths = [f"{place}/{index:02}.jpg" for index in range(BIG_PHOTOS)]
        for index, photo in enumerate(evenly(listed, BIG_PHOTOS)):
            write_twelve_megapixels(photo, Path(paths[index]))
        ours = [sys.executable, "-m", "palm_runtime", "find"]
        ours += ["--bundle", str(track.bundle)] if track.bundle else []
        peer = track.peer.command
        commands = [[*ours, place], [*peer, *paths], [*ours, paths[0]], [*peer, paths[0]]]
        whole, one = np.split(_launches(commands, track.rounds), 2)
    yield Row(f"palm-run find, {BIG_PHOTOS} JPEGs of 12 MP", "ms", *map(_side, whole))
    yield Row("each further 12 MP JPEG", "ms", *map(_side, (whole - one) / (BIG_PHOTOS - 1)))


RACES = {race.__name__: race for race in (find, empty, mask, tracker, idle, process, folder)}


def _launches(commands: list[list], rounds: int) -> np.ndarray:
    """Milliseconds [commands, rounds]."""
    return np.array([[_run(command)[0] for command in commands] for _ in range(rounds)]).T


def _run(command: list) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return 1e3 * (time.perf_counter() - start), done.stdout


def _side(values: np.ndarray) -> Side:
    return Side(values.mean(), np.median(values))
