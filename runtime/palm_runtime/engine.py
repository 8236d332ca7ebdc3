"""Evaluates a bundle's graphs by name."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from palm_runtime.errors import BundleError, OptionError

# Recent onnxruntime wheels keep a device identifier and upload usage data. Only this variable,
# set before the import, stops all of it. It is the library's one process-wide setting.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

# A graph's input and output shapes; None is an axis of any length.
Shape = tuple[int | None, ...]
Signatures = dict[str, tuple[Shape, Shape]]

INPUT, OUTPUT = "features", "output"
MAX_THREADS = 64
# Most callers never ask for a mask, so these graphs load on first use.
_ON_DEMAND = ("mask", "segmenter")
# These graphs' inputs grow with the picture. The others get a few rows.
_ANY_SIZE = ("search", *_ON_DEMAND)
_OUTPUTS = [OUTPUT]
_RUN_OPTIONS = onnxruntime.RunOptions()  # or else every call would make its own
_LARGEST_OUTPUT = 1e4  # root mean square; margins and moves are of the order of 1


class Engine(Protocol):
    """Every graph maps one float32 tensor, `features`, to one float32 tensor, `output`."""

    def run(self, name: str, features: np.ndarray) -> np.ndarray: ...


class OnnxEngine:
    """Runs `graphs`, serialised ONNX by name, in one onnxruntime session each. Thread-safe.

    The built-in bundle's graphs are `trusted`, and open on first use. Of any others, all but the
    masks' open at once, so that a bad one shows early, and every output is checked for size.
    """

    def __init__(
        self,
        graphs: dict[str, bytes],
        threads: int = 1,
        providers: Sequence[str] | None = None,
        trusted: bool = False,
    ) -> None:
        if not isinstance(threads, int | np.integer) or not 1 <= threads <= MAX_THREADS:
            raise OptionError(f"threads: expected 1 to {MAX_THREADS}, not {threads!r}")
        self.threads = int(threads)
        self.providers = _available(providers)
        self._graphs, self._trusted = graphs, trusted
        # The first is always opened: that shows whether the providers start.
        early = [name for name in graphs if not name.startswith(_ON_DEMAND)]
        self._runs = {name: self._load(name) for name in (early[:1] if trusted else early)}

    def run(self, name: str, features: np.ndarray) -> np.ndarray:
        """The output of the graph `name` for float32 `features`."""
        try:
            run = self._runs[name]
        except KeyError:
            # Two threads may both load it; setdefault keeps one.
            run = self._runs.setdefault(name, self._load(name))
        output = run(_OUTPUTS, {INPUT: features}, _RUN_OPTIONS)[0]
        # Checksums can be forged, and no check on loading can foresee an overflow.
        if not (self._trusted or np.vdot(output, output) <= _LARGEST_OUTPUT**2 * output.size):
            raise BundleError(
                f"the graph {name!r} gives values that no trained model would, so the bundle is "
                "damaged. Rebuild it."
            )
        return output

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions do not pickle, so the other process opens its own."""
        graphs = tuple(self._graphs.items())
        return _unpickled, (graphs, self.threads, tuple(self.providers), self._trusted)

    def _load(self, name: str) -> Callable[..., list[np.ndarray]]:
        """Open a session for the graph `name`, and return its `run`."""
        graph, options = self._graphs[name], _options(name, self.threads)
        try:
            session = onnxruntime.InferenceSession(graph, options, providers=self.providers)
        except Exception as error:  # onnxruntime's errors share no narrower base class
            raise BundleError(
                f"onnxruntime {onnxruntime.__version__} cannot load the graph {name!r}: {error}. "
                "Rebuild the bundle for this device's target, or upgrade onnxruntime."
            ) from error
        session.disable_fallback()
        # A provider whose libraries are missing is listed as available, then dropped quietly.
        for provider in self.providers:
            if provider not in session.get_providers():
                raise OptionError(f"providers: {provider} did not start; install its libraries")
        # InferenceSession.run checks its arguments in Python and passes them on unchanged to
        # `_sess.run`. On graphs this small, the checks take a tenth of the time.
        return getattr(session, "_sess", session).run


def _options(name: str, threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.load_model_format", "ONNX")
    if name.startswith(_ANY_SIZE):
        options.enable_mem_pattern = False  # it would keep a plan for every input shape
    else:
        # For a few small products, an arena and the later fusions only slow the opening.
        options.enable_cpu_mem_arena = False
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    return options


@lru_cache(maxsize=2)
def _unpickled(
    graphs: tuple[tuple[str, bytes], ...], threads: int, providers: tuple[str, ...], trusted: bool
) -> OnnxEngine:
    """The engine for a pickle. It is cached, because a pool sends the finder with every task."""
    return OnnxEngine(dict(graphs), threads, providers, trusted)


def _available(providers: Sequence[str] | None) -> list[str]:
    """`providers` as a list, by default the CPU's. Raises OptionError if onnxruntime lacks one."""
    wanted = [providers] if isinstance(providers, str) else list(providers or ())
    available = onnxruntime.get_available_providers()
    for provider in wanted:
        if provider not in available:
            raise OptionError(
                f"providers: this onnxruntime has no {provider!r}; it has {', '.join(available)}"
            )
    return wanted or ["CPUExecutionProvider"]
