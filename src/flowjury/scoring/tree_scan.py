"""Tight lower bounds for a tree search, from one rough scan of every point.

Among many unclustered columns a node's box excludes little. A single-precision matrix product then
measures every pair more cheaply than the tree measures a few. Less its greatest possible error, it
says which leaves cannot matter, and the search stays exact.
"""

import numpy as np
from numpy.typing import NDArray

from flowjury.core.compiled import kernel
from flowjury.scoring.kd_tree import FAST, Indices, Tree
from flowjury.scoring.part import Matrix

_PAIRS = 3_000_000  # measured at a time: 12 MB
_WILD = 1e12  # in units of the points' spread; beyond it single precision could overflow
_UNDERFLOW = 1e-30


class Scan:
    """Bounds on squared Euclidean distances."""

    def __init__(self, tree: Tree) -> None:
        used = tree.members >= 0
        points = tree.leaves.transpose(0, 2, 1)[used]
        self._child, self._starts = tree.child, np.r_[0, used.sum(axis=1).cumsum()]
        self._centre = points.mean(axis=0)
        self._unit = max(np.abs(points - self._centre).max(), 1e-100)
        scaled, squares = self._scaled(points)
        self._points = np.column_stack([-2 * scaled, squares, np.ones(len(points))]).astype("f4")
        self.batch = max(1, _PAIRS // len(points) // 32) * 32  # rows to ask about at once

    def floors(self, rows: Matrix) -> Matrix:
        """(nodes, n): no point under the node is nearer to the row than this."""
        scaled, squares = self._scaled(rows)
        extended = np.column_stack([scaled, np.ones(len(rows)), squares])
        extended[squares >= _WILD] = 0
        least = np.empty((len(self._child), len(rows)), np.float32)
        _least(self._child, self._starts, self._points @ extended.astype("f4").T, least)
        return (least.astype(np.float64) - _UNDERFLOW) * self._unit**2

    def _scaled(self, rows: Matrix) -> tuple[Matrix, Matrix]:
        """Rounding errs by a share of both squared lengths, so that share is taken off them."""
        scaled = ((rows - self._centre) / self._unit).clip(-_WILD, _WILD)
        error = 2 * (rows.shape[1] + 8) * float(np.finfo(np.float32).eps)
        return scaled, np.einsum("ij,ij->i", scaled, scaled) * (1 - error)


@kernel(fastmath=FAST)
def _least(
    child: Indices, starts: Indices, pairs: NDArray[np.float32], out: NDArray[np.float32]
) -> None:
    for node in range(len(child) - 1, -1, -1):
        first, least = child[node], out[node]
        below = out[first : first + 2] if first >= 0 else pairs[starts[~first] : starts[~first + 1]]
        least[:] = np.inf
        last = len(below) - 1
        for at in range(0, len(below), 4):
            a, b = below[at], below[min(at + 1, last)]
            c, d = below[min(at + 2, last)], below[min(at + 3, last)]
            for row in range(len(least)):
                least[row] = min(least[row], min(a[row], b[row]), min(c[row], d[row]))
