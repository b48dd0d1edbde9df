"""Which features weighed most in a verdict, for any model.

A feature's effect is the mean of two changes in the log-odds of attack: what the row loses when
that feature alone is made usual, and what a usual row gains when given that feature alone. The
first misses features that back each other up, and the second those that only count together.
"""

import numpy as np
import polars as pl

from flowjury.scoring.distinct import distinct_rows
from flowjury.scoring.model import Model
from flowjury.scoring.part import Matrix
from flowjury.scoring.vote import attack_score

_SHOWN = 3
_SURE = 1e-3  # scores nearer than this to 0 or 1 are no surer
_LEAST_EFFECT = 0.05


def feature_effects(model: Model, frame: pl.DataFrame) -> Matrix:
    """(rows, features); positive towards attack. It costs about one verdict for each feature."""
    rows, inverse, _ = distinct_rows(model.encode(frame))

    def log_odds(rows: Matrix) -> Matrix:
        score = attack_score(model.vote.shares(model.vote.ballots(rows))).clip(_SURE, 1 - _SURE)
        return np.log(score / (1 - score))

    whole, plain = log_odds(rows), log_odds(model.usual[None])
    effects = np.zeros((len(rows), len(model.features)))
    for feature in range(len(model.features)):
        own = model.encoder.owners == feature
        unusual = np.flatnonzero((rows[:, own] != model.usual[own]).any(axis=1))
        without, same_rest, _ = distinct_rows(np.where(own, model.usual, rows[unusual]))
        alone, same_value, _ = distinct_rows(np.where(own, rows[unusual], model.usual))
        lost = whole[unusual] - log_odds(without)[same_rest]
        effects[unusual, feature] = (lost + log_odds(alone)[same_value] - plain) / 2
    return effects[inverse]


def reasons(model: Model, frame: pl.DataFrame) -> pl.Series:
    """The weightiest few for each row, as `state=S0 (+4.1); duration=missing (+1.2)`."""
    effects = feature_effects(model, frame)
    values = pl.concat([_shown(column) for column in model.feature_frame(frame)])
    names, rows = pl.Series(model.features), np.arange(len(frame))
    texts = []
    for feature in np.argsort(-np.abs(effects), axis=1, kind="stable").T[:_SHOWN]:
        effect = pl.lit(pl.Series(effects[rows, feature]))
        text = pl.format(
            "{}={} ({}{})",
            pl.lit(names.gather(feature)),
            pl.lit(values.gather(feature * len(frame) + rows)),
            pl.when(effect > 0).then(pl.lit("+")).otherwise(pl.lit("")),
            effect.round(1),
        )
        texts.append(pl.when(effect.abs() >= _LEAST_EFFECT).then(text))
    joined = pl.concat_str(texts, separator="; ", ignore_nulls=True)
    return pl.select(reasons=pl.when(joined != "").then(joined)).to_series()


def _shown(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        column = column.round(4).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).fill_null("missing")
