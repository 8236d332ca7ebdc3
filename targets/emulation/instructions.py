"""Counts the instructions of a still and a tracked frame, by stage, on emulated CPUs.

It is `palm-run bench` with qemu's instruction counter for a clock. Needs gcc.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from machines import MACHINES, Machine, debian, native
from palm_compiler.evaluation.table import text_table
from palm_compiler.graphs.target import load_target
from palm_compiler.packaging.python import write_package
from palm_runtime.bundle.reader import Bundle, read_bundle
from palm_runtime.device.report import Bench, Report
from palm_runtime.schema import parse

COLUMNS = {"x86 AVX2": "x86-no-vnni", "Cortex-A53": "cortex-a53", "armv7": "armv7"}
# A clock that takes 10**9 instructions for a second makes milliseconds of millions.
GUEST = """
import sys, pathlib, cv2, numpy
from palm_runtime.device.bench import bench
cv2.setNumThreads(1)
counter = memoryview(numpy.memmap("counter", numpy.uint64, "r"))
photo = pathlib.Path(sys.argv[1]) if sys.argv[1:] else None
bench(None, photo, calls=8, clock=lambda: counter[0] / 1e9).save(pathlib.Path("report.json"))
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


def count(machine: Machine, bundle: Bundle, photo: Path | None) -> Bench:
    """Every time in the result is millions of instructions."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_package(bundle, load_target(machine.system.target), folder)
        command = [*counting_python(machine, folder), "-c", GUEST, *([str(photo)] if photo else [])]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr[-2000:])
        report: Report = parse(Report, json.loads((folder / "report.json").read_bytes()))
    assert report.bench
    return report.bench


def table(results: dict[str, Bench]) -> str:
    columns = {
        f"{scene.title()}, {name}": result.scenes[scene]
        for scene in ("still", "tracking")
        for name, result in results.items()
    }
    rows = [["Stage", *columns]]
    for stage in next(iter(results.values())).stages:
        costs = [column.stages.get(stage) for column in columns.values()]
        if any(costs):
            rows.append([stage, *("{:.2f} + {:.2f}".format(*c) if c else "-" for c in costs)])
    totals = [["Whole call, median", *results]]
    for scene in next(iter(results.values())).scenes:
        totals.append([scene, *(f"{result.scenes[scene].p50:.1f}" for result in results.values())])
    return f"{text_table(totals)}\n\n{text_table(rows)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", type=Path, help="a .palm file (default: the built-in one)")
    parser.add_argument("--photo", type=Path, help="default: a drawn hand, 640x480")
    args = parser.parse_args()
    bundle, photo = read_bundle(args.bundle), args.photo and args.photo.resolve()
    results = {title: count(MACHINES[name], bundle, photo) for title, name in COLUMNS.items()}
    print("Millions of instructions a call; a stage's are its features + its graph.\n")
    print(table(results))


if __name__ == "__main__":
    main()
