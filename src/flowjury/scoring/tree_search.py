"""Searching a k-d tree of weighted points for everything as near as the K-th neighbour.

A library's search returns K points and cuts ties arbitrarily. This one counts weight, and keeps
every tie.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from flowjury.core.compiled import kernel
from flowjury.scoring.kd_tree import FAST, Indices, Tree
from flowjury.scoring.part import Matrix

# How the gaps between two points' coordinates add up. The search compares these sums, and never
# takes their roots.
SQUARES, GAPS, CUBES, LARGEST, UNEQUAL, UNEQUAL_SHARE = range(6)

_SLACK = 1e-9  # so that ten weights of 0.1 count as one neighbour


@kernel(inline="always")
def _add(rule: int, total: float, gap: float) -> float:
    if rule == GAPS:
        return total + gap
    if rule == CUBES:
        return total + gap * gap * gap
    if rule == LARGEST:
        return max(total, gap)
    return total + 1.0 if gap > 0 else total


@kernel(fastmath=FAST, _nrt=False, forceinline=True)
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


@kernel(fastmath=FAST, _nrt=False, forceinline=True)
def _to_leaf(rule: int, rows: Matrix, row: int, leaves: Matrix, leaf: int, sums: Matrix) -> None:
    for place in range(len(sums)):
        sums[place] = 0.0
    in_fours = rows.shape[1] // 4 * 4 if rule == SQUARES else 0
    for j in range(0, in_fours, 4):
        a, b, c, d = rows[row, j], rows[row, j + 1], rows[row, j + 2], rows[row, j + 3]
        w, x, y, z = leaves[leaf, j], leaves[leaf, j + 1], leaves[leaf, j + 2], leaves[leaf, j + 3]
        for place in range(len(sums)):
            p, q, r, s = w[place] - a, x[place] - b, y[place] - c, z[place] - d
            sums[place] += p * p + q * q + r * r + s * s
    for j in range(in_fours, rows.shape[1]):
        value = rows[row, j]
        if rule == SQUARES:
            for place in range(len(sums)):
                gap = leaves[leaf, j, place] - value
                sums[place] += gap * gap
        else:
            for place in range(len(sums)):
                sums[place] = _add(rule, sums[place], abs(leaves[leaf, j, place] - value))
    if rule == UNEQUAL_SHARE:
        for place in range(len(sums)):
            either = 0.0
            for j in range(rows.shape[1]):
                either += max(leaves[leaf, j, place], rows[row, j])
            sums[place] = sums[place] / either if either else 0.0


@kernel(fastmath=FAST, _nrt=False, forceinline=True)
def _margin(total: float, relative: float, absolute: float) -> float:
    """How far another sum may be from this one and still tie with it."""
    return total * relative + (2 * np.sqrt(total) + absolute) * absolute


@kernel(fastmath=FAST, error_model="numpy")
def search(
    tree: Tree,
    weights: Matrix,
    votes: Matrix,
    rule: int,
    tolerance: tuple[float, float],
    rows: Matrix,
    floors: Matrix,
    ks: Indices,
    sums_out: Matrix,
    points_out: Indices,
    votes_out: Matrix,
) -> int:
    """Find each row's neighbours, for every K in the ascending `ks`, and count the leaves visited.

    `floors`, (nodes, n) or empty, are lower bounds to use in place of the nodes' boxes.
    `sums_out` and `points_out`, (n, any width), get the nearest points in order, as far as they
    are needed to reach the last K. `votes_out`, (n, len(ks), 2, classes), gets the sum
    of `votes` over the points nearer than the K-th neighbour, and over those that tie with it.
    """
    child, boxes, leaves, members = tree
    relative, absolute = tolerance
    need = ks[-1] - _SLACK
    sums = np.empty(leaves.shape[2])
    todo, todo_sums = np.empty(len(child), np.intp), np.empty(len(child))
    best, best_sums = np.empty(len(weights), np.intp), np.empty(len(weights))
    seen, seen_sums = np.empty(len(weights), np.intp), np.empty(len(weights))
    visits = 0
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
                if len(floors):
                    left, right = floors[first, row], floors[first + 1, row]
                else:
                    left = _to_box(rule, rows, row, boxes, first)
                    right = _to_box(rule, rows, row, boxes, first + 1)
                at, far = n_todo, max(left, right)
                # Floors are tight enough that it pays to keep the nearest node always next.
                while len(floors) and at and todo_sums[at - 1] < far:
                    todo[at], todo_sums[at] = todo[at - 1], todo_sums[at - 1]
                    at -= 1
                todo[at], todo_sums[at] = first + (left <= right), far
                todo[n_todo + 1], todo_sums[n_todo + 1] = first + (left > right), min(left, right)
                n_todo += 2
                continue
            _to_leaf(rule, rows, row, leaves, ~first, sums)
            visits += 1
            within = 0
            for place in range(len(sums)):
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
    return visits


@kernel(fastmath=FAST, _nrt=False, forceinline=True)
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
        for c in range(votes.shape[1]):
            nearer = tied = 0.0
            for i in range(n_seen):
                vote = votes[np.uintp(seen[i]), c] if seen_sums[i] <= edge + margin else 0.0
                nearer += vote if seen_sums[i] < edge - margin else 0.0
                tied += vote if seen_sums[i] >= edge - margin else 0.0
            out[row, k, 0, c], out[row, k, 1, c] = nearer, tied
