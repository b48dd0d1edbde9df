"""The tie-aware nearest-neighbour classifier."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from flowjury.scoring.checks import check_array, require
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.part import Matrix
from flowjury.scoring.search import DISTANCES, TIE_SHARE, NeighbourIndex

MAX_NEIGHBOURS = 10_000  # a search costs up to the square of K


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The K nearest training rows vote, and all rows at the K-th distance share what is left."""

    kind: ClassVar[str] = "neighbours"

    points: Matrix  # (m, d)
    votes: Matrix  # (m, classes): how many training rows of each class a point stands for
    k: int
    distance: str

    def __post_init__(self) -> None:
        check_array("points", self.points, np.float64, (None, None))
        check_array("votes", self.votes, np.float64, (len(self.points), None))
        require(self.votes.min() >= 0 and self.votes.any(axis=1).all(), "a neighbour has no vote")
        require(self.distance in list(DISTANCES), f"distance must be one of {', '.join(DISTANCES)}")
        total = self.votes.sum()
        require(
            type(self.k) is int and 1 <= self.k <= MAX_NEIGHBOURS,
            f"K must be a whole number from 1 to {MAX_NEIGHBOURS:,}",
        )
        require(
            self.k <= total * (1 + TIE_SHARE) < np.inf,
            f"K = {self.k} needs at least {self.k} rows, not {total:g} (n_samples = {total:g})",
        )

    @property
    def n_inputs(self) -> int:
        return self.points.shape[1]

    @property
    def n_outputs(self) -> int:
        return self.votes.shape[1]

    @cached_property
    def index(self) -> NeighbourIndex:
        return NeighbourIndex(self.points, self.distance, self.votes)

    def apply(self, rows: Matrix) -> Matrix:
        rows, inverse, _ = distinct_rows(rows)
        votes = self.index.votes(np.nan_to_num(rows), [self.k])  # a projection may overflow
        return votes.shares([self.k])[:, 0].take(inverse, axis=0)
