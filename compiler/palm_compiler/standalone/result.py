"""Lowers `result`: the model's outputs, as docs/export.md lists them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from palm_compiler.standalone.tensors import Tensor, constant, join, op
from palm_runtime.result import Problem

PROBLEMS = list(Problem)
HINTS = [*(problem.hint for problem in PROBLEMS), "Hold still."]  # the last is for a usable palm


class Palm(NamedTuple):
    """Each field has its output's type and shape, but single numbers are [1].

    `mask` is a single zero in a model without masks.
    """

    found: Tensor
    usable: Tensor
    problems: Tensor
    ignored: Tensor
    hint: Tensor
    valleys: Tensor
    roi: Tensor
    roi_corners: Tensor
    side: Tensor
    score: Tensor
    quality: Tensor
    mask: Tensor

    def outputs(self, roi_size: int, mask: bool) -> dict[str, Tensor]:
        """The model's outputs by name, each with the shape that it declares."""
        flagged = (len(PROBLEMS),)
        shapes = {"problems": flagged, "ignored": flagged, "roi": (roi_size, roi_size)}
        shapes |= {"valleys": (4, 2), "roi_corners": (4, 2)}
        fields = self._asdict()
        picture = fields.pop("mask")
        outputs = {name: value.reshape(*shapes.get(name, ())) for name, value in fields.items()}
        return outputs | ({"mask": op.flatten(picture)} if mask else {})


def flags(problems: Mapping[Problem, Any]) -> Tensor:
    """bool [len(PROBLEMS)] from a bool [1] for some of them. The rest are false."""
    return join([constant(problems.get(problem, [False])) for problem in PROBLEMS])


def flag(problems: Tensor, problem: Problem) -> Tensor:
    """bool [1]: one of the flags."""
    return problems[PROBLEMS.index(problem)]


def advice(problems: Tensor, found: bool) -> Tensor:
    """int32 [1]: the index in HINTS of the first problem or, with no hand, of the last."""
    if found:
        return op.arg_max(join([problems.float(), [1]])).to(np.int32)
    return op.arg_max(problems.float(), select_last_index=1).to(np.int32)
