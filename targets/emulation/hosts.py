"""Compares any host of an exported model with the same file run from Python on this machine.

    hosts.py [--pixels P] [--stream] -- COMMAND...

COMMAND gets one more argument, a folder of raw frames, and prints a line for each frame.
docs/emulation.md describes both.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from host_lines import Expected, Row, compare, spread, table
from machines import ROOT
from palm_compiler.data.drawn import draw_hand, draw_scene
from palm_compiler.evaluation.clips import clip, noisy
from palm_compiler.packaging.reports import VALLEYS_P95
from palm_compiler.standalone.export import export
from palm_compiler.standalone.inputs import inputs_of
from palm_compiler.standalone.options import Options, Pixels
from palm_runtime import Frame, PalmError
from palm_runtime.bundle.reader import Bundle, read_bundle
from palm_runtime.cli.batch import list_pictures
from palm_runtime.images.reading import read_image
from run_frames import run_frames

SKIPPED = 77  # a host's exit status where its tools are missing
_SLIGHT_NOISE, _NOISE_LIMIT = 0.4, 2  # grey levels; times what that noise does to a clip


class Host(NamedTuple):
    name: str
    pixels: Pixels
    command: Sequence[str]


def listed_hosts() -> list[Host]:
    """One for each targets/*/parity.toml, which gives its `pixels` and `command`."""
    hosts = []
    for path in sorted(ROOT.glob("targets/*/parity.toml")):
        table = tomllib.loads(path.read_text())
        command = [sys.executable if word == "python" else word for word in table["command"]]
        hosts.append(Host(path.parent.name, table["pixels"], command))
    return hosts


def sample(data: Path | None, count: int) -> list[Path]:
    """`count` photos, shared equally among the folders under `data` and spread through each."""
    if data is None:
        print("No --data or PALMEDGE_DATA: only drawn hands are compared.", file=sys.stderr)
        return [ROOT / "examples/hand.jpg"]
    folders = defaultdict(list)
    for picture in list_pictures([data]):
        if picture.error:
            raise picture.error
        folders[picture.name.parent.parts[:1]].append(picture.path.resolve())
    spread = [paths[:: max(len(paths) * len(folders) // count, 1)] for paths in folders.values()]
    return [path for turn in zip_longest(*spread) for path in turn if path][:count]


def drawn_clip() -> Iterator[np.ndarray]:
    """An empty scene, a hand held still, the scene again, and another hand that moves."""
    for seed, speed in (1, 0), (2, 1):
        yield from [draw_scene(seed)] * 3
        image, hand = draw_hand(seed, length=340, angle=10)
        yield from (frame for frame, _ in clip(image, hand, 16, speed=speed, seed=seed))


def write_frames(
    folder: Path, bundle: Bundle, options: Options, photos: Iterable[Path]
) -> Expected:
    """Write the model with the photos or, for a stream, a clip, and run them from Python."""
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(export(bundle, options))
    if not options.stream:
        return Expected(_written(folder, options, map(read_image, photos)))
    # A stream feeds its results back, so two runs that once round apart stay a jitter apart.
    clean, rng = list(drawn_clip()), np.random.default_rng(0)
    disturbed = _written(folder, options, (noisy(image, _SLIGHT_NOISE, rng) for image in clean))
    lines = _written(folder, options, clean)
    return Expected(lines, max(VALLEYS_P95, _NOISE_LIMIT * spread(lines, disturbed)))


def _written(folder: Path, options: Options, images: Iterable[np.ndarray]) -> str:
    """Python's lines for the images, which replace the folder's frames.

    Planes come turned and mirrored: photos in every way, and a clip as from a front camera.
    """
    lines = []
    for index, image in enumerate(images):
        name, frame = f"frame{index:03}", Frame(image)
        if options.pixels == "yuv":
            turns, mirrored = (3, True) if options.stream else (index % 4, index % 3 == 2)
            frame = Frame(np.rot90(image, turns).copy(), rotation=90 * turns, mirrored=mirrored)
        inputs = inputs_of(frame, options.pixels)
        layout = inputs.pop("layout", np.array([*frame.size, 0, 0, 0, 0, 0]))
        for key, pixels in inputs.items():
            (folder / f"{name}.{key}").write_bytes(pixels.tobytes())
        lines.append(" ".join(map(str, [name, *layout])))
    (folder / "frames.txt").write_text("\n".join(lines) + "\n")
    return "\n".join(run_frames(folder))


def run_host(host: Host, stream: bool, folder: Path, expected: Expected) -> Row:
    """Run a host on a folder that `write_frames` wrote, and compare it with `expected`."""
    cells = {"Host": host.name, "Frames": f"{host.pixels} {'clip' if stream else 'photos'}"}
    limit = ["timeout", "-k", "5", "900"]  # status 124: the host hung
    command = [*limit, *host.command, str(folder)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    if done.returncode == SKIPPED:
        return Row(cells | {"Result": "skipped"}, [])
    if done.returncode:
        row = Row({}, [f"stopped with status {done.returncode}:\n{done.stderr[-2000:]}"])
    else:
        row = compare(expected, done.stdout)
    faults = [f"{host.name}, {cells['Frames']}: {fault}" for fault in row.faults]
    return Row(cells | row.cells | {"Result": "FAIL" if faults else "pass"}, faults)


def add_photo_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--bundle", type=Path, help="a .palm file (default: the built-in one)")
    add("--data", type=Path, default=os.environ.get("PALMEDGE_DATA"), help="a folder of photos")
    add("--photos", type=int, default=70, help="how many of them to run (default: 70)")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="+", metavar="COMMAND")
    parser.add_argument("--pixels", choices=get_args(Pixels), default="rgb")
    parser.add_argument("--stream", action="store_true", help="a stream model, on a drawn clip")
    add_photo_options(parser)
    args = parser.parse_args()
    photos = [] if args.stream else sample(args.data, max(args.photos, 1))
    with tempfile.TemporaryDirectory() as scratch:
        folder, options = Path(scratch, "frames"), Options(args.pixels, args.stream)
        expected = write_frames(folder, read_bundle(args.bundle), options, photos)
        row = run_host(
            Host(args.command[0], args.pixels, args.command), args.stream, folder, expected
        )
    print(table([row]))
    return int(bool(row.faults))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PalmError as error:
        sys.exit(str(error))
