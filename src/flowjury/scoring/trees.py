"""Scoring forests and boosted trees.

A tree's splits are stored busiest first, and the first 31 are its *crown*. For a block of rows,
every split of the crown is tested on every row, in vector instructions and with no branch; a row
that goes right rules out the ways out of the crown that lie to the left, and leaves by the first
that remains (the idea of QuickScorer, Lucchese et al., 2015). That is the whole of a boosted tree
and most of the way through a deep one. The rows that are not yet at a leaf walk on together.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from flowjury.core.compiled import kernel
from flowjury.core.threads import in_slices
from flowjury.scoring.checks import check_array, check_indices, check_width, require
from flowjury.scoring.part import Matrix
from flowjury.scoring.perceptron import softmax

Ints = NDArray[np.int32]
Bits = NDArray[np.uint32]
Singles = NDArray[np.float32]

_CROWN = 31  # splits, whose 32 ways out fit one word
_BLOCK = 256  # rows, whose features then stay in the nearest caches
_SLICE = 4096  # rows that a core takes at a time


@dataclass(frozen=True, eq=False)
class Trees:
    """A sum of trees. A row goes right where its feature, as a float32, is above the threshold."""

    kind: ClassVar[str] = "trees"

    roots: Ints  # (trees,): a tree's splits run from its root to the next tree's
    feature: Ints  # (splits,)
    threshold: Singles  # (splits,)
    children: Ints  # (splits, 2): a later split, or ~leaf
    values: Matrix  # (width, leaves): what a leaf adds to `width` consecutive outputs
    target: Ints  # (trees,): the first of those outputs
    base: NDArray[np.float64]  # (outputs,): where the sums start
    softmax: bool  # the sums are log-odds, not yet probabilities
    n_inputs: int

    def __post_init__(self) -> None:
        check_width("n_inputs", self.n_inputs)
        require(type(self.softmax) is bool, "softmax is not true or false")
        check_array("roots", self.roots, np.int32, (None,))
        check_array("feature", self.feature, np.int32, (None,))
        splits = len(self.feature)
        check_array("threshold", self.threshold, np.float32, (splits,))
        check_array("children", self.children, np.int32, (splits, 2))
        check_array("values", self.values, np.float64, (None, None))
        check_array("target", self.target, np.int32, self.roots.shape)
        check_array("base", self.base, np.float64, (None,))
        check_indices("roots", self.roots, splits)
        check_indices("feature", self.feature, self.n_inputs)
        check_indices("children", self.children, splits, -self.values.shape[1])
        check_indices("target", self.target, len(self.base) - len(self.values) + 1)
        sizes = np.diff(self.roots, append=splits)
        require(self.roots[0] == 0 and (sizes > 0).all(), "the roots are out of order")
        inner = self.children >= 0
        later = self.children > np.arange(splits)[:, None]
        within = self.children < np.repeat(self.roots + sizes, sizes)[:, None]
        parents = np.bincount(self.children[inner], minlength=splits)
        parents[self.roots] += 1
        require((later & within)[inner].all() and (parents == 1).all(), "the splits are no trees")

    @property
    def n_outputs(self) -> int:
        return len(self.base)

    def apply(self, rows: Matrix) -> Matrix:
        rows = np.ascontiguousarray(rows, np.float64)
        require(rows.ndim == 2 and rows.shape[1] == self.n_inputs, "rows have the wrong width")
        out = np.empty((len(rows), self.n_outputs))
        layout = self._layout

        def score(part: slice) -> None:
            sums = np.empty((self.n_outputs, len(rows[part])))
            _sum_trees(rows[part], *layout, self.values, self.target, self.base, sums)
            out[part] = (softmax(sums) if self.softmax else sums).T

        in_slices(score, len(rows), _SLICE)
        return out

    @cached_property
    def _layout(self) -> tuple[NDArray[np.generic], ...]:
        """The crowns, padded with splits that rule nothing out, and the splits as 16-byte nodes."""
        sizes = np.minimum(np.diff(self.roots, append=len(self.feature)), _CROWN).astype(np.int32)
        masks = np.zeros((len(self.roots), _CROWN + 1), np.uint32)
        exits = np.full(masks.shape, -1, np.int32)
        _lay_crowns(self.roots, sizes, self.children, masks, exits)
        crown = np.minimum(self.roots[:, None] + np.arange(_CROWN + 1), len(self.feature) - 1)
        nodes = np.column_stack([self.children, self.feature, self.threshold.view(np.int32)])
        features = self.feature[crown].view(np.uint32)
        return sizes, features, self.threshold[crown], masks, exits, nodes, nodes.view(np.float32)


@kernel
def _lay_crowns(roots: Ints, sizes: Ints, children: Ints, masks: Bits, exits: Ints) -> None:
    """Number each crown's ways out from left to right; a split's mask is those on its left."""
    ways = np.empty((_CROWN, 2), np.int64)  # ways out below each side of a split
    first = np.empty(_CROWN, np.int64)  # the leftmost of them
    for tree in range(len(roots)):
        root, size = roots[tree], sizes[tree]
        for split in range(size - 1, -1, -1):
            for side in range(2):
                below = children[root + split, side] - root
                ways[split, side] = ways[below, 0] + ways[below, 1] if 0 < below < size else 1
        first[0] = 0
        for split in range(size):
            masks[tree, split] = ((1 << ways[split, 0]) - 1) << first[split]
            for side in range(2):
                child, way = children[root + split, side], first[split] + side * ways[split, 0]
                if 0 < child - root < size:
                    first[child - root] = way
                else:
                    exits[tree, way] = child


@kernel(inline="always")
def _first_way(ruled_out: np.uint32) -> np.uintp:
    """The last way out is on no split's left, so one always remains."""
    return np.uintp(trailing_zeros(~ruled_out))  # type: ignore[call-arg]


