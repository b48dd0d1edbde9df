"""What a recipe is given, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowjury.learning.weighted_rows import by_priority
from flowjury.metrics.splits import assign_folds
from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.part import Matrix
from flowjury.scoring.vote import Codes, Vote

_ENOUGH_HELD_OUT = 20_000  # rows, which measure a 1% false-alarm rate to a tenth of itself


class Sample(NamedTuple):
    """Distinct pairs of row and class, each weighted by how many rows it stands for."""

    rows: Matrix
    classes: Codes
    weights: NDArray[np.float64]
    n_classes: int


@dataclass(frozen=True)
class Lesson:
    """Encoded, labelled rows, in an order that depends only on their content."""

    rows: Matrix  # finite
    classes: Codes  # 0 is normal
    n_classes: int
    names: tuple[str, ...]  # of the columns
    types: Codes  # the finest labelling there is: attack types, or else the classes
    groups: Codes | None = None
    times: NDArray[np.int64] | None = None
    seed: int = 0
    false_alarms: float | None = None
    compact: bool = False  # make a small model that stores no training row
    options: dict[str, Any] = field(default_factory=dict)  # those of the recipe's own that are set

    def take(self, index: NDArray[np.intp] | NDArray[np.bool_]) -> "Lesson":
        return replace(
            self,
            rows=self.rows[index],
            classes=self.classes[index],
            types=self.types[index],
            groups=None if self.groups is None else self.groups[index],
            times=None if self.times is None else self.times[index],
        )

    def columns(self, kept: Codes) -> "Lesson":
        names = tuple(self.names[column] for column in kept)
        return replace(self, rows=self.rows.take(kept, axis=1), names=names)

    def splits(self, n_folds: int) -> Iterator[tuple[str, Codes, Codes]]:
        """The kind of split, rows to fit on and rows to hold out, fold by fold.

        Captures differ, so each is held out once. Otherwise a few large folds say enough.
        """
        fold, split = assign_folds(
            self.classes, n_folds, groups=self.groups, times=self.times, seed=self.seed
        )
        held_out = 0
        for number in np.unique(fold[fold >= 0]):
            yield split, np.flatnonzero(fold != number), np.flatnonzero(fold == number)
            held_out += int(np.count_nonzero(fold == number))
            if split != "by capture" and held_out >= _ENOUGH_HELD_OUT:
                return

    def sample(self, limit: int | None = None) -> Sample:
        """At most about `limit` distinct rows, whose weights still add up to the whole.

        Only the largest attack types are thinned, and a row's chance of staying grows with its
        count.
        """
        cells, _, counts = distinct_rows(np.column_stack([self.rows, self.classes, self.types]))
        weights = counts.astype(np.float64)
        if limit is not None and len(cells) > limit:
            draws = np.random.default_rng(self.seed).random(len(cells))
            types = cells[:, -1].astype(np.intp)
            sizes = np.bincount(types)
            share = _fair_share(sizes, limit)
            for code in np.flatnonzero(sizes > share):
                own = np.flatnonzero(types == code)
                chosen, kept = by_priority(weights[own], draws[own], share)
                weights[own] = 0
                weights[own[chosen]] = kept
            cells, weights = cells[weights > 0], weights[weights > 0]
        rows = np.ascontiguousarray(cells[:, :-2])
        return Sample(rows, cells[:, -2].astype(np.intp), weights, self.n_classes)


def _fair_share(sizes: Codes, limit: int) -> int:
    """The largest cap on each of `sizes` that keeps their total within `limit`."""
    sizes = np.sort(sizes)
    shares = (limit - np.cumsum(sizes) + sizes) // np.arange(len(sizes), 0, -1)
    return max(int(shares[np.argmax(shares < sizes)]), 1)


class HeldOut(NamedTuple):
    """Votes on rows that the voters were not fitted on."""

    split: str
    classes: Codes  # the truth
    shares: Matrix


@dataclass(frozen=True)
class Outcome:
    vote: Vote
    held_out: HeldOut | None
    choices: dict[str, Any]  # plain JSON values, for `inspect`
    kept: Codes | None = None  # the columns that the vote takes, in its order; None for all
