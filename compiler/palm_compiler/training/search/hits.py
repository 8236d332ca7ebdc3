"""Gathers the hits that a screen learns from: a few on each scene's hand, and a few off any."""

from collections.abc import Sequence

import numpy as np

from palm_compiler.data.errors import DataError
from palm_compiler.model.fitted import KernelMachine
from palm_compiler.progress import progress
from palm_compiler.solvers.kernel import outputs
from palm_compiler.training.scenes import Scene, truth
from palm_compiler.training.search.recipe import reach_for
from palm_runtime.engine import Engine
from palm_runtime.images.frame import Frame
from palm_runtime.locate.cascade import Cascade
from palm_runtime.locate.pose import Pose
from palm_runtime.locate.search import SearchSpec, plan

# A hit is on the hand within _ON hand lengths of it, and off it beyond _OFF. Others are not used.
_ON, _OFF = 0.2, 0.32
_EACH_KIND = 5  # the most hits kept on a scene's hand, and the most kept off it
_EACH_EMPTY = 24  # the most hits kept of a hand-free scene
# The weight of a hit off a scene's hand. Most lie on it in another pose, so at full weight they
# would push the margins of hard hands down among those of clutter.
_BESIDE_HAND = 0.3
_CHANCE = 0.15  # the noise on a draft's margins, so that it also picks some easier negatives


class HitSamples:
    """The hits of the search `spec`, whose fitted templates `engine` runs."""

    def __init__(
        self, cascade: Cascade, spec: SearchSpec, engine: Engine, rng: np.random.Generator
    ) -> None:
        self._cascade, self._spec, self._engine, self._rng = cascade, spec, engine, rng
        self._features: list[np.ndarray] = []
        self._moves: list[np.ndarray | None] = []  # None off a hand
        self._worth: list[float] = []

    def add(
        self, scenes: Sequence[Scene], empty: Sequence[Frame], draft: KernelMachine | None = None
    ) -> None:
        """Keep some hits of each picture, at random. A `draft` screen picks harder negatives."""
        poses = self._cascade.pose(truth(scenes)).tolist() if scenes else []
        for scene, (axis, origin) in zip(progress(scenes, "hits"), poses, strict=True):
            hand = Pose(axis, origin, scene.mirrored)
            features, hits = self._hits(scene.frame, reach_for(self._spec, scene.min_hand))
            apart = [
                hand.distance(hit.axis, hit.origin) if hit.mirrored == hand.mirrored else np.inf
                for hit in hits
            ]
            distances = np.array(apart) / abs(axis)
            for i in self._rng.permutation(np.flatnonzero(distances < _ON))[:_EACH_KIND]:
                move = (scene.shape - hits[i].origin) / hits[i].axis - self._cascade.mean
                self._keep(features[i], move, 1)
            for row in self._hardest(features[distances > _OFF], draft)[:_EACH_KIND]:
                self._keep(row, None, _BESIDE_HAND)
        for frame in progress(empty, "hand-free hits"):
            for row in self._hardest(self._hits(frame, None)[0], draft)[:_EACH_EMPTY]:
                self._keep(row, None, 1)

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The features, float16 [n, d]; whether each is on a hand; its moves [n, k]; its weight."""
        labels = np.array([move is not None for move in self._moves], bool)
        if not labels.any():
            raise DataError("the search's templates found no hand; check the labels")
        moves = np.zeros((len(labels), len(self._cascade.mean)), np.complex64)
        moves[labels] = [move for move in self._moves if move is not None]
        return np.array(self._features), labels, moves.view(np.float32), np.array(self._worth)

    def _keep(self, features: np.ndarray, move: np.ndarray | None, worth: float) -> None:
        self._features.append(features.astype(np.float16))
        self._moves.append(move)
        self._worth.append(worth)

    def _hardest(self, features: np.ndarray, draft: KernelMachine | None) -> np.ndarray:
        """The rows of `features` [n, d], shuffled; with a `draft`, its high margins come first."""
        ranks = self._rng.gumbel(0, _CHANCE, len(features))
        if draft and len(features):
            ranks += outputs(draft, features)[:, 0]
        return features[np.argsort(-ranks)]

    def _hits(self, frame: Frame, min_hand: float | None) -> tuple[np.ndarray, list[Pose]]:
        """The features [n, d] and the poses of the hits in all the search passes."""
        features, poses = [], list[Pose]()
        for search_pass in plan(self._spec, frame.buffer_size, min_hand):
            templates, windows, own = search_pass.hits(frame, self._engine)
            features.append(own)
            poses += map(search_pass.pose, templates.tolist(), windows.tolist())
        return np.concatenate(features) if features else np.empty((0, 0)), poses
