"""The record of its build that a bundle's manifest keeps."""

from dataclasses import dataclass

from palm_compiler.bundling.loss import Loss
from palm_compiler.graphs.target import Target
from palm_runtime.archive import DamagedError
from palm_runtime.bundle.reader import MANIFEST, Bundle
from palm_runtime.errors import OptionError
from palm_runtime.schema import parse


@dataclass(frozen=True)
class PassReport:
    """`bytes` and `multiply_adds` are those of `graphs`, before and after. `loss` is cumulative."""

    name: str
    graphs: tuple[str, ...]
    lossy: bool
    bytes: tuple[int, int]
    multiply_adds: tuple[int, int]
    loss: Loss | None

    def __str__(self) -> str:
        line = "{}: {} graph(s), {:,} -> {:,} bytes, {:,} -> {:,} multiply-adds".format(
            self.name, len(self.graphs), *self.bytes, *self.multiply_adds
        )
        kind = "lossy" if self.lossy else "exact"
        return f"{line}, loss so far: {self.loss}" if self.loss else f"{line}, {kind}"


@dataclass(frozen=True)
class History:
    """The parts of a manifest that the runtime does not read."""

    target: Target
    passes: tuple[PassReport, ...]
    loss: Loss | None


def history_of(bundle: Bundle) -> History:
    try:
        return parse(
            History, {key: getattr(bundle.manifest, key) for key in History.__annotations__}
        )
    except OptionError as error:
        raise DamagedError(f"{bundle.path}: {MANIFEST}: {error}. Rebuild the bundle.") from error
