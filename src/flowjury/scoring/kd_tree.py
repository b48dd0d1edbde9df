"""A k-d tree that stores each leaf column by column, for vector instructions to measure."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowjury.core.compiled import kernel
from flowjury.scoring.part import Matrix

Indices = NDArray[np.intp]

_LEAF = 32
FAST = {"reassoc", "contract", "nsz", "nnan"}


class Tree(NamedTuple):
    child: Indices  # (nodes,) the first of two adjacent children, or ~n for leaf number n
    boxes: Matrix  # (nodes, 2, d) the least and greatest coordinates under each node
    leaves: Matrix  # (leaves, d, _LEAF)
    members: Indices  # (leaves, _LEAF) the point in each place, or -1


def build_tree(points: Matrix) -> Tree:
    """Split at the mean of the column that varies most, which suits skewed counts."""
    order = np.arange(len(points))
    child = np.empty(2 * len(points), np.intp)
    spans = np.empty((2 * len(points), 2), np.intp)
    nodes = _split(points.copy(), order, child, spans, np.empty((2, points.shape[1])))
    child, spans = child[:nodes], spans[:nodes]
    is_leaf = child < 0
    child[is_leaf] = ~np.arange(is_leaf.sum())
    start, end = spans[is_leaf, :1], spans[is_leaf, 1:]
    places = start + np.arange(_LEAF)
    members = order[np.minimum(places, end - 1)]  # spare places repeat the leaf's last point
    leaves = np.ascontiguousarray(points[members].transpose(0, 2, 1))
    members[places >= end] = -1
    boxes = np.empty((nodes, 2, points.shape[1]))
    _bound(child, leaves, boxes)
    return Tree(child, boxes, leaves, members)


@kernel(fastmath=FAST)
def _split(points: Matrix, order: Indices, child: Indices, spans: Indices, sums: Matrix) -> int:
    width = points.shape[1]
    spans[0, 0], spans[0, 1] = 0, len(points)
    node, nodes = 0, 1
    while node < nodes:
        start, end = spans[node, 0], spans[node, 1]
        child[node] = -1
        if end - start > _LEAF:
            sums[:] = 0.0
            for row in range(start, end):
                for j in range(width):
                    gap = points[row, j] - points[start, j]
                    sums[0, j] += gap
                    sums[1, j] += gap * gap
            column, widest = 0, 0.0
            for j in range(width):
                spread = sums[1, j] - sums[0, j] * sums[0, j] / (end - start)
                if spread > widest:
                    column, widest = j, spread
            mean = points[start, column] + sums[0, column] / (end - start)
            middle = start
            for row in range(start, end):
                if points[row, column] < mean:
                    order[row], order[middle] = order[middle], order[row]
                    for j in range(width):
                        points[row, j], points[middle, j] = points[middle, j], points[row, j]
                    middle += 1
            if middle in (start, end):  # the points differ by rounding only: any cut will do
                middle = (start + end) // 2
            child[node] = nodes
            spans[nodes, 0], spans[nodes, 1] = start, middle
            spans[nodes + 1, 0], spans[nodes + 1, 1] = middle, end
            nodes += 2
        node += 1
    return nodes


@kernel(fastmath=FAST)
def _bound(child: Indices, leaves: Matrix, boxes: Matrix) -> None:
    for node in range(len(child) - 1, -1, -1):
        first = child[node]
        for j in range(boxes.shape[2]):
            if first >= 0:
                low = min(boxes[first, 0, j], boxes[first + 1, 0, j])
                high = max(boxes[first, 1, j], boxes[first + 1, 1, j])
            else:
                low = high = leaves[~first, j, 0]
                for place in range(_LEAF):
                    low = min(low, leaves[~first, j, place])
                    high = max(high, leaves[~first, j, place])
            boxes[node, 0, j], boxes[node, 1, j] = low, high
