"""The members' average as one form, with as many nodes for seven members as for one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectroscopy.arrays import Floats
from trainer.auto.projection import Projection
from trainer.export.forms import Affine, Kernel

if TYPE_CHECKING:
    from trainer.export.graph import Graph


@dataclass(frozen=True, eq=False)
class Bumps:
    """exp(-||leading scores * stretch - centre||^2) @ weights."""

    stretch: Floats
    centres: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class Expansion:
    """Scores to answers: a linear term, plus an RBF term for an LS-SVM."""

    linear: Affine
    bumps: Bumps | None = None

    def apply(self, scores: Floats) -> Floats:
        answers = self.linear.apply(scores)
        if bumps := self.bumps:
            points = scores[:, : len(bumps.stretch)] * bumps.stretch
            answers += Kernel(bumps.centres).apply(points) @ bumps.weights
        return answers


@dataclass(frozen=True, eq=False)
class Committee:
    """The members' mean answer, times `gain`, plus `offset`."""

    members: Sequence[tuple[Projection, Expansion]]
    gain: float
    offset: Floats

    def apply(self, rows: Floats) -> Floats:
        answers = [expansion.apply(view.apply(rows)) for view, expansion in self.members]
        return np.asarray(np.mean(answers, axis=0) * self.gain + self.offset)

    def write(self, graph: "Graph", source: str) -> str:
        node, share = graph.node, self.gain / len(self.members)
        members = sorted(self.members, key=lambda member: member[0].scatter is not None)
        scores = _write_scores(graph, source, [view for view, _ in members])
        matrix = np.vstack([own.linear.matrix * view.reach[:, None] for view, own in members])
        offset = np.sum([own.linear.offset for _, own in members], axis=0) * share + self.offset
        answers = node("Gemm", scores, matrix * share, offset)

        starts = np.cumsum([0, *(len(view.reach) for view, _ in members)])
        curved = [
            (start + np.arange(len(own.bumps.stretch)), view.reach, own.bumps)
            for start, (view, own) in zip(starts, members, strict=False)
            if own.bumps
        ]
        if not curved:
            return answers
        # The member becomes the leading axis: [members, N, scores], then [members, N, centres].
        picked = node("Gather", scores, _stacked([places for places, _, _ in curved]), axis=1)
        stretch = _stacked([one.stretch * reach[: len(one.stretch)] for _, reach, one in curved])
        # Mul comes last: onnxruntime 1.20 fuses Transpose into MatMul, with no float64 kernel.
        points = node("Mul", node("Transpose", picked, perm=[1, 0, 2]), stretch[:, None])
        centres = _stacked([one.centres for _, _, one in curved])
        cross = node("MatMul", points, 2 * centres.transpose(0, 2, 1))
        cross = node("Sub", cross, np.square(centres).sum(axis=2)[:, None])
        kernel = node("Exp", node("Sub", cross, graph.reduce("ReduceSumSquare", points)))
        terms = node("MatMul", kernel, _stacked([one.weights * share for _, _, one in curved]))
        return node("Add", answers, graph.reduce("ReduceSum", terms, axis=0, keep=False))


def _write_scores(graph: "Graph", source: str, views: list[Projection]) -> str:
    """Every member's scores side by side, each over its reach: raw members first, then SNV."""
    results = []
    for is_raw in (True, False):
        if same := [view for view in views if (view.scatter is None) == is_raw]:
            rows = same[0].scatter.write(graph, source) if same[0].scatter else source
            matrix = np.hstack([view.affine.matrix / view.reach for view in same])
            offset = np.hstack([view.affine.offset / view.reach for view in same])
            results.append(Affine(matrix, offset).write(graph, rows))
    joined = graph.node("Concat", *results, axis=1) if len(results) > 1 else results[0]
    return graph.node("Clip", joined, -1.0, 1.0)


def _stacked(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    """Padded with zeros to one shape."""
    shape = np.max([array.shape for array in arrays], axis=0)
    gaps = (np.subtract(shape, array.shape).tolist() for array in arrays)
    padding = ([(0, gap) for gap in own] for own in gaps)
    return np.array(list(map(np.pad, arrays, padding)))
