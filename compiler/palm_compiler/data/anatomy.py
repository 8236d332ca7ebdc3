"""The geometry of a random right palm: joints, outline, valleys and creases.

Points are x + iy in hand lengths, with the wrist at 0, the middle fingertip at -i (up) and the
thumb towards +x. Proportions are the means of the training photos' labels.
"""

from dataclasses import dataclass

import numpy as np

MEAN_VALLEYS = np.array([0.26 - 0.322j, 0.082 - 0.581j, -0.058 - 0.577j, -0.188 - 0.497j])
# Thumb first: base joints, bone lengths, and half widths at the four joints.
_BASES = np.array([0.175 - 0.078j, 0.14 - 0.493j, 0.011 - 0.511j, -0.106 - 0.476j, -0.21 - 0.397j])
_BONES = np.array(
    [
        [0.198, 0.163, 0.13],
        [0.208, 0.131, 0.11],
        [0.226, 0.145, 0.118],
        [0.21, 0.132, 0.111],
        [0.162, 0.105, 0.095],
    ]
)
_RADII = np.outer([1.2, 1, 1.02, 0.96, 0.86], [0.055, 0.055, 0.048, 0.043])
# Each bone's angle in degrees, clockwise from up, with the fingers least and most spread.
_NARROW = np.array([[38, 33, 46], [9, 7, 4], [0, -1, -2], [-8, -8, -7], [-24, -22, -19]])
_WIDE = np.array([[51, 56, 72], [20, 18, 14], [0, -1, -2], [-16, -15, -13], [-42, -39, -35]])


@dataclass(frozen=True)
class Anatomy:
    """`points` [25] is in the order of POINTS; `outline` is closed and takes in the forearm."""

    points: np.ndarray
    outline: np.ndarray
    creases: list[tuple[np.ndarray, float]]  # a curve, and its depth from 0 to 1


def random_anatomy(rng: np.random.Generator) -> Anatomy:
    """A right palm with its own bone lengths, spread of fingers, breadth and creases."""
    spread = np.clip(rng.uniform(0.1, 0.9) + rng.normal(0, 0.2, (5, 1)), 0, 1)
    directions = -1j * np.exp(1j * np.radians(_NARROW + spread * (_WIDE - _NARROW)))
    bones = _BONES * directions * rng.uniform(0.94, 1.06) * rng.uniform(0.96, 1.04, (5, 1))
    joints = np.cumsum(np.column_stack([_BASES, bones]), axis=1)
    # Half widths, as vectors towards each digit's right edge.
    across = 1j * directions[:, [0, 0, 1, 2]] * _RADII * rng.uniform(0.92, 1.06)
    edges = _edges(joints, across, directions)
    outline = _rounded(np.concatenate(edges), 4)
    creases = _creases(joints, across, rng)
    breadth = rng.uniform(0.9, 1.08)

    def placed(points: np.ndarray) -> np.ndarray:
        return breadth * points.real + 1j * points.imag

    joints, outline = placed(joints), placed(outline)
    upright = -1j / joints[2, 3]
    points = np.concatenate([_valleys(outline, joints), [0], joints.ravel()])
    return Anatomy(
        points * upright,
        outline * upright,
        [(placed(curve) * upright, depth) for curve, depth in creases],
    )


def _edges(joints: np.ndarray, across: np.ndarray, directions: np.ndarray) -> list[np.ndarray]:
    """Corners of the outline, from the forearm past the thumb and back by the little finger."""

    def digit(index: int) -> np.ndarray:
        centres = np.append(joints[index, 1:], joints[index, 3] + 0.046 * directions[index, 2])
        widths = np.append(across[index, 1:], 0.7 * across[index, 3])
        return np.concatenate([centres + widths, (centres - widths)[::-1]])

    def web(index: int, depth: float) -> np.ndarray:
        pair = slice(index, index + 2)
        roots = joints[pair, 0] + across[pair, 0] * [-1, 1]
        floor = roots + depth * directions[pair, 0]
        wall = floor + 0.04 * directions[pair, 0]
        return np.array([wall[0], floor[0], floor[1], wall[1]])

    thumb, out = joints[0], across[0]
    forearm = np.array([0.2 + 2j, 0.19 + 0.9j, 0.16 + 0.3j, 0.135 + 0.06j, 0.16 + 0.01j])
    crook = 0.6 * thumb[1] + 0.4 * thumb[2] - out[1]
    return [
        forearm,
        np.array([thumb[0] + 1.25 * out[0]]),
        digit(0)[:-1],
        np.array([crook, 0.235 + 1j * (crook.imag - 0.01), joints[1, 0] + 1.25 * across[1, 0]]),
        digit(1),
        web(1, 0.08),
        digit(2),
        web(2, 0.082),
        digit(3),
        web(3, 0.066),
        digit(4),
        np.array([joints[4, 0] - 1.15 * across[4, 0], -0.255 - 0.22j, -0.225 - 0.06j]),
        -forearm[::-1].conj() - 0.02,
    ]


