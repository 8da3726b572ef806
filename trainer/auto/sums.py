"""Several chains of forms added together, and their average in as few nodes as will do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from spectroscopy.arrays import Floats
from trainer.export.folding import fold
from trainer.export.forms import Affine, Form, RowNorm, Scale, apply_forms

if TYPE_CHECKING:
    from trainer.export.graph import Graph


@dataclass(frozen=True, eq=False)
class Sum:
    branches: Sequence[list[Form]]

    def apply(self, rows: Floats) -> Floats:
        return reduce(np.add, (apply_forms(branch, rows) for branch in self.branches))

    def write(self, graph: "Graph", source: str) -> str:
        results = [graph.forms(branch, source) for branch in self.branches]
        return graph.node("Sum", *results) if len(results) > 1 else results[0]


def average(members: list[list[Form]], gain: Floats, offset: Floats) -> Sum:
    """The members' mean, times `gain`, plus `offset`.

    They share one SNV, and on either side of it all their linear terms are one matrix.
    """
    share = Scale(gain / len(members), np.zeros_like(gain))
    chains = [fold([*chain, share]) for member in members for chain in _chains(member)]
    raw = [chain for chain in chains if not isinstance(chain[0], RowNorm)]
    corrected = [chain for chain in chains if isinstance(chain[0], RowNorm)]
    branches = _with_one_linear_term(raw, offset)
    if corrected:
        after = _with_one_linear_term([chain[1:] for chain in corrected], offset * (not raw))
        branches.append([corrected[0][0], Sum(after)])
    return Sum(branches)


def _chains(member: list[Form]) -> Iterator[list[Form]]:
    *first, last = member
    for branch in last.branches if isinstance(last, Sum) else [[last]]:
        yield [*first, *branch]


def _with_one_linear_term(chains: list[list[Form]], offset: Floats) -> list[list[Form]]:
    linear = [chain[0] for chain in chains if len(chain) == 1 and isinstance(chain[0], Affine)]
    if not linear:
        return chains
    matrix = np.sum([term.matrix for term in linear], axis=0)
    merged = Affine(matrix, offset + np.sum([term.offset for term in linear], axis=0))
    return [[merged], *(chain for chain in chains if chain[0] not in linear)]
