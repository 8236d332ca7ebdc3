"""The JSON that `palm-run check` and `bench` write, and `palm-compile verify` compares."""

import json
import os
import platform
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np

from palm_runtime.bundle.versions import FORMAT
from palm_runtime.device.steps import Outcome
from palm_runtime.engine import OnnxEngine, onnxruntime
from palm_runtime.errors import OptionError
from palm_runtime.files import write_atomically
from palm_runtime.schema import Range

Point = tuple[float, float]
# The stage after the last graph: the ROI, guidance and, if asked for, the full-size mask.
LAST_STAGE = "result"


@dataclass(frozen=True)
class Platform:
    """The machine, its libraries, and how the graphs were run."""

    system: str
    machine: str
    cpu: str
    cores: int
    python: str
    numpy: str
    opencv: str
    onnxruntime: str
    threads: int
    providers: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{self.system} {self.machine} ({self.cpu}), Python {self.python}, numpy {self.numpy}, "
            f"OpenCV {self.opencv}, onnxruntime {self.onnxruntime}, threads {self.threads}, "
            f"{' '.join(self.providers)}"
        )


@dataclass(frozen=True)
class PhotoResult:
    """What was found in one photo, known by the SHA-256 of its file.

    `mask` lists where the mask's pixels, row after row, switch on and off in turn.
    """

    path: str
    sha256: str
    score: float
    side: Literal["left", "right"] | None
    valleys: tuple[Point, Point, Point, Point] | None
    mask: tuple[int, ...] | None

    def __post_init__(self) -> None:
        edges = list(self.mask or ())
        if len(edges) % 2 or edges != sorted(edges) or not all(0 <= e < 2**40 for e in edges):
            raise OptionError("mask: expected pairs of rising pixel numbers")


@dataclass(frozen=True)
class Check:
    """What `palm-run check` found: an outcome for each golden case, and the photos' results."""

    golden: Annotated[tuple[Outcome, ...], Range(1, 64)]
    photos: tuple[PhotoResult, ...]

    @property
    def passed(self) -> bool:
        return all(outcome.passed for outcome in self.golden)


@dataclass(frozen=True)
class Latency:
    """Milliseconds a call, and the share of calls that found a hand.

    `stages` gives each graph's mean cost a call: preparing its features, then running it.
    """

    p50: float
    p95: float
    p99: float
    found: float
    stages: dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Bench:
    """What `palm-run bench` measured, on frames of `size` (width, height).

    `peak_mb` is the whole process's resident memory, known on Linux and Android only.
    """

    load_ms: float
    peak_mb: float | None
    size: tuple[int, int]
    calls: int
    scenes: dict[str, Latency]

    @property
    def stages(self) -> list[str]:
        """The names of the stages of all the scenes, in the order in which they first ran."""
        names = {name: None for scene in self.scenes.values() for name in scene.stages}
        return sorted(names, key=LAST_STAGE.__eq__)


@dataclass(frozen=True)
class Report:
    """A device report. `bundle` is the digest of the bundle; `metadata` is the user's own."""

    bundle: str
    platform: Platform
    check: Check | None = None
    bench: Bench | None = None
    format: int = FORMAT
    metadata: dict[str, Any] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        write_atomically(path, f"{json.dumps(asdict(self))}\n".encode())


def this_platform(engine: OnnxEngine) -> Platform:
    """Describe this machine and `engine`, without naming the host or the user."""
    cpu = kernel_fields("/proc/cpuinfo")
    # A Raspberry Pi names its board; other ARM kernels give only the core's part number.
    names = [cpu[key] for key in ("Model", "model name", "Hardware", "CPU part") if key in cpu]
    return Platform(
        system=platform.system(),
        machine=platform.machine(),
        cpu=names[0] if names else "unknown CPU",
        cores=os.cpu_count() or 1,
        python=platform.python_version(),
        numpy=np.__version__,
        opencv=cv2.__version__,
        onnxruntime=onnxruntime.__version__,
        threads=engine.threads,
        providers=tuple(engine.providers),
    )


def kernel_fields(path: str) -> dict[str, str]:
    """The `key: value` lines of a file under /proc; none on a system without it."""
    with suppress(OSError):
        pairs = (line.partition(":") for line in Path(path).read_text(errors="replace").split("\n"))
        return {key.strip(): value.strip() for key, _, value in pairs}
    return {}
