"""The ways in which a test set can flatter a model."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.evaluation.results import Audit, Overlap
from flowjury.features.flows import flow_features
from flowjury.metrics.confusion import Confusion
from flowjury.metrics.intervals import Mask
from flowjury.metrics.splits import Codes

GIVEAWAY = 0.99  # the balanced accuracy of one column at which it is named

_LEAST_ROWS = 20  # of attacks and of normal rows; with fewer, a column can be right by luck
_MOST_ROWS = 20_000  # of each, for trying the columns
_BEST_COLUMNS = 3

Prints = NDArray[np.uint64]


def feature_table(unit: str, frame: pl.DataFrame) -> pl.DataFrame:
    """All that any model could see of the rows."""
    return flow_features(frame) if unit == "flow" else frame


def fingerprints(features: pl.DataFrame) -> Prints:
    """Equal for equal rows. At 64 bits, ten million others share one with a chance of 1e-5."""
    return features.hash_rows().to_numpy()


def among(prints: Prints, others: Prints) -> Mask:
    return pl.Series(prints).is_in(pl.Series(others).implode()).to_numpy()


def in_training(features: pl.DataFrame, training: pl.DataFrame) -> Mask:
    """Which rows the training rows also hold, by the columns that both have."""
    shared = [name for name in features.columns if name in training.columns]
    tables = (pl.DataFrame([each[name] for name in shared]) for each in (features, training))
    prints = fingerprints(pl.concat(tables, how="vertical_relaxed"))
    return among(prints[: len(features)], prints[len(features) :])


def audit(
    features: pl.DataFrame,
    truth: Codes,
    predicted: Codes,
    trained_on: Mask | None,
    groups: Codes | None,
) -> Audit:
    cells = pl.DataFrame({"row": fingerprints(features), "class": truth}).group_by("*").len()
    twins = cells.group_by("row").agg(rows=pl.sum("len"), commonest=pl.max("len"))
    alone = _columns_alone(features, truth > 0)
    ranked = sorted(alone, key=lambda name: -alone[name])
    return Audit(
        overlap=None if trained_on is None else _overlap(truth != predicted, trained_on, groups),
        distinct_rows=len(twins),
        conflicting_rows=int(twins.filter(pl.col("commonest") < pl.col("rows"))["rows"].sum()),
        ceiling=int(twins["commonest"].sum()) / len(truth),
        best_columns={name: alone[name] for name in ranked[:_BEST_COLUMNS]},
        giveaways=[name for name in ranked if alone[name] >= GIVEAWAY],
    )


def _overlap(wrong: Mask, trained_on: Mask, groups: Codes | None) -> Overlap:
    # A wrong row is counted on the other side, so each side's recall is the accuracy there.
    side, counted_as = trained_on.astype(np.intp), (trained_on ^ wrong).astype(np.intp)
    outcomes = Confusion(side, counted_as, 2, groups)
    repeated, fresh = outcomes.of_class(1), outcomes.of_class(0)
    return Overlap(repeated.rows, repeated.recall, fresh.recall)


def _columns_alone(features: pl.DataFrame, attack: Mask) -> dict[str, float]:
    """Each column's balanced accuracy, learned on half of the rows and scored on the rest."""
    random = np.random.default_rng(0)
    kinds = [random.permutation(np.flatnonzero(own))[:_MOST_ROWS] for own in (~attack, attack)]
    if min(map(len, kinds)) < _LEAST_ROWS:
        return {}
    sample = features[np.concatenate(kinds)]
    return {column.name: _balanced_accuracy(column, len(kinds[0])) for column in sample}


def _balanced_accuracy(column: pl.Series, n_normal: int) -> float:
    """A value not met before takes the answer of the nearest in rank that was."""
    ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    normal, attack = ranks[:n_normal], ranks[n_normal:]
    met = np.unique(np.concatenate([normal[::2], attack[::2]]))
    normal_share, attack_share = (
        np.bincount(own[::2], minlength=met[-1] + 1)[met] / len(own[::2])
        for own in (normal, attack)
    )
    borders = (met[:-1] + met[1:]) / 2
    false, caught = (
        (attack_share > normal_share)[np.searchsorted(borders, own[1::2])].mean()
        for own in (normal, attack)
    )
    return float(1 - false + caught) / 2
