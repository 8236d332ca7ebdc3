"""Counts the instructions of a call on emulated CPUs, with qemu's instruction counter. Needs gcc.

For one figure, quickly:  instructions.py --machines cortex-a53 --contenders runtime --scenes idle
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from counted import STREAMS
from machines import MACHINES, PEER, Machine, debian, native
from palm_compiler.evaluation.table import text_table
from palm_compiler.graphs.target import load_target
from palm_compiler.packaging.python import write_package
from palm_compiler.standalone.export import export
from palm_compiler.standalone.inputs import inputs_of
from palm_compiler.standalone.options import Options
from palm_runtime import Frame, PalmError
from palm_runtime.bundle.reader import Bundle, read_bundle
from palm_runtime.device.bench import drawn_picture, swaying
from palm_runtime.device.report import Bench, Report
from palm_runtime.device.scenes import shuffled
from palm_runtime.images.reading import read_image, write_image
from palm_runtime.schema import parse

COUNTED = ("cortex-a53", "x86-no-vnni", "armv7")
SCENES = ("still", "tracked", "empty", "idle", "mask")
CONTENDERS = {"runtime": "Python runtime", "exported": "exported model", "peer": "MediaPipe lite"}
SENSOR_NOISE, NOISY_FRAMES = 3, 7  # grey levels; frames before the noise repeats
# A clock that takes 10**9 instructions for a second makes milliseconds of millions.
BENCH = """
import pathlib, cv2, numpy
from palm_runtime.device.bench import bench
cv2.setNumThreads(1)
counter = memoryview(numpy.memmap("counter", numpy.uint64, "r"))
report = bench(None, pathlib.Path("photo.png"), calls=8, clock=lambda: counter[0] / 1e9)
report.save(pathlib.Path("report.json"))
"""


def counting_python(machine: Machine, folder: Path) -> list[str]:
    """The machine's Python, counting its instructions in the file `counter` of `folder`."""
    plugin, counter, prefix = folder / "count.so", folder / "counter", folder / "prefix"
    source = Path(__file__).with_name("count.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-O2", "-o", plugin, source], check=True)
    counter.write_bytes(bytes(8))
    # Only Debian 12's qemu takes plugins. It is given the cpuinfo that the newer one emulates.
    (prefix / "proc").mkdir(parents=True)
    show = [*machine.python(), "-c", "print(open('/proc/cpuinfo').read(), end='')"]
    (prefix / "proc/cpuinfo").write_bytes(subprocess.check_output(show))
    for libraries in machine.root.glob("lib*"):
        (prefix / libraries.name).symlink_to(libraries)
    root = debian("bookworm", "amd64", ("qemu-user",))
    qemu = [*native(root), f"{root}/usr/bin/qemu-{machine.system.arch}", "-L", str(prefix)]
    return machine.python([*qemu, "-plugin", f"{plugin},counter={counter}"])


def scene_frames(picture: np.ndarray, scene: str) -> list[np.ndarray]:
    """The BGR frames that a scene repeats, made from a picture of a hand."""
    if scene == "tracked":
        return swaying(picture)
    if scene == "idle":
        noise = np.random.default_rng(0).normal(0, SENSOR_NOISE, (NOISY_FRAMES, *picture.shape))
        return list((shuffled(picture) + noise).round().clip(0, 255).astype(np.uint8))
    return [shuffled(picture) if scene == "empty" else picture]


def count(
    machine: Machine, contender: str, scenes: Sequence[str], bundle: Bundle, picture: np.ndarray
) -> dict[str, float]:
    """Millions of instructions a call, for each scene.

    The exported model takes stills as RGB, and streams as YUV planes.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_package(bundle, load_target(machine.system.target), folder)
        for scene in scenes:
            for index, image in enumerate(scene_frames(picture, scene)):
                arrays: dict[str, Any] = {"bgr": image}
                arrays |= inputs_of(Frame(image), "rgb") | inputs_of(Frame(image), "yuv")
                np.savez(folder / f"{scene}-{index:03}.npz", **arrays)
            if contender == "exported":
                stream = scene in STREAMS
                options = Options("yuv" if stream else "rgb", stream, mask=scene == "mask")
                (folder / f"{scene}.onnx").write_bytes(export(bundle, options))
        script = Path(__file__).with_name("counted.py").read_text()
        counts = json.loads(_run(machine, folder, script, contender, *scenes).splitlines()[-1])
    for scene, result in counts.items():
        if result["found"] != (scene not in ("empty", "idle")):
            print(f"{contender} found a hand in {result['found']:.0%} of {scene}", file=sys.stderr)
    return {scene: result["millions"] for scene, result in counts.items()}


def count_stages(machine: Machine, bundle: Bundle, picture: np.ndarray) -> Bench:
    """`palm-run bench`, with millions of instructions for milliseconds."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_package(bundle, load_target(machine.system.target), folder)
        write_image(folder / "photo.png", picture)
        _run(machine, folder, BENCH)
        report: Report = parse(Report, json.loads((folder / "report.json").read_bytes()))
    assert report.bench
    return report.bench


def _run(machine: Machine, folder: Path, script: str, *arguments: str) -> str:
    command = [*counting_python(machine, folder), "-c", script, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise PalmError(f"the guest stopped with status {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def stage_table(results: dict[str, Bench]) -> str:
    columns = {
        f"{scene}, {name}": timed
        for name, result in results.items()
        for scene, timed in result.scenes.items()
    }
    rows = [["Stage: features + graph", *columns]]
    for stage in next(iter(results.values())).stages:
        costs = [column.stages.get(stage) for column in columns.values()]
        rows.append([stage, *("{:.2f} + {:.2f}".format(*c) if c else "-" for c in costs)])
    return text_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bundle", type=Path, help="a .palm file (default: the built-in one)")
    add("--photo", type=Path, help="default: a drawn hand, 640x480")
    add("--machines", nargs="+", choices=COUNTED, default=COUNTED)
    add("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    add("--scenes", nargs="+", choices=SCENES, default=SCENES)
    add("--stages", action="store_true", help="count the Python runtime stage by stage instead")
    args = parser.parse_args()
    bundle = read_bundle(args.bundle)
    picture = read_image(args.photo) if args.photo else drawn_picture(bundle)
    if args.stages:
        results = {name: count_stages(MACHINES[name], bundle, picture) for name in args.machines}
        print(stage_table(results))
        return
    rows = [["Millions of instructions, mean", "Machine", *args.scenes]]
    for name in args.machines:
        for contender in args.contenders:
            scenes = [s for s in args.scenes if s != "mask" or bundle.spec.gives_masks]
            machine = MACHINES[name]
            if contender == "peer":
                if name != "cortex-a53":
                    continue
                machine, scenes = PEER, [scene for scene in scenes if scene != "mask"]
            counts = count(machine, contender, scenes, bundle, picture)
            cells = [f"{counts[scene]:.2f}" if scene in counts else "-" for scene in args.scenes]
            rows.append([CONTENDERS[contender], name, *cells])
    print(text_table(rows))


if __name__ == "__main__":
    try:
        main()
    except PalmError as error:
        sys.exit(str(error))
