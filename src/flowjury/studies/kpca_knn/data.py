"""The rows that the study draws from, and what they allow at best."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.errors import FlowjuryError
from flowjury.core.tally import Tally
from flowjury.flows.sources import Inputs
from flowjury.tables.combining import read_as_combined

_LEAST_SHARE = 0.02  # of the paper's sizes, which leaves 20 attack rows to train on


class Sizes(NamedTuple):
    train_normal: int
    train_attack: int
    test_normal: int
    test_attack: int


PAPER_SIZES = Sizes(10_000, 1_000, 5_000, 1_000)


@dataclass(frozen=True)
class Data:
    features: pl.DataFrame
    attack: NDArray[np.bool_]
    sizes: Sizes  # of one draw
    distinct: int
    ceiling: float  # no function of the features can expect more, at the test draws' class mix
    whole_ceiling: float  # the same, at the table's own mix

    @property
    def always_normal(self) -> float:
        return self.sizes.test_normal / (self.sizes.test_normal + self.sizes.test_attack)


def load_data(inputs: Inputs, tally: Tally) -> Data:
    table = read_as_combined(inputs, tally)
    if table.labels is None or table.normal is None:
        raise FlowjuryError("the study needs a label column with rows labelled normal, benign or 0")
    features = table.features.filter(table.labels.is_not_null())
    features = features.with_columns(pl.col(pl.Float64).fill_null(0))  # as the paper does
    attack = (table.labels.drop_nulls() != table.normal).to_numpy()
    sizes = _sizes(int((~attack).sum()), int(attack.sum()), tally)
    rows = pl.DataFrame({"row": features.hash_rows(), "normal": ~attack, "attack": attack})
    counts = rows.group_by("row").sum().sort("normal", "attack").drop("row").to_numpy()
    mix = np.array([sizes.test_normal, sizes.test_attack])
    ceiling = (counts / counts.sum(axis=0) * mix / mix.sum()).max(axis=1).sum()
    return Data(features, attack, sizes, len(counts), ceiling, counts.max(axis=1).sum() / len(rows))


def _sizes(normal: int, attack: int, tally: Tally) -> Sizes:
    """The paper's sizes, or as much of them as the table can give, in the same proportions."""
    needs = np.add(PAPER_SIZES[:2], PAPER_SIZES[2:])
    share = min(normal / needs[0], attack / needs[1])
    if share >= 1:
        return PAPER_SIZES
    if share < _LEAST_SHARE:
        least = needs * _LEAST_SHARE
        raise FlowjuryError(
            f"the study needs at least {least[0]:.0f} normal and {least[1]:.0f} attack rows, "
            f"and there are {normal:,} and {attack:,}"
        )
    tally.note(f"The table is small, so each draw has {share:.0%} of the paper's rows.")
    return Sizes(*(int(size * share) for size in PAPER_SIZES))
