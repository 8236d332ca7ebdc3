"""`palm-run bench`: latency and memory on this device."""

import argparse
from pathlib import Path
from typing import Any

from palm_runtime.cli import COMMANDS
from palm_runtime.cli.options import add_device_options, bundle_file
from palm_runtime.device.bench import bench
from palm_runtime.device.report import Bench
from palm_runtime.files import protect_inputs


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("bench", description=COMMANDS["bench"])
    add_device_options(parser)
    add = parser.add_argument
    add("--photo", type=Path, metavar="PATH", help="time this one (default: a drawn hand, 640x480)")
    add("--calls", type=int, default=300, metavar="N", help="calls a scene (default: 300)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    protect_inputs([args.out], [bundle_file(args), args.photo])
    report = bench(args.bundle, args.photo, args.calls, args.threads, args.providers)
    if args.out:
        report.save(args.out)
    assert report.bench
    print(report.platform)
    _show(report.bench)
    return 0


def _show(result: Bench) -> None:
    width, height = result.size
    memory = f", peak memory {result.peak_mb:.0f} MB" if result.peak_mb else ""
    print(f"{width}x{height}, {result.calls} calls a scene; load {result.load_ms:.1f} ms{memory}")
    print(f"\n{'ms':16}{'p50':>9}{'p95':>9}{'p99':>9}{'found':>9}")
    for name, scene in result.scenes.items():
        print(f"{name:16}{scene.p50:9.3f}{scene.p95:9.3f}{scene.p99:9.3f}{scene.found:9.0%}")
    print("\nMean ms a call, as features + graph")
    print(" " * 16 + "".join(f"{name:>18}" for name in result.scenes))
    for stage in result.stages:
        costs = [scene.stages.get(stage) for scene in result.scenes.values()]
        cells = ["{:.3f} + {:.3f}".format(*cost) if cost else "-" for cost in costs]
        print(f"{stage:16}" + "".join(f"{cell:>18}" for cell in cells))
