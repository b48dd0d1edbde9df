"""Named columns of numbers and text, with gaps, as a matrix of finite numbers."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.errors import FlowjuryError

MAX_CATEGORIES = 250  # of one column, commonest first; rarer ones count as unseen
MAX_ONE_HOT = 32  # the same, where each category takes a column of its own
LARGEST = 1e30  # numbers are clipped to this, well inside the float32 that trees compare


@dataclass(frozen=True)
class Feature:
    """One named column.

    A category's code is its rank by frequency in training. One that training never saw comes
    after the rarest, and a missing one is -1; as one-hot columns, both are all zeros.
    """

    name: str
    categories: tuple[str, ...] | None = None  # None for a number
    fill: float = -1.0  # what a missing value becomes


@dataclass(frozen=True)
class Encoder:
    features: tuple[Feature, ...]
    one_hot: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """For each column of the matrix, the feature that it comes from."""
        widths = [len(f.categories) if self.one_hot and f.categories else 1 for f in self.features]
        return np.repeat(np.arange(len(widths)), widths)

    def encode(self, frame: pl.DataFrame) -> NDArray[np.float64]:
        refuse_missing(self.names, frame.columns)
        if frame.is_empty():
            return np.empty((0, len(self.owners)))
        columns = []
        for feature in self.features:
            if feature.categories is None:
                columns.append(_number(frame[feature.name]).fill_null(feature.fill))
                continue
            code = _code(frame[feature.name], feature.categories)
            if self.one_hot:
                columns += [code.eq_missing(n) for n in range(len(feature.categories))]
            else:
                columns.append(code.fill_null(feature.fill))
        named = (column.cast(pl.Float64).alias(str(n)) for n, column in enumerate(columns))
        return frame.select(named).to_numpy(order="c", writable=True)


def fit_encoder(frame: pl.DataFrame, *, one_hot: bool = False, zero_fill: bool = False) -> Encoder:
    """Learn the categories, and what stands for a missing number.

    Where training had gaps in a column, a gap becomes a value below all the others, so that it
    can be told apart. Where it had none, a gap says nothing, and becomes the median.
    """
    features = []
    for column in frame:
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            values = frame.select(_number(column)).to_series().drop_nulls().to_numpy()
            if zero_fill or not len(values):
                fill = 0.0
            elif len(values) < len(column):
                fill = max(-LARGEST, min(2 * float(values.min()), 0.0) - 1)
            else:
                fill = float(np.median(values))
            features.append(Feature(column.name, fill=fill))
        else:
            counts = column.cast(pl.String).rename("value").drop_nulls().value_counts()
            ranked = counts.sort("count", "value", descending=[True, False])["value"]
            kept = ranked.head(MAX_ONE_HOT if one_hot else MAX_CATEGORIES)
            features.append(Feature(column.name, tuple(kept) or ("",)))
    return Encoder(tuple(features), one_hot)


def refuse_missing(needed: Iterable[str], present: Collection[str]) -> None:
    if missing := [name for name in needed if name not in present]:
        more = f" and {len(missing) - 12} more" if len(missing) > 12 else ""
        raise FlowjuryError(
            f"the model needs features that this input lacks: {', '.join(missing[:12])}{more}"
        )


def _named(column: pl.Series) -> pl.Expr:
    """`pl.col` would read a name such as `*` or `^a$` as a pattern."""
    return pl.lit(column)


def _number(column: pl.Series) -> pl.Expr:
    """As Float64, with NaN and the infinities missing."""
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        return _named(column).cast(pl.Float64)
    if not column.dtype.is_numeric():
        text = column.cast(pl.String)
        column = text.cast(pl.Float64, strict=False)
        if column.null_count() > text.null_count():
            word = text.filter(column.is_null()).drop_nulls()[0]
            raise FlowjuryError(
                f"the model learned {column.name} as a number, but a row has {word[:40]!r}"
            )
    value = _named(column).cast(pl.Float64)
    return pl.when(value.is_finite()).then(value.clip(-LARGEST, LARGEST))


def _code(column: pl.Series, categories: tuple[str, ...]) -> pl.Expr:
    if isinstance(column.dtype, pl.Enum):
        known = {category: code for code, category in enumerate(categories)}
        codes = [known.get(category, len(categories)) for category in column.dtype.categories]
        return pl.lit(pl.Series(codes, dtype=pl.Float64)).gather(_named(column).to_physical())
    text = _named(column).cast(pl.String)
    if column.dtype.is_float():  # text in training, but all numbers in this file
        text = text.str.strip_suffix(".0")
    code = text.cast(pl.Enum(categories), strict=False).to_physical().cast(pl.Float64)
    return pl.when(_named(column).is_not_null()).then(code.fill_null(len(categories)))
