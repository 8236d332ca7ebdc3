"""The parity matrix: one bundle on each machine, against the same bundle on this one.

Each machine runs `palm-run check` from the folder that `palm-compile package` writes for it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

from machines import MACHINES, ROOT
from palm_compiler.graphs.target import load_target
from palm_compiler.packaging.python import write_package
from palm_compiler.packaging.reports import compare_reports
from palm_runtime import PalmError
from palm_runtime.bundle.reader import read_bundle
from palm_runtime.cli.batch import list_pictures


def sample(data: Path, count: int) -> list[Path]:
    """`count` photos, shared equally among the folders under `data` and spread through each."""
    folders = defaultdict(list)
    for picture in list_pictures([data]):
        if picture.error:
            raise picture.error
        folders[picture.name.parent.parts[:1]].append(picture.path.resolve())
    spread = [paths[:: max(len(paths) * len(folders) // count, 1)] for paths in folders.values()]
    return [path for turn in zip_longest(*spread) for path in turn if path][:count]


def run_check(python: list[str], folder: Path, photos: list[Path], report: Path) -> None:
    limit = ["timeout", "-k", "5", str(120 + 5 * len(photos))]  # status 124: the guest hung
    command = [*limit, *python, "-m", "palm_runtime", "check", "-o", str(report), "--photos"]
    command += map(str, photos)
    report.unlink(missing_ok=True)
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    # A golden case that differs is in the report; a crash, even on the way out, is not.
    if done.returncode not in (0, 1) or not report.exists():
        raise PalmError(
            f"{report.stem} stopped with status {done.returncode}:\n{done.stderr[-2000:]}"
        )
    print(f"{report.stem} done", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("machines", nargs="*", metavar="MACHINE", help=f"{', '.join(MACHINES)} (default: all)")
    add("--bundle", type=Path, help="a .palm file (default: the built-in one)")
    add("--data", type=Path, default=os.environ.get("PALMEDGE_DATA"), help="a folder of photos")
    add("--photos", type=int, default=70, help="how many of them to run (default: 70)")
    add("--out", type=Path, help="keep the reports in this folder")
    args = parser.parse_args()
    if unknown := set(args.machines) - set(MACHINES):
        parser.error(f"no machine {unknown.pop()!r}; there are {', '.join(MACHINES)}")
    if args.photos < 1:
        parser.error("--photos must be at least 1")

    bundle = read_bundle(args.bundle)
    photos = sample(args.data, args.photos) if args.data else [ROOT / "examples/hand.jpg"]
    if not args.data:
        print("No --data or PALMEDGE_DATA: only drawn hands are compared.", file=sys.stderr)
    pythons = {"this-machine": ([sys.executable], "portable")}
    for name in args.machines or MACHINES:
        pythons[name] = MACHINES[name].python(), MACHINES[name].system.target

    with tempfile.TemporaryDirectory() as scratch:
        reports = {name: Path(args.out or scratch, f"{name}.json").resolve() for name in pythons}

        def run(name: str) -> None:
            python, target = pythons[name]
            write_package(bundle, load_target(target), Path(scratch, name))
            run_check(python, Path(scratch, name), photos, reports[name])

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(run, reversed(pythons)))  # the slowest first
        table, passed = compare_reports(list(reports.values()), bundle)
    print(table)
    return int(not passed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PalmError as error:
        sys.exit(str(error))
