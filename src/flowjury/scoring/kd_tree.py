"""A k-d tree over weighted points, searched for everything as near as the K-th neighbour.

A library's tree returns K points and cuts ties arbitrarily. This one counts weight, keeps every
tie, and stores each leaf column by column so that its distances take a few vector instructions.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from flowjury.core.compiled import kernel
from flowjury.scoring.part import Matrix

Indices = NDArray[np.intp]

# How the gaps between two points' coordinates add up. The search compares these sums, and never
# takes their roots.
SQUARES, GAPS, CUBES, LARGEST, UNEQUAL, UNEQUAL_SHARE = range(6)

_LEAF = 32
_SLACK = 1e-9  # so that ten weights of 0.1 count as one neighbour
_FAST = {"reassoc", "contract", "nsz", "nnan"}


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


@kernel(fastmath=_FAST)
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


@kernel(fastmath=_FAST)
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


@kernel(inline="always")
def _add(rule: int, total: float, gap: float) -> float:
    if rule == GAPS:
        return total + gap
    if rule == CUBES:
        return total + gap * gap * gap
    if rule == LARGEST:
        return max(total, gap)
    return total + 1.0 if gap > 0 else total


@kernel(fastmath=_FAST, _nrt=False, forceinline=True)
def _to_box(rule: int, rows: Matrix, row: int, boxes: Matrix, node: int) -> float:
    """No point under the node is nearer than this."""
    total = 0.0
    if rule == SQUARES:
        for j in range(rows.shape[1]):
            gap = max(boxes[node, 0, j] - rows[row, j], rows[row, j] - boxes[node, 1, j], 0.0)
            total += gap * gap
    elif rule != UNEQUAL_SHARE:
        for j in range(rows.shape[1]):
            gap = max(boxes[node, 0, j] - rows[row, j], rows[row, j] - boxes[node, 1, j], 0.0)
            total = _add(rule, total, gap)
    return total


@kernel(fastmath=_FAST, _nrt=False, forceinline=True)
def _to_leaf(rule: int, rows: Matrix, row: int, leaves: Matrix, leaf: int, sums: Matrix) -> None:
    for place in range(_LEAF):
        sums[place] = 0.0
    for j in range(rows.shape[1]):
        value = rows[row, j]
        if rule == SQUARES:
            for place in range(_LEAF):
                gap = leaves[leaf, j, place] - value
                sums[place] += gap * gap
        else:
            for place in range(_LEAF):
                sums[place] = _add(rule, sums[place], abs(leaves[leaf, j, place] - value))
    if rule == UNEQUAL_SHARE:
        for place in range(_LEAF):
            either = 0.0
            for j in range(rows.shape[1]):
                either += max(leaves[leaf, j, place], rows[row, j])
            sums[place] = sums[place] / either if either else 0.0


@kernel(fastmath=_FAST, _nrt=False, forceinline=True)
def _margin(total: float, relative: float, absolute: float) -> float:
    """How far another sum may be from this one and still tie with it."""
    return total * relative + (2 * np.sqrt(total) + absolute) * absolute


@kernel(fastmath=_FAST, error_model="numpy")
def search(
    tree: Tree,
    weights: Matrix,
    votes: Matrix,
    rule: int,
    tolerance: tuple[float, float],
    rows: Matrix,
    ks: Indices,
    sums_out: Matrix,
    points_out: Indices,
    votes_out: Matrix,
) -> None:
    """Find each row's neighbours, for every K in the ascending `ks`.

    `sums_out` and `points_out`, (n, any width), get the nearest points in order, as far as they
    are needed to reach the last K. `votes_out`, (n, len(ks), 2, classes) and zeroed, gets the sum
    of `votes` over the points nearer than the K-th neighbour, and over those that tie with it.
    """
    child, boxes, leaves, members = tree
    relative, absolute = tolerance
    need = ks[-1] - _SLACK
    sums = np.empty(_LEAF)
    todo, todo_sums = np.empty(len(child), np.intp), np.empty(len(child))
    best, best_sums = np.empty(len(weights), np.intp), np.empty(len(weights))
    seen, seen_sums = np.empty(len(weights), np.intp), np.empty(len(weights))
    for row in range(len(rows)):
        n_best = n_seen = 0
        held, reach = 0.0, np.inf
        todo[0], todo_sums[0], n_todo = 0, 0.0, 1
        while n_todo:
            n_todo -= 1
            if todo_sums[n_todo] > reach:
                continue
            first = child[todo[n_todo]]
            if first >= 0:
                left = _to_box(rule, rows, row, boxes, first)
                right = _to_box(rule, rows, row, boxes, first + 1)
                todo[n_todo], todo_sums[n_todo] = first + (left <= right), max(left, right)
                todo[n_todo + 1], todo_sums[n_todo + 1] = first + (left > right), min(left, right)
                n_todo += 2
                continue
            _to_leaf(rule, rows, row, leaves, ~first, sums)
            within = 0
            for place in range(_LEAF):
                within |= int(sums[place] <= reach) << place
            while within:
                place = trailing_zeros(within)  # type: ignore[call-arg]
                within &= within - 1
                total, point = sums[place], members[~first, place]
                if point < 0:
                    break
                if total > reach:
                    continue
                seen[n_seen], seen_sums[n_seen] = point, total
                n_seen += 1
                if held >= need and total >= best_sums[n_best - 1]:
                    continue
                at = n_best
                while at and best_sums[at - 1] > total:
                    best[at], best_sums[at] = best[at - 1], best_sums[at - 1]
                    at -= 1
                best[at], best_sums[at] = point, total
                n_best += 1
                held += weights[point]
                while held - weights[best[n_best - 1]] >= need:
                    n_best -= 1
                    held -= weights[best[n_best]]
                if held >= need:
                    last = best_sums[n_best - 1]
                    reach = last + _margin(last, relative, absolute)
        for at in range(min(n_best, points_out.shape[1])):
            points_out[row, at], sums_out[row, at] = best[at], best_sums[at]
        _count_votes(
            best, best_sums, n_best, seen, seen_sums, n_seen, weights, votes, tolerance, ks,
            votes_out, row,
        )  # fmt: skip


@kernel(fastmath=_FAST, _nrt=False, forceinline=True)
def _count_votes(
    best: Indices,
    best_sums: Matrix,
    n_best: int,
    seen: Indices,
    seen_sums: Matrix,
    n_seen: int,
    weights: Matrix,
    votes: Matrix,
    tolerance: tuple[float, float],
    ks: Indices,
    out: Matrix,
    row: int,
) -> None:
    at, held, previous = 0, weights[best[0]], -1.0
    for k in range(out.shape[1]):
        while held < ks[k] - _SLACK and at + 1 < n_best:
            at += 1
            held += weights[best[at]]
        edge = best_sums[at]
        if edge == previous:
            for c in range(votes.shape[1]):
                out[row, k, 0, c], out[row, k, 1, c] = out[row, k - 1, 0, c], out[row, k - 1, 1, c]
            continue
        previous, margin = edge, _margin(edge, tolerance[0], tolerance[1])
        for i in range(n_seen):
            if seen_sums[i] <= edge + margin:
                tied = np.intp(seen_sums[i] >= edge - margin)
                for c in range(votes.shape[1]):
                    out[row, k, tied, c] += votes[seen[i], c]