def _rounded(corners: np.ndarray, passes: int) -> np.ndarray:
    """Chaikin's corner cutting, which keeps the two ends."""
    for _ in range(passes):
        cuts = corners[:-1, None] + np.diff(corners)[:, None] * [0.25, 0.75]
        corners = np.concatenate([corners[:1], cuts.ravel(), corners[-1:]])
    return corners


def _valleys(outline: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Between each two fingertips, the outline's deepest point along the gap's direction."""
    tips = np.abs(outline[:, None] - joints[:, 3]).argmin(axis=0)
    axes = joints[:, 3] - joints[:, 0]
    axes /= np.abs(axes)
    gaps = [outline[tips[i] : tips[i + 1]] for i in range(4)]
    return np.array(
        [gap[(gap / axes[i : i + 2].sum()).real.argmin()] for i, gap in enumerate(gaps)]
    )


def _creases(
    joints: np.ndarray, across: np.ndarray, rng: np.random.Generator
) -> list[tuple[np.ndarray, float]]:
    """The palm's main lines, the joints' folds and minor lines: complex curves, with depths."""
    lines = [
        ([-0.25 - 0.3j, -0.12 - 0.33j, 0.01 - 0.385j, 0.09 - 0.48j], 0.9),  # heart
        ([0.215 - 0.405j, 0.09 - 0.365j, -0.04 - 0.29j, -0.15 - 0.2j], 0.85),  # head
        ([0.215 - 0.39j, 0.09 - 0.33j, 0.0 - 0.18j, 0.03 - 0.02j], 1.0),  # life
        ([-0.01 - 0.03j, -0.025 - 0.15j, -0.01 - 0.28j, -0.01 - 0.38j], rng.uniform(0, 0.5)),
        ([-0.16 + 0.02j, -0.06 + 0.01j, 0.05 + 0.01j, 0.15 + 0.03j], 0.6),  # wrist
        ([0.24 - 0.31j, 0.24 - 0.26j, 0.27 - 0.2j, 0.31 - 0.17j], 0.55),  # the thumb's root
    ]
    curves = [(np.array(line) + _scatter(rng, 4, 0.008), depth) for line, depth in lines]
    bow = np.array([-0.9, -0.3 - 0.1j, 0.3 - 0.1j, 0.9])
    curves.append((joints[0, 2] + across[0, 2] * bow, 0.7))
    for (base, lower, upper, _), width in zip(joints[1:], across[1:], strict=True):
        root, twin = base + 0.36 * (lower - base), lower + 0.1 * (upper - lower)
        for centre, joint, depth in (
            (root, 0, 0.8),
            (lower, 1, 0.8),
            (twin, 1, 0.5),
            (upper, 2, 0.6),
        ):
            curves.append((centre + width[joint] * bow + _scatter(rng, 4, 0.002), depth))
    # Minor lines make each seed's palmprint its own.
    for start in rng.uniform(-0.2, 0.2, 45) + 1j * rng.uniform(-0.46, -0.04, 45):
        steps = _scatter(rng, 1, 0.018) + _scatter(rng, 4, 0.005)
        curves.append((start + np.cumsum(steps), rng.uniform(0.1, 0.3)))
    return [(_rounded(curve, 2), depth) for curve, depth in curves]


def _scatter(rng: np.random.Generator, count: int, sigma: float) -> np.ndarray:
    """Complex [count]: normal offsets in x and y."""
    return rng.normal(0, sigma, 2 * count).view(complex)
