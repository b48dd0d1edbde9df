"""Exact nearest-neighbour search under eight distances, each as SciPy defines it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from flowjury.core.threads import in_slices
from flowjury.scoring import tree_search
from flowjury.scoring.blas import one_blas_thread
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.kd_tree import Indices, build_tree
from flowjury.scoring.part import Matrix
from flowjury.scoring.tree_scan import Scan

# Two distances tie when they differ by less than this share of their size. On the unit sphere,
# where scaling a vector rounds it, so do two chords whose lengths differ by less than TIE_CHORD.
TIE_SHARE = 1e-9
TIE_CHORD = 1e-12

_LARGEST = 1e90  # coordinates are clipped here, so that sums of their cubes stay finite
_SLICE = 1_024
# The first rows show what share of its leaves the tree must visit. Past a point, a scan is quicker.
_PROBE, _SCAN_COLUMNS, _SCAN_SHARE = 16, 6, 0.08
_NO_FLOORS = np.empty((0, 0))


def _on_sphere(rows: Matrix) -> Matrix:
    length = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.where(length > 0, length, np.inf)


def _centred_on_sphere(rows: Matrix) -> Matrix:
    shifted = rows - rows[:, :1]  # makes a constant row exactly zero, which its mean might not
    return _on_sphere(shifted - shifted.mean(axis=1, keepdims=True))


class _Distance(NamedTuple):
    rule: int
    power: int  # the tree's sums grow as this power of the distance
    finish: Callable[[Matrix, int], Matrix]  # (the tree's sums, columns) -> distances
    prepare: Callable[[Matrix], Matrix] = lambda rows: rows
    spherical: bool = False


DISTANCES = {
    "euclidean": _Distance(tree_search.SQUARES, 2, lambda sums, _: np.sqrt(sums)),
    "manhattan": _Distance(tree_search.GAPS, 1, lambda sums, _: sums),
    "minkowski": _Distance(tree_search.CUBES, 3, lambda sums, _: np.cbrt(sums)),  # p = 3
    "chebyshev": _Distance(tree_search.LARGEST, 1, lambda sums, _: sums),
    "cosine": _Distance(tree_search.SQUARES, 1, lambda sums, _: sums / 2, _on_sphere, True),
    "hamming": _Distance(tree_search.UNEQUAL, 1, lambda sums, columns: sums / columns),
    "jaccard": _Distance(
        tree_search.UNEQUAL_SHARE, 1, lambda sums, _: sums, lambda x: 1.0 * (x != 0)
    ),
    "correlation": _Distance(
        tree_search.SQUARES, 1, lambda sums, _: sums / 2, _centred_on_sphere, True
    ),
}


class Votes(NamedTuple):
    """The weight of each class around a row's K-th neighbour, as (rows, Ks, classes)."""

    nearer: Matrix
    tied: Matrix  # at the K-th neighbour's distance, itself included

    def shares(self, ks: Sequence[int]) -> Matrix:
        """Class probabilities, when the tied rows share what is left of the K votes equally."""
        k = np.asarray(ks, np.float64)[:, None]
        left = k - self.nearer.sum(axis=2, keepdims=True)
        return (self.nearer + self.tied * left / self.tied.sum(axis=2, keepdims=True)) / k


