"""Lowers `SearchPass.hits`: slides the templates over a mosaic, and lists the best windows."""

from typing import NamedTuple

import numpy as np

from palm_compiler.standalone.engine import Engine
from palm_compiler.standalone.frame import Frame
from palm_compiler.standalone.mosaic import mosaic
from palm_compiler.standalone.plan import SearchPass
from palm_compiler.standalone.points import as_columns
from palm_compiler.standalone.tensors import Tensor, constant, count_to, join, op
from palm_runtime.locate.search import COLUMN_STEP, upright_views

NEVER = -1e9  # the margin of what does not exist, or is ruled out


class Hits(NamedTuple):
    """n hits, of which there is always one; `real`, bool [n], marks those over the threshold.

    Each has its hand frame's x `axes` and `origins`, [2, n] in the buffer, its `signs` [n], and
    the screen's `features` [n, d].
    """

    axes: Tensor
    origins: Tensor
    signs: Tensor
    features: Tensor
    real: Tensor


def hits(search_pass: SearchPass, frame: Frame, engine: Engine) -> Hits:
    """The pairs of a window and a template that suit each other best."""
    spec, levels, most = search_pass.spec, search_pass.levels, search_pass.most_hits
    floor = search_pass.setting("hit_threshold")
    cells = mosaic(frame, levels)
    scores = search_pass.run(engine, "search", cells)
    across = op.shape(scores)[3]
    level, row = levels.by_row
    spare = level.columns - count_to(across).float() * COLUMN_STEP
    outside = (op.min([level.rows - row, spare]) < spec.window)[: 1 - spec.window]
    outside = op.slice(outside, [0], [2**31], [0], [spec.row_step])
    scores = scores.reshape(2 * spec.rotations, -1)
    peaks = scores.max(0, keep=False) + outside.float().reshape(-1) * NEVER

    # Of equal scores the runtime keeps the last and TopK the first, so TopK reads them backwards.
    windows = op.top_k(peaks.reversed(), most.clip(high=op.shape(peaks)))[1]
    windows = op.shape(peaks) - 1 - windows
    scores = scores.take(windows, 1).reversed().reshape(-1)
    margins, pairs = op.top_k(scores, (scores > floor).to(int).sum().clip(1, most))
    templates = 2 * spec.rotations - 1 - pairs / op.shape(windows)
    windows = windows.take(pairs % op.shape(windows))
    top, left = windows / across * spec.row_step, windows % across * COLUMN_STEP

    order, rows, columns, codes = upright_views(spec.window, spec.rotations)
    height, width = op.shape(cells)[2:].split(1, 1)
    disc = (constant(rows[:, None]) * width + columns[:, None]).take(templates)
    layers = constant(order[..., None]).take(templates) * height + top.reshape(-1, 1, 1)
    read = disc + (layers * width + left.reshape(-1, 1, 1))
    seen = op.gather_elements(cells.reshape(-1), read.reshape(-1)).reshape(op.shape(top), -1)
    features = join([seen, constant(codes).take(templates), margins.reshape(-1, 1)], 1)

    corners, pitch, _ = level.table.take(top).T.split(2, 1, 2)
    cell = join([left.float(), row.take(top).reshape(-1)]).reshape(2, -1)
    turns = np.exp(2j * np.pi * np.arange(spec.rotations) / spec.rotations)
    axes = constant(as_columns(np.concatenate((turns, turns.conj())))).take(templates, 1)
    axes = axes * (pitch * search_pass.setting("hand_cells"))
    signs = constant(np.repeat([1.0, -1.0], spec.rotations)).take(templates)
    origins = corners + pitch * (cell + (spec.window - 1) / 2)
    return Hits(axes, origins, signs, features, margins > floor)
