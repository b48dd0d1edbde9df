"""From a labelled frame to a model, by any recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowjury.core.errors import FlowjuryError
from flowjury.core.schema import NORMAL_LABELS
from flowjury.features.encoder import Encoder, fit_encoder, refuse_missing
from flowjury.features.flows import flow_features, flow_inputs, mask_optional
from flowjury.learning.lesson import Lesson, Outcome
from flowjury.learning.recipes import RECIPES, Recipe
from flowjury.learning.threshold import choose_threshold
from flowjury.scoring.model import MAX_CLASSES, Model, Training, Unit, Validation
from flowjury.scoring.vote import Codes, attack_score
from flowjury.tables.columns import as_text
from flowjury.tables.labels import first_few, no_normal_class

MAX_FEATURES = 2_000  # columns, after encoding
MAX_ATTACK_TYPES = 1_000  # with more, the detailed labels are notes and not types

Column = pl.Series | NDArray[Any] | Sequence[Any]


def fit_model(
    frame: pl.DataFrame,
    labels: Column,
    *,
    unit: Unit,
    method: str = "jury",
    normal: str | None = None,
    groups: Column | None = None,
    times: Column | None = None,
    details: Column | None = None,
    false_alarms: float | None = None,
    seed: int = 0,
    compact: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Model:
    """Fit a model. Neither the order of the rows nor the names of the classes change it.

    Parameters
    ----------
    frame
        Flows, for the unit "flow"; otherwise nothing but feature columns.
    labels
        Each row's class. Letter case does not matter, and rows with none are left out.
    normal
        The class that is no attack, if it is not called normal, benign or 0.
    groups, times
        Each row's capture and time. Validation is split by the first of these that it can be.
    details
        Each row's attack type, for trying what the model would make of one that it never saw.
    false_alarms
        The share of normal rows to spend on catching more attacks.
    compact
        Make a small jury that stores no training row.
    options
        Settings of the method's own. Those that are None or False count as not given.
    """
    given = {k: v for k, v in (options or {}).items() if v is not None and v is not False}
    recipe = checked_recipe(method, given, false_alarms, seed)
    if compact and method != "jury":
        raise FlowjuryError("only the jury method makes compact models")
    about = _about_rows(len(frame), label=labels, group=groups, time=times, detail=details)
    if unit == "flow":
        refuse_missing(flow_inputs(), frame.columns)
        frame = frame.select(flow_inputs())
    labelled = about["label"].is_not_null()
    frame, about, classes = _in_content_order(
        frame.filter(labelled), about.filter(labelled), normal
    )
    if unit == "flow":
        frame = flow_features(mask_optional(frame, seed), _varying(flow_features(frame)))
    encoder = _fit_encoder(frame, recipe)
    codes = about["class"].to_numpy().astype(np.intp)
    types, attack_types = _attack_types(about)
    rows = encoder.encode(frame)
    del frame  # the sorted copy, as large as the matrix
    lesson = Lesson(
        rows=rows,
        classes=codes,
        n_classes=len(classes),
        names=tuple(encoder.names[owner] for owner in encoder.owners),
        types=types,
        groups=_numbered(about["group"]) if "group" in about else None,
        times=about["time"].rank("dense").fill_null(0).to_numpy() if "time" in about else None,
        seed=seed,
        false_alarms=false_alarms,
        compact=compact,
        options=given,
    )
    outcome = _within_budget(recipe.fit(lesson), false_alarms)
    sizes = np.bincount(codes).tolist()
    training = Training(
        method, int(seed), sizes, attack_types, outcome.choices, _validation(outcome)
    )
    usual = np.array([np.quantile(column[codes == 0], 0.5, method="lower") for column in rows.T])
    if outcome.kept is not None:
        encoder = Encoder(tuple(encoder.features[column] for column in outcome.kept))
        usual = usual[outcome.kept]
    return Model(unit, classes, encoder, outcome.vote, usual, training)


def checked_recipe(
    method: str, options: Mapping[str, Any], false_alarms: float | None, seed: int
) -> Recipe:
    """Refuse settings that make no sense, which is worth doing before any input is read."""
    if method not in RECIPES:
        raise FlowjuryError(f"there is no method {method!r}; choose from {', '.join(RECIPES)}")
    for name, value in options.items():
        if value is not None and value is not False and name not in RECIPES[method].options:
            takers = " and ".join(m for m, recipe in RECIPES.items() if name in recipe.options)
            raise FlowjuryError(
                f"--{name} is an option of {takers or 'no method'}, not of {method}"
            )
    if false_alarms is not None and not 0 <= false_alarms < 1:
        raise FlowjuryError(
            f"--false-alarms is a share from 0 to under 1, such as 0.05, not {false_alarms:g}"
        )
    if not 0 <= seed < 2**31:
        raise FlowjuryError(f"--seed must be from 0 to {2**31 - 1}")
    return RECIPES[method]


def _about_rows(n_rows: int, **columns: Column | None) -> pl.DataFrame:
    given = [pl.Series(name, values) for name, values in columns.items() if values is not None]
    for column in given:
        if len(column) != n_rows:
            raise FlowjuryError(f"there are {n_rows:,} rows but {len(column):,} {column.name}s")
    return pl.DataFrame([_as_names(c) if c.name in ("label", "detail") else c for c in given])


def _as_names(values: pl.Series) -> pl.Series:
    """False, 0 and 0.0 are all the class "0"."""
    return as_text([values.cast(pl.UInt8) if values.dtype == pl.Boolean else values])


def _in_content_order(
    frame: pl.DataFrame, about: pl.DataFrame, normal: str | None
) -> tuple[pl.DataFrame, pl.DataFrame, tuple[str, ...]]:
    """Sort the rows by their values, and number the classes: normal, then from the largest."""
    if about.is_empty() or not frame.width:
        raise FlowjuryError("there are no labelled rows with features to learn from")
    cells = pl.DataFrame({str(n): column for n, column in enumerate(frame)})
    place = cells.select(pl.struct(pl.all()).rank("dense")).to_series().cast(pl.Int64)
    folded = pl.col("label").str.to_lowercase()
    is_normal = folded.is_in(list(NORMAL_LABELS) if normal is None else [normal.lower()])
    about = about.with_columns(place=place, key=pl.when(~is_normal).then(folded))
    classes = (
        about.group_by("key")
        .agg(pl.len(), pl.col("place").sum(), pl.col("label").mode().min())
        .sort(pl.col("key").is_not_null(), -pl.col("len").cast(pl.Int64), "place", "key")
    )
    _check_classes(classes["label"].to_list(), classes["key"][0] is None, normal)
    numbers = classes.select("key").with_row_index("class")
    about = about.with_row_index("row").join(numbers, on="key", nulls_equal=True)
    about = about.sort("place", "class", *(c for c in ("time", "group", "detail") if c in about))
    return frame[about["row"]], about, tuple(classes["label"])


def _check_classes(names: list[str], has_normal: bool, normal: str | None) -> None:
    shown = first_few(names)
    if len(names) == 1:
        raise FlowjuryError(
            f"every labelled row is {shown}; training needs two classes, normal and an attack"
        )
    if len(names) > MAX_CLASSES:
        raise FlowjuryError(
            f"the labels hold {len(names):,} classes ({shown}) and the limit is {MAX_CLASSES}; "
            "is that the right column?"
        )
    if not has_normal:
        raise no_normal_class(names, normal)


def _varying(frame: pl.DataFrame) -> list[str]:
    names = [column.name for column in frame if column.ne_missing(column.head(1)).any()]
    if not names:
        raise FlowjuryError("every row has the same features, so there is nothing to learn from")
    return names


def _fit_encoder(frame: pl.DataFrame, recipe: Recipe) -> Encoder:
    """A column that never varied can teach nothing, so the model does not ask for it."""
    varying = pl.DataFrame([frame[name] for name in _varying(frame)])
    encoder = fit_encoder(varying, one_hot=recipe.one_hot, zero_fill=recipe.zero_fill)
    if len(encoder.owners) > MAX_FEATURES:
        raise FlowjuryError(
            f"there are {len(encoder.owners):,} features, and the limit is {MAX_FEATURES:,}"
        )
    return encoder


def _numbered(values: pl.Series) -> Codes:
    """Codes in order of first appearance, which no renaming changes."""
    first = pl.col("index").min().over("value")
    codes = values.to_frame("value").with_row_index().select(first.rank("dense") - 1)
    return codes.to_series().to_numpy().astype(np.intp)


def _attack_types(about: pl.DataFrame) -> tuple[Codes, list[str]]:
    """Each row's type, and the names of the attack types. All normal rows are one type."""
    if "detail" in about:
        typed = about.select("class", pl.when(pl.col("class") > 0).then("detail").alias("detail"))
        names = typed["detail"].drop_nulls().unique().sort()
        if len(names) <= MAX_ATTACK_TYPES:
            return _numbered(typed.to_struct()), names.to_list()
    return _numbered(about["class"]), []


def _within_budget(outcome: Outcome, false_alarms: float | None) -> Outcome:
    """A recipe that takes the plain winner gets a threshold when a budget is given."""
    held = outcome.held_out
    if false_alarms is None:
        return outcome
    if held is None or held.classes.all():
        raise FlowjuryError("--false-alarms needs at least two normal rows to validate on")
    if outcome.vote.threshold is not None:
        return outcome
    threshold = choose_threshold(attack_score(held.shares), held.classes > 0, false_alarms)
    return replace(outcome, vote=replace(outcome.vote, threshold=threshold))


def _validation(outcome: Outcome) -> Validation | None:
    if (held := outcome.held_out) is None:
        return None
    confusion: NDArray[np.intp] = np.zeros((outcome.vote.n_classes,) * 2, np.intp)
    np.add.at(confusion, (held.classes, outcome.vote.verdicts(held.shares)), 1)
    return Validation(held.split, confusion.tolist())
