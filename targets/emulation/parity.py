"""The parity matrix: one bundle on each machine, against the same bundle on this one.

Each machine runs `palm-run check` from the folder that `palm-compile package` writes for it. Then
each machine, and each host that has a parity.toml, runs the bundle's exported models.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from host_lines import Row, table
from hosts import Host, add_photo_options, listed_hosts, run_host, sample, write_frames
from machines import MACHINES
from palm_compiler.graphs.target import load_target
from palm_compiler.packaging.python import write_package
from palm_compiler.packaging.reports import compare_reports
from palm_compiler.standalone.options import Options
from palm_runtime import PalmError
from palm_runtime.bundle.reader import Bundle, read_bundle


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


def runtime_matrix(
    machines: list[str], bundle: Bundle, photos: list[Path], scratch: Path, out: Path | None
) -> tuple[str, bool]:
    """The Python runtime's table, and whether every row passed."""
    pythons = {"this-machine": ([sys.executable], "portable")}
    pythons |= {name: (MACHINES[name].python(), MACHINES[name].system.target) for name in machines}
    reports = {name: Path(out or scratch, f"{name}.json").resolve() for name in pythons}

    def run(name: str) -> None:
        python, target = pythons[name]
        write_package(bundle, load_target(target), scratch / name)
        run_check(python, scratch / name, photos, reports[name])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, reversed(pythons)))  # the slowest first
    return compare_reports(list(reports.values()), bundle)


def exported_matrix(
    machines: list[str], hosts: list[Host], bundle: Bundle, photos: list[Path], scratch: Path
) -> list[Row]:
    """The exported models' rows. A machine runs the photos as RGB, and the clip as planes."""
    script = str(Path(__file__).resolve().with_name("run_frames.py"))
    runs = [
        (Host(name, "yuv" if stream else "rgb", [*MACHINES[name].python(), script]), stream)
        for name in machines
        for stream in (False, True)
    ]
    runs += [(host, stream) for host in hosts for stream in (False, True)]
    written = {}
    for pixels, stream in {(host.pixels, stream) for host, stream in runs}:
        folder = scratch / f"{pixels}-{stream}"
        written[pixels, stream] = (
            folder,
            write_frames(folder, bundle, Options(pixels, stream), photos),
        )
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda run: run_host(*run, *written[run[0].pixels, run[1]]), runs))


def main() -> int:
    hosts = {host.name: host for host in listed_hosts()}
    known = [*MACHINES, *hosts]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"{', '.join(known)} (default: all)")
    add_photo_options(parser)
    add("--only", choices=("runtime", "exported"), help="just one of the two tables")
    add("--out", type=Path, help="keep the runtime's reports in this folder")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"no machine or host {unknown.pop()!r}; there are {', '.join(known)}")
    if args.photos < 1:
        parser.error("--photos must be at least 1")

    bundle, photos, names = (
        read_bundle(args.bundle),
        sample(args.data, args.photos),
        args.names or known,
    )
    machines, passed = [name for name in names if name in MACHINES], True
    with tempfile.TemporaryDirectory() as scratch:
        if machines and args.only != "exported":
            text, passed = runtime_matrix(machines, bundle, photos, Path(scratch), args.out)
            print(text, end="\n\n", flush=True)
        if args.only != "runtime":
            chosen = [hosts[name] for name in names if name in hosts]
            rows = exported_matrix(machines, chosen, bundle, photos, Path(scratch))
            print(table(rows))
            passed &= not any(row.faults for row in rows)
    return int(not passed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except PalmError as error:
        sys.exit(str(error))
