"""Speed and memory against MediaPipe Hands. Both take turns on one core, with one thread.

Stills are resized to 640 px on the long side. The peer gets RGB, converted outside its time. A
ratio is the peer's figure over ours. Linux only; run it on an idle machine.
"""

import os
import sys

import numpy as np
from matplotlib.figure import Figure

from harness import parser, save_json, save_plot
from palm_compiler.evaluation.table import UNMEASURED, text_table
from peer import REQUIREMENT, Worker, add_peer_option, peer_python
from races import RACES, Row, Track

# Below this share of the core, something else was running on it.
UNDISTURBED = 0.9


def table(rows: list[Row]) -> str:
    lines = [["Mean / median", "palmedge", "MediaPipe", "Ratio", "Found: ours, its"]]
    for name, unit, ours, peer in rows:
        figures = (f"{_figure(side.mean)} / {_figure(side.median)} {unit}" for side in (ours, peer))
        ratios = f"{peer.mean / ours.mean:.1f}x / {peer.median / ours.median:.1f}x"
        found = UNMEASURED if ours.found is None else f"{ours.found:.0%}, {peer.found:.0%}"
        lines.append([name, *figures, ratios, found])
    return text_table(lines)


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def plot(rows: list[Row], model: str) -> Figure:
    figure = Figure((8, 0.9 + 0.38 * len(rows)), layout="constrained")
    axes = figure.subplots()
    gains = [row.peer.mean / row.ours.mean - 1 for row in rows]
    bars = axes.barh([row.name for row in rows], gains, left=1)
    axes.set_xscale("log")
    labels = [f"{_figure(r.ours.mean)} against {_figure(r.peer.mean)} {r.unit}" for r in rows]
    axes.bar_label(bars, labels, padding=4, fontsize="small")
    axes.set_xlabel(f"MediaPipe {model} over palmedge, by the mean")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.margins(x=0.4)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def warn_if_disturbed(rows: list[Row]) -> None:
    for name, _, ours, peer in rows:
        if ours.busy and peer.busy and min(ours.busy, peer.busy) < UNDISTURBED:
            ratio = peer.mean * peer.busy / (ours.mean * ours.busy)
            print(f"{name}: other work shared the core; {ratio:.1f}x by CPU time", file=sys.stderr)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", nargs="+", choices=RACES, default=list(RACES))
    options.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    options.add_argument("--peer", choices=("lite", "full"), default="lite")
    options.add_argument("--plot", action="store_true", help="redraw docs/plots/speed.svg")
    add_peer_option(options)
    args = options.parse_args()
    python = peer_python(args.peer_env)
    # Child processes inherit these. A checkout gets its bytecode cached, as pip does for the peer.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PYTHONDONTWRITEBYTECODE="")
    with Worker(sys.executable, "palmedge", args.bundle) as ours, Worker(python, args.peer) as peer:
        for worker in ours, peer:  # let both finish starting before either is timed
            worker.run("find", [np.zeros((480, 640, 3), np.uint8)])
        track = Track(args.data, args.bundle, ours, peer, args.rounds)
        rows = [row for race in args.rows for row in RACES[race](track)]
    print(table(rows))
    warn_if_disturbed(rows)
    figures = {
        row.name: {"unit": row.unit, "palmedge": row.ours._asdict(), "peer": row.peer._asdict()}
        for row in rows
    }
    save_json(args.json, {"peer": f"{REQUIREMENT} {args.peer}", "rows": figures})
    if args.plot:
        save_plot(plot(rows, args.peer), "speed")


if __name__ == "__main__":
    main()