@kernel
def _sum_trees(
    rows: Matrix,
    sizes: Ints,
    features: Bits,
    thresholds: Singles,
    masks: Bits,
    exits: Ints,
    nodes: Ints,
    node_floats: Singles,
    values: Matrix,
    target: Ints,
    base: NDArray[np.float64],
    sums: Matrix,
) -> None:
    """Fill `sums`, which is (outputs, rows). Unsigned indices spare a test for -1."""
    block = np.zeros((rows.shape[1], _BLOCK), np.float32)
    ruled_out = np.empty(_BLOCK, np.uint32)
    reached = np.empty(_BLOCK, np.int32)
    walking = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(rows), _BLOCK):
        count = min(_BLOCK, len(rows) - start)
        for row in range(count):
            for column in range(rows.shape[1]):
                block[column, row] = rows[np.uintp(start + row), column]
        for output in range(len(base)):
            for row in range(count):
                sums[output, np.uintp(start + row)] = base[output]
        for tree in range(len(sizes)):
            for row in range(_BLOCK):
                ruled_out[row] = 0
            for at in range(0, sizes[tree], 4):
                f0, t0, m0 = features[tree, at], thresholds[tree, at], masks[tree, at]
                f1, t1, m1 = features[tree, at + 1], thresholds[tree, at + 1], masks[tree, at + 1]
                f2, t2, m2 = features[tree, at + 2], thresholds[tree, at + 2], masks[tree, at + 2]
                f3, t3, m3 = features[tree, at + 3], thresholds[tree, at + 3], masks[tree, at + 3]
                for row in range(_BLOCK):
                    ruled_out[row] |= (
                        m0 * np.uint32(block[f0, row] > t0)
                        | m1 * np.uint32(block[f1, row] > t1)
                        | m2 * np.uint32(block[f2, row] > t2)
                        | m3 * np.uint32(block[f3, row] > t3)
                    )
            if len(values) == 1 and sizes[tree] < _CROWN:
                place = np.uintp(target[tree])
                for row in range(count):
                    leaf = np.uint32(~exits[tree, _first_way(ruled_out[row])])
                    sums[place, np.uintp(start + row)] += values[0, leaf]
                continue
            active = np.uintp(0)
            for row in range(count):
                node = exits[tree, _first_way(ruled_out[row])]
                reached[row], walking[active] = node, row
                active += np.uintp(node >= 0)
            while active:
                for index in range(active):
                    lane = walking[index]
                    split = np.uint32(reached[lane])
                    right = block[np.uint32(nodes[split, 2]), lane] > node_floats[split, 3]
                    reached[lane] = nodes[split, np.uintp(right)]
                still = np.uintp(0)
                for index in range(active):
                    lane = walking[index]
                    walking[still] = lane
                    still += np.uintp(reached[lane] >= 0)
                active = still
            for offset in range(len(values)):
                place = np.uintp(target[tree] + offset)
                for row in range(count):
                    sums[place, np.uintp(start + row)] += values[offset, np.uint32(~reached[row])]
