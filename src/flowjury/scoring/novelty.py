"""The juror that knows only normal traffic."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from flowjury.scoring.checks import check_array, check_width, require
from flowjury.scoring.part import Matrix

_CELLS = 1 << 16  # distances worked out at a time, which then stay in the cache


@dataclass(frozen=True, eq=False)
class Novelty:
    """Votes against normal as a row lies far from every centre, and for no attack in particular."""

    kind: ClassVar[str] = "novelty"

    centres: Matrix
    distances: NDArray[np.float64]  # ascending
    votes: NDArray[np.float64]  # against normal, at each of those distances
    n_outputs: int

    def __post_init__(self) -> None:
        check_width("n_outputs", self.n_outputs)
        check_array("centres", self.centres, np.float64, (None, None))
        check_array("distances", self.distances, np.float64, (None,))
        check_array("votes", self.votes, np.float64, self.distances.shape)
        require(self.n_outputs > 1, "there is no attack class")
        require((self.distances[:-1] < self.distances[1:]).all(), "distances are out of order")
        require(self.votes.min() >= 0 and self.votes.max() <= 1, "votes are out of range")

    @property
    def n_inputs(self) -> int:
        return self.centres.shape[1]

    def apply(self, rows: Matrix) -> Matrix:
        against = np.interp(nearest_distance(rows, self.centres), self.distances, self.votes)
        out = np.repeat(against[:, None] / (self.n_outputs - 1), self.n_outputs, axis=1)
        out[:, 0] = 1 - against
        return out


def nearest_distance(rows: Matrix, centres: Matrix) -> NDArray[np.float64]:
    """By matrix product, which beats a search tree on a few hundred centres of many columns."""
    sides = np.column_stack([-2 * centres, np.square(centres).sum(axis=1)])
    squares = np.einsum("ij,ij->i", rows, rows)
    step = _CELLS // len(centres) + 1
    padded = np.ones((step, sides.shape[1]))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        padded[: len(block), :-1] = block
        squares[start : start + step] += (sides @ padded[: len(block)].T).min(axis=0)
    return np.sqrt(np.maximum(squares, 0))
