"""The paper's figures 2 to 12."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from flowjury.metrics.means import mean_interval
from flowjury.outputs.charts import Line, line_chart
from flowjury.scoring.part import Matrix
from flowjury.studies.kpca_knn.data import Data
from flowjury.studies.kpca_knn.protocol import ONE_TO_TEN, RANDOM, SHARED

NAMES = {"linear": "PCA", "rbf": "RBF", "poly": "polynomial", "minmax": "min-max"}
_AXES = {"neighbours": "K", "components": "Components"}
_CLOSE = 0.8  # points of accuracy: the close-up leaves out larger differences


class Plan(NamedTuple):
    x: str
    lines: str
    fixed: dict[str, Any]


def _distances(x: str, scaler: str, other: dict[str, int]) -> Plan:
    return Plan(x, "distance", {"kernel": "linear", "scaler": scaler, **other})


def _kernels(x: str, distance: str, other: dict[str, int]) -> Plan:
    return Plan(x, "kernel", {"scaler": "standard", "distance": distance, **other})


FIGURES = {
    2: _distances("neighbours", "standard", {"components": 3}),
    3: _distances("neighbours", "standard", {"components": 5}),
    4: _distances("neighbours", "standard", {"components": 7}),
    5: _distances("components", "standard", {"neighbours": 1}),
    6: _distances("components", "minmax", {"neighbours": 1}),
    7: _distances("components", "robust", {"neighbours": 1}),
    8: _kernels("neighbours", "euclidean", {"components": 3}),
    9: _kernels("neighbours", "euclidean", {"components": 5}),
    10: _kernels("neighbours", "cosine", {"components": 3}),
    11: _kernels("neighbours", "cosine", {"components": 5}),
    12: _kernels("components", "cosine", {"neighbours": 1}),
}


def rows_of(number: int, results: pl.DataFrame) -> pl.DataFrame:
    return results.filter(tuned=False, **FIGURES[number].fixed)


def describe(setting: dict[str, Any]) -> str:
    """Some or all of a setting, in words."""
    forms = {
        "kernel": "{}" if setting.get("kernel") == "linear" else "{} kernel",
        "scaler": "{} scaler",
        "components": "{} component" + "s" * (setting.get("components") != 1),
        "neighbours": "K = {}",
        "distance": "{} distance",
    }
    shown = {key: NAMES.get(value, value) for key, value in setting.items()}
    return ", ".join(form.format(shown[key]) for key, form in forms.items() if key in shown)


def caption(number: int) -> str:
    return f"Figure {number}: {describe(FIGURES[number].fixed)}"


def draw_figure(number: int, results: pl.DataFrame, data: Data) -> Figure:
    """Mean accuracy under each tie rule, and its paired difference from the first line's."""
    plan, x = FIGURES[number], np.array(ONE_TO_TEN)
    shared, random = (_accuracies(number, results, ties) for ties in (SHARED, RANDOM))
    first = next(iter(shared))
    # Draws differ far more than settings do, and only paired differences show the latter.
    gaps = {name: values - shared[first] for name, values in shared.items()}
    close_up = f"Ties shared, minus {first} (close up)"
    tables = {"Ties broken at random": random, "Ties shared": shared, close_up: gaps}
    panels = {
        heading: [Line(name, x, *mean_interval(values)) for name, values in table.items()]
        for heading, table in tables.items()
    }
    levels = {"always normal": 100 * data.always_normal, "ceiling": 100 * data.ceiling}
    means = [values.mean(axis=0) for values in (*shared.values(), *random.values())]
    limits = dict.fromkeys(panels, _span(np.hstack([*means, *levels.values()])))
    ends = np.hstack([mean_interval(values) for values in gaps.values()]).ravel()
    limits[close_up] = _span(ends[np.abs(ends) < _CLOSE])
    return line_chart(
        panels, _AXES[plan.x], "Accuracy (%)", levels=levels, title=caption(number), limits=limits
    )


def _accuracies(number: int, results: pl.DataFrame, ties: str) -> dict[str, Matrix]:
    """Each line's accuracy in percent, as (draws, x)."""
    plan = FIGURES[number]
    rows = rows_of(number, results).filter(ties=ties).sort("draw", plan.x, maintain_order=True)
    return {
        NAMES.get(name, name): 100 * part["accuracy"].to_numpy().reshape(-1, len(ONE_TO_TEN))
        for (name,), part in rows.group_by(plan.lines, maintain_order=True)
    }


def _span(values: Matrix) -> tuple[float, float]:
    margin = 0.1 * np.ptp(values) or 1.0
    return values.min() - margin, values.max() + margin
