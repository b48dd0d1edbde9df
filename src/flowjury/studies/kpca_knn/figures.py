"""The paper's figures 2 to 12."""

from typing import Any, NamedTuple

import polars as pl
from matplotlib.figure import Figure

from flowjury.metrics.means import mean_interval
from flowjury.outputs.charts import Line, line_chart
from flowjury.studies.kpca_knn.data import Data
from flowjury.studies.kpca_knn.protocol import RANDOM, SHARED

NAMES = {"linear": "PCA", "rbf": "RBF", "poly": "polynomial", "minmax": "min-max"}
_AXES = {"neighbours": "K", "components": "Components"}
_CLOSE_UP = "Ties shared, close up"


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
    """Mean accuracy under each tie rule, with its 95% interval over the draws."""
    plan, rows = FIGURES[number], rows_of(number, results)

    def lines(ties: str) -> list[Line]:
        found = []
        for (name,), part in rows.filter(ties=ties).group_by(plan.lines, maintain_order=True):
            by_x = part.group_by(plan.x).agg("accuracy").sort(plan.x)
            mean, low, high = mean_interval(
                100 * by_x["accuracy"].list.to_array(draws).to_numpy().T
            )
            found.append(Line(NAMES.get(name, name), by_x[plan.x].to_numpy(), mean, low, high))
        return found

    draws = results["draw"].n_unique()
    shared = lines(SHARED)
    return line_chart(
        {"Ties broken at random": lines(RANDOM), "Ties shared": shared, _CLOSE_UP: shared},
        _AXES[plan.x],
        "Accuracy (%)",
        levels={"always normal": 100 * data.always_normal, "ceiling": 100 * data.ceiling},
        title=caption(number),
        floors={_CLOSE_UP: 100 * rows.filter(ties=SHARED)["accuracy"].to_numpy().max() - 1.5},
    )