class NeighbourIndex:
    """Points, ready to be searched. Equal points are stored once, and equal rows asked once.

    Cosine and correlation are Euclidean distances on the unit sphere. Where they are undefined (a
    zero or a constant vector) they are 1. A search costs little on few columns or clustered
    points; on many unclustered columns its cost follows the number of points.

    Parameters
    ----------
    points : (m, d), finite
    distance : a key of DISTANCES
    votes : (m, classes), optional
        Each point's weight in each class, with a positive sum. By default a point weighs 1.
    """

    def __init__(
        self, points: Matrix, distance: str = "euclidean", votes: Matrix | None = None
    ) -> None:
        if points.ndim != 2 or not points.size:
            raise ValueError("a neighbour search needs at least one point and one column")
        self._distance, self._columns = DISTANCES[distance], points.shape[1]
        points, self._inverse, self._copies = distinct_rows(self._prepare(points))
        if votes is None:
            self._votes = self._copies[:, None].astype(np.float64)
        else:
            self._votes = np.column_stack([np.bincount(self._inverse, part) for part in votes.T])
        self._weights = self._votes.sum(axis=1)
        if self._distance.spherical and (undefined := ~points.any(axis=1)).any():
            points = np.column_stack([points, undefined])  # at right angles to every row
        self._tree = build_tree(points)

    def nearest(self, rows: Matrix, k: int) -> tuple[Matrix, Indices]:
        """The distances to each row's k nearest points and their positions, both (n, k)."""
        rows, inverse, _ = distinct_rows(self._prepare(rows))
        sums, found, _ = self._search(rows, self._copies.astype(np.float64), [k], listed=k)
        if len(self._copies) < len(self._inverse):
            sums, found = self._with_copies(sums, found)
        distances = self._distance.finish(sums, self._columns)
        if self._distance.spherical:
            distances[~rows.any(axis=1)] = 1.0
        return distances.take(inverse, axis=0), found.take(inverse, axis=0)

    def votes(self, rows: Matrix, ks: Sequence[int]) -> Votes:
        """One search for every K in the ascending `ks`. Equal rows are asked again."""
        votes = self._search(self._prepare(rows), self._weights, ks, listed=0)[2]
        return Votes(votes[:, :, 0], votes[:, :, 1])

    @cached_property
    def _scan(self) -> Scan:
        return Scan(self._tree)

    def _prepare(self, rows: Matrix) -> Matrix:
        rows = np.asarray(rows, np.float64)
        if rows.ndim != 2 or rows.shape[1] != self._columns:
            raise ValueError(f"expected rows of {self._columns} columns, not shape {rows.shape}")
        largest = max(rows.max(initial=0), -rows.min(initial=0))
        if np.isnan(largest):
            raise ValueError("a neighbour search cannot take NaN")
        return self._distance.prepare(
            rows.clip(-_LARGEST, _LARGEST) if largest > _LARGEST else rows
        )

    def _search(
        self, rows: Matrix, weights: Matrix, ks: Sequence[int], listed: int
    ) -> tuple[Matrix, Indices, Matrix]:
        if not 1 <= ks[0] <= ks[-1] <= weights.sum() * (1 + TIE_SHARE):
            raise ValueError(f"K must be from 1 to the number of points, {weights.sum():g}")
        if self._tree.leaves.shape[1] > self._columns:
            rows = np.column_stack([rows, np.zeros(len(rows))])
        rows, wanted = np.require(rows, requirements=["C", "W"]), np.array(ks, np.intp)
        sums, found = np.zeros((len(rows), listed)), np.zeros((len(rows), listed), np.intp)
        votes = np.zeros((len(rows), 0 if listed else len(ks), 2, self._votes.shape[1]))
        rule = self._distance.rule
        tolerance = (TIE_SHARE * self._distance.power, TIE_CHORD * self._distance.spherical)

        def search(cut: slice, floors: Matrix = _NO_FLOORS) -> int:
            outputs = sums[cut], found[cut], votes[cut]
            return tree_search.search(
                self._tree,
                weights,
                self._votes,
                rule,
                tolerance,
                rows[cut],
                floors,
                wanted,
                *outputs,
            )

        if (
            rule == tree_search.SQUARES
            and rows.shape[1] >= _SCAN_COLUMNS
            and len(rows) > 4 * _PROBE
        ):
            share = search(slice(0, _PROBE)) / _PROBE / len(self._tree.leaves)
            if share > _SCAN_SHARE:
                scan = self._scan
                with one_blas_thread():
                    in_slices(
                        lambda cut: search(cut, scan.floors(rows[cut])), len(rows), scan.batch
                    )
                return sums, found, votes
        in_slices(search, len(rows), _SLICE)
        return sums, found, votes

    def _with_copies(self, sums: Matrix, found: Indices) -> tuple[Matrix, Indices]:
        """Turn each row's distinct points into its first k original ones."""
        k = found.shape[1]
        ends = np.minimum(self._copies[found].cumsum(axis=1), k)
        taken = np.diff(ends, axis=1, prepend=0).ravel()
        by_point = np.argsort(self._inverse, kind="stable")
        starts = (self._copies.cumsum() - self._copies)[found].ravel() - (ends.ravel() - taken)
        places = starts.repeat(taken).reshape(-1, k) + np.arange(k)
        return sums.ravel().repeat(taken).reshape(-1, k), by_point[places]
