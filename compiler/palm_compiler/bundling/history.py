"""The record of its build that a bundle's manifest keeps."""

from dataclasses import dataclass, field, replace

from palm_compiler.bundling.loss import Loss
from palm_compiler.data.metrics import LOCATED
from palm_compiler.graphs.target import Target
from palm_runtime.archive import DamagedError
from palm_runtime.bundle.reader import MANIFEST, Bundle
from palm_runtime.errors import OptionError
from palm_runtime.schema import parse


@dataclass(frozen=True)
class PassReport:
    """What one compiler pass did.

    `bytes` and `multiply_adds` are those of `graphs`, before and after. `loss` includes that of the
    earlier passes. `stepped_back` gives the graphs that it harmed, each with what was done and why.
    """

    name: str
    graphs: tuple[str, ...]
    lossy: bool
    bytes: tuple[int, int]
    multiply_adds: tuple[int, int]
    loss: Loss | None
    stepped_back: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        line = "{}: {} graph(s), {:,} -> {:,} bytes, {:,} -> {:,} multiply-adds".format(
            self.name, len(self.graphs), *self.bytes, *self.multiply_adds
        )
        kind = "lossy" if self.lossy else "exact"
        line += f", loss so far: {self.loss}" if self.loss else f", {kind}"
        steps = (f"  stepped back for {name}: {why}" for name, why in self.stepped_back.items())
        return "\n".join([line, *steps])


@dataclass(frozen=True)
class History:
    """The parts of a manifest that the runtime does not read."""

    target: Target
    passes: tuple[PassReport, ...]
    loss: Loss | None

    @property
    def refitted(self) -> tuple[str, ...]:
        """The SVMs that were fitted again with fewer centres: they keep decisions, not margins."""
        reports = (report for report in self.passes if report.name == "reduce_centres")
        return tuple(name for report in reports for name in report.graphs)

    @property
    def measured(self) -> bool:
        """Whether the loss was measured on photos that show a hand."""
        return bool(self.loss and self.loss.hands)


def history_of(bundle: Bundle) -> History:
    """The record in `bundle`'s manifest, checked."""
    table = {key: getattr(bundle.manifest, key) for key in History.__annotations__}
    try:
        history: History = parse(History, table)
    except OptionError as error:
        raise DamagedError(f"{bundle.path}: {MANIFEST}: {error}. Rebuild the bundle.") from error
    if history.loss and bundle.manifest.format == 1:
        return replace(history, loss=_with_one_view_of_noise(history.loss))
    return history


def _with_one_view_of_noise(loss: Loss) -> Loss:
    """Format 1 recorded no noise. Its budgets forgave what one view can add."""
    hand, empty = 1 / max(loss.hands, 1), 1 / max(loss.empty, 1)
    return replace(loss, noise={"error": LOCATED * hand, "located": hand, "false_hands": empty})
